"""A file of rows, in any format."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ...core.dotted import find
from ...core.errors import Invalid, Problem, UsageError, did_you_mean, shown
from ...core.text import one_line, some
from ...core.values import Json, JsonPath
from .documents import DOCUMENT_SUFFIXES, parse_document
from .json import ROW_ON_EACH_LINE, JsonFile, JsonLinesFile
from .limits import ENOUGH_PROBLEMS, capped, check_size, decode
from .parsed_file import ParsedFile
from .table import column_name, read_csv

USUAL_SUFFIXES = (*DOCUMENT_SUFFIXES, ".jsonl", ".ndjson", ".csv", ".tsv")
SUFFIXES = (*USUAL_SUFFIXES, ".xlsx", ".parquet", ".txt")
_USUAL_COLUMNS = ("id", "input", "expected", "case", "answer", "steps", "verdict", "error")


class Rows:
    """The mappings in one file, and their lines. Raises `Invalid` unless at least some of the file can be read.

    `rows` is the dotted path of the list inside a YAML or JSON document, or the name of a workbook's sheet. `columns`
    are headers that a table may have. With `checked`, the same bytes were read without a problem before.
    """

    def __init__(
        self, name: str, data: bytes, rows: str | None = None, columns: Collection[str] = (), checked: bool = False
    ) -> None:
        self.source = source = parse_rows(name, data, rows, columns, checked)
        self.prefix: JsonPath = ()
        """Where in the file the list is."""
        self.values: list[dict[str, Json]] = source.value if source.value is not None else []
        if rows and name.lower().endswith(DOCUMENT_SUFFIXES):
            self.prefix, self.values = _find_rows(source, rows)
        if not isinstance(self.values, list):
            message = f"expected a list of rows, found {shown(self.values)}"
            raise Invalid(source.problem(self.prefix, message, _list_advice(self.values, rows)))
        self.lines: Sequence[int] = source.lines(self.prefix) if self.values else ()
        if not checked:
            self._require_mappings()

    def _require_mappings(self) -> None:
        advice = "Each row maps keys to values, such as {input: 2+2, expected: 4}."
        misfits = [(index, row) for index, row in enumerate(self.values) if not isinstance(row, dict)]
        problems = [
            self.source.problem((*self.prefix, index), f"a row is {shown(row)}, not a mapping", advice)
            for index, row in misfits[:ENOUGH_PROBLEMS]
        ]
        if problems:
            raise Invalid(*self.source.problems, *problems)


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


def read_file(path: Path) -> bytes:
    """The bytes of a data file that the user named. Raises `UsageError`, or `Invalid` if it is too large."""
    try:
        with path.open("rb") as stream:
            check_size(str(path), stream)
        return path.read_bytes()
    except OSError as error:
        raise UsageError(Problem(f"cannot be read: {error.strerror}", str(path), advice="Check the path.")) from None


def keys_of_rows(document: Json) -> list[str]:
    """The keys of a mapping under which a list of mappings stands. Any other value has none."""
    if not isinstance(document, dict):
        return []
    return [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]


def parse_rows(name: str, data: bytes, rows: str | None, columns: Collection[str], checked: bool = False) -> ParsedFile:
    """The whole file, in the format that its name's ending stands for. See `Rows` for the arguments."""
    lowered = name.lower()
    known = {column_name(column) for column in columns or _USUAL_COLUMNS}
    if lowered.endswith(".json"):
        text = decode(name, data)
        return (JsonLinesFile if ROW_ON_EACH_LINE.match(text) else JsonFile)(name, text, checked)
    if lowered.endswith(DOCUMENT_SUFFIXES):
        return parse_document(name, data, checked)
    try:
        if lowered.endswith(".xlsx"):
            from .xlsx import read_xlsx

            return read_xlsx(name, data, rows, known)
        if rows:
            raise Invalid(Problem("`rows` is only for YAML, JSON and .xlsx files", name, advice="Remove `rows`."))
        if lowered.endswith(".parquet"):
            from .parquet import read_parquet

            return read_parquet(name, data)
    except ImportError as error:
        advice = f"Run: pip install 'pytest-sealed-eval[{lowered.rpartition('.')[2]}]'"
        raise Invalid(Problem(f"reading this file needs {error.name}", name, advice=advice)) from None
    if lowered.endswith((".csv", ".tsv", ".txt")):
        return read_csv(name, data, known)
    if lowered.endswith((".jsonl", ".ndjson")):
        return JsonLinesFile(name, decode(name, data), checked)
    advice = f"Its name must end in one of {', '.join(SUFFIXES)}. Save a spreadsheet as .xlsx or CSV."
    raise Invalid(Problem("rows cannot be read from this kind of file", name, advice=advice))


def _find_rows(source: ParsedFile, rows: str) -> tuple[JsonPath, Json]:
    if found := find(source.value, rows):
        return found
    if isinstance(source.value, dict):
        advice = did_you_mean(rows, source.value) or f"Its keys are: {some(list(source.value), 10)}."
    else:
        advice = f"The file holds {shown(source.value)}: remove `rows`."
    raise Invalid(source.problem((), f"`rows` names {one_line(rows)!r}, which is not in this file", advice))


def _list_advice(value: Json, rows: str | None) -> str:
    if keys := keys_of_rows(value):
        path = f"{rows}.{keys[0]}" if rows else keys[0]
        return f"If the rows are under {shown(keys[0])}, add `rows: {one_line(path)}`."
    return "Start each row with `- ` in YAML, or put the rows between [ and ] in JSON."
