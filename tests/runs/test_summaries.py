import random

import msgspec
import pytest

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.record import Check, Grade, Step, Usage
from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.runs.report import Report
from support.reported import failed, reported, trial


@pytest.fixture
def summary(tmp_path):
    return lambda *arms, **options: reported(tmp_path, *arms, **options)[0].summary


def test_a_slice_sums_the_rates_of_its_cases_and_never_pools_trials(summary):
    found = summary({"steady": "1", "suspect": "10000000"}).slices["all"]
    assert found.scores["candidate"].passed == 1.125


def test_a_case_with_no_trial_stays_in_the_denominator(summary):
    found = summary({"a": "1"}, cases=[Case("a"), Case("b")]).slices["all"]
    assert (found.cases, found.scores["candidate"].passed, found.scores["candidate"].untried) == (2, 1, 1)


def test_slices_are_all_each_risk_and_tag_and_each_gated_one(summary):
    cases = [Case("a", risk="high", tags=("x", "x"), stance="act"), Case("b", tags=("x", "y"), stance="hold")]
    found = summary({"a": "1", "b": "0"}, cases=cases, floors={"tag:x+act": 1}).slices
    sizes = {"all": 2, "risk:high": 1, "risk:medium": 1, "tag:x": 2, "tag:y": 1, "tag:x+act": 1}
    assert {name: each.cases for name, each in found.items()} == sizes


def test_the_interval_is_wilsons_over_cases(summary):
    score = summary({f"c{n}": "111" if n < 8 else "000" for n in range(10)}).slices["all"].scores["candidate"]
    assert (score.low, score.high) == pytest.approx((0.490162, 0.943318), abs=1e-6)


def test_flips_come_from_round_one_and_a_lineage_counts_once(summary):
    candidate, baseline = {f"c{n}": "01" for n in range(5)}, {f"c{n}": "10" for n in range(5)}
    apart = summary(candidate, baseline).slices["all"].flips
    related = summary(candidate, baseline, cases=[Case(name, lineage="one") for name in candidate]).slices["all"].flips
    assert (apart.better, apart.worse, apart.unchanged, apart.p) == (0, 5, 0, 0.0625)
    assert (related.worse, related.p) == (5, 1)
    assert apart.lost == 0, "a flaky case is not lost"


def test_pass_k_is_given_only_with_fixed_trials(summary):
    figures = {each.k: each for each in summary({"a": "1111011101"}, trials=10).consistency["candidate"]}
    assert list(figures) == [1, 2, 3, 4, 5, 6, 7, 8, 10]
    assert (figures[2].pass_all, figures[2].pass_any) == pytest.approx((28 / 45, 44 / 45))
    assert not summary({"a": "1111011101"}, trials="auto").consistency


def test_flaky_cases_are_named_and_a_saturated_suite_is_noted(tmp_path):
    def findings(*arms):
        return {finding.kind: finding.cases for finding in reported(tmp_path, *arms)[0].findings}

    assert findings({"a": "10", "b": "11", "c": "00"}) == {"flaky": ("a",)}
    assert findings({"a": "1"}, {"a": "1"}) == {"saturated": ()}
    assert findings({"a": "1"}, {"a": "0"}) == {}


def test_an_unknown_cost_is_not_zero(summary):
    candidate = {"a": [trial(usage=Usage(10, 2, 0.5), seconds=1), trial(usage=Usage(5), seconds=3)]}
    usage = summary(candidate, {"a": "1"}).usage
    ours = usage["candidate"]
    assert (ours.input_tokens, ours.output_tokens, ours.cost, ours.priced, ours.median_seconds) == (15, 2, 0.5, 1, 2)
    assert (usage["baseline"].cost, usage["baseline"].input_tokens) == (None, None)


def test_repeats_are_identical_calls_and_reads_that_learnt_nothing(summary):
    def look(result):
        return Step("look", result=result, read_only=True)

    steps = (look(1), look(1), Step("pay", {"a": 1, "b": 2}), Step("pay", {"b": 2, "a": 1}), Step("pay"), look(2))
    usage = summary({"a": [trial(steps=steps)], "b": "111"}, world="w").usage["candidate"]
    assert (usage.steps, usage.repeated_calls, usage.repeated_reads) == (3, 0.5, 0.5)


def test_failures_that_come_together_show_as_a_gap_to_the_product(summary):
    checks = [Check("fresh", axis="evidence"), Check("right"), Check("polite", advisory=True)]
    candidate = {
        "both": [trial(failed("fresh", "right"))],
        "judgment": [trial(failed("polite", "right"))],
        "fine": "1",
        "curt": [trial(Grade(True, failed("polite").failures))],
        "crashed": [trial(Grade(False), error="Traceback (most recent call last):\n  ...\nKeyError: 'x'")],
        "unjudged": [trial(Grade(False, error="the verifier broke"))],
    }
    found = summary(candidate, checks=checks)
    breakdown = found.breakdown["candidate"]
    assert [(check.rate, check.first) for check in breakdown.checks] == [(0.75, 1), (0.5, 1), (0.5, 0)]
    assert (breakdown.product, breakdown.observed) == (0.375, 0.5)
    assert (breakdown.evidence, breakdown.judgment, breakdown.unfinished) == (1, 1, 1)
    assert found.cases["judgment"].reason.startswith("right: ")
    assert found.cases["crashed"].reason == "KeyError: 'x'"
    assert found.cases["unjudged"].reason == "no verdict: the verifier broke"


@pytest.mark.parametrize(
    ("steps", "divergence"),
    [
        ((), "the baseline called pay at step 1"),
        ((Step("pay", {"usd": 4}),), "step 1 had usd=4, the baseline usd=4000"),
        ((Step("pay"),), "step 1 had no usd, the baseline usd=4000"),
        ((Step("pay", {"usd": 4000}),) * 2, "the baseline stopped before step 2"),
    ],
)
def test_a_failed_trial_is_shown_beside_one_that_the_baseline_passed(summary, steps, divergence):
    candidate = {"a": [trial(answer="good"), trial(False, steps=steps, answer="bad"), trial(False)]}
    baseline = {"a": [trial(False), *[trial(steps=(Step("pay", {"usd": 4000}),))] * 2]}
    (shown,) = summary(candidate, baseline, world="w", trials=3).failed_trials
    assert (shown.trial, shown.answer, shown.divergence) == (1, '"bad"', divergence)


def test_the_report_holds_no_trial_bodies(tmp_path):
    big = "x" * 100_000
    candidate = {f"c{n}": [trial(failed("exact", message=big), input=big, answer=big)] for n in range(20)}
    assert len(encode(reported(tmp_path, candidate, floors={"all": 1})[0])) < 20_000


@pytest.mark.parametrize("seed", range(10))
def test_risks_add_up_to_all_and_the_report_survives_storage(tmp_path, seed):
    rng = random.Random(seed)
    cases = [Case(f"c{n}", risk=rng.choice(["low", "medium", "high"])) for n in range(rng.randint(1, 30))]
    arms = [{case.id: "".join(rng.choices("01", k=rng.randint(1, 4))) for case in cases} for _ in range(2)]
    report, _ = reported(tmp_path, *arms, cases=cases)
    everything, *risks = report.summary.slices.values()
    assert sum(each.scores["baseline"].passed for each in risks) == pytest.approx(everything.scores["baseline"].passed)
    assert sum(each.flips.lost for each in risks) == everything.flips.lost
    assert everything.flips.better + everything.flips.worse + everything.flips.unchanged == len(cases)
    assert msgspec.json.decode(encode(report), type=Report) == report
