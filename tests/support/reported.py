"""Reports built from given trials through the real store, gate and analysis, with no process started."""

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.core.record import Check, Failure, Grade, Record
from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.gate.policy import Policy
from pytest_sealed_eval.runs.report import ArmTotals, Report
from pytest_sealed_eval.runs.store import Store
from pytest_sealed_eval.runs.summary.summarize import summarize
from pytest_sealed_eval.suite.types import Config, Suite
from pytest_sealed_eval.worlds.builtins import BUILTIN_WORLDS, builtin_world
from pytest_sealed_eval.worlds.world import WorldTraits
from support.gates import decision_on

DIGEST = "1234e567" * 8


def failed(*checks, message="not what was expected"):
    return Grade(False, tuple(Failure(check, message, "verifier.py:7") for check in checks))


def trial(grade=True, **fields):
    """A grade, or just whether it passed, with the fields of its record."""
    return {True: Grade(True), False: failed("exact")}[grade] if isinstance(grade, bool) else grade, fields


def store_trials(root, candidate, baseline=None, cases=None, checks=("exact",), world=None, **policy):
    """The arguments of `read`. An arm maps case ids to trials: a text of 1s and 0s, or a list made with `trial`."""
    cases = cases or [Case(name) for name in candidate]
    config = Config("exact", "demo", world=world, gate=Policy(**{"trials": 1} | policy))
    traits = builtin_world(world).traits if world in BUILTIN_WORLDS else WorldTraits()
    suite = Suite(root, DIGEST, {}, {}, config, tuple(cases), (), {}, (), {}, world=traits)
    run = Store(root).start("demo", root, "1.0.0", DIGEST, {})
    grades = {}
    for arm, given in {"candidate": candidate, "baseline": baseline}.items():
        if given is None:
            continue
        trials = {
            case: [trial(mark == "1") for mark in each] if isinstance(each, str) else each
            for case, each in given.items()
        }
        grades[arm] = {case: [grade for grade, _ in each] for case, each in trials.items()}
        records = (Record(case, n, **fields) for case, each in trials.items() for n, (_, fields) in enumerate(each))
        run.trials(arm).write_bytes(b"".join(encode(record) + b"\n" for record in records))
    outcomes = {
        arm: {case: [g.passed for g in each] for case, each in graded.items()} for arm, graded in grades.items()
    }
    fixed = policy | {"trials": 1} if config.gate.trials == "auto" else policy
    decision = decision_on(cases, outcomes["candidate"], outcomes.get("baseline"), **fixed)
    return suite, cases, [Check(each) if isinstance(each, str) else each for each in checks], grades, run, decision


def reported(root, *arms, **options):
    """A finished run's report, and the run."""
    *_, grades, run, decision = arguments = store_trials(root, *arms, **options)
    summary, findings = summarize(*arguments)
    report = Report(
        "demo",
        "evals/demo",
        decision.verdict,
        "1.0.0",
        DIGEST,
        run.header.id,
        decision.reasons,
        next="" if decision.verdict == "released" else "sealed show",
        decision=decision,
        arms={arm: ArmTotals(f"{arm}.py:agent", sum(map(len, graded.values()))) for arm, graded in grades.items()},
        summary=summary,
        findings=findings,
    )
    run.finish(report, grades)
    return report, run


def crowd(size):
    """The arguments for a refusal in which every other case is lost, with 500 tags."""
    cases = [Case(f"case-{n}", tags=(f"topic-{n % 500}",), risk="low" if n % 3 else "medium") for n in range(size)]
    candidate = {case.id: [trial(n % 2 == 0, input=f"question {n}", answer=str(n))] for n, case in enumerate(cases)}
    baseline = {case.id: [trial(input=f"question {n}", answer=str(2 * n))] for n, case in enumerate(cases)}
    return candidate, baseline, cases
