"""What an arm's trials consumed: time, steps, tokens and money."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import ceil, fsum

from ...core.record import Record, Step, Usage
from ...core.values import canonical
from ..report import UsageTotals


def usage_totals(records: Iterable[Record]) -> UsageTotals | None:
    """What the records consumed, or None if there are none. It reads them once and keeps none."""
    seconds: list[float] = []
    cases: list[str] = []
    usages: list[Usage] = []
    steps: Counter[str] = Counter()
    repeated_calls: Counter[str] = Counter()
    repeated_reads: Counter[str] = Counter()
    for record in records:
        seconds.append(record.seconds)
        cases.append(record.case)
        if record.usage:
            usages.append(record.usage)
        if record.steps:
            calls, reads = _repeats(record.steps)
            steps[record.case] += len(record.steps)
            repeated_calls[record.case] += calls
            repeated_reads[record.case] += reads
    if not seconds:
        return None
    seconds.sort()
    trials = Counter(cases)
    costs = [usage.cost for usage in usages if usage.cost is not None]
    lower_middle, upper_middle = seconds[(len(seconds) - 1) // 2], seconds[len(seconds) // 2]
    return UsageTotals(
        trials=len(seconds),
        median_seconds=(lower_middle + upper_middle) / 2,
        p95_seconds=seconds[ceil(0.95 * len(seconds)) - 1],
        steps=_per_trial(steps, trials),
        repeated_calls=_per_trial(repeated_calls, trials),
        repeated_reads=_per_trial(repeated_reads, trials),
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


def _per_trial(totals: Counter[str], trials: Counter[str]) -> float:
    """The mean over cases of each case's total per trial."""
    if not totals:
        return 0
    return fsum(total / trials[case] for case, total in totals.items()) / len(trials)


def _total(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
