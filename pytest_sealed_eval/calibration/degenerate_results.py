"""Degenerate agents played and graded on batches of cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..core.case import Attempt, Case
from ..core.errors import Finding, Problem
from ..core.files import LOCK, MARKER
from ..core.record import Grade, Record
from ..core.text import count, one_line, some
from ..gate.criteria import exact
from ..seal.types import Lock
from .degenerates import Script
from .replay_cache import CRASH_ADVICE, ReplayCache

DegenerateTrial = tuple[str, Attempt | str, Record]
"""A degenerate agent's name, its script and what came of it."""


class DegenerateResults:
    """What each degenerate agent has passed so far.

    A trial without a verdict is not a pass, since it would not release a real agent either. It is reported.
    """

    def __init__(self, agents: Mapping[str, Script]) -> None:
        self._agents = agents
        self._passes: dict[str, set[str]] = {name: set() for name in agents}
        self._errors: dict[str, dict[str, str]] = {}
        self._finished: Counter[str] = Counter()
        self._crashes: dict[str, str] = {}

    @property
    def passes(self) -> dict[str, frozenset[str]]:
        return {name: frozenset(ids) for name, ids in self._passes.items()}

    def replay(self, replays: ReplayCache, cases: Sequence[Case]) -> list[DegenerateTrial]:
        names, scripts = [], []
        for name, script in self._agents.items():
            for case in cases:
                if (how := script(case)) is None:
                    self._passes[name].add(case.id)
                else:
                    names.append(name)
                    scripts.append((case, how))
        records = replays.replay(scripts, persist=True)
        return [(name, how, record) for name, (_, how), record in zip(names, scripts, records, strict=True)]

    def grade(self, replays: ReplayCache, trials: Sequence[DegenerateTrial]) -> None:
        grades = replays.grade([record for _, _, record in trials], persist=True)
        for (name, how, record), grade in zip(trials, grades, strict=True):
            if grade.passed:
                self._passes[name].add(record.case)
            if grade.error or record.fault or isinstance(how, str):
                self._note(name, how, record, grade)

    def findings(self) -> Iterator[Finding]:
        if self._errors:
            name, errors = next(iter(self._errors.items()))
            cases = tuple(dict.fromkeys(case for each in self._errors.values() for case in each))
            yield Finding(
                "degenerate-error",
                f"The verifier or the world breaks on {some(list(self._errors))} in {count(len(cases), 'case')}, "
                f"for example on {one_line(name)}: {one_line(next(iter(errors.values())), 200)}",
                CRASH_ADVICE,
                cases,
            )

    def problems(self) -> Iterator[Problem]:
        for name, error in self._crashes.items():
            if not self._finished[name]:
                message = f"degenerate agent {name!r} finished no case, so it audits nothing: {one_line(error, 300)}"
                yield Problem(message, MARKER, advice="Repair it, or take it out of `audit.agents`.")

    def differences(self, lock: Lock, cases: Sequence[Case], tolerance: float) -> Iterator[Problem]:
        """Where the agents no longer fare as they did when the suite was sealed, beyond a share of all their trials."""
        changes = {
            name: [case.id for case in cases if (case.id in passed) != (name in lock.cases[case.id].passes)]
            for name, passed in self._passes.items()
        }
        if sum(map(len, changes.values())) <= exact(tolerance) * len(changes) * len(cases):
            return
        for name, changed in changes.items():
            if changed:
                yield Problem(
                    f"degenerate agent {name!r} does not fare as it did when the suite was sealed, on {some(changed)}",
                    LOCK,
                    advice="The sealed files are the same, so look for what else the verifier or the world depends on: "
                    "a package, a service, the clock or chance. Seal again if the change is meant.",
                )

    def _note(self, name: str, how: Attempt | str, record: Record, grade: Grade) -> None:
        if record.error:
            self._crashes.setdefault(name, record.error)
        else:
            self._finished[name] += 1
        # One case's patch need not fit another's files.
        misfit = record.fault and isinstance(how, Attempt) and how.patch
        if (error := record.fault or grade.error) and not misfit:
            self._errors.setdefault(name, {})[record.case] = error
