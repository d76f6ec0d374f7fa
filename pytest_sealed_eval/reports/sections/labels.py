"""Precision and recall for each label, and what the candidate confuses."""

from collections.abc import Iterator

from ...core.text import one_line, percent
from ...runs.report import LabelRates, Report
from ..blocks import Block, Note, Table, more, out_of


def labels(report: Report, most: int) -> Iterator[Block]:
    """The candidate's `most` weakest labels and commonest confusions. Nothing unless the suite is one of labels."""
    by_arm = report.summary.labels if report.summary else {}
    if not (candidate := by_arm.get("candidate")):
        return
    baseline = by_arm.get("baseline", {})
    weakest_first = sorted(candidate, key=lambda name: (candidate[name].precision or 0) + (candidate[name].recall or 0))
    rows = tuple(
        (one_line(name, 40), f"{candidate[name].cases:,}", *_cells(candidate[name], baseline.get(name)))
        for name in weakest_first[:most]
    )
    header = ("precision (baseline)", "recall (baseline)") if baseline else ("precision", "recall")
    yield Table(("label", "cases", *header), rows, "lrrr")
    yield from more(candidate, most, "label")

    confusions = []
    for name, rates in candidate.items():
        wrong = {repr(one_line(other, 40)): cases for other, cases in rates.answered.items() if other != name}
        for answer, cases in (wrong | {"with no label": rates.no_label}).items():
            if cases:
                confusions.append(
                    (cases, f"{one_line(name, 40)!r} was answered {answer} in {out_of(cases, rates.cases)}")
                )
    if confusions:
        confusions.sort(key=lambda confusion: -confusion[0])
        yield Note(f"Confused: {'; '.join(text for _, text in confusions[:most])}.")
        yield from more(confusions, most, "confusion")


def _cells(candidate: LabelRates, baseline: LabelRates | None) -> Iterator[str]:
    arms = [candidate, baseline] if baseline else [candidate]
    for rates in ([arm.precision for arm in arms], [arm.recall for arm in arms]):
        first, *rest = ("-" if rate is None else percent(rate) for rate in rates)
        yield f"{first} ({rest[0]})" if rest else first
