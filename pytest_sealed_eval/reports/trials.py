"""Stored trials, step by step, in the words that `sealed show` and the HTML report use."""

import json
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote
from textwrap import indent
from typing import Literal, NamedTuple

from ..core.conversation import TranscriptMessage, first_message, in_order
from ..core.dotted import written_path
from ..core.errors import Problem, UsageError
from ..core.record import ARMS, Arm, Grade, ModelCall, Record, Step
from ..core.scores import figure
from ..core.spend import dollars
from ..core.states.changes import Change, diff
from ..core.text import count, some
from ..core.values import Json, as_text, encode
from ..runs.originals import read_originals, written_text
from ..runs.report import CaseResult, Summary
from ..runs.store import Run
from ..runs.summary.failed_trials import most_telling
from .blocks import Panel, clip, positions
from .diffs import file_diff
from .sections import verdict
from .sections.usage import seconds

_CHARACTERS_PER_ITEM = 20
"""A limit on the characters of a value also limits a list of steps, changes or files, to one for this many."""
_BRIEF = 8
"""Steps in a workspace carry whole files, which the diffs show better, so they get one part in this many of a limit."""


class TrialRow(NamedTuple):
    """One thing that a trial did, said or got wrong. A page may draw each `kind` in its own way."""

    kind: Literal["user", "agent", "step", "diff", "call", "fault", "text"]
    label: str
    text: str


def case_panels(run: Run, case: str, number: int | None, most: int) -> Iterator[Panel]:
    """A case, then each arm's trial `number` (from 1), with values cut to `most` characters.

    With no number, it takes the candidate's worst trial and the baseline's best.
    Raises `UsageError` if neither arm has the trial.
    """
    report, grades, header = run.report(), run.grades(), run.header
    summary = report.summary if report and report.summary else Summary({})
    result = summary.cases.get(case, CaseResult())
    outcomes = dict(zip(ARMS, (result.candidate, result.baseline), strict=True))
    records: dict[Arm, Record] = {}
    for arm in ARMS:
        wanted = most_telling(arm, grades.get(arm, {}).get(case, ())) if number is None else number - 1
        matching = (each for each in run.records(arm) if each.case == case and each.trial == wanted)
        if record := next(matching, None):
            records[arm] = record
    if not records:
        advice = f"See its trials with: sealed show {quote(case)}"
        raise UsageError(Problem(f"run {header.id} has no trial {number or 1} of the case {case!r}", advice=advice))

    word = verdict.word(report) if report else "unfinished"
    any_record = next(iter(records.values()))
    rows = [
        ("run", f"{header.id}, {header.suite} {header.version or 'draft'}, {word}"),
        ("input", clip(as_text(first_message(any_record.input, any_record.transcript)), most)),
    ]
    if result.tags:
        rows.append(("tags", ", ".join(result.tags)))
    rows += [(arm, header.agents[arm].spec + _mixed_trials(outcomes[arm])) for arm in ARMS if arm in header.agents]
    yield Panel(f"{case} ({result.risk} risk)" if report else case, verdict.tally(result, summary), tuple(rows))
    originals = read_originals(run).get(case, {})
    for arm, record in records.items():
        grade = grade_of(record, grades.get(arm, {}).get(case, ()))
        yield _panel(arm, record, outcome(grade, summary), trial_rows(record, grade, summary, originals, most))


def _mixed_trials(outcomes: tuple[bool, ...]) -> str:
    failed = [str(number) for number, passed in enumerate(outcomes, 1) if not passed]
    return f"; failed trials: {some(failed, 20)}" if failed and any(outcomes) else ""


def outcome(grade: Grade | None, summary: Summary) -> str:
    """What became of a trial, in a word or two."""
    if grade is None:
        return "not graded"
    if grade.error:
        return "no verdict"
    if not grade.passed:
        return "failed"
    return "finished" if summary.passes_are_trivial else "passed"


def grade_of(record: Record, grades: Sequence[Grade]) -> Grade | None:
    """The record's grade among those of its case, or None if the run stopped before grading it."""
    return grades[record.trial] if record.trial < len(grades) else None


