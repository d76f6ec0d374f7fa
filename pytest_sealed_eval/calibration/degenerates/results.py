"""Degenerate agents replayed and graded on batches of cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...core.case import Attempt, Case
from ...core.errors import Finding, Problem
from ...core.files import LOCK, MARKER
from ...core.record import Grade, Record
from ...core.scores import Ranges
from ...core.text import count, one_line, some
from ...core.values import Frozen
from ...gate.criteria import LARGE_DROP, exact
from ...seal.types import Lock
from ..replay_cache import CRASH_ADVICE, ReplayCache
from .table import Script

_ROUNDING = 1e-6
"""The share of its range by which a score may differ between two machines."""

_CHANGED_ADVICE = (
    "The sealed files are the same, so look for what else the verifier or the world depends on: "
    "a package, a service, the clock or chance. Seal again if the change is meant."
)


class DegenerateTrial(Frozen):
    """A degenerate agent's name, its attempt or the spec of its function, and the record of that on one case."""

    agent: str
    script: Attempt | str
    record: Record


class DegenerateResults:
    """What each degenerate agent has passed so far.

    A trial without a verdict is not a pass, since it would not release a real agent either. It is reported.
    """

    def __init__(self, agents: Mapping[str, Script], ranges: Ranges) -> None:
        self._agents, self._ranges = agents, ranges
        self.scores: dict[str, dict[str, dict[str, float]]] = {name: {} for name in agents}
        """For each agent and case id, the scores that are above the lowest."""
        self._passes: dict[str, set[str]] = {name: set() for name in agents}
        self._errors: dict[str, dict[str, str]] = {}
        self._finished: Counter[str] = Counter()
        self._crashes: dict[str, str] = {}

    @property
    def passes(self) -> dict[str, frozenset[str]]:
        """For each agent, the ids of the cases that it has passed."""
        return {name: frozenset(ids) for name, ids in self._passes.items()}

    def replay(self, replays: ReplayCache, cases: Sequence[Case]) -> list[DegenerateTrial]:
        """The trials of every agent on the cases, for `grade`. Where one is taken to be right, it passes at once."""
        names, scripts = [], []
        for name, script_for in self._agents.items():
            for case in cases:
                if (script := script_for(case)) is None:
                    self._passes[name].add(case.id)
                    self._note_scores(name, case.id, {score: high for score, (_, high) in self._ranges.items()})
                else:
                    names.append(name)
                    scripts.append((case, script))
        records = replays.replay(scripts, persist=True)
        return list(map(DegenerateTrial, names, (script for _, script in scripts), records))

    def grade(self, replays: ReplayCache, trials: Sequence[DegenerateTrial]) -> None:
        """Grade the trials and count their verdicts."""
        grades = replays.grade([trial.record for trial in trials], persist=True, verdicts_only=True)
        for trial, grade in zip(trials, grades, strict=True):
            if grade.passed:
                self._passes[trial.agent].add(trial.record.case)
            if grade.scores:
                self._note_scores(trial.agent, trial.record.case, grade.scores)
            if grade.error or trial.record.fault or isinstance(trial.script, str):
                self._note_errors(trial, grade)

    def findings(self) -> Iterator[Finding]:
        """A finding if the verifier or the world gave no verdict on some trial."""
        if self._errors:
            name, errors = next(iter(self._errors.items()))
            first_error = next(iter(errors.values()))
            cases = tuple(dict.fromkeys(case for each in self._errors.values() for case in each))
            yield Finding(
                "degenerate-error",
                f"The verifier or the world breaks on {some(list(self._errors))} in {count(len(cases), 'case')}, "
                f"for example on {one_line(name)}: {one_line(first_error, 200)}",
                CRASH_ADVICE,
                cases,
            )

    def problems(self) -> Iterator[Problem]:
        """One for each of the suite's own degenerate agents that crashed on every case."""
        for name, error in self._crashes.items():
            if not self._finished[name]:
                message = f"degenerate agent {name!r} finished no case, so it audits nothing: {one_line(error, 300)}"
                yield Problem(message, MARKER, advice="Repair it, or take it out of `audit.agents`.")

    def differences(
        self, lock: Lock, cases: Sequence[Case], tolerance: float, *, judged: bool, upgraded: bool
    ) -> Iterator[Problem]:
        """Where the agents no longer fare as they did when the suite was sealed, beyond a share of all their trials.

        Under an `upgraded` verifier they may pass fewer cases, since the lock then only overstates the danger.
        """
        allowed = LARGE_DROP if judged else _ROUNDING

        def has_changed(agent: str, case: str) -> bool:
            sealed = lock.cases[case]
            was, now = sealed.scores.get(agent, {}), self.scores[agent].get(case, {})
            passes, passed = case in self._passes[agent], agent in sealed.passes
            return (passes != passed and (passes or not upgraded)) or any(
                abs(was.get(name, low) - now.get(name, low)) > allowed * (high - low)
                for name, (low, high) in self._ranges.items()
            )

        changes = {name: [case.id for case in cases if has_changed(name, case.id)] for name in self._passes}
        changed_trials, trials = sum(map(len, changes.values())), len(changes) * len(cases)
        if changed_trials <= exact(tolerance) * trials:
            return
        for name, changed in changes.items():
            if changed:
                yield Problem(
                    f"degenerate agent {name!r} does not fare as it did when the suite was sealed, on {some(changed)}",
                    LOCK,
                    advice="" if upgraded else _CHANGED_ADVICE,
                )

    def _note_scores(self, agent: str, case: str, scores: Mapping[str, float]) -> None:
        if above := {name: value for name, value in scores.items() if value > self._ranges[name][0]}:
            self.scores[agent][case] = above

    def _note_errors(self, trial: DegenerateTrial, grade: Grade) -> None:
        name, script, record = trial.agent, trial.script, trial.record
        if record.error:
            self._crashes.setdefault(name, record.error)
        else:
            self._finished[name] += 1
        # One case's patch or script need not fit another's files.
        patch_does_not_fit = record.fault and isinstance(script, Attempt) and script.edits_files
        error = record.fault or grade.error
        if error and not patch_does_not_fit:
            self._errors.setdefault(name, {})[record.case] = error
