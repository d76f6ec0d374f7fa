"""A first guess at how to read someone's own file of cases."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...core.dotted import find
from ...core.errors import Problem, UsageError, did_you_mean
from ...core.text import some
from ...core.values import Json, as_text
from ...suite.formats.documents import parse_document
from ...suite.formats.rows import read_rows
from ...suite.formats.table import column_name
from ...suite.row_files import Row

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
}
"""The columns that other tools and people use for each key, the likeliest first."""
_BESIDE_INPUT = ("choices", "options", "context", "passage")
_NUMBER = re.compile(r"(?si)(.*(####|\na:|answer:|answer is))?\s*[-+]?[$€£]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?\s*")


def column_for(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """The column that has the first of `names`, whatever its letter case and however its words are joined."""
    spelled = {column_name(re.sub("[_-]", " ", column)): column for column in reversed(columns)}
    return next((spelled[name] for name in names if name in spelled), None)


def columns_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def propose(file: Path, data: bytes, inputs: Sequence[str], expected: str | None) -> tuple[Row, str]:
    """An entry for `cases`, less its path, and a built-in verifier. `inputs` and `expected` are the user's choices."""
    chosen = [*inputs, *filter(None, [expected])]
    key = _rows_key(file, data)
    usual = [
        spelling for names in USUAL_NAMES.values() for name in names for spelling in (name, name.replace(" ", "_"))
    ]
    rows = [row for _, row in read_rows(str(file), data, key, chosen or usual)]
    if not rows:
        raise UsageError(Problem("the file has no rows", str(file), advice="Give it a header and a row for each case."))
    columns = columns_of(rows)

    def spelled(name: str) -> str:
        for spelling in (name, column_name(name)):
            if any(find(row, spelling) for row in rows):
                return spelling
        advice = did_you_mean(name, columns) or f"Its columns are: {some(columns, 12)}."
        raise UsageError(Problem(f"there is no column {name!r}", str(file), advice=advice))

    inputs, expected = [spelled(name) for name in inputs], expected and spelled(expected)
    free = [column for column in columns if column not in (*inputs, expected)]
    fields: Row = {key: column_for(names, free) for key, names in USUAL_NAMES.items()}
    if not inputs and fields["input"]:
        inputs = [fields["input"], *filter(None, (column_for([name], free) for name in _BESIDE_INPUT))]
    expected = expected or fields["expected"]
    if not inputs and not expected and len(columns) == 2:
        advice = (
            f"If the first line is a header, add --input={columns[0]!r} --expected={columns[1]!r}. If not, add one."
        )
        raise UsageError(Problem("cannot tell what the two columns hold", str(file), advice=advice))
    if not inputs or not expected:
        advice = f"Name them with --input=COLUMN and --expected=COLUMN. The file has: {some(columns, 12)}."
        wanted = "the expected answer" if inputs else "the input"
        raise UsageError(Problem(f"cannot tell which column holds {wanted}", str(file), advice=advice))
    fields |= {"input": inputs[0] if len(inputs) == 1 else inputs, "expected": expected}
    if fields["id"] and len({as_text(row.get(fields["id"])) for row in rows}) < len(rows):
        del fields["id"]
    entry = ({"rows": key} if key else {}) | {"fields": {key: column for key, column in fields.items() if column}}
    return entry, _verifier([found[1] for row in rows if (found := find(row, expected))])


def _rows_key(file: Path, data: bytes) -> str | None:
    """The key of the longest list of mappings, if the file is one mapping."""
    if file.suffix.lower() not in (".json", ".yaml", ".yml"):
        return None
    document = parse_document(str(file), data).value
    values = document.items() if isinstance(document, dict) else ()
    sizes = {
        key: len(value) for key, value in values if value and isinstance(value, list) and isinstance(value[0], dict)
    }
    return max(sizes, key=sizes.__getitem__, default=None)


def _verifier(answers: Sequence[Json]) -> str:
    if any(isinstance(answer, dict | list) for answer in answers):
        return "json"
    texts = [as_text(answer).strip() for answer in answers]
    # A leading zero marks a code, such as 007, which is not the number 7.
    if all(_NUMBER.fullmatch(text) and not re.match(r"0\d", text) for text in texts):
        return "number"
    return "choice" if all(re.fullmatch(r"\(?[A-Ja-j]\)?|(?i:yes|no)", text) for text in texts) else "exact"
