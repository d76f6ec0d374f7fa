"""Probes made from the references, played and graded."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from msgspec.structs import replace

from ...core.case import Attempt, Case
from ...core.errors import Finding
from ...core.record import Grade, Record
from ...core.state import apply, diff
from ...core.text import count, one_line
from ...core.values import canonical, encode, fingerprint
from ..replay_cache import CRASH_ADVICE, ReplayCache, ReplayedReference
from ..sample import batches
from ..types import Survivor
from ..volatile import without_volatile
from . import answers, states, steps
from .layout import StateLayout
from .mutations import dotted
from .probe import Probe, key_of
from .survivors import Survivors

FILES = "file-probes"
ANY_ANSWER = "any-answer"
GENERATORS = tuple(dict.fromkeys((*answers.KINDS, *steps.KINDS, *states.KINDS, FILES)))

MOST_PROBES = 100
"""For one case."""

STATE_BYTES = 200_000
"""Each probe holds a state of its own, so references with this much state in all are probed at a time."""

_Played = tuple[ReplayedReference, Probe, Record]


class Probing:
    """Probes batch after batch of cases, with the built-in `generators` and those that hooks add."""

    def __init__(
        self,
        replays: ReplayCache,
        generators: Collection[str],
        extra: Mapping[str, Callable[[Case], Iterable[Attempt]]],
    ) -> None:
        self._replays, self._generators, self._extra = replays, frozenset(generators), extra
        self._layout = StateLayout()
        self._survivors = Survivors(replays.suite)
        self._errors: dict[str, str] = {}
        self._probes_world = replays.sees_world and not replays.grader.has_workdir

    def probe(self, cases: Sequence[Case], other_cases: Sequence[Case], *, brief: bool) -> None:
        """If `brief`, and the states are large, only the first few cases are probed."""
        replays = self._replays
        references = [each for each in replays.references(cases) if not each.record.fault]
        if self._probes_world:
            self._layout.learn(references)
        largest = max((len(encode(each.record)) for each in references), default=1) if replays.has_world else 1
        for some in islice(batches(references, max(1, STATE_BYTES // largest)), 1 if brief else None):
            self._try(some, other_cases)

    def _try(self, references: Sequence[ReplayedReference], other_cases: Sequence[Case]) -> None:
        replays = self._replays
        outcomes = self._play([(each, probe) for each in references for probe in self._probes(each, other_cases)])
        if replays.has_world:
            # A coarse clock may have ticked since the references were played.
            latest = {each.case.id: each for each in replays.replay_again(references)}
            outcomes = list(_telling((latest[each.case.id], probe, record) for each, probe, record in outcomes))
        grades = replays.grade([record for _, _, record in outcomes])
        graded = list(zip(outcomes, grades, strict=True))
        unread = _unread_answers(graded) if replays.has_world else ()
        for (reference, probe, record), grade in graded:
            if reference.case.id in unread and probe.kind in answers.KINDS and not probe.harmless:
                self._survivors.add(reference.case, replace(probe, kind=ANY_ANSWER, field=""), True)
            elif not grade.error:
                touched = self._touched(reference, record) if grade.passed and self._probes_world else ()
                self._survivors.add(reference.case, probe, grade.passed, touched)
            elif not probe.attempt.tamper:
                self._errors.setdefault(reference.case.id, f"{key_of(probe.kind, probe.field)}: {grade.error}")

    def survivors(self) -> tuple[Survivor, ...]:
        return self._survivors.survivors()

    def findings(self, *, complete: bool) -> Iterator[Finding]:
        """`complete` says that every case was probed."""
        yield from self._survivors.findings()
        if complete and not self._errors:
            yield from self._survivors.stale()
        if self._errors:
            case, error = next(iter(self._errors.items()))
            yield Finding(
                "probe-error",
                f"The verifier or the world breaks on probes of {count(len(self._errors), 'case')}, "
                f"for example {one_line(case)}, {one_line(error, 200)}",
                CRASH_ADVICE,
                tuple(self._errors),
            )

    def _probes(self, reference: ReplayedReference, other_cases: Sequence[Case]) -> list[Probe]:
        replays, case = self._replays, reference.case
        sources: list[Iterable[Probe]] = []
        if replays.sees_answer:
            sources.append(answers.answer_probes(reference, other_cases))
        if replays.sees_world:
            sources.append(steps.step_probes(reference, self._layout, other_cases))
        if self._probes_world:
            sources.append(states.state_probes(reference, self._layout))
        probes = _spread([probe for probe in chain(*sources) if probe.kind in self._generators], MOST_PROBES)
        if replays.grader.has_workdir and FILES in self._generators:
            from .files import file_probes

            probes += file_probes(replays.suite, case)
        return probes + [Probe(name, "", each) for name, make in self._extra.items() for each in make(case)]

    def _play(self, probes: Sequence[tuple[ReplayedReference, Probe]]) -> list[_Played]:
        """A tampered reference needs no new run of the world."""
        live = [(each.case, probe.attempt) for each, probe in probes if probe.kind not in states.KINDS]
        played = iter(self._replays.replay(live))
        return [
            (each, probe, _tampered(each.record, probe) if probe.kind in states.KINDS else next(played))
            for each, probe in probes
        ]

    def _touched(self, reference: ReplayedReference, record: Record) -> set[str]:
        changes = diff(reference.record.after, record.after)
        paths = (change.path for change in changes if states.is_stable(change.path, reference, self._layout))
        return {dotted(self._layout.shape(path)) for path in paths}


def _tampered(record: Record, probe: Probe) -> Record:
    return replace(record, after=apply(record.after, probe.attempt.tamper[-1:]))


def _unread_answers(graded: Sequence[tuple[_Played, Grade]]) -> set[str]:
    """The cases in which every answer passes. That is one hole, however many probes show it."""
    failed = {each.case.id for (each, probe, _), grade in graded if probe.kind in answers.KINDS and not grade.passed}
    return {each.case.id for (each, probe, _), _ in graded if probe.kind == answers.NO_ANSWER} - failed


def _spread(probes: list[Probe], most: int) -> list[Probe]:
    """At most `most` of the probes, with the first of each kind and field before any second."""
    if len(probes) <= most:
        return probes
    seen: Counter[Hashable] = Counter()
    ranks = []
    for position, probe in enumerate(probes):
        seen[probe.kind, probe.field] += 1
        seen[probe.kind] += 1
        ranks.append((seen[probe.kind, probe.field], seen[probe.kind], position))
    return [probes[position] for position in sorted(position for _, _, position in sorted(ranks)[:most])]


def _telling(outcomes: Iterable[_Played]) -> Iterator[_Played]:
    """Without the probes that end as the reference does, or as an earlier probe did."""
    seen: set[tuple[str, str]] = set()
    for reference, probe, record in outcomes:
        if probe.harmless or record.fault:
            yield reference, probe, record
            continue
        state = without_volatile(record.after, reference.volatile)
        if probe.kind == steps.SWAP and _is_independent(reference, probe, record):
            yield reference, replace(probe, kind=steps.REORDER, harmless=True), record
        elif not (reference.ends_in(record.after) and canonical(record.answer) == canonical(reference.record.answer)):
            ending = reference.case.id, fingerprint((state, record.answer))
            # Two kinds of tampering may end alike, and each tells of a different hole elsewhere.
            if ending not in seen or probe.kind in states.KINDS:
                seen.add(ending)
                yield reference, probe, record


def _is_independent(reference: ReplayedReference, probe: Probe, record: Record) -> bool:
    """Whether the swapped calls commute. Calls of different tools must leave no trace of their order."""
    if any(step.error for step in record.steps):
        return False
    one, other = (without_volatile(each.after, reference.volatile) for each in (reference.record, record))
    return bool(one == other or ("," not in probe.field and steps.unordered(one) == steps.unordered(other)))
