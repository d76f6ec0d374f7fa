"""Changed values in a case's `expected`. The reference should then fail: if not, no check reads the value."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from ....core.record import Grade
from ....core.states.changes import Change, apply
from ....core.values import Json, JsonPath, as_text
from ...replay_cache import ReplayCache, ReplayedReference
from ..types import Probe, ProbeContext, ProbeVerdict, Variation
from .mutations import NONSENSE, dotted, leaves, shown
from .plain_answer import is_short, structure

MOST_FIELDS = 10
"""How many fields of one `expected` are changed."""

_REMARK = re.compile(r"note|comment|annotation|descr|explan|rationale|source|^why$", re.IGNORECASE)


def changed_expected(context: ProbeContext) -> Iterator[Variation]:
    """For each field, values that break a bound from either side, a requirement and a prohibition.

    All entries of a list change together, since they may be alternatives.
    """
    attempt, expected = context.reference.attempt, context.reference.case.expected
    if expected is None or as_text(expected) == as_text(attempt.answer) or expected == structure(attempt.answer):
        # The probes of the answer show the same.
        return
    for field, values in islice(_fields(expected).items(), MOST_FIELDS):
        path, value = values[-1]
        # A word or a flag may only choose among rules that this reference meets alike.
        fewest_cases = 1 if isinstance(value, str | bool) else 0
        for wrong in _wrong_values(context, field, value):
            changed = apply(expected, [Change("replace", each, wrong) for each, _ in values]) if path else wrong
            description = f"{field} is {shown(wrong)} instead of {shown(value)}"
            yield Variation(field, attempt, description, expected=changed, fewest_cases=fewest_cases)


def unread_values(replays: ReplayCache, probes: Sequence[tuple[ReplayedReference, Probe]]) -> Iterator[ProbeVerdict]:
    """One verdict for each case and field. It is a pass if no change of the field changed the reference's grade."""
    untried: dict[tuple[str, str], list[Probe]] = defaultdict(list)
    for reference, probe in probes:
        untried[reference.case.id, probe.field].append(probe)
    references = {reference.case.id: reference for reference, _ in probes}
    right = dict(zip(references, replays.grade([each.record for each in references.values()]), strict=True))
    verdicts = {key: ProbeVerdict(references[key[0]].case, found[0], True) for key, found in untried.items()}
    while untried:
        turn = [(references[id], found.pop(0)) for (id, _), found in untried.items()]
        cases = [replace(reference.case, expected=probe.expected) for reference, probe in turn]
        grades = replays.grader.grade([reference.record for reference, _ in turn], verdicts_only=True, cases=cases)
        for key, grade in zip(untried, grades, strict=True):
            if _outcome(grade) != _outcome(right[key[0]]):
                verdicts[key] = verdicts[key]._replace(passed=False)
        untried = {key: found for key, found in untried.items() if found and verdicts[key].passed}
    yield from verdicts.values()


def _outcome(grade: Grade) -> object:
    """A crash, another score and a failed advisory check all show that a value was read."""
    return grade.passed, [failure.check for failure in grade.failures], grade.scores


def _fields(expected: Json) -> dict[str, list[tuple[JsonPath, Json]]]:
    """The values by field, without remarks for people, and without zeros and empty texts, which may mean "none"."""
    fields = defaultdict(list)
    for path, value in leaves(expected):
        field = dotted(("expected", *path))
        if (value or value is False) and is_short(as_text(value)) and not _REMARK.search(field):
            fields[field].append((path, value))
    return fields


def _wrong_values(context: ProbeContext, field: str, value: Json) -> list[Json]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        far = min(abs(value), 10**9) * 100 + 1000
        return [each for each in (far, type(value)(1), -far) if each != value]
    attempt = context.reference.attempt
    said = Counter(re.findall(r"\w+", as_text(attempt.answer))).most_common(1)
    used = [each for call in attempt.steps[-1:] for each in (call.tool, *call.args.values()) if isinstance(each, str)]
    elsewhere = (each for case in context.other_cases for _, each in _fields(case.expected).get(field, ()))
    siblings = islice((each for each in elsewhere if each != value), 1)
    texts = dict.fromkeys([NONSENSE, *(word for word, _ in said), *used[:3], *siblings])
    return [each for each in texts if each != value]
