"""What a table of swaps shows, and when it shows nothing."""

from collections.abc import Iterator, Mapping
from typing import Literal

from ...core.record import Grade, Record
from ...core.text import count, some
from ...core.values import Frozen
from ...gate.statistics import sign_test
from ...runs.stored_trials import TrialKey
from ...suite.types import Suite
from .swaps import Cell, Results, Swaps

Suspect = Literal["agent", "world", "verifier"]
TrialGrades = Mapping[TrialKey, Grade]

TRIALS = 8
"""The fewest with which a difference can reach `_SIGNIFICANT`."""
_SIGNIFICANT = 0.01
_MOSTLY = 0.75
_TODAY = Cell("candidate")
_HOW = {"agent": "--baseline=SPEC", "world": "--world=git:REF", "verifier": "--verifier=git:REF"}


class Attribution(Frozen):
    """A cause, and a sentence or two on why. `none` means that there is nothing to explain."""

    cause: Suspect | Literal["joint", "unresolved", "none"]
    reason: str


def pass_rate(grades: TrialGrades) -> float:
    """The share of the trials that passed. There must be at least one."""
    return sum(grade.passed for grade in grades.values()) / len(grades)


def of_failure(swaps: Swaps, results: Results) -> Attribution:
    """Whose one case's failure is. A suspect is named only if swapping it, and nothing short of that, cures it."""
    today = results[_TODAY]
    if pass_rate(today) == 1:
        return Attribution("none", f"The candidate passed all of {count(len(today), 'trial')}.")
    of_agents = [cell for cell in results if cell.actor in ("candidate", "baseline")]
    cells = {_swapped(cell): cell for cell in of_agents if cell != _TODAY}
    best = max((results[cell] for cell in cells.values()), key=pass_rate, default=today)

    def cures(cell: Cell) -> bool:
        only_regraded = cell == Cell("candidate", verifier=True) and not swaps.judged
        if only_regraded and pass_rate(results[cell]) == 1:
            return True  # These are the very same trials, so chance has no part in it.
        matches_the_best = not _beats(best, results[cell])
        return pass_rate(best) >= _MOSTLY and _beats(results[cell], today) and matches_the_best

    cured = [swapped for swapped, cell in cells.items() if cures(cell)]
    minimal = [each for each in cured if not any(other < each for other in cured)]
    for swapped, cell in cells.items():
        settled = any(each <= swapped for each in minimal) or _beats(best, results[cell])
        if not settled and pass_rate(results[cell]) > pass_rate(today):
            return Attribution("unresolved", f"Swapping {_names(swapped)} helps, but not beyond doubt. {_hint(swaps)}")
    if not minimal:
        return _uncured(swaps, results)
    if len(minimal) > 1:
        ways = " or ".join(map(_names, minimal))
        return Attribution("unresolved", f"Swapping either {ways} cures it, which does not say which is at fault.")
    (cure,) = minimal
    return _of_cure(swaps, results, cells[cure])


def _of_cure(swaps: Swaps, results: Results, cell: Cell) -> Attribution:
    """What follows when this cell is the one smallest swap that cures the failure."""
    cure = _swapped(cell)
    if _accepted(results, cell) - _accepted(results, _TODAY):
        reason = f"Swapping {_names(cure)} cures it, but lets near misses pass too, so that may only be leniency."
        return Attribution("unresolved", reason)
    if len(cure) > 1:
        return Attribution("joint", f"Only swapping {_names(cure)} together cures it.")
    if cure == {"agent"} and (doubt := next(_doubts(swaps, results), None)):
        return Attribution("unresolved", f"The baseline passes, but {doubt}")
    if cure == {"agent"} and swaps.same_suite and not swaps.others:
        reason = (
            "The baseline passes, and only the agent has changed since. A fault that the suite had then is not seen."
        )
        return Attribution("agent", reason)
    (suspect,) = cure
    return Attribution(suspect, f"Swapping the {suspect} alone cures it, and no other swap that was tried does.")


def _uncured(swaps: Swaps, results: Results) -> Attribution:
    """With no baseline, the reference stands in for one, provided that the other suspects really were swapped."""
    if Cell("baseline") in results or Cell("reference") not in results:
        ways = [_HOW[part] for part in ("world", "verifier") if part not in swaps.others]
        if Cell("baseline") not in results:
            ways.append(_HOW["agent"])
        if ways:
            return Attribution("unresolved", f"No swap cures it. Add {some(ways)}.")
        today = results[_TODAY]
        if pass_rate(today) > 0 or len(today) < TRIALS:
            return Attribution("unresolved", f"No swap cures it. {_hint(swaps)}")
        return Attribution("unresolved", "No swap cures it.")
    doubts = list(_doubts(swaps, results))
    if swaps.today.suite.config.world and not swaps.moved:
        doubts.append(
            f"the scripted reference does not show that an agent can pass in this world. Add {_HOW['agent']}."
        )
    if not _verifier_differs(swaps) and not _known_wrong(swaps, results):
        doubts.append(f"the other verifier is the same as today's. Name another, or add {_HOW['agent']}.")
    if doubts:
        return Attribution("unresolved", f"No swap cures it, and {doubts[0]}")
    return Attribution("agent", "The reference passes, and neither the world nor the verifier explains the failure.")