def _panel(arm: Arm, record: Record, result: str, rows: Sequence[TrialRow]) -> Panel:
    def text(row: TrialRow) -> str:
        # Indented lines are not wrapped.
        first, newline, rest = row.text.partition("\n")
        return first + newline + indent(rest, "  ") if row.kind == "diff" else row.text

    title = f"{arm}, trial {record.trial + 1}: {result}"
    faults = positions(row.kind == "fault" for row in rows)
    return Panel(title, measures(record), tuple((row.label, text(row)) for row in rows), faults)


def trial_rows(
    record: Record, grade: Grade | None, summary: Summary, originals: Mapping[str, str], most: int
) -> tuple[TrialRow, ...]:
    """What the agent did, what went wrong and what it said. Values are cut to `most` characters.

    `originals` has the text that the files of a workspace had before the trial, by path.
    """
    actions = _edits(record, originals, most) if summary.workspace else _steps_and_state(record, most)
    faults = (TrialRow("fault", label, clip(text, most)) for label, text in _faults(record, grade))
    sayings = _sayings(record, grade, summary.answer_graded)
    said = (TrialRow("text", label, clip(text, most)) for label, text in sayings)
    return (*actions, *_model_calls(record, most), *faults, *said)


def _steps(record: Record, most: int, *, in_workspace: bool) -> Iterator[TrialRow]:
    shown = most // _CHARACTERS_PER_ITEM
    for item in in_order(record.transcript, min(len(record.steps), shown)):
        if isinstance(item, TranscriptMessage):
            text = clip(as_text(item.content), most) or '""'
            yield TrialRow("user" if item.role == "user" else "agent", item.speaker, text)
            continue
        step = record.steps[item]
        lines = _step(step, most // _BRIEF) if in_workspace else (*_step(step, most), *_changes(step.changes, most))
        yield TrialRow("step", f"step {item + 1}", "\n".join(lines))
    if len(record.steps) > shown:
        yield TrialRow("text", "...", count(len(record.steps) - shown, "more step"))


def _model_calls(record: Record, most: int) -> Iterator[TrialRow]:
    shown = most // _CHARACTERS_PER_ITEM
    for number, call in enumerate(record.calls[:shown], 1):
        lines = [", ".join(_call_measures(call))]
        if call.text:
            lines.append(f"said {_value(call.text, most)}")
        if call.tools:
            lines.append(f"asked for {clip(', '.join(call.tools), most)}")
        if call.error:
            lines.append(call.error)
        yield TrialRow("call", f"model call {number}", "\n".join(lines))
    if len(record.calls) > shown:
        yield TrialRow("text", "...", count(len(record.calls) - shown, "more model call"))


def _call_measures(call: ModelCall) -> Iterator[str]:
    yield call.model or "unnamed model"
    if call.seconds:
        yield seconds(call.seconds)
    if call.input_tokens is not None and call.output_tokens is not None:
        cached = f" ({call.cached_tokens:,} cached)" if call.cached_tokens else ""
        yield f"tokens {call.input_tokens:,} in{cached} + {call.output_tokens:,} out"
    elif not call.refused:
        yield "tokens unknown"
    if call.cost is not None:
        yield f"cost {dollars(call.cost)}"
    if call.retries:
        yield f"after {count(call.retries, 'outage')}"


def _edits(record: Record, originals: Mapping[str, str], most: int) -> Iterator[TrialRow]:
    """A workspace's state is the files that differ from its fixture."""
    yield from _steps(record, most, in_workspace=True)
    files, shown = list((record.after or {}).items()), most // _CHARACTERS_PER_ITEM
    yield from (_edit(path, content, originals.get(path), most) for path, content in files[:shown])
    if len(files) > shown:
        yield TrialRow("text", "...", count(len(files) - shown, "more file"))
    if not files:
        yield TrialRow("text", "changed", "no file")


def _edit(path: str, content: Json, original: str | None, most: int) -> TrialRow:
    if content is None:
        return TrialRow("text", "deleted", path)
    entry, text = content if isinstance(content, dict) else {}, written_text(content)
    title = f"{path} (mode {entry['mode']})" if "mode" in entry else path
    if text is not None and original is not None:
        totals, lines = file_diff(original, text, most // _CHARACTERS_PER_ITEM, most // _BRIEF)
        return TrialRow("diff", "edited", "\n".join([f"{title}   {totals}", *lines]))
    if text is not None:
        return TrialRow("text", "wrote", f"{title}\n{indent(clip(text.rstrip(), most), '  ')}")
    if "link" in entry:
        return TrialRow("text", "linked", f"{path} -> {entry['link']}")
    if "repository" in entry:
        return TrialRow("text", "changed", f"{path} (commits or other git data)")
    if "base64" in entry or "omitted" in entry:
        return TrialRow("text", "wrote", f"{title}\n  ({entry.get('omitted', 'not text')})")
    return TrialRow("text", "folder" if "folder" in entry else "changed", title)


def _steps_and_state(record: Record, most: int) -> Iterator[TrialRow]:
    yield from _steps(record, most, in_workspace=False)
    if record.before is None and record.after is None:
        return
    changes = list(diff(record.before, record.after))
    if not record.steps and not changes:
        yield TrialRow("text", "steps", "none")
    if not changes:
        yield TrialRow("text", "state", "unchanged")
    elif changes != [change for step in record.steps for change in step.changes]:
        yield TrialRow("step", "state", "\n".join(_changes(changes, most)))


def _step(step: Step, most: int) -> Iterator[str]:
    yield clip(_as_call(step), most)
    if step.error:
        yield f"raised {clip(step.error, most)}"
    elif step.result is not None:
        yield f"returned {_value(step.result, most)}"


def _changes(changes: Sequence[Change], most: int) -> Iterator[str]:
    shown = most // _CHARACTERS_PER_ITEM
    for change in changes[:shown]:
        where = written_path(change.path, lambda key: _value(key, 200)) or "state"
        if change.op == "add":
            yield f"+ {where}: {_value(change.value, most)}"
        elif change.op == "remove":
            yield f"- {where}: {_value(change.was, most)}"
        else:
            yield f"~ {where}: {_value(change.was, most)} -> {_value(change.value, most)}"
    if len(changes) > shown:
        yield f"... and {count(len(changes) - shown, 'more change')}"


def _value(value: Json, most: int) -> str:
    return clip(json.dumps(value, ensure_ascii=False), most)


def _faults(record: Record, grade: Grade | None) -> Iterator[tuple[str, str]]:
    errors = {"agent error": record.error, "fault": record.fault}
    if grade and not record.fault:
        errors["verifier error"] = grade.error
    yield from ((label, text) for label, text in errors.items() if text)
    if grade:
        yield from map(verdict.failure_row, grade.failures)


def _sayings(record: Record, grade: Grade | None, answer_graded: bool) -> Iterator[tuple[str, str]]:
    said_something = answer_graded or record.answer is not None
    if said_something and not record.error and not record.transcript:
        answer = as_text(record.answer) or '""'
        yield "agent said", answer if answer_graded else f"{answer}   (not graded)"
    if grade and grade.scores:
        yield "scores", ", ".join(f"{name} {figure(value)}" for name, value in grade.scores.items())
    if record.notes:
        yield "notes", "\n".join(map(as_text, record.notes))
    if record.output:
        yield "output", record.output.rstrip()
    remarks = grade.remarks if grade else {}
    for name, remark in remarks.items():
        yield "remark", f"{name}: {as_text(remark)}"


def measures(record: Record) -> str:
    """What a trial consumed, on one line."""
    return ", ".join(_measures(record))


def _measures(record: Record) -> Iterator[str]:
    if record.seconds:
        yield seconds(record.seconds)
    if usage := record.usage:
        if usage.model:
            yield usage.model
        if usage.all_tokens is not None:
            yield count(usage.all_tokens, "token")
        if usage.cost is not None:
            yield f"cost {dollars(usage.cost)}"


def _as_call(step: Step) -> str:
    """A step as it would be written in Python, with JSON values."""
    arguments = ", ".join(f"{name}={encode(value).decode()}" for name, value in step.args.items())
    return f"{step.tool}({arguments})"
