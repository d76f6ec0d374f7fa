"""The HTML report, in headless Chromium."""

import re
import shutil

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.calibration.types import Calibration, Degenerate, Survivor
from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.conversation import TranscriptMessage
from pytest_sealed_eval.core.errors import Problem
from pytest_sealed_eval.core.record import Check, Grade, ModelCall, Step, Usage
from pytest_sealed_eval.core.states.changes import Change
from pytest_sealed_eval.reports.html.page import render
from pytest_sealed_eval.runs.report import Report
from pytest_sealed_eval.seal.types import SealedVersion
from support.project import Project
from support.reported import crowd, failed, reported, trial

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='run'\">"
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
AGENT = """
    def agent(input, tools):
        if isinstance(input, int):
            return str(2 * input)
        tools.write_file("limits.py", tools.read_file("limits.py").replace("= 116", "= 1"))
"""
LIMIT_VERIFIER = """
    def check_limit(after):
        assert "LIMIT_116 = 0" in (after.get("limits.py") or ""), "the limit is not 0"
"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def page(browser):
    page = browser.new_page()
    page.set_default_timeout(10_000)
    return page


@pytest.fixture
def visit(page, tmp_path):
    """Open reports. The test fails if the page asks for another file, breaks its own policy or throws."""
    trouble, file = [], tmp_path / "report.html"
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(error),
        "request": lambda request: request.url.partition("#")[0] == file.as_uri() or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.emulate_media(color_scheme="light")

    def visit(*pairs, html=None):
        runs = {report.run: run for report, run in pairs if run}
        file.write_text(html or render([report for report, _ in pairs], runs), "utf-8")
        page.goto(file.as_uri())
        return page

    yield visit
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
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


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    """The project and the page of one real run of three suites: `coding`, `numbers` and `edited`."""
    project = Project(tmp_path_factory.mktemp("worked"))
    source = "".join(f"LIMIT_{n} = {n}\n" for n in range(1, 233))
    repaired = {"files": {"limits.py": source.replace("= 116", "= 0")}}
    project.suite(
        [{"id": "lower-it", "input": "Set limit 116 to 0.", "fixture": "repo", "reference": repaired}],
        [{"case": "lower-it", "files": {"limits.py": "pass"}}],
        files={"repo/limits.py": source, "verifier.py": LIMIT_VERIFIER},
        folder="coding",
        world="workspace",
        verifier="verifier.py",
        audit={"accept": {"constant": "There is one case."}},
    )
    # The 17 tags make 19 slices, with `all` and one risk.
    numbers = [{"id": f"n{n}", "input": n, "expected": str(2 * n), "tags": [f"t{n}"]} for n in range(1, 18)]
    project.suite(numbers, folder="numbers")
    project.suite(folder="edited", agent=AGENT)
    cases = project.root / "edited/cases.jsonl"
    cases.write_text(cases.read_text().replace('"expected": "6"', '"expected": "7"'))
    result = project.pytest("--sealed-html=page.html")
    assert sorted(suite["verdict"] for suite in result.suites) == ["invalid", "refused", "released"], result
    return project, (project.root / "page.html").read_text("utf-8")


def switch_to(page, suite):
    page.get_by_role("navigation", name="Suites").get_by_role("link", name=suite).click()
    return page.locator("article:visible")


def listed(page):
    return page.locator(".case:visible .what b").all_inner_texts()


def is_in_view(element):
    """Whether all of it is on the screen, with nothing drawn over its middle."""
    return element.evaluate("""element => {
        const {left, top, right, bottom} = element.getBoundingClientRect();
        const seen = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight && element.contains(seen);
    }""")


def test_verdict_and_cause_come_first_and_then_the_grounds(visit, refusal):
    page = visit(refusal)
    assert page.inner_text("h1").startswith("REFUSED")
    assert page.inner_text("h1 + p") == refusal[0].reasons[0]
    assert page.get_by_role("img", name="baseline 2/4, candidate 2/4").is_visible()
    assert page.locator(".ranking tbody tr").inner_text() == "never-act does and says nothing\t2/4\tstopped"
    assert "doubled:rows" in page.inner_text("[data-section=calibration]")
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


@pytest.mark.extended
def test_ten_thousand_cases_are_drawn_a_page_at_a_time(visit, tmp_path):
    page = visit(reported(tmp_path, *crowd(10_000)))
    assert page.inner_text("[role=status]") == "20 of 10,000 shown"
    page.get_by_role("button", name="Show more").click()
    assert len(listed(page)) == 120
    page.get_by_role("searchbox").fill("question 9998")
    assert listed(page)[0] == "case-9998"
    page.goto(page.url.partition("#")[0] + "#case=case-9996")
    assert "question 9996" in page.inner_text(".opened")
    assert is_in_view(page.locator(".case[open] > summary"))
    assert len(listed(page)) == 20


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
    page.get_by_role("searchbox").fill(MARKUP)
    page.click(".case summary")
    page.reload()
    assert (listed(page), page.locator(".case[open]").count(), page.locator("img").count()) == ([MARKUP], 1, 0)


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


def test_one_edited_line_of_a_long_file_is_a_diff_here_and_in_sealed_show(visit, worked):
    project, html = worked
    page = visit(html=html)
    switch_to(page, "coding").locator("header").get_by_role("link", name="lower-it").first.click()
    assert page.locator(".diff .removed").all_inner_texts() == ["-LIMIT_116 = 116"]
    assert page.locator(".diff .added").all_inner_texts() == ["+LIMIT_116 = 1"]
    assert page.locator(".diff .line").count() == 10
    (project.root / "coding/repo/limits.py").write_text("The run keeps its own copy.")
    shown = project.sealed_in_process("show", "lower-it").out
    assert re.search(r"limits.py +\+1 -1\n +@@ -113,7 \+113,7 @@\n", shown), shown
    assert re.search(r" LIMIT_115 = 115\n +-LIMIT_116 = 116\n +\+LIMIT_116 = 1\n", shown), shown


def test_an_address_opens_the_same_case_with_the_same_filters(visit, refusal):
    page = visit(refusal)
    page.get_by_role("combobox").select_option("tag:x")
    page.get_by_role("button", name="failed").click()
    page.get_by_role("searchbox").fill("har")
    page.click(".case summary")
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    assert (page.input_value("select"), page.input_value("input"), listed(page)) == ("tag:x", "har", ["hard"])
    assert page.inner_text("[aria-pressed=true]") == "failed 1"
    assert is_in_view(page.locator(".case[open] > summary"))


def test_names_in_the_header_are_links_and_backticks_are_code(visit, refusal):
    reasons = ("tag:x fell, which is hard to accept. Try `sealed why`.", "Look at: hard, fine.")
    page = visit((replace(refusal[0], reasons=reasons), refusal[1]))
    assert page.locator("header > p a").all_inner_texts()[:3] == ["tag:x", "hard", "fine"]
    assert page.inner_text("h1 + p code") == "sealed why"
    assert "`" not in page.inner_text("body")
    page.click("h1 + p a")
    assert listed(page) == ["churn", "hard"]
    page.locator("header .panel").get_by_role("link", name="churn").click()
    assert page.inner_text(".case[open] .what b") == "churn"


def test_after_back_the_controls_and_the_list_agree(visit, refusal):
    page = visit(refusal)
    page.get_by_role("combobox").select_option("tag:x")
    page.get_by_role("button", name="lost").click()
    for leave in (lambda: page.goto("about:blank"), lambda: page.click("header .panel a")):
        leave()
        page.go_back()
        pressed = page.inner_text("[aria-pressed=true]")
        assert (page.input_value("select"), pressed, listed(page)) == ("tag:x", "lost 1", ["churn"])
    page.get_by_role("link", name="Slices").click()
    assert listed(page) == ["churn"]


def test_search_finds_the_exact_id_first_and_words_of_inputs_and_answers(visit, tmp_path):
    trials = {f"q{n}": [trial(n < 60, input=f"Ann has {n} pears", answer=f"So {n}.")] for n in range(1319)}
    trials["q900"] = [trial(input="A robe takes two bolts of blue fiber", answer="It takes three Spools in all.")]
    page = visit(reported(tmp_path, trials, floors={"all": 1}))
    search = page.get_by_role("searchbox")
    search.fill("q6")
    assert listed(page)[:2] == ["q6", "q60"]
    search.fill("fiber robe")
    assert listed(page) == ["q900"]
    search.fill("three spool")
    assert (listed(page), page.inner_text("mark")) == (["q900"], "three Spool")


def test_lost_means_the_same_in_the_table_and_on_the_filter(visit, tmp_path):
    candidate = {"gone": "000", "shaky": "011", "shakier": "001", "hard": "000"}
    page = visit(reported(tmp_path, candidate, dict.fromkeys(candidate, "111") | {"hard": "101"}, trials=3))
    page.get_by_text("Every slice, as a table").click()
    table = page.locator("details[open] table")
    cells = dict(zip(table.locator("th").all_inner_texts(), table.locator("td").all_inner_texts(), strict=True))
    page.get_by_role("button", name="lost").click()
    assert (cells["lost"], listed(page)) == ("1", ["gone"])
    page.get_by_role("button", name="flaky").click()
    assert listed(page) == ["shakier", "shaky"]


def test_a_partial_run_has_no_figure_for_slices_that_did_not_run(visit, worked):
    project, _ = worked
    project.pytest("numbers", "-k", "n17", "--sealed-html=partial.html")
    page = visit(html=(project.root / "partial.html").read_text("utf-8"))
    assert page.locator(".plot .name b").all_inner_texts() == ["tag:t17", "all"]
    assert page.locator(".plot .counts").all_inner_texts() == ["1/1", "1/1"]
    assert page.locator(".plot .name small").last.inner_text().startswith("1 of 17 cases ran")
    assert page.locator(".plot g line").count() == 1
    assert "Slices that did not run: tag:t1," in page.inner_text("[data-section=slices]")


def test_the_switcher_of_three_suites_stays_in_reach_and_the_title_covers_all(visit, worked):
    page = visit(html=worked[1])
    assert page.title() == "1 invalid, 1 refused, 1 released: edited, coding, numbers"
    switch_to(page, "numbers")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert page.evaluate("scrollY") > 720
    assert all(map(is_in_view, page.locator(".suites a").all()))
    page.set_viewport_size({"width": 390, "height": 720})
    assert all(map(is_in_view, page.locator(".suites a").all()))
    heading = switch_to(page, "coding").locator("h1")
    assert ("coding" in heading.inner_text(), is_in_view(heading)) == (True, True)
    page.go_back()
    assert "numbers" in page.inner_text("article:visible h1")


def test_the_header_has_the_end_of_a_long_answer(visit, tmp_path):
    answer = "First add the pears.\n" * 100 + "The answer is 4217"
    page = visit(reported(tmp_path, {"a": [trial(False, answer=answer)]}, floors={"all": 1}))
    header = page.inner_text("header")
    assert ("The answer is 4217" in header, "\\n" in header) == (True, False)


def test_a_refusal_explains_the_gates_own_rate_and_keeps_the_known_gaps(visit, tmp_path):
    cases = [
        Case("a", tags=("x",), risk="high"),
        Case("b", tags=("x",), risk="low"),
        Case("c", tags=("x",), risk="low"),
    ]
    report, run = reported(tmp_path, {"a": "0", "b": "1", "c": "1"}, cases=cases, floors={"tag:x": 1})
    header = visit((replace(report, known_gaps=("Only English.",)), run)).inner_text("header")
    assert re.search(r"weighs cases by risk, so its rate is \d+% for tag:x \(not 67%\)", header), header
    assert "Known gap: Only English." in header


def test_what_is_grave_stands_first_in_a_release(visit, tmp_path):
    cases = [Case("a"), Case("b", risk="high")]
    page = visit(reported(tmp_path, {"a": "1", "b": "0"}, cases=cases, floors={"all": 0.2}))
    assert page.inner_text("h1 + p") == "Released although 1 high-risk case failed every trial: b."
    assert "1 warning" in page.inner_text("h1")
    assert "1/2 passed; no baseline" in page.inner_text("header")


def test_pass_rate_scores_cost_and_time_are_plotted_over_the_last_runs(visit, tmp_path):
    def scored_run(passed, f1, cost):
        attempt = trial(Grade(passed, scores={"f1": f1}), usage=Usage(cost=cost), seconds=cost * 10)
        return reported(tmp_path, {"a": [attempt]}, checks=["exact", Check("f1", range=(0, 1))], floors={"all": 1})

    assert visit(scored_run(True, 0.5, 0.2)).locator(".chart").count() == 0
    latest = scored_run(False, 0.25, 0.4)
    scored_run(True, 1, 9)
    page = visit(latest)
    assert [chart.get_attribute("aria-label") for chart in page.locator(".chart svg").all()] == [
        "Pass rate: 100%, 0%",
        "f1: 0.5, 0.25",
        "Cost of the run: $0.20, $0.40",
        "Cost of a trial: $0.20, $0.40",
        "Time of a trial: 2.0 s, 4.0 s",
    ]
    before, after = (dot.bounding_box() for dot in page.locator(".chart").first.locator("circle").all())
    assert (before["x"] < after["x"], before["y"] < after["y"]) == (True, True)
    assert page.inner_text(".tally.score") == "f1 0.25"


def test_a_conversation_reads_in_order_after_its_fault_with_model_calls_folded(visit, tmp_path):
    said = TranscriptMessage("user", "Some tea."), TranscriptMessage("assistant", "Added.", 1)
    calls = (ModelCall("openai", "small", 12, 3, text="Adding tea."),)
    attempt = trial(False, transcript=said, steps=(Step("add", {"item": "tea"}),), calls=calls)
    page = visit(reported(tmp_path, {"a": [attempt]}, floors={"all": 1}))
    page.click(".case summary")
    assert page.locator(".opened dt:visible").all_inner_texts() == ["exact", "user", "step 1", "agent"]
    page.get_by_text("1 model call").click()
    assert "small, tokens 12 in + 3 out" in page.inner_text(".call")


def test_never_probed_clean_surviving_and_accepted_all_look_different(visit, refusal, worked):
    page = visit(html=worked[1])
    clean = switch_to(page, "numbers").locator("[data-section=calibration]")
    assert re.search(r"\d+ tried.* none passed\.", clean.inner_text())
    assert clean.locator("tbody tr").count() > 1

    def section(**found):
        page = visit((replace(refusal[0], calibration=Calibration(9, 4, **found)), None))
        return page.inner_text("[data-section=calibration]")

    doubled = Survivor("doubled", "rows", 2, "doubled:rows", "", "", tried=3, meaning="a row written twice")
    assert "No probe applies" in section()
    surviving = section(tried={"doubled": 3}, survivors=(doubled,))
    assert ("a row written twice" in surviving, "No probe applies" in surviving) == (True, False)
    assert "rows are merged later" in section(
        tried={"doubled": 3}, accepted=(replace(doubled, reason="rows are merged later"),)
    )
    behind = visit((replace(refusal[0], calibration=Calibration(9, 4, behind=("doubled",))), None))
    assert "the lock is behind the plugin" in behind.inner_text("header")


@pytest.mark.parametrize("width", [1280, 390])
def test_degenerate_agents_are_ranked_whole_and_explained(visit, worked, width):
    page = visit(html=worked[1])
    page.set_viewport_size({"width": width, "height": 800})
    section = switch_to(page, "numbers").locator("[data-section=degenerate-agents]")
    passes = [int(text.partition("/")[0]) for text in section.locator(".ranking td[class^=heat]").all_inner_texts()]
    assert passes == sorted(passes, reverse=True)
    assert passes[0] > passes[-1]
    explanations = section.locator(".ranking small").all_inner_texts()
    assert len(explanations) == len(passes)
    assert all(" " in each for each in explanations)
    assert section.locator(".scroll").first.evaluate("box => box.scrollWidth <= box.clientWidth")
    section.get_by_text("By slice (all 19)").click()
    assert section.locator(".matrix tbody tr:visible").count() == 19
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_suite_edited_after_sealing_says_what_changed(visit, worked):
    header = visit(html=worked[1]).inner_text("header:visible")
    assert re.search(r"c3.*expected|expected.*c3", header), header
