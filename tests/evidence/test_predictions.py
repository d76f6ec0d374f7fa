"""Predictions from production, and about a run."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta

import pytest

from pytest_sealed_eval.core.dates import utc_today
from pytest_sealed_eval.core.errors import Invalid, UsageError
from pytest_sealed_eval.evidence.predictions.ledger import Ledger
from pytest_sealed_eval.runs.expectations import announce, parse_expectations, score
from pytest_sealed_eval.runs.ledger.chain import read
from pytest_sealed_eval.runs.ledger.types import Prediction
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take
from support.sealable import Sealable


@pytest.fixture
def today(monkeypatch):
    """The ledger stays on this day, even if midnight passes."""
    day = utc_today()
    monkeypatch.setattr("pytest_sealed_eval.evidence.predictions.ledger.utc_today", lambda: day)
    return day


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.jsonl")


def entries(ledger):
    return [line.entry for line in read(ledger.path)]


def test_hit_rate_brier_score_and_overdue_entries(ledger, today):
    for confidence, outcome in [(0.9, True), ("80%", "Held"), (0.6, False), (None, "hit"), (0.5, "void")]:
        ledger.settle(ledger.predict("c", due="7d", confidence=confidence, step="s", tags=["x", "y"]), outcome)
    ledger.predict("open", due=today, step="s")
    ledger.predict(
        "late", id="late", made="2020-01-01", due=datetime.fromisoformat("2020-02-01T09:00"), step="s", tags=["x"]
    )
    (record,) = ledger.report()
    assert (record.name, record.predictions, record.held, record.missed, record.void) == ("s", 7, 3, 1, 1)
    assert record.overdue == (Prediction("late", "late", date(2020, 1, 1), date(2020, 2, 1), None, "s", ("x",)),)
    assert (record.hit_rate, record.brier) == (0.75, pytest.approx((0.01 + 0.04 + 0.36) / 3))
    assert record.lower == pytest.approx(0.2307, abs=1e-4)
    assert [(each.name, each.predictions) for each in ledger.report("tag")] == [("", 1), ("x", 6), ("y", 5)]
    assert entries(ledger)[0].due == today + timedelta(7)


def test_autonomy_is_earned_by_the_lower_bound_and_not_by_hiding_outcomes(ledger, project):
    steps = {"15": (15, 0), "16": (16, 0), "72": (72, 0), "73": (73, 0), "hiding": (73, 1), "none": (0, 1)}
    rows = [
        f"{step}-{n},c,2020-01-01,1d,{step},{'held' if n < held else ''}\n"
        for step, (held, unsettled) in steps.items()
        for n in range(held + unsettled)
    ]
    project.write({"p.csv": "id,claim,made,due,step,outcome\n" + "".join(rows)})
    assert (ledger.predict_from(project.root / "p.csv"), ledger.settle_from(project.root / "p.csv")) == (251, 249)
    assert {each.name: each.band for each in ledger.report()} == {
        **dict.fromkeys(["15", "none"], "needs approval"),
        **dict.fromkeys(["16", "72", "hiding"], "spot-checked"),
        "73": "unattended",
    }
    assert ledger.report(unattended=0.7, spot_checked=0.5)[0].band == "unattended"
    with pytest.raises(UsageError, match="thresholds"):
        ledger.report(unattended=95)


def test_a_settlement_needs_an_earlier_prediction(ledger, today):
    with pytest.raises(UsageError, match="no prediction 'p'"):
        ledger.settle("p", True)
    ledger.predict('it mentions ,"id":"p", only', id="pp", due="1d")
    with pytest.raises(UsageError, match="no prediction 'p'"):
        ledger.settle("p", True)
    with pytest.raises(UsageError, match="before it was made"):
        ledger.settle("pp", True, observed=today - timedelta(1))
    assert len(entries(ledger)) == 1


def test_a_correction_is_a_new_entry(ledger):
    ledger.predict("first", id="p", due="1d")
    with pytest.raises(UsageError, match="already has another prediction"):
        ledger.predict("second", id="p", due="1d")
    with pytest.raises(UsageError, match="no settlement to correct"):
        ledger.settle("p", True, correction="why")
    ledger.predict("second", id="p", due="1d", correction="a typo")
    ledger.settle("p", True)
    with pytest.raises(UsageError, match="already has another settlement"):
        ledger.settle("p", False)
    with pytest.raises(UsageError, match="can no longer be corrected"):
        ledger.predict("with hindsight", id="p", due="1d", correction="why")
    before = ledger.path.read_bytes()
    ledger.settle("p", False, correction="charged back later")
    assert ledger.path.read_bytes().startswith(before)
    (record,) = ledger.report()
    assert (len(entries(ledger)), record.held, record.missed, record.corrected) == (4, 0, 1, 1)


def test_racing_or_retried_calls_add_one_entry(ledger):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: (ledger.predict("c", id="é", due="1d"), ledger.settle("é", True)), range(16)))
    assert len(entries(ledger)) == 2


def test_nothing_is_settled_or_reported_from_an_edited_prediction(ledger):
    ledger.predict("c", id="p", due="1d", confidence=0.9)
    ledger.predict("c", due="1d")
    ledger.path.write_text(ledger.path.read_text().replace("0.9", "0.1"))
    for use in (ledger.report, lambda: ledger.settle("p", False)):
        with pytest.raises(Invalid, match="was edited"):
            use()


def test_a_spreadsheet_is_imported_as_saved_and_only_once(ledger, project):
    sheet = (
        "Refund predictions\r\n\r\nID;Claim;Made;Due;Confidence;Tags;Outcome;Observed\r\n"
        "007;é holds;2020-01-01;2020-02-01 00:00:00;0,9;a, b;TRUE;2020-01-20\r\n;;;;;;;\r\n008;open;;30d;;;;\r\n"
    )
    project.write({"p.csv": sheet.encode("utf-8-sig")})
    file = project.root / "p.csv"
    assert [use(file) for use in (ledger.predict_from, ledger.settle_from) * 2] == [2, 1, 0, 0]
    assert entries(ledger)[0] == Prediction("007", "é holds", date(2020, 1, 1), date(2020, 2, 1), 0.9, "", ("a", "b"))
    assert ledger.report()[0].backdated == 1


def test_an_import_names_every_bad_row_and_adds_none(ledger, project):
    rows = ["a,c,1d,,", "b,c,03/04/2027,,", "c,c,1d,90,", "d,,1d,,", "a,other,1d,,", "e,c,2020-01-01,,"]
    rows += ["f,c,1d,nan,", "g,c,1d,,2999-01-01"]
    project.write({"p.csv": "\n".join(["id,claim,due,confidence,made", *rows]), "q.csv": "id,confidnce\na,1"})
    with pytest.raises(UsageError) as refusal:
        ledger.predict_from(project.root / "p.csv")
    said = ["YYYY-MM-DD", "from 0 to 1", "`claim` is missing", "already has", "before it was made", "nan", "future"]
    for line, (problem, text) in enumerate(zip(refusal.value.problems[:-1], said, strict=True), 3):
        assert (problem.line, text in problem.message) == (line, True)
    for use, name, text in [
        (ledger.predict_from, "q.csv", "Did you mean 'confidence'"),
        (ledger.settle_from, "p.csv", "no row has an `outcome`"),
        (ledger.settle_from, "absent.csv", "cannot be read"),
    ]:
        with pytest.raises(UsageError, match=text):
            use(project.root / name)
    assert entries(ledger) == []


def test_the_commands(project):
    name = project.sealed("ledger", "predict", "no chargeback", "--due=14d", "--confidence=0.9", "--step=refund").out
    assert project.sealed("ledger", "settle", name.strip(), "held").code == 0
    Ledger(project.root / ".sealed/ledger.jsonl").predict("\x1b[2Jlate", id="007", made="2020-01-01", due="1d")
    report = project.sealed("ledger", "report").out
    assert "refund 1 1 0 0 0 100% 20.6% 0.010 needs approval" in " ".join(report.split())
    assert "2020-01-02  007  \\x1b[2Jlate" in report
    assert json.loads(project.sealed("ledger", "report", "--json").out)["records"][1]["held"] == 1
    cut = project.sealed("ledger", "verify", f"--kept={'1' * 64}")
    assert (cut.code, "Traceback" in cut.out) == (11, False)


@pytest.mark.parametrize("text", ["", "up", "all=better", "tags:x=up", "all=up,all=down"])
def test_an_expectation_that_cannot_be_read(text):
    with pytest.raises(UsageError, match="--sealed-expect"):
        parse_expectations(text)


def test_expectations_are_scored_on_whole_cases(ledger, tmp_path):
    Sealable(tmp_path / "s").write()
    suite = load_suite(take(tmp_path / "s"), sealed=False)
    with pytest.raises(UsageError, match="no case in tag:typo"):
        announce(ledger.path, parse_expectations("all=up,tag:typo=up"), suite, "r0")
    expectations = parse_expectations("risk:high=UP, tag:free=same,tag:y=down,tag:x=same,all=up,")
    baseline = {name: [name != "a"] for name in "abcde"}
    candidate = baseline | {"a": [True], "c": [True, True, False]}
    findings = score(ledger.path, announce(ledger.path, expectations, suite, "r1"), suite.cases, candidate, baseline)
    assert [each.kind.removeprefix("prediction-") for each in findings] == ["right", "right", "wrong", "wrong", "right"]
    assert findings[2].message == "The prediction tag:y=down was wrong: it went from 2 to 1.7 of 2 cases."
    for run, arms in (("r2", (candidate, None)), ("r3", (candidate | {"e": []}, baseline))):
        (finding,) = score(ledger.path, announce(ledger.path, {"all": "up"}, suite, run), suite.cases, *arms)
        assert finding.kind == "prediction-void"
    (record,) = ledger.report()
    assert (record.name, record.held, record.missed, record.void) == ("expect:s", 3, 2, 2)


def test_pytest_writes_expectations_before_the_first_trial_and_the_decision_after_the_last(project):
    agent = """
        from pathlib import Path

        def agent(input):
            assert "all will go up" in (Path(__file__).parent / "evidence/kept.jsonl").read_text()
            return str(2 * input)

        def old(input):
            return "2"
    """
    project.write({"pytest.ini": "[pytest]\nsealed_ledger = evidence/kept.jsonl"})
    project.suite(agent=agent)
    result = project.pytest("suite", "--sealed-baseline=agent.py:old", "--sealed-expect=all=up")
    assert result.code == 0, result
    assert "all=up was right" in result.out
    _, settlement, decision = entries(Ledger(project.root / "evidence/kept.jsonl"))
    assert settlement.held
    assert (decision.verdict, decision.digest) == ("released", result.report["digest"])
    assert decision.agents["baseline"].spec == "agent.py:old"
    assert "intact: 3 entries" in project.sealed("ledger", "verify").out
