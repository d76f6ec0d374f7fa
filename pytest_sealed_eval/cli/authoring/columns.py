"""A first guess at how to read someone's own file of cases."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...core.dotted import find
from ...core.errors import Problem, UsageError, did_you_mean
from ...core.text import some
from ...core.values import Frozen, Json, as_text
from ...suite.formats.documents import DOCUMENT_SUFFIXES
from ...suite.formats.json import parse_cell
from ...suite.formats.limits import capped
from ...suite.formats.rows import Rows, keys_of_rows, parse_rows
from ...suite.formats.table import TableFile, column_name
from ...suite.rows.row_files import Row

USUAL_NAMES = {
    "id": ("id", "case id", "task id", "question id", "name"),
    "input": ("input", "inputs", "question", "prompt", "query", "problem", "instruction", "request", "message", "text"),
    "expected": (
        *("expected", "expected output", "expected answer", "correct answer", "target", "ground truth", "gold"),
        *("answer", "ideal", "label", "solution", "reference", "output", "response"),
    ),
    "risk": ("risk",),
    "tags": ("tags", "tag", "category", "topic", "subject"),
    "lineage": ("lineage",),
    "assert": ("assert",),
}
"""The columns that other tools and people use for each key, the likeliest first."""
_BESIDE_INPUT = ("choices", "options", "context", "passage")
_NUMBER = re.compile(r"(?si)(.*(####|\na:|answer:|answer is))?\s*[-+]?[$€£]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?\s*")
_CHOICE = re.compile(r"\(?[A-Ja-j]\)?|(?i:yes|no)")


class Proposal(Frozen):
    """The parts of an entry of `cases` in `sealed.yaml`, and the built-in verifier that fits its answers."""

    rows: str | None
    fields: dict[str, str | list[str]]
    verifier: str
    json_columns: list[str] = []


def column_for(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """The column that has the first of `names`, whatever its letter case and however its words are joined."""
    spelled = {_joined(column): column for column in reversed(columns)}
    return next((spelled[name] for name in map(_joined, names) if name in spelled), None)


def _joined(name: str) -> str:
    return re.sub("[ _-]", "", column_name(name))


def columns_of(rows: Sequence[Row]) -> list[str]:
    """Every key that any of the rows has, in the order in which they first appear."""
    return list(dict.fromkeys(column for row in rows for column in row))


def propose(file: Path, data: bytes, inputs: Sequence[str], expected: str | None) -> Proposal:
    """Guess how to read `data`. `inputs` and `expected` are columns that the user chose, if any.

    Raises `UsageError` if the columns cannot be told, and `Invalid` if the file is malformed.
    """
    chosen = [*inputs, expected] if expected else inputs
    rows_key = _rows_key(file, data)
    table = Rows(str(file), data, rows_key, chosen or _usual_headers())
    if table.source.problems:
        raise capped(table.source.problems)
    rows = table.values
    if not rows:
        raise UsageError(Problem("the file has no rows", str(file), advice="Give it a header and a row for each case."))
    columns = columns_of(rows)
    inputs = [_chosen_column(name, rows, file) for name in inputs]
    expected = _chosen_column(expected, rows, file) if expected else None

    free = [column for column in columns if column not in (*inputs, expected)]
    guessed = {key: column_for(names, free) for key, names in USUAL_NAMES.items()}
    if not inputs and guessed["input"]:
        beside = [column for name in _BESIDE_INPUT if (column := column_for([name], free))]
        inputs = [guessed["input"], *beside]
    expected = expected or guessed["expected"]
    if not inputs or not expected:
        raise UsageError(_cannot_tell(file, columns, inputs, expected))
    if guessed["id"] and not _is_unique(guessed["id"], rows):
        guessed["id"] = None

    fields = guessed | {"input": inputs[0] if len(inputs) == 1 else inputs, "expected": expected}
    json_columns = []
    if isinstance(table.source, TableFile):
        json_columns = [column for column in columns if column in (*inputs, expected) and _holds_json(column, rows)]
        table.source.parse_json(json_columns)
    answers = [found[1] for row in rows if (found := find(row, expected))]
    named = {key: column for key, column in fields.items() if column}
    return Proposal(rows_key, named, _verifier_for(answers), json_columns)


def _holds_json(column: str, rows: Sequence[Row]) -> bool:
    """Whether every cell that is filled is JSON, and not only numbers and words such as true."""
    try:
        values = [parse_cell(row[column]) for row in rows if row[column].strip()]
    except ValueError:
        return False
    return any(isinstance(value, str | list | dict) for value in values)


def _usual_headers() -> list[str]:
    names = [name for group in USUAL_NAMES.values() for name in group]
    return [name.replace(" ", joint) for name in names for joint in (" ", "_", "")]


def _chosen_column(name: str, rows: Sequence[Row], file: Path) -> str:
    """The column that the user named, as the rows spell it."""
    for spelling in (name, column_name(name)):
        if any(find(row, spelling) for row in rows):
            return spelling
    columns = columns_of(rows)
    advice = did_you_mean(name, columns) or f"Its columns are: {some(columns, 12)}."
    raise UsageError(Problem(f"there is no column {name!r}", str(file), advice=advice))


def _cannot_tell(file: Path, columns: Sequence[str], inputs: Sequence[str], expected: str | None) -> Problem:
    if not inputs and not expected and len(columns) == 2:
        first, second = columns
        advice = f"If the first line is a header, add --input={first!r} --expected={second!r}. If not, add one."
        return Problem("cannot tell what the two columns hold", str(file), advice=advice)
    advice = f"Name them with --input=COLUMN and --expected=COLUMN. The file has: {some(columns, 12)}."
    wanted = "the expected answer" if inputs else "the input"
    return Problem(f"cannot tell which column holds {wanted}", str(file), advice=advice)


def _is_unique(column: str, rows: Sequence[Row]) -> bool:
    return len({as_text(row.get(column)) for row in rows}) == len(rows)


def _rows_key(file: Path, data: bytes) -> str | None:
    """The key of the longest list of mappings, if the file is one mapping."""
    if file.suffix.lower() not in DOCUMENT_SUFFIXES:
        return None
    document = parse_rows(str(file), data, None, ()).value
    return max(keys_of_rows(document), key=lambda key: len(document[key]), default=None)


def _verifier_for(answers: Sequence[Json]) -> str:
    if any(isinstance(answer, dict | list) for answer in answers):
        return "json"
    texts = [as_text(answer).strip() for answer in answers]
    # A leading zero marks a code, such as 007, which is not the number 7.
    if all(_NUMBER.fullmatch(text) and not re.match(r"0\d", text) for text in texts):
        return "number"
    return "choice" if all(map(_CHOICE.fullmatch, texts)) else "exact"
