"""The verifier's verdicts on probes, and the survivors and findings that they add up to."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from ...core.case import Attempt, Case
from ...core.errors import Finding
from ...core.text import count, one_line, printable, some
from ...core.values import Json, encode
from ...suite.rows.attempts import written_step
from ...suite.types import Suite
from ..types import BRITTLE, Probed, Survivor
from ..wording import meaning_of
from .blind_spots import ProbeGroup, blind_spots
from .contrast import Contrast, contrast
from .kinds.files import as_diff
from .kinds.mutations import shown
from .types import KindAndField, Probe, key_of

_WRITTEN_AS_RIGHT = "A near miss with `verdict: pass` says that it is right."

_LONGEST_EDITS = 3000
"""The most characters of a workspace's survivor that are shown."""


class Survivors:
    """A running tally that keeps one example of each group of probes with the wrong verdict."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._survived: dict[KindAndField, ProbeGroup] = {}
        self._rejected_harmless: dict[KindAndField, ProbeGroup] = {}
        self._caught: set[KindAndField] = set()
        self._spared: set[KindAndField] = set()
        self._right_attempts: dict[str, list[Attempt]] = defaultdict(list)
        self._cases: dict[str, Case] = {}
        self._tried: dict[KindAndField, set[str]] = defaultdict(set)
        self._plain_verdicts: dict[KindAndField, dict[str, bool]] = defaultdict(dict)
        """For each case in which a group gave a plainly different value, whether one of those passed."""
        self._reasons = dict(suite.config.calibration.accept)
        for near_miss in suite.near_misses:
            if near_miss.verdict == "pass":
                self._right_attempts[near_miss.case].append(near_miss.attempt)
                self._reasons.setdefault(near_miss.name, _WRITTEN_AS_RIGHT)

    def is_written_as_right(self, case: Case, probe: Probe) -> bool:
        """Whether the probe is a near miss with `verdict: pass`."""
        return probe.attempt in self._right_attempts.get(case.id, ())

    def is_news(self, probe: Probe, passed: bool) -> bool:
        """Whether this verdict would make the probe the first survivor of its group."""
        return passed and not probe.harmless and probe.group not in self._survived

    def spare(self, groups: Iterable[KindAndField]) -> None:
        """Note that a case had none of these groups, which may so have more cases than are counted."""
        self._spared.update(groups)

    def add(self, case: Case, probe: Probe, passed: bool, changed_fields: Iterable[str] = ()) -> None:
        """Count one verdict. In `changed_fields` the probe's final state differs from the reference's."""
        key = probe.group
        self._tried[key].add(case.id)
        if probe.plainly_different and (passed or case.id not in self._plain_verdicts[key]):
            self._plain_verdicts[key][case.id] = passed
        if passed == probe.harmless:
            self._caught.add(key)
            return
        self._cases[case.id] = case
        # One that an agent's tools can reach makes the better example, then one that is surely wrong, then the shorter.
        rank = bool(probe.attempt.tamper), not probe.plainly_different, len(encode(probe.attempt))
        groups = self._rejected_harmless if probe.harmless else self._survived
        group = groups.setdefault(key, ProbeGroup(probe.kind, probe.field, case.id, probe, rank))
        if rank < group.example_rank:
            group.case, group.example, group.example_rank = case.id, probe, rank
        group.cases[case.id] = None
        group.changed_fields.update(changed_fields)
        group.written_as_right |= self.is_written_as_right(case, probe)

    def probed(self) -> Probed:
        """What was tried, a survivor for each blind spot, and the harmless variations that failed."""
        ranked, accepted = {}, []
        for (kind, field), groups in blind_spots(self._survived.values(), self._caught).items():
            unaccepted = [group for group in groups if self._reason(group) is None]
            if not unaccepted or any(group.written_as_right for group in groups):
                reason = _WRITTEN_AS_RIGHT if unaccepted else self._reason(groups[0])
                accepted.append(replace(self._survivor(kind, field, groups), reason=reason, blocks=False))
                continue
            survivor = self._survivor(kind, field, unaccepted)
            needs_tamper, is_arguable, _ = min(group.example_rank for group in unaccepted)
            ranked[not survivor.blocks, needs_tamper, is_arguable, -survivor.cases, survivor.key] = survivor
        rejected = [self._survivor(each.kind, each.field, [each]) for each in self._unaccepted_harmless()]
        return Probed(
            survivors=tuple(ranked[rank] for rank in sorted(ranked)),
            accepted=tuple(sorted(accepted, key=lambda each: each.key)),
            rejected=tuple(sorted(rejected, key=lambda each: (-each.cases, each.key))),
            tried=self._tried_by_kind(),
        )

    def findings(self) -> Iterator[Finding]:
        """One for each group of harmless probes that the verifier rejects, unless the suite has accepted it."""
        for group in self._unaccepted_harmless():
            key = key_of(group.kind, group.field)
            yield Finding(
                BRITTLE,
                f"The verifier rejects {meaning_of(group.kind)} ({one_line(key)}) on "
                f"{count(len(group.cases), 'case')}, for example {_example(group)}.",
                f"Make the check accept it, or say why not: `calibration: {{accept: {{{shown(key)}: WHY}}}}`.",
                tuple(group.cases),
            )

    def stale_acceptances(self) -> Iterator[Finding]:
        """A finding if keys of `calibration.accept` cover nothing. Ask only once every case has been probed."""
        groups = [*self._survived.values(), *self._rejected_harmless.values()]
        accepted = self._suite.config.calibration.accept
        stale = [key for key in accepted if not any(group.is_covered_by(key) for group in groups)]
        if stale:
            message = f"`calibration.accept` names {some(stale)}, which no probe gets past."
            yield Finding("stale-acceptance", message, "Remove it, or it will hide that hole if it ever opens.")

    def _reason(self, group: ProbeGroup) -> str | None:
        """Why the suite accepts the group, or None if it does not."""
        return next((reason for key, reason in self._reasons.items() if group.is_covered_by(key)), None)

    def _unaccepted_harmless(self) -> list[ProbeGroup]:
        return [group for group in self._rejected_harmless.values() if self._reason(group) is None]

    def _tried_by_kind(self) -> dict[str, int]:
        cases: dict[str, set[str]] = defaultdict(set)
        for (kind, _), ids in self._tried.items():
            cases[kind] |= ids
        return {kind: len(cases[kind]) for kind in sorted(cases)}

    def _survivor(self, kind: str, field: str, groups: Sequence[ProbeGroup]) -> Survivor:
        best = min(groups, key=lambda group: group.example_rank)
        key, members = key_of(kind, field), [(group.kind, group.field) for group in groups]
        compared = _compared(self._cases[best.case], best.example)
        is_pasteable = best.example.expected is None
        cases = len({case for group in groups for case in group.cases})
        tried = len({case for member in members for case in self._tried[member]})
        blocking = [self._plain_verdicts[member] for member in members if self._passes_half(member)]
        if blocking and 2 * cases < tried:
            # The figures must show why it blocks: few of the cases had a plainly different value to try.
            cases, tried = sum(blocking[0].values()), len(blocking[0])
        return Survivor(
            kind,
            field,
            cases=cases,
            key=key,
            example=_example(best),
            near_miss=self._near_miss(best, key) if is_pasteable else "",
            at_least=not self._spared.isdisjoint(members),
            tried=tried,
            meaning=meaning_of(kind),
            case=best.case,
            right=compared.right,
            wrong=compared.changed,
            difference=best.example.description or compared.difference or _edited_files(best.example),
            blocks=bool(blocking),
        )

    def _passes_half(self, group: KindAndField) -> bool:
        """Whether a plainly different value passed in half or more of the cases in which the group gave one."""
        verdicts = self._plain_verdicts.get(group)
        return bool(verdicts and 2 * sum(verdicts.values()) >= len(verdicts))

    def _near_miss(self, group: ProbeGroup, name: str) -> str:
        """The group's example as an entry of `near_misses.yaml`."""
        attempt = group.example.attempt
        if attempt.files:
            attempt = as_diff(self._suite, self._cases[group.case], attempt)
        script: dict[str, Json] = msgspec.to_builtins(attempt)
        if attempt.steps:
            script["steps"] = list(map(written_step, attempt.steps))
        if not self._suite.config.grades_answer:
            script.pop("answer", None)
        row = {"case": group.case, "name": name} | (script or {"answer": ""})
        lines = [line for key, value in row.items() for line in _as_yaml(key, value)]
        if attempt.edits_files and sum(map(len, lines)) > _LONGEST_EDITS:
            lines[2:] = [f"# Too long to show. It is the reference, but {one_line(group.example.description, 200)}."]
        return printable("- " + "\n  ".join(lines))


def _as_yaml(key: str, value: Json) -> list[str]:
    if key == "patch" and value.replace("\n", "").isprintable():
        return ["patch: |+", *(f"  {line}" for line in value.splitlines())]
    # JSON is YAML that every reader takes the same way.
    return [f"{key}: {json.dumps(value, ensure_ascii=False)}"]


def _compared(case: Case, probe: Probe) -> Contrast:
    """What the probe changed of the case's `expected` or of its reference's answer, if either."""
    if probe.expected is not None:
        return contrast(case.expected, probe.expected)
    if case.reference and case.reference.answer != probe.attempt.answer:
        return contrast(case.reference.answer, probe.attempt.answer)
    return Contrast()


def _edited_files(probe: Probe) -> str:
    return probe.field if probe.attempt.files else ""


def _example(group: ProbeGroup) -> str:
    probe = group.example
    fallback = probe.field if probe.attempt.files else f"the answer is {shown(probe.attempt.answer)}"
    return one_line(f"{group.case}: {probe.description or fallback}", 200)
