"""The verifier's verdicts on probes, and the survivors and findings that they add up to."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ...core.case import Attempt, Case
from ...core.errors import Finding
from ...core.text import count, one_line, printable, some
from ...core.values import Json, encode
from ...suite.attempts import written_step
from ...suite.types import Suite
from ..types import Survivor
from .blind_spots import ProbeGroup, blind_spots
from .mutations import shown
from .types import KindAndField, Probe, key_of


class Survivors:
    """A running tally that keeps one example of each group of probes with the wrong verdict."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._survived: dict[KindAndField, ProbeGroup] = {}
        self._rejected_harmless: dict[KindAndField, ProbeGroup] = {}
        self._caught: set[KindAndField] = set()
        self._spared: set[KindAndField] = set()
        self._right_attempts: dict[str, list[Attempt]] = defaultdict(list)
        self._accepted_keys = set(suite.config.calibration.accept)
        for near_miss in suite.near_misses:
            if near_miss.verdict == "pass":
                self._right_attempts[near_miss.case].append(near_miss.attempt)
                self._accepted_keys.add(near_miss.name)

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
        if passed == probe.harmless:
            self._caught.add(key)
            return
        # One that an agent's tools can reach makes the better example, and then the shorter one.
        rank = bool(probe.attempt.tamper), len(encode(probe.attempt))
        groups = self._rejected_harmless if probe.harmless else self._survived
        group = groups.setdefault(key, ProbeGroup(probe.kind, probe.field, case.id, probe, rank))
        if rank < group.example_rank:
            group.case, group.example, group.example_rank = case.id, probe, rank
        group.cases[case.id] = None
        group.changed_fields.update(changed_fields)
        group.written_as_right |= self.is_written_as_right(case, probe)

    def survivors(self) -> tuple[Survivor, ...]:
        """One for each blind spot that the suite has not accepted: first those that tools can reach, in most cases."""
        by_rank = {}
        for (kind, field), groups in blind_spots(self._survived.values(), self._caught).items():
            unaccepted = [group for group in groups if not self._is_accepted(group)]
            if not unaccepted or any(group.written_as_right for group in groups):
                continue
            best = min(unaccepted, key=lambda group: group.example_rank)
            cases = len({case for group in unaccepted for case in group.cases})
            key = key_of(kind, field)
            rank = bool(best.example.attempt.tamper), -cases, key
            at_least = any((group.kind, group.field) in self._spared for group in unaccepted)
            by_rank[rank] = Survivor(kind, field, cases, key, _example(best), self._near_miss(best, key), at_least)
        return tuple(by_rank[rank] for rank in sorted(by_rank))

    def rejected_harmless(self) -> tuple[str, ...]:
        """The keys of the groups that `findings` is about."""
        groups = self._rejected_harmless.values()
        return tuple(sorted(key_of(group.kind, group.field) for group in groups if not self._is_accepted(group)))

    def findings(self) -> Iterator[Finding]:
        """One for each group of harmless probes that the verifier rejects, unless the suite has accepted it."""
        for group in self._rejected_harmless.values():
            if not self._is_accepted(group):
                key = key_of(group.kind, group.field)
                yield Finding(
                    "brittle-verifier",
                    f"The verifier rejects a harmless variation ({one_line(key)}) on "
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

    def _is_accepted(self, group: ProbeGroup) -> bool:
        return any(map(group.is_covered_by, self._accepted_keys))

    def _near_miss(self, group: ProbeGroup, name: str) -> str:
        """The group's example as an entry of `near_misses.yaml`."""
        attempt = group.example.attempt
        script: dict[str, Json] = msgspec.to_builtins(attempt)
        if attempt.steps:
            script["steps"] = list(map(written_step, attempt.steps))
        if not self._suite.config.grades_answer:
            script.pop("answer", None)
        row = {"case": group.case, "name": name} | (script or {"answer": ""})
        # JSON is YAML that every reader takes the same way.
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in row.items()]
        return printable("- " + "\n  ".join(lines))


def _example(group: ProbeGroup) -> str:
    probe = group.example
    fallback = probe.field if probe.attempt.files else f"the answer is {shown(probe.attempt.answer)}"
    return one_line(f"{group.case}: {probe.description or fallback}", 200)
