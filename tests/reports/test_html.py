"""The HTML report, in headless Chromium."""

import shutil

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.calibration.types import Calibration, Degenerate, Survivor
from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.errors import Problem
from pytest_sealed_eval.core.record import Step
from pytest_sealed_eval.core.states.changes import Change
from pytest_sealed_eval.reports.html.page import render
from pytest_sealed_eval.runs.report import Report
from pytest_sealed_eval.seal.types import SealedVersion
from support.reported import crowd, failed, reported, trial

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='run'\">"
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Open reports. The test fails if the page asks for another file, breaks its own policy or throws."""
    page, trouble, file = browser.new_page(), [], tmp_path / "report.html"
    page.set_default_timeout(10_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))

    def visit(*pairs):
        runs = {report.run: run for report, run in pairs if run}
        file.write_text(render([report for report, _ in pairs], runs), "utf-8")
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert trouble == []


@pytest.fixture
def refusal(tmp_path):
    filed = Step("file", {"usd": 4100}, "ok", changes=(Change("add", ("rows", 0), 4100),))
    cases = [Case("fine"), Case("better"), Case("hard", tags=("x",)), Case("churn", risk="high", tags=("x",))]
    lost = trial(failed("check_filed", message="no row"), input="Revenue was 4.1", answer="Filed.")
    candidate = {"fine": "11", "better": "11", "hard": "00", "churn": [lost] * 2}
    baseline = {"fine": "11", "better": "00", "hard": "00", "churn": [trial(steps=(filed,))] * 2}
    report, run = reported(tmp_path, candidate, baseline, cases, world="world.py:Filings", trials=2)
    return replace(
        report,
        degenerates={"never-act": Degenerate({"all": 2, "tag:x": 1, "risk:high": 0}, False)},
        calibration=Calibration(9, 4, survivors=(Survivor("doubled", "rows", 2, "doubled:rows", "x", "- case: a"),)),
        history=(SealedVersion("1.0.1", "", "2027-01-01", "easier", "patch", loosened=("a floor fell",)),),
    ), run


def listed(page):
    return page.locator(".case .what b").all_inner_texts()


def test_verdict_and_cause_come_first_and_then_the_grounds(visit, refusal):
    page = visit(refusal)
    assert page.inner_text("h1").startswith("REFUSED")
    assert page.inner_text("h1 + p") == refusal[0].reasons[0]
    assert page.get_by_role("img", name="baseline 2/4, candidate 2/4").is_visible()
    assert page.locator(".matrix tbody tr").inner_text().split() == ["never-act", "0/1", "1/2", "2/4", "stopped"]
    assert page.inner_text("pre") == "- case: a"
    assert page.get_by_text("LOOSENED 1.0.1").is_visible()


def test_cases_are_listed_lost_first_and_can_be_filtered(visit, refusal):
    page = visit(refusal)
    assert listed(page) == ["churn", "hard", "better", "fine"]
    page.get_by_role("button", name="won").click()
    assert listed(page) == ["better"]
    page.get_by_role("button", name="all").click()
    page.get_by_role("combobox").select_option("tag:x")
    assert listed(page) == ["churn", "hard"]
    page.get_by_role("searchbox").fill("REVENUE was")
    assert listed(page) == ["churn"]


def test_the_keyboard_opens_a_case_to_the_trials_of_both_arms(visit, refusal):
    page = visit(refusal)
    page.get_by_role("button", name="passed").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    text = page.inner_text(".opened")
    for part in ("no row", "Filed.   (not graded)", "file(usd=4100)", "+ rows[0]: 4100", "the same in 1 more"):
        assert part in text


def test_it_fits_a_phone_and_follows_the_dark_setting(visit, refusal):
    page = visit((replace(refusal[0], name="n" * 200, next="sealed show " + "x" * 200), refusal[1]))
    page.set_viewport_size({"width": 340, "height": 700})
    page.click(".case summary")
    page.wait_for_selector(".opened")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light


def test_ten_thousand_cases_are_drawn_a_page_at_a_time(visit, tmp_path):
    page = visit(reported(tmp_path, *crowd(10_000)))
    assert page.inner_text("[role=status]") == "20 of 10,000 shown"
    page.get_by_role("button", name="Show more").click()
    assert len(listed(page)) == 120
    page.get_by_role("searchbox").fill("question 9998")
    assert listed(page) == ["case-9998"]


def test_markup_from_users_and_agents_stays_text(visit, tmp_path):
    hostile = trial(failed(MARKUP, message=MARKUP), input=MARKUP, answer=MARKUP + "\x1b[31m")
    cases = [Case(MARKUP, tags=(MARKUP,)), Case("007")]
    report, run = reported(tmp_path, {MARKUP: [hostile], "007": "1"}, cases=cases, floors={"all": 1})
    page = visit((replace(report, name=MARKUP, degenerates={MARKUP: Degenerate({"all": 1}, True)}), run))
    page.click(".case summary")
    assert listed(page) == [MARKUP, "007"]
    assert MARKUP + "\\x1b[31m" in page.inner_text(".opened")
    assert page.locator("img").count() == 0
    assert page.title() == f"Refused: {MARKUP}"


def test_an_invalid_suite_comes_before_a_refused_one(visit, refusal):
    problems = tuple(Problem(f"bad row {n}", "cases.csv", n, "Repair it.") for n in range(1, 31))
    page = visit(refusal, (Report("broken", "broken", "invalid", problems=problems, next="sealed audit broken"), None))
    first = page.locator("article").first
    assert first.locator("h1").inner_text().startswith("INVALID")
    assert first.locator(".next code").inner_text() == "sealed audit broken"
    first.locator("summary").click()
    assert first.get_by_text("cases.csv:30: bad row 30").is_visible()


def test_a_run_of_huge_trials_gives_a_file_of_bounded_size(tmp_path):
    big = {"input": "i" * 5000, "answer": "a" * 5000, "output": "o" * 5000, "notes": ("n" * 5000,)}
    report, run = reported(tmp_path, {f"c{n}": [trial(n > 0, **big)] for n in range(1500)}, floors={"all": 1})
    assert len(render([report], {report.run: run})) < 5_000_000
