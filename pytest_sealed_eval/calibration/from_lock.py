"""What a run takes from the lock, since it calibrates on a sample only."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..core.case import Attempt, Case
from ..core.errors import Invalid, Problem
from ..core.files import LOCK
from ..core.text import some
from ..seal.contents import graded
from ..seal.types import Lock
from ..workers.graders.grader import Grader


def require_sealed_judges(lock: Lock, grader: Grader) -> None:
    """A run repeats only the tests that the lock names, and a judge needs some of its own."""
    if unlisted := sorted({model for check in grader.checks for model in check.judges} - set(lock.judges)):
        message = f"the verifier asks a judge that did not qualify when the suite was sealed: {some(unlisted)}"
        raise Invalid(Problem(message, LOCK, advice='Seal it again, which tests the judge: sealed seal SUITE -m "why"'))


def with_sealed_references(lock: Lock, cases: Sequence[Case]) -> list[Case]:
    """Locks exist in which `expected` is the reference in spite of `reference: null`. They stand until resealed."""

    def as_sealed(case: Case) -> Case:
        answered = replace(case, reference=Attempt(case.expected))
        return answered if graded(answered) == lock.cases[case.id].graded else case

    return [case if case.reference else as_sealed(case) for case in cases]


def sealed_scores(lock: Lock) -> dict[str, dict[str, dict[str, float]]]:
    """For each degenerate agent and case id, the scores that are above the lowest."""
    scores: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for case, sealed in lock.cases.items() if lock.scores else ():
        for agent, given in sealed.scores.items():
            scores[agent][case] = given
    return dict(scores)


def sealed_passes(lock: Lock, replayed: Iterable[str]) -> dict[str, frozenset[str]]:
    """For each degenerate agent, the ids of the cases that it passes. The `replayed` agents come first."""
    passes: dict[str, list[str]] = {name: [] for name in (*replayed, *lock.degenerates)}
    for case, sealed in lock.cases.items():
        for name in sealed.passes:
            passes[name].append(case)
    return {name: frozenset(ids) for name, ids in passes.items()}
