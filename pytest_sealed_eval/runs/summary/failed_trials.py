"""The trials that show why cases caused a refusal."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

from ...core.conversation import TranscriptMessage, first_message, in_order
from ...core.record import Arm, Failure, Grade, Grades, Record, Step
from ...core.text import count, excerpt, one_line
from ...core.values import Json, as_text, encode
from ..report import FailedTrial

if TYPE_CHECKING:
    from ...suite.types import Suite

_MOST_CASES = 10
_FIRST_LINES, _LAST_LINES = 4, 10
_ABSENT = object()
_ORIGIN = re.compile(r" *\+ +(where|and) ")


class FailedTrials:
    """Keeps, as records stream by, a failed candidate trial and a passed baseline trial of the first blamed cases."""

    def __init__(self, blamed: Sequence[str], grades: Mapping[Arm, Grades]) -> None:
        self._blamed = blamed[:_MOST_CASES]
        self._grades = grades
        self._kept: dict[Arm, dict[str, Record]] = {"candidate": {}, "baseline": {}}

    def watch(self, arm: Arm, records: Iterable[Record]) -> Iterator[Record]:
        """Pass an arm's records on, keeping those to show."""
        wanted = {case: self._first_to_show(arm, case) for case in self._blamed}
        for record in records:
            if wanted.get(record.case) == record.trial:
                self._kept[arm][record.case] = record
            yield record

    def found(self, suite: "Suite") -> tuple[FailedTrial, ...]:
        """The failed trials that `watch` has kept, in the order of the blamed cases."""
        found = []
        for case in self._blamed:
            if record := self._kept["candidate"].get(case):
                grade = self._grades["candidate"][case][record.trial]
                found.append(_shortened(record, grade, self._kept["baseline"].get(case), suite))
        return tuple(found)

    def _first_to_show(self, arm: Arm, case: str) -> int | None:
        """The number of the candidate's first failed trial, or of the baseline's first passed one.

        With scores it is the candidate's worst trial, and the baseline's best.
        """
        should_pass = arm == "baseline"
        grades = self._grades[arm].get(case, ())
        if grades and grades[0].scores:
            return most_telling(arm, grades)
        return next((number for number, grade in enumerate(grades) if grade.passed == should_pass), None)


def most_telling(arm: Arm, grades: Sequence[Grade]) -> int:
    """The number of the candidate's worst trial or of the baseline's best, by the pass and then by each score."""
    ranks = [(grade.passed, *grade.scores.values()) for grade in grades]
    return ranks.index(max(ranks) if arm == "baseline" else min(ranks)) if ranks else 0


def last_line(error: str) -> str:
    """The line of an error that names it, whether or not it is a traceback."""
    lines = error.strip().splitlines() or [""]
    return lines[-1] if lines[0].startswith("Traceback") else lines[0]


def flattened(message: str) -> str:
    """A check's message on one line, without pytest's account of where each value came from."""
    if "\n" not in message:
        return message
    lines = [line.strip() for line in message[:2000].split("\n") if not _ORIGIN.match(line)]
    return "; ".join(filter(None, lines))


def _shortened(record: Record, grade: Grade, baseline: Record | None, suite: "Suite") -> FailedTrial:
    error = record.error or record.fault or grade.error
    failures = [Failure(each.check, excerpt(flattened(each.message), 300), each.where) for each in grade.failures[:5]]
    calls = changed = None
    if suite.config.world:
        calls = tuple(one_line(step.tool, 40) for step in record.steps[:50])
    if suite.world.state.holds_files:
        changed = tuple(one_line(path, 60) for path in islice(record.after or (), 50))
    return FailedTrial(
        record.case,
        record.trial,
        input=excerpt(as_text(first_message(record.input, record.transcript))),
        answer=_quoted(record.answer),
        failures=tuple(failures),
        error=one_line(last_line(error), 300) if error else None,
        calls=calls,
        divergence=_divergence(record.steps, baseline.steps) if baseline else "",
        baseline_answer=_quoted(baseline.answer) if baseline else None,
        changed=changed,
        transcript=_transcript(record) if record.transcript else (),
    )


def _transcript(record: Record) -> tuple[tuple[str, str], ...]:
    """A long conversation loses its middle."""

    def line(item: TranscriptMessage | int) -> tuple[str, str]:
        if isinstance(item, TranscriptMessage):
            return item.speaker, _quoted(item.content)
        step = record.steps[item]
        call = f"{step.tool}({', '.join(_argument(step, name) for name in step.args)})"
        return f"step {item + 1}", one_line(call, 120) + (" raised" if step.error else "")

    items = list(in_order(record.transcript, len(record.steps)))
    left_out = len(items) - _FIRST_LINES - _LAST_LINES
    if left_out < 2:
        return tuple(map(line, items))
    gap = "...", count(left_out, "more line")
    return (*map(line, items[:_FIRST_LINES]), gap, *map(line, items[-_LAST_LINES:]))


def _quoted(value: Json) -> str:
    return f'"{excerpt(value)}"' if isinstance(value, str) else excerpt(encode(value).decode())


def _divergence(candidate: Sequence[Step], baseline: Sequence[Step]) -> str:
    """In words, the first step at which the two trials differ."""
    for number, (ours, theirs) in enumerate(zip_longest(candidate, baseline), 1):
        if theirs is None:
            return f"the baseline stopped before step {number}" if number > 1 else "the baseline took none"
        if ours and ours.tool != theirs.tool and _tools(candidate[number:]) == _tools(baseline[number - 1 :]):
            return f"the baseline did without step {number}, {one_line(ours.tool, 40)}"
        if ours is None or ours.tool != theirs.tool:
            return f"the baseline called {one_line(theirs.tool, 40)} at step {number}"
        if ours.args != theirs.args:
            names = theirs.args | ours.args
            name = next(name for name in names if ours.args.get(name, _ABSENT) != theirs.args.get(name, _ABSENT))
            return f"step {number} had {_argument(ours, name)}, the baseline {_argument(theirs, name)}"
    return "the baseline took the same" if candidate else ""


def _tools(steps: Sequence[Step]) -> list[str]:
    return [step.tool for step in steps]


def _argument(step: Step, name: str) -> str:
    return one_line(f"{name}={encode(step.args[name]).decode()}" if name in step.args else f"no {name}", 50)
