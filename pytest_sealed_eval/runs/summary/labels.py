"""Precision and recall, for a suite whose expected answers are a few labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from ...core.case import Case
from ...core.record import Grades, Record
from ...core.values import as_text
from ...grading.builtins import BUILTIN_VERIFIERS
from ...grading.verifier import folded
from ...suite.types import Config
from ..report import LabelRates

_MOST_LABELS = 100
_LONGEST_LABEL = 60
_SEVERAL = 3
_SHARE_WITH_COMMON_LABEL = 0.9


def labels_of(cases: Sequence[Case], config: Config) -> dict[str, str]:
    """Each case's label, in one spelling for all. Empty unless few short labels are each expected several times."""
    spellings: dict[str, str] = {}
    labels = {}
    for case in cases:
        if not isinstance(case.expected, str | int | float) or len(text := as_text(case.expected)) > _LONGEST_LABEL:
            return {}
        labels[case.id] = spellings.setdefault(folded(text), text.strip())
        if len(spellings) > _MOST_LABELS:
            return {}
    sizes = Counter(labels.values()).values()
    mostly_common = sum(size for size in sizes if size >= _SEVERAL) >= _SHARE_WITH_COMMON_LABEL * len(cases)
    return labels if config.grades_answer and len(sizes) >= 2 and mostly_common else {}


def label_rates(
    labels: dict[str, str], config: Config, grades: Grades, records: Iterable[Record]
) -> dict[str, LabelRates]:
    """The figures of each label, over the graded trials. Empty if no answer gives any label."""
    builtin = BUILTIN_VERIFIERS.get(config.verifier)
    compare = builtin.compare if builtin and not builtin.may_hang else None
    names = sorted(set(labels.values()))

    @cache
    def label_in(answer: str) -> str | None:
        found = []
        for name in names:
            with suppress(ValueError):  # The verifier cannot use this `expected`, which the grades report.
                if compare(answer, name) if compare else folded(answer) == folded(name):
                    found.append(name)
        return found[0] if len(found) == 1 else None

    answers: dict[str, dict[int, str | None]] = defaultdict(dict)
    for record in records:
        graded = grades.get(record.case, ())
        if record.case in labels and record.trial < len(graded):
            # Under a verifier of the user's own, a pass does not show that the answer was the label.
            if builtin and graded[record.trial].passed:
                answers[record.case][record.trial] = labels[record.case]
            else:
                label = None if record.error else label_in(as_text(record.answer))
                answers[record.case][record.trial] = None if builtin and label == labels[record.case] else label

    confusion: dict[str, dict[str, float]] = {name: defaultdict(float) for name in names}
    for case, trials in answers.items():
        for label, times in Counter(filter(None, trials.values())).items():
            confusion[labels[case]][label] += times / len(trials)
    sizes = Counter(labels[case] for case in answers)
    rates = {}
    for name, row in confusion.items():
        right, given = row.get(name, 0), sum(other.get(name, 0) for other in confusion.values())
        precision, recall = right / given if given else None, right / sizes[name] if sizes[name] else None
        rates[name] = LabelRates(sizes[name], precision, recall, dict(row), round(sizes[name] - sum(row.values()), 9))
    return rates if any(confusion.values()) else {}
