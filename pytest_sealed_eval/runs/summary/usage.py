"""What an arm's trials consumed: time, steps, tokens and money."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import ceil, fsum

from ...core.record import Record, Step, Usage
from ...core.values import canonical
from ..report import UsageTotals


def usage_totals(records: Iterable[Record]) -> UsageTotals | None:
    """Reads the records once and keeps none. None if there are none."""
    seconds: list[float] = []
    cases: list[str] = []
    usages: list[Usage] = []
    steps: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for record in records:
        seconds.append(record.seconds)
        cases.append(record.case)
        if record.usage:
            usages.append(record.usage)
        if record.steps:
            steps[record.case].append((len(record.steps), *_repeats(record.steps)))
    if not seconds:
        return None
    seconds.sort()
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return UsageTotals(
        len(seconds),
        (seconds[(len(seconds) - 1) // 2] + seconds[len(seconds) // 2]) / 2,
        seconds[ceil(0.95 * len(seconds)) - 1],
        *_per_trial(steps, cases),
        input_tokens=_total(usage.input_tokens for usage in usages),
        output_tokens=_total(usage.output_tokens for usage in usages),
        tokens=_total(usage.tokens for usage in usages),
        cost=fsum(costs) if costs else None,
        priced=len(costs),
    )


def _repeats(steps: Sequence[Step]) -> tuple[int, int]:
    """Calls made again with the same arguments, and reads made again that learnt nothing new."""
    calls = [canonical((step.tool, step.args)) for step in steps if not step.read_only]
    reads = [canonical((step.tool, step.args, step.result)) for step in steps if step.read_only]
    return len(calls) - len(set(calls)), len(reads) - len(set(reads))


def _per_trial(counts: dict[str, list[tuple[int, int, int]]], cases: list[str]) -> tuple[float, float, float]:
    if not counts:
        return 0, 0, 0
    trials = Counter(cases)
    steps, calls, reads = (
        fsum(row[column] / trials[case] for case, rows in counts.items() for row in rows) / len(trials)
        for column in range(3)
    )
    return steps, calls, reads


def _total(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
