"""Findings that tell a broken case from a hard one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ...core.errors import Finding
from ...core.record import Grade, Record
from ...core.text import count, one_line, some
from ...core.values import as_text
from ...suite.types import Suite
from .breakdown import split

FEWEST = 3
"""Fewer answers or questions than this say nothing about a case."""

_LOG = {"delivered", "missing", "unscripted"}
"""The keys by which the state of an interview is known."""


@dataclass
class _CaseCounts:
    """What the trials of one case show."""

    answers: int = 0
    unanticipated: Counter[str] = field(default_factory=Counter)
    questions: int = 0
    unscripted: Counter[str] = field(default_factory=Counter)
    interviews: int = 0
    missing: Counter[str] = field(default_factory=Counter)


def findings(suite: Suite, trials: Iterable[tuple[Record, Grade]]) -> tuple[Finding, ...]:
    """What preregistered answers and interviews say about the cases themselves. Unfinished trials are left out."""
    tallies: dict[str, _CaseCounts] = defaultdict(_CaseCounts)
    evidence = []
    for record, grade in trials:
        if record.error or record.fault or grade.error:
            continue
        tally = tallies[record.case]
        tally.answers += 1
        if grade.remarks.get("unanticipated"):
            tally.unanticipated[one_line(as_text(record.answer), 60)] += 1
        if isinstance(log := record.after, dict) and log.keys() >= _LOG:
            tally.interviews += 1
            tally.questions += sum(step.tool == "ask" and step.error is None for step in record.steps)
            tally.unscripted.update(one_line(question, 60) for question in log["unscripted"])
            tally.missing.update(log["missing"])
            if record.before["missing"]:
                evidence.append((record.case, not log["missing"], grade.passed))
    ordered = {case.id: tallies[case.id] for case in suite.cases if case.id in tallies}
    found = [*_unanticipated(ordered), *_undelivered(ordered), *_unscripted(ordered)]
    if (sides := split(evidence)) and sides.missing.trials:
        advice = (
            "A failure with every deciding fact in hand is one of judgment. Without them, look at the questions first. "
            "A pass without them is a guess, or the fact decides nothing."
        )
        found.append(Finding("evidence-split", f"The agent passed {sides}.", advice))
    return tuple(found)


def _unanticipated(tallies: Mapping[str, _CaseCounts]) -> Iterator[Finding]:
    def share(case: str) -> float:
        return tallies[case].unanticipated.total() / tallies[case].answers

    def is_broken(case: str) -> bool:
        return tallies[case].answers >= FEWEST and share(case) > 1 / 2

    seen = sorted(filter(share, tallies), key=share, reverse=True)
    if broken := [case for case in seen if is_broken(case)]:
        worst = tallies[broken[0]]
        yield Finding(
            "broken-case",
            f"{some(broken[:1])} looks broken rather than hard: {worst.unanticipated.total()} of its {worst.answers} "
            f"answers are on neither list, most often {_commonest(worst.unanticipated)}.{_likewise(broken)}",
            "Read those answers. Add the right ones to accept and the wrong ones to reject, or reword the input.",
            tuple(broken),
        )
    if rest := [case for case in seen if not is_broken(case)]:
        answers = Counter(answer for case in rest for answer in tallies[case].unanticipated.elements())
        yield Finding(
            "unanticipated",
            f"{count(answers.total(), 'answer')} failed for being on neither list, "
            f"such as {_commonest(answers)} ({some(rest)}).",
            "Add each to accept or to reject.",
            tuple(rest),
        )


def _undelivered(tallies: Mapping[str, _CaseCounts]) -> Iterator[Finding]:
    never = {
        case: facts
        for case, tally in tallies.items()
        if (facts := [fact for fact, trials in tally.missing.items() if trials == tally.interviews])
    }
    if cases := list(never):
        yield Finding(
            "undelivered-fact",
            f"In {some(cases[:1])}, a deciding fact ({some(never[cases[0]])}) never reached the agent in "
            f"{count(tallies[cases[0]].interviews, 'trial')}.{_likewise(cases)}",
            "If the agent asked for it in other words, add them to the fact's keywords. If not, it failed to ask.",
            tuple(cases),
        )


def _unscripted(tallies: Mapping[str, _CaseCounts]) -> Iterator[Finding]:
    asked = {case: tally for case, tally in tallies.items() if tally.questions >= FEWEST}
    shares = {case: tally.unscripted.total() / tally.questions for case, tally in asked.items()}
    if cases := sorted((case for case in shares if shares[case] > 1 / 3), key=shares.__getitem__, reverse=True):
        worst = tallies[cases[0]]
        yield Finding(
            "unscripted-questions",
            f"The fact sheet of {some(cases[:1])} had no answer to {worst.unscripted.total()} of {worst.questions} "
            f"questions, most often {_commonest(worst.unscripted)}.{_likewise(cases)}",
            "Add the facts that a real person would know, or more keywords to those that are there.",
            tuple(cases),
        )


def _commonest(texts: Counter[str]) -> str:
    return f'"{texts.most_common(1)[0][0]}"'


def _likewise(cases: list[str]) -> str:
    return f" Likewise {some(cases[1:])}." if cases[1:] else ""