def _doubts(swaps: Swaps, results: Results) -> Iterator[str]:
    """What stands in the way of blaming the agent."""
    if any(grade.error for cell in results if cell.actor == "candidate" for grade in results[cell].values()):
        yield "a world or a verifier broke on some of the candidate's trials."
    if any(pass_rate(grades) < 1 for cell, grades in results.items() if cell.actor == "reference"):
        yield "the reference does not pass everywhere, so a failure there shows nothing."
    if swaps.moved and Cell("candidate", world=True) not in results:
        yield "stored trials cannot run in another world. Name a live agent."
    suspected = {"world": bool(swaps.today.suite.config.world), "verifier": not _known_wrong(swaps, results)}
    untried = [part for part, in_doubt in suspected.items() if in_doubt and part not in swaps.others]
    if untried and not swaps.same_suite:
        how = "--against=git:REF" if len(untried) > 1 else _HOW[untried[0]]
        yield f"the {' or the '.join(untried)} may be wrong about what the candidate does. Add {how}."


def _known_wrong(swaps: Swaps, results: Results) -> bool:
    """Whether each failed trial is unfinished or equals a written near miss, which takes no verifier to see."""

    def outcome(record: Record) -> object:
        answer = (record.answer, record.transcript) if swaps.today.suite.config.grades_answer else None
        return record.case, answer, record.after, [(step.tool, step.args) for step in record.steps]

    wrong = list(map(outcome, swaps.records.get(Cell("near misses"), {}).values()))
    failed = (record for key, record in swaps.records[_TODAY].items() if not results[_TODAY][key].passed)
    return all(record.error or outcome(record) in wrong for record in failed)


def _verifier_differs(swaps: Swaps) -> bool:
    def grading(suite: Suite) -> object:
        files = {path: digest for path, digest in suite.files.items() if suite.roles[path] == "grading"}
        cases = [(case.expected, case.assertions) for case in suite.cases if case.id in swaps.cases]
        return suite.config.verifier, files, cases

    return grading(swaps.today.suite) != grading(swaps.others.get("verifier", swaps.today).suite)


def of_score(swaps: Swaps, results: Results) -> Attribution:
    """Whether the world or the verifier makes one agent's score differ between two versions of a suite."""
    today = results[_TODAY]
    cells = {_swapped(cell): grades for cell, grades in results.items() if cell.actor == "candidate"}
    if any(grade.error for grades in cells.values() for grade in grades.values()):
        return Attribution("unresolved", "A world or a verifier broke on some trials, which leaves them no verdict.")
    if swaps.moved and frozenset({"world"}) not in cells:
        return Attribution("unresolved", "Stored trials cannot run in another world. Name a live agent.")
    flips = {swapped: _flips(grades, today) for swapped, grades in cells.items()}
    flipped = {swapped: (won, lost) for swapped, (won, lost) in flips.items() if won or lost}
    if not flipped:
        return Attribution("none", "Each trial has the same verdict in both versions.")
    sure = []
    for swapped, (won, lost) in flipped.items():
        only_regraded = swapped == {"verifier"} and not swaps.judged
        if only_regraded or sign_test(len(lost), len(won)) <= _SIGNIFICANT:
            sure.append(swapped)
    if not sure:
        return Attribution("unresolved", f"Some verdicts differ, but no more than by chance. {_hint(swaps)}")
    cause = min(sure, key=len)
    won, lost = flipped[cause]
    cases = some(list(dict.fromkeys(case for case, _ in won + lost)))
    effect = f"Swapping {_names(cause)} wins {count(len(won), 'trial')} and loses {len(lost):,}, in {cases}."
    # What is left once that is accounted for, with everything swapped.
    all_swapped = cells[max(cells, key=len)]
    also_won, also_lost = map(len, _flips(all_swapped, cells[cause]))
    regrading_matters = "verifier" not in cause and not swaps.judged and also_won + also_lost > 0
    each_matters_alone = sum(len(swapped) == 1 for swapped in sure) > 1
    rest_is_significant = sign_test(also_won, also_lost) <= _SIGNIFICANT
    if len(cause) > 1 or regrading_matters or each_matters_alone or rest_is_significant:
        return Attribution("joint", f"The world and the verifier both move the score. {effect}")
    net_effect = abs(len(won) - len(lost))
    if abs(also_won - also_lost) >= max(net_effect, 1):
        return Attribution("unresolved", f"{effect} The other swap moves as much, perhaps by chance. {_hint(swaps)}")
    (suspect,) = cause
    return Attribution(suspect, f"The score moved with the {suspect}, and the agent is the same. {effect}")


def _hint(swaps: Swaps) -> str:
    return "More trials may tell: " + ("raise --trials." if swaps.is_live else "name live agents, not stored trials.")


def _swapped(cell: Cell) -> frozenset[Suspect]:
    swapped: dict[Suspect, bool] = {"agent": cell.actor == "baseline", "world": cell.world, "verifier": cell.verifier}
    return frozenset(suspect for suspect, is_swapped in swapped.items() if is_swapped)


def _names(suspects: frozenset[Suspect]) -> str:
    return " and ".join(f"the {suspect}" for suspect in sorted(suspects))


def _flips(these: TrialGrades, those: TrialGrades) -> tuple[list[TrialKey], list[TrialKey]]:
    """The trials that pass only in `these`, and only in `those`."""
    differ = sorted(key for key in these.keys() & those.keys() if these[key].passed != those[key].passed)
    return [key for key in differ if these[key].passed], [key for key in differ if those[key].passed]


def _beats(these: TrialGrades, those: TrialGrades) -> bool:
    won, lost = map(len, _flips(these, those))
    return won > lost and sign_test(lost, won) / 2 <= _SIGNIFICANT  # One-sided, since only a gain is asked about.


def _accepted(results: Results, cell: Cell) -> set[TrialKey]:
    """The near misses that pass in a cell's world under its verifier."""
    grades = results.get(Cell("near misses", cell.world, cell.verifier), {})
    return {key for key, grade in grades.items() if grade.passed}
