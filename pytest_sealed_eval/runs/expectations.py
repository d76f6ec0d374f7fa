"""`--sealed-expect`: predictions about a run, written before its first trial and scored after its last."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

from ..core.case import Case
from ..core.dates import utc_today
from ..core.errors import Finding, Problem, UsageError
from ..core.record import Outcomes
from ..core.text import count
from ..core.values import Frozen
from ..gate.policy import members
from ..suite.types import Suite
from .ledger import chain
from .ledger.types import Prediction, Settlement

_DIRECTIONS = {"up": "go up", "down": "go down", "same": "stay the same"}
_EXAMPLE = 'Write SLICE=up, down or same, with commas between them: --sealed-expect="tag:x=up,risk:high=same"'


class Announced(Frozen):
    """What `announce` wrote: the direction expected of each slice. Waived cases may go without trials."""

    run: str
    expectations: Mapping[str, str]
    waived: frozenset[str]


def parse_expectations(text: str) -> dict[str, str]:
    """Each slice's direction against the baseline. Raises `UsageError`."""
    expectations: dict[str, str] = {}
    for part in filter(str.strip, text.split(",")):
        name, _, direction = (each.strip() for each in part.rpartition("="))
        direction = direction.lower()
        try:
            if not name or direction not in _DIRECTIONS:
                raise ValueError(f"cannot read {part.strip()!r}")
            members(name, ())
            if expectations.setdefault(name, direction) != direction:
                raise ValueError(f"{name} is given two directions")
        except ValueError as error:
            raise UsageError(Problem(f"--sealed-expect: {error}", advice=_EXAMPLE)) from None
    if not expectations:
        raise UsageError(Problem("--sealed-expect is empty", advice=_EXAMPLE))
    return expectations


def announce(path: Path, expectations: Mapping[str, str], suite: Suite, run_id: str) -> Announced:
    """Write the predictions to the ledger. Raises `UsageError` for a slice with no case in `suite`."""
    name, today = suite.config.name, utc_today()
    # A case whose stance is not derived yet could be in either slice.
    possible = [
        Case(case.id, risk=case.risk, tags=case.tags, stance=case.stance or stance)
        for case in suite.cases
        for stance in ("act", "hold")
    ]
    for each in expectations:
        if not members(each, possible):
            advice = "Correct the slice, or run only the suite that it is about."
            raise UsageError(Problem(f"--sealed-expect: {name} has no case in {each}", advice=advice))
    predictions = [
        Prediction(f"{run_id}/{each}", f"{each} will {_DIRECTIONS[way]}", today, today, step=f"expect:{name}")
        for each, way in expectations.items()
    ]
    chain.append(path, predictions)
    return Announced(run_id, expectations, frozenset(suite.config.gate.waive))


def score(
    path: Path, announced: Announced, cases: Sequence[Case], candidate: Outcomes, baseline: Outcomes | None
) -> tuple[Finding, ...]:
    """Settle each prediction in the ledger, and say how it went. One that lacks trials is void."""
    findings, settlements = [], []
    for name, expected in announced.expectations.items():
        ids = [case.id for case in members(name, cases) if case.id not in announced.waived]
        held, note = None, "the run did not try all its cases with both the candidate and a baseline"
        if baseline and ids and all(candidate.get(each) and baseline.get(each) for each in ids):
            was, now = _cases_passed(baseline, ids), _cases_passed(candidate, ids)
            held = expected == _direction(was, now)
            note = f"it went from {round(float(was), 1):g} to {round(float(now), 1):g} of {count(len(ids), 'case')}"
        word = {True: "right", False: "wrong", None: "void"}[held]
        findings.append(Finding(f"prediction-{word}", f"The prediction {name}={expected} was {word}: {note}."))
        settlements.append(Settlement(f"{announced.run}/{name}", held, utc_today(), note))
    chain.append(path, settlements)
    return tuple(findings)


def _cases_passed(outcomes: Outcomes, ids: Sequence[str]) -> Fraction:
    rates = (Fraction(sum(outcomes[id]), len(outcomes[id])) for id in ids)
    return sum(rates, Fraction(0))


def _direction(was: Fraction, now: Fraction) -> str:
    # Less than half a case is what one flaky trial among several makes.
    if abs(now - was) < Fraction(1, 2):
        return "same"
    return "up" if now > was else "down"
