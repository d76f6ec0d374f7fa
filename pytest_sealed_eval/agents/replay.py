"""Attempts that were recorded elsewhere, one row for each trial."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated

import msgspec

from ..model.case import Attempt, Case
from ..model.errors import Invalid, Problem, UsageError, did_you_mean
from ..model.record import Usage
from ..model.text import one_line, some
from ..model.values import Frozen, Json, as_text
from ..suite.attempts import parse_attempt
from ..suite.limits import capped, check_size
from ..suite.rows import read_rows

_ATTEMPT = ("answer", "steps", "files", "patch")
_USAGE = Usage.__struct_fields__
_COLUMNS = ("case", "trial", *_ATTEMPT, "error", *_USAGE)
_NO_ERROR = ("", "false", "none", "null", "nan")  # What programs write into an empty cell.
_WHOLE = Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None
_AMOUNT = Annotated[float, msgspec.Meta(ge=0, le=2**53)] | None


class Replayed(Frozen):
    """One trial. With an `error` it has failed, whatever the attempt holds."""

    case: str
    attempt: Attempt
    error: str | None = None
    usage: Usage | None = None


def read_replay(path: Path, cases: Sequence[Case]) -> list[Replayed]:
    """The trials in a file of rows or an Inspect log, in order. Raises `UsageError` with all that is wrong."""
    name = str(path)
    try:
        if _is_inspect_log(path):
            from .inspect_log import read_samples

            rows = read_samples(path, cases)
        else:
            with path.open("rb") as file:
                check_size(name, file)
            rows = read_rows(name, path.read_bytes(), columns=_COLUMNS)
        return _trials(name, rows, dict.fromkeys(case.id for case in cases))
    except OSError as error:
        raise UsageError(Problem(f"cannot read the replay: {error.strerror}", name, advice="Check its path.")) from None
    except Invalid as error:
        raise UsageError(*error.problems) from None


def _is_inspect_log(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return path.suffix.lower() == ".eval"
    with path.open("rb") as file:
        start = file.read(2**16)
    return start.lstrip().startswith(b"{") and b'"eval"' in start and b'"task"' in start


def _trials(name: str, rows: Sequence[tuple[int, Mapping[str, Json]]], ids: Collection[str]) -> list[Replayed]:
    if not rows:
        raise Invalid(Problem("the replay has no trial", name, advice="Give it a row of `case` and `answer` for each."))
    problems = []
    numbered: dict[tuple[int, str], Replayed] = {}
    columns = {column: line for line, row in reversed(rows) for column in row}
    for column in sorted(columns.keys() - _COLUMNS):
        advice = did_you_mean({"id": "case", "output": "answer"}.get(column, column), _COLUMNS)
        advice = advice or f"Remove it. The columns are {', '.join(_COLUMNS)}."
        problems.append(Problem(f"a replay has no column {one_line(column)!r}", name, columns[column], advice))
    if problems:
        raise capped(problems)
    for position, (line, row) in enumerate(rows):
        try:
            trial = _trial(row, ids)
            key = (_number(row, "trial", _WHOLE) if "trial" in columns else position, trial.case)
            if key[0] is None:
                raise ValueError("the row has no `trial`, which the others have")
        except ValueError as error:
            problems.append(Problem(str(error), name, line, "Correct the row."))
            continue
        if trial.case not in ids:
            # Looking for a close id takes a pass over all of them.
            advice = did_you_mean(trial.case, ids) if len(problems) < 3 else ""
            advice = advice or f"Use the suite's ids, such as {some(list(islice(ids, 2)))}."
            problems.append(Problem(f"the suite has no case {one_line(trial.case)!r}", name, line, advice))
        elif numbered.setdefault(key, trial) is not trial:
            message = f"trial {key[0]} of {one_line(trial.case)!r} appears twice"
            problems.append(Problem(message, name, line, "Remove one of the rows, or give it another number."))
    if problems:
        raise capped(problems)
    return [numbered[key] for key in sorted(numbered)]


def _trial(row: Mapping[str, Json], ids: Collection[str]) -> Replayed:
    if row.get("case") in (None, ""):
        raise ValueError("the row has no `case`")
    if isinstance(row["case"], float):
        raise ValueError(f"`case` is the number {row['case']}, which may not be the id as typed; put it in quotes")
    if row.keys().isdisjoint((*_ATTEMPT, "error")):
        raise ValueError("the row has no `answer`, `steps`, `files`, `patch` or `error`")
    usage = None
    if not row.keys().isdisjoint(_USAGE):
        tokens = _number(row, "input_tokens", _WHOLE), _number(row, "output_tokens", _WHOLE)
        usage = Usage(*tokens, _number(row, "cost", _AMOUNT), as_text(row.get("model") or "") or None)
    case, error = as_text(row["case"]), as_text(row.get("error") or "").strip()
    return Replayed(
        case if case in ids else case.strip(),
        parse_attempt(row),
        None if error.lower() in _NO_ERROR else error,
        None if usage == Usage() else usage,
    )


def _number(row: Mapping[str, Json], column: str, kind: object) -> Json:
    value = row.get(column)
    value = (value.strip() or None) if isinstance(value, str) else value
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        wanted = "a whole number" if kind is _WHOLE else "a number"
        raise ValueError(f"`{column}` must be {wanted}, 0 or more, but is {one_line(as_text(value), 40)}") from None
