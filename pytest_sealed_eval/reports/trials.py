"""One stored trial, step by step, in the words that `sealed show` and the HTML report use."""

import json
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from ..core.record import Arm, Grade, Record, Step
from ..core.state import Change, diff
from ..core.text import count
from ..core.values import Json, as_text
from ..runs.report import Summary
from ..runs.summary.failed_trials import call
from .blocks import Panel, clip
from .figures import money, seconds


def outcome(grade: Grade | None) -> str:
    if grade is None:
        return "not graded"
    return "no verdict" if grade.error else "passed" if grade.passed else "failed"


def grade_of(record: Record, grades: Sequence[Grade]) -> Grade | None:
    return grades[record.trial] if record.trial < len(grades) else None


def panel(arm: Arm, record: Record, grade: Grade | None, *, readings: Summary, most: int) -> Panel:
    """Values are cut to `most` characters, and the steps and changes to a twentieth as many."""
    story = list(_edits(record, most) if readings.workspace else _story(record, most))
    faults = list(_faults(record, grade))
    rest = list(_rest(record, grade, readings.answer_graded))
    rows = (*story, *((label, clip(text, most)) for label, text in faults + rest))
    title = f"{arm}, trial {record.trial + 1}: {outcome(grade)}"
    return Panel(title, ", ".join(_measures(record)), rows, tuple(range(len(story), len(story) + len(faults))))


def _steps(record: Record, most: int, *, changes: bool) -> Iterator[tuple[str, str]]:
    shown = most // 20
    for number, step in enumerate(record.steps[:shown], 1):
        yield f"step {number}", "\n".join([*_step(step, most), *_changes(step.changes if changes else (), most)])
    if len(record.steps) > shown:
        yield "...", count(len(record.steps) - shown, "more step")


def _edits(record: Record, most: int) -> Iterator[tuple[str, str]]:
    """A workspace's state is the files that differ from its fixture."""
    yield from _steps(record, most, changes=False)
    files, shown = list((record.after or {}).items()), most // 20
    for path, content in files[:shown]:
        text = content if isinstance(content, str) else "(no text is kept)"
        yield ("deleted", path) if content is None else ("wrote", f"{path}\n{indent(clip(text.rstrip(), most), '  ')}")
    if len(files) > shown:
        yield "...", count(len(files) - shown, "more file")
    if not files:
        yield "changed", "no file"


def _story(record: Record, most: int) -> Iterator[tuple[str, str]]:
    yield from _steps(record, most, changes=True)
    if record.before is None and record.after is None:
        return
    changes = list(diff(record.before, record.after))
    if not record.steps and not changes:
        yield "steps", "none"
    if not changes:
        yield "state", "unchanged"
    elif changes != [change for step in record.steps for change in step.changes]:
        yield "state", "\n".join(_changes(changes, most))


def _step(step: Step, most: int) -> Iterator[str]:
    yield clip(call(step), most)
    if step.error:
        yield f"raised {clip(step.error, most)}"
    elif step.result is not None:
        yield f"returned {_value(step.result, most)}"


def _changes(changes: Sequence[Change], most: int) -> Iterator[str]:
    shown = most // 20
    for change in changes[:shown]:
        where = _path(change.path)
        if change.op == "add":
            yield f"+ {where}: {_value(change.value, most)}"
        elif change.op == "remove":
            yield f"- {where}: {_value(change.was, most)}"
        else:
            yield f"~ {where}: {_value(change.was, most)} -> {_value(change.value, most)}"
    if len(changes) > shown:
        yield f"... and {count(len(changes) - shown, 'more change')}"


def _path(path: Iterable[str | int]) -> str:
    parts = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{_value(key, 200)}]" for key in path)
    return "".join(parts).removeprefix(".") or "state"


def _value(value: Json, most: int) -> str:
    return clip(json.dumps(value, ensure_ascii=False), most)


def _faults(record: Record, grade: Grade | None) -> Iterator[tuple[str, str]]:
    errors = {"agent error": record.error, "world fault": record.fault}
    if grade and not record.fault:
        errors["verifier error"] = grade.error
    yield from ((label, text) for label, text in errors.items() if text)
    for failure in grade.failures if grade else ():
        yield failure.check, f"{failure.message or 'failed'}   {failure.where}".rstrip()


def _rest(record: Record, grade: Grade | None, answer_graded: bool) -> Iterator[tuple[str, str]]:
    if not record.error:
        yield "agent said", (as_text(record.answer) or '""') + ("" if answer_graded else "   (not graded)")
    if record.notes:
        yield "notes", "\n".join(map(as_text, record.notes))
    if record.output:
        yield "output", record.output.rstrip()
    for name, remark in (grade.remarks if grade else {}).items():
        yield "remark", f"{name}: {as_text(remark)}"


def _measures(record: Record) -> Iterator[str]:
    if record.seconds:
        yield seconds(record.seconds)
    if usage := record.usage:
        tokens = [number for number in (usage.input_tokens, usage.output_tokens, usage.tokens) if number is not None]
        if usage.model:
            yield usage.model
        if tokens:
            yield count(sum(tokens), "token")
        if usage.cost is not None:
            yield f"cost {money(usage.cost)}"
