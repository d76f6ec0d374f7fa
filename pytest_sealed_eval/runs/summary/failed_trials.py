"""The trials that show why cases caused a refusal."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest

from ...core.record import Arm, Failure, Grade, Grades, Record, Step
from ...core.text import one_line
from ...core.values import as_text, encode
from ...suite.types import Suite
from ..report import FailedTrial

MOST = 10
_ORIGIN = re.compile(r" *\+ +(where|and) ")


class FailedTrials:
    """Keeps, as records stream by, a failed candidate trial and a passed baseline trial of the first blamed cases."""

    def __init__(self, blamed: Sequence[str], grades: Mapping[Arm, Grades]) -> None:
        self._blamed = blamed[:MOST]
        self._grades = grades
        self._kept: dict[Arm, dict[str, Record]] = {"candidate": {}, "baseline": {}}

    def watch(self, arm: Arm, records: Iterable[Record]) -> Iterator[Record]:
        """Pass the records on."""
        passed = arm == "baseline"
        wanted = {
            case: next((n for n, grade in enumerate(self._grades[arm].get(case, ())) if grade.passed == passed), None)
            for case in self._blamed
        }
        for record in records:
            if wanted.get(record.case) == record.trial:
                self._kept[arm][record.case] = record
            yield record

    def found(self, suite: Suite) -> tuple[FailedTrial, ...]:
        records = [self._kept["candidate"][case] for case in self._blamed if case in self._kept["candidate"]]
        grades, baseline = self._grades.get("candidate", {}), self._kept["baseline"]
        return tuple(_exhibit(r, grades[r.case][r.trial], baseline.get(r.case), suite) for r in records)


def call(step: Step) -> str:
    """A step as it would be written in Python, with JSON values."""
    return f"{step.tool}({', '.join(f'{name}={encode(value).decode()}' for name, value in step.args.items())})"


def last_line(error: str) -> str:
    """The line of an error that names it, whether or not it is a traceback."""
    lines = error.strip().splitlines() or [""]
    return lines[-1] if lines[0].startswith("Traceback") else lines[0]


def flattened(message: str) -> str:
    """A check's message on one line, without pytest's account of where each value came from."""
    if "\n" not in message:
        return message
    return "; ".join(line.strip() for line in message[:2000].split("\n") if line.strip() and not _ORIGIN.match(line))


def _exhibit(record: Record, grade: Grade, baseline: Record | None, suite: Suite) -> FailedTrial:
    error = record.error or record.fault or grade.error
    return FailedTrial(
        record.case,
        record.trial,
        one_line(as_text(record.input), 120),
        _quoted(record),
        tuple(Failure(each.check, one_line(flattened(each.message), 300), each.where) for each in grade.failures[:5]),
        one_line(last_line(error), 300) if error else None,
        tuple(one_line(step.tool, 40) for step in record.steps[:50]) if suite.config.world else None,
        _divergence(record.steps, baseline.steps) if baseline else "",
        _quoted(baseline) if baseline else None,
        tuple(one_line(path, 60) for path in islice(record.after or (), 50)) if suite.world.state.holds_files else None,
    )


def _quoted(record: Record) -> str:
    return one_line(encode(record.answer).decode(), 200)


def _divergence(candidate: Sequence[Step], baseline: Sequence[Step]) -> str:
    for number, (ours, theirs) in enumerate(zip_longest(candidate, baseline), 1):
        if theirs is None:
            return f"the baseline stopped before step {number}" if number > 1 else "the baseline took none"
        if ours and ours.tool != theirs.tool and _tools(candidate[number:]) == _tools(baseline[number - 1 :]):
            return f"the baseline did without step {number}, {one_line(ours.tool, 40)}"
        if ours is None or ours.tool != theirs.tool:
            return f"the baseline called {one_line(theirs.tool, 40)} at step {number}"
        if ours.args != theirs.args:
            name = next(key for key in theirs.args | ours.args if ours.args.get(key, ...) != theirs.args.get(key, ...))
            return f"step {number} had {_argument(ours, name)}, the baseline {_argument(theirs, name)}"
    return "the baseline took the same" if candidate else ""


def _tools(steps: Sequence[Step]) -> list[str]:
    return [step.tool for step in steps]


def _argument(step: Step, name: str) -> str:
    return one_line(f"{name}={encode(step.args[name]).decode()}" if name in step.args else f"no {name}", 50)
