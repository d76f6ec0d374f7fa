"""Verdicts on probes that say nothing on their own, or nothing new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...core.values import as_text
from .table import ANSWER_KINDS, EXPLAINED_BY_UNREAD_FIELD, REWORDING_KINDS, SHOWS_UNREAD
from .types import KindAndField, ProbeVerdict


def without_repeats(verdicts: Sequence[ProbeVerdict]) -> list[ProbeVerdict]:
    """The verdicts on one case's answer probes, without the survivors that a wider one of the case explains."""
    wrong = [each for each in verdicts if each.probe.kind in ANSWER_KINDS and not each.probe.harmless]
    survivors = [each for each in wrong if each.passed]
    if len(survivors) < 2:
        return list(verdicts)
    fields = [each for each in wrong if SHOWS_UNREAD.get(each.probe.kind) == "field"]
    unread = {each.probe.field for each in fields if each.passed}
    widest = [each for each in survivors if SHOWS_UNREAD.get(each.probe.kind) == "answer"]
    if len(unread) > 1 and all(each.passed for each in fields):
        shortest = min(fields, key=lambda each: len(as_text(each.probe.attempt.answer)))
        widest = [shortest._replace(probe=replace(shortest.probe, field="answer"))]

    def is_explained(verdict: ProbeVerdict) -> bool:
        probe = verdict.probe
        holds_unread = any(f"{field}.".startswith(f"{probe.field}.") for field in unread)
        if probe.kind in EXPLAINED_BY_UNREAD_FIELD and holds_unread:
            return True
        return bool(widest) and not probe.plainly_different

    explained = {id(each) for each in survivors if is_explained(each)}
    return widest + [each for each in verdicts if id(each) not in explained]


class Withheld:
    """Holds back the verdicts that mean something only beside those on all other cases."""

    def __init__(self) -> None:
        self._groups: dict[KindAndField, list[ProbeVerdict]] = defaultdict(list)

    def keeps(self, verdict: ProbeVerdict) -> bool:
        """Whether the verdict is of that sort, and so is kept for `release`."""
        probe = verdict.probe
        is_kept = probe.kind in REWORDING_KINDS or probe.fewest_cases > 0
        if is_kept:
            self._groups[probe.group].append(verdict)
        return is_kept

    def release(self) -> Iterator[ProbeVerdict]:
        """Those that are worth reporting.

        A verifier that passes no rewording at all takes one form only, which one group is enough to show. And one that
        catches a change in some cases can see it, so that where it passes, the change most likely made no difference.
        """
        groups, self._groups = self._groups, defaultdict(list)
        rewordings = [found for (kind, _), found in groups.items() if kind in REWORDING_KINDS]
        if rewordings and not any(each.passed for found in rewordings for each in found):
            rewordings = [max(rewordings, key=len)]
        for found in rewordings:
            yield from found
        for (kind, _), found in groups.items():
            has_enough = len({each.case.id for each in found}) >= found[0].probe.fewest_cases
            if kind not in REWORDING_KINDS and has_enough and all(each.passed for each in found):
                yield from found
