"""Runs whose criteria all clear, and that must not be released all the same."""

import pytest

from support.project import doubles

AGENTS = """
    from pathlib import Path

    from pytest_sealed_eval import Unavailable

    def agent(input):
        return str(2 * input)

    def make(wrong=(), crash=(), error=FileNotFoundError("index.json")):
        def made(input):
            if input in crash:
                raise error
            return "wrong" if input in wrong else agent(input)
        return made

    loses_1, loses_12 = make(wrong=[1]), make(wrong=[12])
    crashes_on_1, crashes_on_11, crashes_on_12 = make(crash=[1]), make(crash=[11]), make(crash=[12])
    crashes_on_high_risk = make(crash=[1, 2, 3])

    def away_on(inputs, name):
        # Every second trial of these cases meets one outage. Its next start meets none, whatever ran in between.
        def made(input, trial):
            started = Path(f"started-{name}-{input}-{trial.seed}")
            if input in inputs and not started.exists():
                started.touch()
                with Path(f"trials-{name}-{input}").open("a") as trials:
                    trials.write(".")
                    if trials.tell() % 2:
                        raise Unavailable("504", retry_after=0)
            return agent(input)
        return made

    away_on_1 = away_on([1], "one")
    away_alone, away_on_all, also_away_on_all = (away_on(range(13), name) for name in ("alone", "all", "also"))
"""


def write_suite(project, **gate):
    cases = [case | {"risk": "high" if case["input"] <= 3 else "medium"} for case in doubles(12)]
    project.suite(cases, agent=AGENTS, gate=gate)


def compare(project, candidate, baseline, *arguments):
    return project.pytest(f"--sealed-agent=agent.py:{candidate}", f"--sealed-baseline=agent.py:{baseline}", *arguments)


def test_a_medium_risk_case_that_is_lost_for_good_refuses(project):
    write_suite(project)
    result = compare(project, "loses_12", "agent")
    assert result.code == 10, result
    assert "1 case was lost for good: c12" in result.out
    assert "sealed show c12" in result.out


def test_a_baseline_that_crashes_on_the_cases_behind_a_criterion_decides_nothing(project):
    write_suite(project, trials=2)
    result = compare(project, "loses_1", "crashes_on_high_risk")
    assert result.code == 12, result
    assert "FileNotFoundError" in result.report["reasons"][0]


def test_a_crash_of_the_baseline_on_one_case_hides_no_loss(project):
    write_suite(project, trials=2)
    pairs = [("loses_1", "crashes_on_1"), ("loses_12", "crashes_on_12"), ("loses_12", "crashes_on_11")]
    results = [compare(project, *pair) for pair in pairs]
    assert [result.code for result in results] == [12, 12, 12], results
    assert "trials of c12, which could hide a loss" in results[1].out


def test_a_crash_that_both_agents_share_or_that_the_candidate_repairs_is_released(project):
    write_suite(project, trials=2)
    assert compare(project, "crashes_on_1", "crashes_on_1").code == 0
    assert compare(project, "agent", "crashes_on_1").code == 0


def test_outages_in_one_case_release_nothing_even_when_resumed_or_stored(project):
    write_suite(project)
    result = compare(project, "away_on_1", "agent", "-o", "sealed_patience=0.001", "--sealed-concurrency=1")
    assert result.code == 12, result
    assert "Outages cluster in the candidate's trials of c1:" in result.out
    run = result.report["run"]
    resumed = project.pytest(f"--sealed-resume={run}")
    assert (resumed.code, resumed.report["reasons"]) == (12, result.report["reasons"]), resumed
    stored = project.pytest(f"--sealed-agent=run:{run}", "--sealed-baseline=agent.py:agent")
    assert stored.code == 12, stored


@pytest.mark.extended
def test_outages_in_one_arm_release_nothing_but_those_of_everybody_do(project):
    write_suite(project, trials=4)
    options = ("-o", "sealed_patience=0.001", "--sealed-concurrency=1")
    result = compare(project, "away_alone", "agent", *options)
    assert result.code == 12, result
    assert "Outages cluster in the candidate's trials:" in result.out
    everybody = compare(project, "away_on_all", "also_away_on_all", *options)
    assert everybody.code == 0, everybody


def test_a_recording_that_the_budget_cuts_short_is_undecided_until_it_is_resumed(project):
    write_suite(project, floors={"all": 0.6})
    result = project.pytest("--sealed-record", "--sealed-budget=100")
    assert result.code == 12, result
    assert "The recording has too few trials to be a baseline." in result.out
    assert f"--sealed-resume={result.report['run']} --sealed-record" in result.out
    assert project.pytest("--sealed-resume=last", "--sealed-record").code == 0


@pytest.mark.extended
@pytest.mark.parametrize(
    ("until", "failed", "code"), [("2020-01-01", 1, 12), ("2020-01-01", 2, 0), ("2999-01-01", 1, 0)]
)
def test_a_case_that_still_fails_when_its_waiver_has_ended_is_no_tie(project, until, failed, code):
    gate = {"floors": {"all": 0.25}, "waive": {"c1": {"reason": "next sprint", "until": until}}}
    project.suite(doubles(6), agent=f"def agent(input): return str(2 * input) * (input != {failed})", gate=gate)
    result = project.pytest("--sealed-baseline=agent.py:agent")
    assert (result.code, "whose waiver has ended" in result.out) == (code, code == 12), result
