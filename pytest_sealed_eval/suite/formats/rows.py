"""A file of rows, in any of the five formats."""

from collections.abc import Collection, Sequence
from pathlib import Path as FilePath

from ...core.dotted import find
from ...core.errors import Invalid, Problem, UsageError, did_you_mean, shown
from ...core.state import Path
from ...core.text import one_line, some
from ...core.values import Json
from .documents import parse_document
from .json import JsonLinesFile
from .limits import GIVE_UP, capped, check_size, decode
from .source import ParsedFile
from .table import TableFile

SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_USUAL_COLUMNS = ("id", "input", "expected", "case", "answer", "steps", "verdict", "error")


class Rows:
    """The mappings in one file, and their lines. Raises `Invalid` unless at least some of the file can be read.

    `rows` is the dotted path of the list inside a YAML or JSON document, and `columns` are headers that a table may
    have. With `checked`, the same bytes are known to have been read without a problem before.
    """

    def __init__(
        self, name: str, data: bytes, rows: str | None = None, columns: Collection[str] = (), checked: bool = False
    ) -> None:
        self.source = source = _parse(name, data, columns or _USUAL_COLUMNS, checked)
        self.prefix: Path = ()
        self.values: list[dict[str, Json]] = source.value if source.value is not None else []
        if rows and isinstance(source, TableFile | JsonLinesFile):
            raise Invalid(Problem("`rows` is only for YAML and JSON files", name, advice="Remove `rows`."))
        if rows:
            self.prefix, self.values = _descend(source, rows)
        if not isinstance(self.values, list):
            message = f"expected a list of rows, found {shown(self.values)}"
            raise Invalid(source.problem(self.prefix, message, _list_advice(self.values, rows)))
        self.lines: Sequence[int] = source.lines(self.prefix) if self.values else ()
        strays = [] if checked else [index for index, row in enumerate(self.values) if not isinstance(row, dict)]
        if strays:
            advice = "Each row maps keys to values, such as {input: 2+2, expected: 4}."
            found = [
                ((*self.prefix, index), f"a row is {shown(self.values[index])}, not a mapping")
                for index in strays[:GIVE_UP]
            ]
            raise Invalid(*source.problems, *(source.problem(path, message, advice) for path, message in found))


def read_rows(
    name: str, data: bytes, rows: str | None = None, columns: Collection[str] = ()
) -> list[tuple[int, dict[str, Json]]]:
    """Each row of a file with its line. A table's cells are text, and its headers lower-case. Raises `Invalid`."""
    try:
        found = Rows(name, data, rows, columns)
    except Invalid as error:
        raise capped(list(error.problems)) from None
    if found.source.problems:
        raise capped(found.source.problems)
    return list(zip(found.lines, found.values, strict=True))


def read_file(path: FilePath) -> bytes:
    """The bytes of a data file that the user named, if it is within the limits."""
    try:
        with path.open("rb") as stream:
            check_size(str(path), stream)
        return path.read_bytes()
    except OSError as error:
        raise UsageError(Problem(f"cannot be read: {error.strerror}", str(path), advice="Check the path.")) from None


def _parse(name: str, data: bytes, columns: Collection[str], checked: bool) -> ParsedFile:
    lowered = name.lower()
    if lowered.endswith((".csv", ".tsv")):
        return TableFile(name, decode(name, data), columns)
    if lowered.endswith((".jsonl", ".ndjson")):
        return JsonLinesFile(name, decode(name, data), checked)
    if lowered.endswith(SUFFIXES):
        return parse_document(name, data, checked)
    advice = f"Its name must end in one of {', '.join(SUFFIXES)}. Save a spreadsheet as CSV UTF-8."
    raise Invalid(Problem("rows cannot be read from this kind of file", name, advice=advice))


def _descend(source: ParsedFile, rows: str) -> tuple[Path, Json]:
    if found := find(source.value, rows):
        return found
    if isinstance(source.value, dict):
        advice = did_you_mean(rows, source.value) or f"Its keys are: {some(list(source.value), 10)}."
    else:
        advice = f"The file holds {shown(source.value)}: remove `rows`."
    raise Invalid(source.problem((), f"`rows` names {one_line(rows)!r}, which is not in this file", advice))


def _list_advice(value: Json, rows: str | None) -> str:
    for key, inner in value.items() if isinstance(value, dict) else ():
        if isinstance(inner, list) and inner and isinstance(inner[0], dict):
            return f"If the rows are under {shown(key)}, add `rows: {one_line(f'{rows}.{key}' if rows else key)}`."
    return "Start each row with `- ` in YAML, or put the rows between [ and ] in JSON."
