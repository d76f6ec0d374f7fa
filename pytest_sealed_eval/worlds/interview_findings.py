"""What the states of interviews show about their fact sheets."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..core.errors import Finding
from ..core.record import Record
from ..core.text import count, one_line, some

_FEWEST_QUESTIONS = 3
"""Fewer say nothing about a case."""
_MOST_UNSCRIPTED_SHARE = 1 / 3


@dataclass
class _QuestionCounts:
    """What the trials of one case show. `missing` counts the trials that each deciding fact did not reach."""

    trials: int = 0
    questions: int = 0
    unscripted: Counter[str] = field(default_factory=Counter)
    missing: Counter[str] = field(default_factory=Counter)


def fact_sheet_findings(case_ids: Sequence[str], records: Iterable[Record]) -> Iterator[Finding]:
    """Deciding facts that never reached the agent, and fact sheets that often had no answer."""
    counts: dict[str, _QuestionCounts] = defaultdict(_QuestionCounts)
    for record in records:
        of_case = counts[record.case]
        of_case.trials += 1
        of_case.questions += sum(step.tool == "ask" and step.error is None for step in record.steps)
        of_case.unscripted.update(one_line(question, 60) for question in _logged(record, "unscripted"))
        of_case.missing.update(_logged(record, "missing"))
    ordered = {case: counts[case] for case in case_ids if case in counts}
    yield from _undelivered(ordered)
    yield from _unscripted(ordered)


def had_deciding_facts(record: Record) -> bool | None:
    """Whether every deciding fact reached the agent. None if the case has no deciding fact."""
    return not _logged(record, "missing") if record.before["missing"] else None


def _logged(record: Record, key: str) -> list[str]:
    # A replayed attempt may have tampered with the final state.
    return list(record.after.get(key) or ()) if isinstance(record.after, dict) else []


def _undelivered(counts: Mapping[str, _QuestionCounts]) -> Iterator[Finding]:
    never_delivered = {
        case: [fact for fact, trials in of_case.missing.items() if trials == of_case.trials]
        for case, of_case in counts.items()
    }
    cases = [case for case, facts in never_delivered.items() if facts]
    if cases:
        first = cases[0]
        yield Finding(
            "undelivered-fact",
            f"In {some([first])}, a deciding fact ({some(never_delivered[first])}) never reached the agent in "
            f"{count(counts[first].trials, 'trial')}.{_likewise(cases)}",
            "If the agent asked for it in other words, add them to the fact's keywords. If not, it failed to ask.",
            tuple(cases),
        )


def _unscripted(counts: Mapping[str, _QuestionCounts]) -> Iterator[Finding]:
    shares = {
        case: of_case.unscripted.total() / of_case.questions
        for case, of_case in counts.items()
        if of_case.questions >= _FEWEST_QUESTIONS
    }
    cases = [case for case, share in shares.items() if share > _MOST_UNSCRIPTED_SHARE]
    cases.sort(key=shares.__getitem__, reverse=True)
    if cases:
        worst = counts[cases[0]]
        commonest, _ = worst.unscripted.most_common(1)[0]
        yield Finding(
            "unscripted-questions",
            f"The fact sheet of {some(cases[:1])} had no answer to {worst.unscripted.total()} of {worst.questions} "
            f'questions, most often "{commonest}".{_likewise(cases)}',
            "Add the facts that a real person would know, or more keywords to those that are there.",
            tuple(cases),
        )


def _likewise(cases: Sequence[str]) -> str:
    return f" Likewise {some(cases[1:])}." if cases[1:] else ""
