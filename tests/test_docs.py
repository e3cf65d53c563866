"""Run the manual's examples. A block that starts with a file's name is saved as that file."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from scenarios.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
PAGES_WITH_COMMANDS = {
    "tutorial.md",
    "audit.md",
}  # the other pages' commands need the reader's files


def find_code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "python" in dict(find_code_blocks(page))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in find_code_blocks(page):
        if file_name_match := re.match(r"# (\w+\.(py|toml))\n", code):
            Path(file_name_match[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh" and page.name in PAGES_WITH_COMMANDS:
            for line in code.splitlines():
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
                assert result.exit_code == int(line.partition("# exit ")[2] or 0), result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
