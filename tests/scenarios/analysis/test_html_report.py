import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import scenarios
from actors import BadInput

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def report_path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def open_report(browser, report_path):
    """Open the page, and afterwards check that it fetched nothing and nothing went wrong."""
    page, requests, errors = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_page():
        page.goto(report_path.as_uri())
        return page

    yield open_page
    page.close()
    assert {url for url in requests if not url.startswith("data:")} == {report_path.as_uri()}
    assert errors == []


def list_visible_rows(page):
    """Each visible row's round, kind, subject and value."""
    rows = page.locator("#seen tbody tr:visible").all()
    return [tuple(cell.strip() for cell in row.locator("td").all_inner_texts()[:4]) for row in rows]


def test_stepper_shows_each_partys_view(mpclab, report_path, open_report):
    assert mpclab("run", "secure-sum", "--set", "seed=1", "--report", report_path).exit_code == 0
    page = open_report()
    page.select_option("#party", label="bob")
    assert list_visible_rows(page)[0] == ("0", "input", "its own", "5")
    assert {kind for _, kind, *_ in list_visible_rows(page)} == {"input", "coin"}
    assert page.is_disabled("#back")
    page.click("#next")
    share = scenarios.view("secure-sum", "bob", seed=1)["bob"].values("share")[0]
    assert ("1", "received", "share ← alice", f"{share} mod 1000") in list_visible_rows(page)
    assert page.locator(".arrow:visible").count() == 4
    assert not any("partial" in description for _, _, description, _ in list_visible_rows(page))
    page.press("#round", "ArrowRight")
    assert list_visible_rows(page)[-1] == ("2", "output", "its own", "19")
    assert (page.inner_text("#position"), page.is_disabled("#next")) == ("Round 2 of 2", True)
    page.select_option("#party", "wire")
    page.click("#back")
    assert len(list_visible_rows(page)) == page.locator(".arrow:visible").count() == 6


def test_stepper_shows_coalition_and_source_lines(report_path, open_report):
    scenarios.run("secure-sum", seed=1, report=report_path)
    page = open_report()
    page.get_by_label("carol", exact=True).check()
    page.click("#next")
    rows = list_visible_rows(page)
    assert [value for _, kind, _, value in rows if kind == "input"] == ["3", "11"]
    assert sum(kind == "received" for _, kind, *_ in rows) == 4
    assert set(page.locator("#seen td.viewer:visible").all_inner_texts()) == {"alice", "carol"}
    assert page.locator(".node.chosen").count() == 2
    code = page.locator("#seen tr.sent:visible code").first.inner_text()
    assert code == 'await me.send(peer, "share", share, mod=q)'


def test_costs_level_omits_source_code(sum_result, report_path):
    sum_result.report(report_path, disclose="costs")
    assert "secure_sum.py:" in report_path.read_text("utf-8")
    assert "await me.send" not in report_path.read_text("utf-8")


def test_audit_report_has_verdict_and_no_directory(mpclab, report_path, open_report):
    assert mpclab("audit", "leaky-no-mask", "--report", report_path).exit_code == 0
    text = open_report().inner_text("#audit")
    assert "bob corrupted: leak, as expected" in text
    assert re.search(r"Sent at: \w+\.py:\d+", text)
    assert str(Path(scenarios.__file__).parents[1]) not in report_path.read_text("utf-8")


def test_names_and_labels_are_escaped(markup_job, markup_names, report_path, open_report):
    scenarios.run(**markup_job, report=report_path, disclose="everything")
    page = open_report()
    assert page.locator("img, #rounds b, #summary b").count() == 0
    assert page.locator("script").count() == 1
    assert page.locator("#party option").all_inner_texts()[:2] == list(markup_names[1:])
    assert set(markup_names) <= set(page.locator("#sequence svg text").all_text_contents())
    page.click("#next")
    assert (
        "1",
        "sent",
        f"{markup_names[0]} → {markup_names[2]}",
        "7654321 mod 10000000",
    ) in list_visible_rows(page)
    assert "may hold secrets" in page.inner_text("#disclosure")


def test_column_names_are_escaped_and_points_omitted(
    private_table_result, markup_names, report_path, open_report
):
    private_table_result.report(report_path)
    page = open_report()
    assert {markup_names[0], markup_names[2]} <= set(
        page.locator("#clusters text").all_text_contents()
    )
    assert page.locator("#summary th").all_inner_texts() == [
        "cluster",
        markup_names[0],
        markup_names[2],
    ]
    assert page.locator("img").count() == 0
    assert "not drawn" in page.inner_text("#clusters")
    assert "no inputs" in page.inner_text("#disclosure")
    assert "98765.25" not in report_path.read_text("utf-8")


def test_report_size_is_bounded_for_large_family(report_path, open_report):
    async def run_server(me):
        return len(await me.gather("vote"))

    async def run_voter(me, x):
        await me.send("server", "vote", x, mod=2)

    inputs = {f"voter{number}": 1 for number in range(2000)}
    scenarios.run({"server": run_server, "voter": run_voter}, inputs=inputs, report=report_path)
    assert report_path.stat().st_size < 200_000
    page = open_report()
    assert "voter × 2,000" in page.locator("#sequence svg text").all_text_contents()
    assert "can be stepped through" in page.inner_text("#rounds")


@pytest.mark.parametrize("disclose", [None, "costs", "everything"])
def test_private_inputs_need_explicit_disclosure(report_path, disclose):
    inputs = {"alice": 76543210987, "bob": 1}
    options = {"q": 2**39, "expect": {"trials": 0}, "report": report_path, "disclose": disclose}
    scenarios.run("secure-sum", inputs=inputs, **options)
    text = report_path.read_text("utf-8")
    assert ("76543210987" in text) == (disclose == "everything")
    assert ("76543210988" in text) == (disclose != "costs")
    assert "share ← bob" in text


def test_leak_details_of_private_inputs_are_redacted(report_path):
    audit = scenarios.audit("leaky-no-mask", settings={"inputs.alice": [9, 8]}, report=report_path)
    evidence, text = audit.adversaries[0].evidence, report_path.read_text("utf-8")
    assert "corrupted: leak" in text
    assert evidence.correlates_with not in text


def test_view_needs_explicit_disclosure(sum_result, kmeans, report_path):
    view = scenarios.view("secure-sum", "alice")
    with pytest.raises(BadInput, match="a view holds secrets"):
        sum_result.report(report_path, view=view)
    with pytest.raises(BadInput, match="has no secure-sum"):
        kmeans.report(report_path, view=view, disclose="everything")
    with pytest.raises(BadInput, match="Did you mean 'outputs'"):
        sum_result.report(report_path, disclose="output")
    assert not report_path.exists()
    sum_result.report(report_path, view=view, disclose="everything")
    assert report_path.read_text("utf-8").count('class="input"') == 1


def test_notebook_html_escapes_names(markup_job):
    html = scenarios.run(**markup_job)._repr_html_()
    assert "&lt;img src=x" in html
    assert "<img" not in html
    assert "</script>" not in html
