"""The module map in docs/architecture.md lists every package, and only modules that exist."""

import pkgutil
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")


def list_modules(section, columns):
    """Return the code spans in `columns` of the tables in `section`."""
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| ")]
    cells = " ".join(row[column] for row in rows for column in columns)
    return set(re.findall(r"`([\w.]+)`", cells))


@pytest.mark.parametrize("package", ["actors", "protocols", "scenarios"])
def test_module_map_matches_package(package):
    section = PAGE.partition(f"### `{package}`")[2].partition("\n#")[0]
    modules = list_modules(section, columns=(0, 2))
    subpackages = {info.name for info in pkgutil.iter_modules([str(ROOT / package)]) if info.ispkg}
    assert subpackages <= modules
    assert [name for name in modules if not find_spec(f"{package}.{name}")] == []


def test_algorithm_tables_name_existing_modules():
    modules = list_modules(PAGE.partition("## Which algorithm is used when")[2], columns=(2,))
    assert modules
    assert [name for name in modules if not find_spec(f"protocols.{name}")] == []
