"""Probes made from the references, replayed and graded."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from ...core.case import Attempt, Case
from ...core.errors import Finding
from ...core.record import Grade, Record
from ...core.states.changes import apply, diff
from ...core.text import count, one_line
from ...core.values import encode, is_blank
from ...grading.builtins import BUILTIN_VERIFIERS
from ..replay_cache import CRASH_ADVICE, ReplayCache, ReplayedReference
from ..sample import batches
from ..scores import against_reference
from ..types import PROBE_ERROR
from ..volatile import any_volatile_keys
from .endings import ReplayedProbe, distinct
from .kinds.expected import unread_values
from .kinds.mutations import dotted
from .kinds.states import is_stable
from .layout import StateLayout
from .settling import Settling
from .sifting import Withheld, without_repeats
from .survivors import Survivors
from .table import ANSWER_KINDS, FIRST_CASES_KINDS, REWORDING_KINDS, STATE_KINDS, Subject, make_probes
from .types import KindAndField, Probe, ProbeContext, ProbeVerdict, key_of

ANY_ANSWER = "any-answer"
"""The kind under which all answer probes of a case are reported, if every one of them passes."""

MOST_PROBES = 100
"""For one case, not counting those of files, which have a limit of their own, and those that hooks add."""

FIRST_CASES = 1000
"""So many cases get the kinds of probe that are not for every case."""

STATE_BYTES = 200_000
"""Each probe holds part of a state, so references with this much state in all are probed at a time."""


class Probing:
    """Probes batch after batch of cases, with the built-in `generators` and the probes `from_hooks`."""

    def __init__(
        self,
        replays: ReplayCache,
        generators: Collection[str],
        from_hooks: Mapping[str, Callable[[Case], Iterable[Attempt]]],
    ) -> None:
        self._replays, self._generators, self._from_hooks = replays, frozenset(generators), from_hooks
        self._subjects = _visible_subjects(replays)
        self._layout = StateLayout()
        self.survivors = Survivors(replays.suite)
        """The verdicts so far."""
        self._settling = Settling()
        self._errors: dict[str, str] = {}
        self._withheld = Withheld()
        self._cases_made = 0
        self._first_cases_groups: set[KindAndField] = set()
        if not _has_own_checks(replays):
            self._generators -= REWORDING_KINDS
        # A built-in verifier has one rule for all cases, so further cases would show nothing new.
        has_one_rule = not _has_own_checks(replays) and not any(case.assertions for case in replays.suite.cases)
        self._first_cases_kinds = FIRST_CASES_KINDS | ANSWER_KINDS if has_one_rule else FIRST_CASES_KINDS

    def probe(self, cases: Sequence[Case], other_cases: Sequence[Case], *, brief: bool) -> None:
        """Probe the cases that have a reference. If `brief`, and the states are large, only the first few.

        Answers and calls may be borrowed from `other_cases`.
        """
        references = [each for each in self._replays.references(cases) if not each.record.fault]
        if "state" in self._subjects:
            self._layout.learn(references)
        largest_record = 1
        if self._replays.has_world:
            largest_record = max((len(encode(each.record)) for each in references), default=1)
        batch_size = max(1, STATE_BYTES // largest_record)
        for batch in islice(batches(references, batch_size), 1 if brief else None):
            self._probe_batch(batch, other_cases)

    def finish(self) -> None:
        """Count the verdicts that had to wait for the last case."""
        for verdict in self._withheld.release():
            self.survivors.add(*verdict)
        if self._cases_made > FIRST_CASES:
            self.survivors.spare(self._first_cases_groups)

    def findings(self, *, complete: bool) -> Iterator[Finding]:
        """Harmless probes that failed, probes with no verdict and, if every case was probed, stale acceptances."""
        yield from self.survivors.findings()
        if complete and not self._errors:
            yield from self.survivors.stale_acceptances()
        if self._errors:
            case, error = next(iter(self._errors.items()))
            yield Finding(
                PROBE_ERROR,
                f"The verifier or the world breaks on probes of {count(len(self._errors), 'case')}, "
                f"for example {one_line(case)}, {one_line(error, 200)}",
                CRASH_ADVICE,
                tuple(self._errors),
            )

    @property
    def broken(self) -> int:
        """In how many cases a probe got no verdict."""
        return len(self._errors)

    def _probe_batch(self, references: Sequence[ReplayedReference], other_cases: Sequence[Case]) -> None:
        """A case in which a group has its first survivor is unlike those before it, and is spared nothing."""
        made, of_expected = [], []
        for reference in references:
            if self._cases_made == FIRST_CASES:
                self._generators -= self._first_cases_kinds
            self._cases_made += 1
            context = ProbeContext(self._replays.suite, reference, self._layout, other_cases)
            made.append((reference, *self._make(context)))
            of_expected += [(reference, each) for each in self._of_subjects(context, self._subjects & {"expected"})]
        for verdict in unread_values(self._replays, of_expected):
            self._count(verdict)
        unusual = self._grade(self._replay([(reference, probe) for reference, kept, _ in made for probe in kept]))
        remaining = []
        for reference, kept, spared in made:
            if reference.case.id in unusual:
                remaining += [(reference, probe) for probe in _most_varied(spared, MOST_PROBES)]
            else:
                self.survivors.spare({probe.group for probe in spared} - {probe.group for probe in kept})
        self._grade(self._replay(remaining))

    def _of_subjects(self, context: ProbeContext, subjects: Collection[Subject]) -> list[Probe]:
        probes = list(make_probes(context, subjects, self._generators)) if subjects else []
        self._first_cases_groups.update(probe.group for probe in probes if probe.kind in self._first_cases_kinds)
        return probes

    def _make(self, context: ProbeContext) -> tuple[list[Probe], list[Probe]]:
        """A case's probes to try, and those that it is spared."""
        reference = context.reference
        probes = self._of_subjects(context, self._subjects - {"files", "expected"})
        spared: list[Probe] = []
        if self._can_spare(reference, probes):
            is_large = self._replays.grader.states.pack_start(reference.record.before) is not None
            probes, spared = self._settling.split(probes, large_state=is_large)
        probes = _most_varied(probes, MOST_PROBES)
        self._settling.count(probes)
        if "files" in self._subjects:
            probes += make_probes(context, {"files"}, self._generators)
        for name, make in self._from_hooks.items():
            probes += [Probe("", attempt, kind=name) for attempt in make(reference.case)]
        return probes, spared

    def _can_spare(self, reference: ReplayedReference, probes: Sequence[Probe]) -> bool:
        """Whether probes of the final state reach all that the verifier sees, and no near miss answers a probe."""
        if "state" not in self._subjects or self._replays.reads_steps or any_volatile_keys(reference.volatile):
            return False
        return not any(self.survivors.is_written_as_right(reference.case, probe) for probe in probes)

    def _replay(self, probes: Sequence[tuple[ReplayedReference, Probe]]) -> list[ReplayedProbe]:
        """The probes that are worth grading, with their records."""
        # An edit of the final state needs no new run of the world.
        scripted = [(reference, probe) for reference, probe in probes if probe.kind not in STATE_KINDS]
        records = iter(self._replays.replay([(reference.case, probe.attempt) for reference, probe in scripted]))
        replayed = []
        for reference, probe in probes:
            record = _tampered(reference.record, probe) if probe.kind in STATE_KINDS else next(records)
            replayed.append(ReplayedProbe(reference, probe, record))
        if not self._replays.has_world:
            return replayed
        # A coarse clock may have ticked since the references were replayed.
        references = {reference.case.id: reference for reference, _ in scripted}
        latest = {each.case.id: each for each in self._replays.replay_again(list(references.values()))}
        updated = (replace(each, reference=latest.get(each.reference.case.id, each.reference)) for each in replayed)
        return list(distinct(updated))

    def _grade(self, replayed: Sequence[ReplayedProbe]) -> set[str]:
        """Count the verdicts, and return the ids of the cases in which a group had its first survivor."""
        ranges = self._replays.scores
        references = self._replays.reference_scores([each.reference.case for each in replayed]) if ranges else ()
        grades = self._replays.grade([each.record for each in replayed], verdicts_only=True)
        if ranges:
            grades = [against_reference(*pair, ranges) for pair in zip(grades, references, strict=True)]
        any_answer_passes = _cases_passing_any_answer(replayed, grades) if self._replays.has_world else ()
        unusual = set()
        on_answers: dict[str, list[ProbeVerdict]] = defaultdict(list)
        for each, grade in zip(replayed, grades, strict=True):
            case, probe = each.reference.case, each.probe
            if case.id in any_answer_passes and probe.kind in ANSWER_KINDS and not probe.harmless:
                self.survivors.add(case, replace(probe, kind=ANY_ANSWER, field=""), passed=True)
            elif not grade.error and probe.kind in ANSWER_KINDS:
                on_answers[case.id].append(ProbeVerdict(case, probe, grade.passed))
            elif not grade.error:
                if self.survivors.is_news(probe, grade.passed):
                    unusual.add(case.id)
                changed = self._changed_fields(each) if grade.passed and "state" in self._subjects else ()
                self.survivors.add(case, probe, grade.passed, changed)
            elif not probe.attempt.tamper:
                self._errors.setdefault(case.id, f"{key_of(probe.kind, probe.field)}: {grade.error}")
        for verdicts in on_answers.values():
            for verdict in without_repeats(verdicts):
                self._count(verdict)
        return unusual

    def _count(self, verdict: ProbeVerdict) -> None:
        if not self._withheld.keeps(verdict):
            self.survivors.add(*verdict)

    def _changed_fields(self, replayed: ReplayedProbe) -> set[str]:
        """The stable fields in which a probe's final state differs from the reference's."""
        context = ProbeContext(self._replays.suite, replayed.reference, self._layout)
        paths = [change.path for change in diff(replayed.reference.record.after, replayed.record.after)]
        return {dotted(self._layout.shape(path)) for path in paths if is_stable(context, path)}


