"""`replay:FILE`: attempts that were recorded elsewhere, one row for each trial."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from unicodedata import normalize

import msgspec

from ..core.case import Case
from ..core.errors import Invalid, Problem, UsageError, did_you_mean
from ..core.record import Usage
from ..core.text import count, one_line, some
from ..core.values import Json, as_text
from ..suite.formats.limits import capped
from ..suite.rows.attempts import parse_attempt
from ..suite.rows.inputs import Inputs
from .replay_file import NumberedRows, find_layout, read_layout
from .spec import AgentSpec, SpecContext
from .types import Replayed, ReplayedTrials

_ATTEMPT = ("answer", "steps", "files", "patch")
_USAGE = ("input_tokens", "output_tokens", "cost", "model")
_COLUMNS = ("case", "input", "trial", *_ATTEMPT, "error", *_USAGE)
_NO_ERROR = ("", "false", "none", "null", "nan")  # What programs write into an empty cell.
_UNKNOWN_CASES_SHOWN = 3
_WHOLE = Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None
_AMOUNT = Annotated[float, msgspec.Meta(ge=0, le=2**53)] | None


class ReplaySpec(AgentSpec):
    """`replay:FILE`."""

    prefix = "replay:"

    def open(self, context: SpecContext) -> ReplayedTrials:
        """The trials in the file, each matched with its case."""
        path = self.base / self.argument
        return ReplayedTrials(read_replay(path, context.cases), replay_sources(path))

    def written_from(self, suite_folder: Path) -> str:
        """The text with the file's path starting at that folder."""
        return f"{self.prefix}{self._path_from(suite_folder, self.argument)}"


def read_replay(path: Path, cases: Sequence[Case]) -> list[Replayed]:
    """The trials in a file of rows or an Inspect log, in order. Raises `UsageError` with all that is wrong."""
    try:
        if _is_inspect_log(path):
            from .inspect_log import read_samples

            return _trials(str(path), read_samples(path, cases), cases)
        layout = find_layout(path)
        return _trials(layout.path, read_layout(layout, _COLUMNS), cases)
    except OSError as error:
        raise UsageError(Problem(f"cannot be read: {error.strerror}", str(path), advice="Check the path.")) from None
    except Invalid as error:
        raise UsageError(*error.problems) from None


def replay_sources(path: Path) -> list[Path]:
    """The files that a replay, which has been read without a problem, comes from."""
    return [path, Path(find_layout(path).path)]


def _is_inspect_log(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return path.suffix.lower() == ".eval"
    with path.open("rb") as file:
        start = file.read(2**16)
    return start.lstrip().startswith(b"{") and b'"eval"' in start and b'"task"' in start


def _trials(name: str, rows: NumberedRows, cases: Sequence[Case]) -> list[Replayed]:
    if not rows:
        raise Invalid(Problem("the replay has no trial", name, advice="Give it a row of `case` and `answer` for each."))
    ids, inputs = dict.fromkeys(case.id for case in cases), Inputs(cases)
    has_numbers = any("trial" in row for _, row in rows)
    problems, unknown = [], []
    numbered: dict[tuple[int, str], Replayed] = {}
    for position, (line, row) in enumerate(rows):
        try:
            case = _case(row, ids, inputs)
            trial = _trial(case, row)
            number = _number(row, "trial", _WHOLE) if has_numbers else position
            if number is None:
                raise ValueError("the row has no `trial`, which the others have")
        except ValueError as error:
            problems.append(Problem(str(error), name, line, "Correct the row."))
            continue
        if case not in ids:
            unknown.append((line, case))
        elif (number, case) in numbered:
            message = f"trial {number} of {one_line(case)!r} appears twice"
            problems.append(Problem(message, name, line, "Remove one of the rows, or give it another number."))
        else:
            numbered[number, case] = trial
    problems += _unknown_cases(name, unknown, ids)
    if problems:
        raise capped(problems)
    return [numbered[key] for key in sorted(numbered)]


def _unknown_cases(name: str, unknown: Sequence[tuple[int, str]], ids: Collection[str]) -> Iterator[Problem]:
    """A problem for each of the first rows whose case the suite lacks, and one for all the rest."""
    for line, case in unknown[:_UNKNOWN_CASES_SHOWN]:
        advice = did_you_mean(case[:100], ids) or f"Give a case's input, or its id: {some(list(ids), 2)}."
        yield Problem(f"the suite has no case {one_line(case)!r}", name, line, advice)
    if later := unknown[_UNKNOWN_CASES_SHOWN:]:
        line, _ = later[0]
        yield Problem(f"nor has it the cases of {count(len(later), 'further row')}", name, line)


def _case(row: Mapping[str, Json], ids: Collection[str], inputs: Inputs) -> str:
    """The id that a row gives, or that of the one case with its input. Failing both, the row's own words."""
    key = "input" if row.get("case") in (None, "") else "case"
    if row.get(key) in (None, ""):
        raise ValueError("the row has no `case` or `input`")
    text = as_text(row[key])
    if key == "case":
        if isinstance(row[key], float):
            raise ValueError(f"`case` is the number {text}, which may not be the id as typed; put it in quotes")
        if text not in ids:
            text = normalize("NFC", text.strip())
        if text in ids:
            _require_same_input(row.get("input"), text, inputs)
            return text
    found = inputs.ids(text)
    if len(found) > 1:
        raise ValueError(f"several cases have the row's input, so `case` must be one of {some(found)}")
    if not found and text in ids:
        raise ValueError(f"no case has the input {one_line(text)!r}; an id belongs in `case`")
    return found[0] if found else text


def _require_same_input(input: Json, case: str, inputs: Inputs) -> None:
    """A row that was recorded before its case was edited answers another question."""
    if input in (None, "") or case in inputs.ids(input):
        return
    with suppress(msgspec.DecodeError):  # A table's cell holds a list or a mapping as JSON.
        if case in inputs.ids(msgspec.json.decode(as_text(input))):
            return
    raise ValueError(f"the row's `input` is not that of {one_line(case)!r}: record it again, or leave `input` out")


def _trial(case: str, row: Mapping[str, Json]) -> Replayed:
    error = as_text(row.get("error") or "").strip()
    failed = error.lower() not in _NO_ERROR
    if row.keys().isdisjoint(_ATTEMPT) and not failed:
        raise ValueError("the row has no `answer`, `steps`, `files`, `patch` or `error`")
    usage = _usage(row)
    # Only a suite may have a script. In a recording, a column of that name is about something else.
    attempt = parse_attempt({**row, "run": None}, with_outcomes=True)
    return Replayed(case, attempt, error if failed else None, usage, row.get("steps") in ([], "[]"))


def _usage(row: Mapping[str, Json]) -> Usage | None:
    if row.keys().isdisjoint(_USAGE):
        return None
    input_tokens, output_tokens = _number(row, "input_tokens", _WHOLE), _number(row, "output_tokens", _WHOLE)
    model = as_text(row.get("model") or "") or None
    usage = Usage(input_tokens, output_tokens, _number(row, "cost", _AMOUNT), model)
    return None if usage == Usage() else usage


def _number(row: Mapping[str, Json], column: str, kind: object) -> Json:
    value = row.get(column)
    if isinstance(value, str):
        value = value.strip() or None
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        wanted = "a whole number" if kind is _WHOLE else "a number"
        raise ValueError(f"`{column}` must be {wanted}, 0 or more, but is {one_line(as_text(value), 40)}") from None
