"""Telling from what two agents did, whatever any suite makes of it, whether a change has reached a case."""

from collections import defaultdict
from collections.abc import Collection

from ....core.record import Arm, Record
from ....core.values import fingerprint
from ...store import Run


def treated_alike(run: Run, ids: Collection[str]) -> set[str]:
    """Those of the cases in which both agents did the same, in the trials that both have."""
    candidate, baseline = _by_trial(run, "candidate", ids), _by_trial(run, "baseline", ids)

    def is_alike(ours: dict[int, str], theirs: dict[int, str]) -> bool:
        numbers = ours.keys() & theirs.keys()
        return {ours[number] for number in numbers} == {theirs[number] for number in numbers}

    return {id for id in ids if is_alike(candidate[id], baseline[id])}


def _by_trial(run: Run, arm: Arm, ids: Collection[str]) -> dict[str, dict[int, str]]:
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for record in run.records(arm):
        if record.case in ids:
            found[record.case][record.trial] = _behaviour(record)
    return found


def _behaviour(record: Record) -> str:
    steps = [(step.tool, step.args) for step in record.steps]
    return fingerprint((record.answer, steps, record.after, record.transcript, bool(record.error)))