def _visible_subjects(replays: ReplayCache) -> set[Subject]:
    has_files = replays.grader.applies_files
    visible: dict[Subject, bool] = {
        "answer": replays.sees_answer,
        "steps": replays.sees_world,
        "state": replays.has_world and replays.sees_world and not has_files,
        "files": has_files,
        "expected": _has_own_checks(replays) and not has_files,
    }
    return {subject for subject, is_visible in visible.items() if is_visible}


def _has_own_checks(replays: ReplayCache) -> bool:
    """What built-in verifiers and assertions read, and how strictly, is their stated rule."""
    verifier = replays.suite.config.verifier
    return bool(verifier) and verifier not in BUILTIN_VERIFIERS


def _tampered(record: Record, probe: Probe) -> Record:
    return replace(record, after=apply(record.after, probe.attempt.tamper[-1:]))


def _cases_passing_any_answer(replayed: Sequence[ReplayedProbe], grades: Sequence[Grade]) -> set[str]:
    """The cases in which a blank answer passes, and so does every other that was tried."""
    tried_blank, failed = set(), set()
    for each, grade in zip(replayed, grades, strict=True):
        if each.probe.kind in ANSWER_KINDS:
            if is_blank(each.probe.attempt.answer):
                tried_blank.add(each.reference.case.id)
            if not grade.passed:
                failed.add(each.reference.case.id)
    return tried_blank - failed


def _most_varied(probes: list[Probe], most: int) -> list[Probe]:
    """At most `most` of the probes, in their order. The first of each kind and field is kept before any second."""
    if len(probes) <= most:
        return probes
    of_field: Counter[tuple[str, str]] = Counter()
    of_kind: Counter[str] = Counter()
    ranks = []
    for probe in probes:
        of_field[probe.kind, probe.field] += 1
        of_kind[probe.kind] += 1
        ranks.append((of_field[probe.kind, probe.field], of_kind[probe.kind]))
    kept = sorted(range(len(probes)), key=ranks.__getitem__)[:most]
    return [probes[position] for position in sorted(kept)]
