"""The files that `cases` and `near_misses` list, turned into rows with our own keys."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from ...core.dotted import find
from ...core.errors import Finding, Invalid, Problem, did_you_mean
from ...core.files import MARKER
from ...core.globs import SUITE_GLOBS, compile_globs
from ...core.text import one_line, some
from ...core.values import Frozen, Json, JsonPath, as_text, is_blank, listed
from ..formats.limits import ENOUGH_PROBLEMS, check_size
from ..formats.rows import Rows
from ..formats.table import TableFile, column_name
from ..snapshot import Snapshot
from ..types import CLAIMS
from ..validation import Fault, Validator

Row = dict[str, Json]

ADDED = {"cases": "added_cases.yaml", "near_misses": "added_near_misses.yaml"}
"""What `sealed add` writes. These files are read without being listed, so that it need not edit `sealed.yaml`."""

_ESSENTIAL = ("input", "expected", "case", "answer")
"""Keys that come from a column of the same name when `fields` does not mention them."""
_NEVER_MATCHED = (MARKER, CLAIMS, *ADDED.values())


class RowFile(Frozen):
    """One file of rows, and how to read it."""

    path: str
    rows: str | None = None
    fields: dict[str, str | list[str]] = {}
    json_columns: list[str] = []


def matching(pattern: str, files: Collection[str]) -> list[str]:
    """The files that a name or a glob stands for, in order."""
    if pattern in files:
        return [pattern]
    glob = compile_globs([pattern], SUITE_GLOBS)
    return sorted(name for name in files if glob.match(name) and name not in _NEVER_MATCHED)


class Sheet:
    """The rows of one `RowFile`, under our keys. A `validator` checks them, and `problems` has what is wrong."""

    def __init__(self, snapshot: Snapshot, entry: RowFile, keys: Collection[str], validator: Validator | None) -> None:
        self.name = entry.path
        self._keys, self._validator = keys, validator
        # If the file cannot be opened, reading it below says why.
        with suppress(OSError), snapshot.locate(entry.path).open("rb") as stream:
            check_size(entry.path, stream)
        named = _named_columns(entry)
        columns = [*named, *_ESSENTIAL] if named else keys
        self._rows = Rows(entry.path, snapshot.read(entry.path), entry.rows, columns, checked=not validator)
        self._source = self._rows.source
        self.is_table = isinstance(self._source, TableFile)
        self.problems = self._source.problems
        if isinstance(self._source, TableFile):
            self._source.parse_json(entry.json_columns)
        implied = {key: key for key in _ESSENTIAL if key in keys}
        self._fields = implied | entry.fields if entry.fields else {}
        self._used_columns = {re.split(r"[.\[]", column_name(name))[0] for name in named}
        if validator and self._rows.values:
            self._check_columns(named)

    def read(self, tidy: Callable[["Sheet", int, Row], None]) -> Iterator[tuple[int, int, Row]]:
        """The index, line and contents of each row that fits the schema once `tidy` has edited it in place."""
        for index, (line, row) in enumerate(zip(self._rows.lines, self._rows.values, strict=True)):
            if len(self.problems) >= ENOUGH_PROBLEMS:
                return
            row = self._select(row) if self._fields else row.copy()
            if self.is_table:
                row = {key: cell for key, cell in row.items() if not isinstance(cell, str) or cell.strip()}
            try:
                tidy(self, index, row)
                faults = self._validator.faults(row) if self._validator else ()
            except ValueError as error:
                faults = [Fault((), str(error), "Correct the cell.")]
            for fault in faults:
                self.report(index, *fault)
            if not faults:
                yield index, line, row

    def unread(self) -> Iterator[Finding]:
        """Columns that have the name of a key, yet `fields` leaves out. Once sealed, only a risk is still told.

        Before sealing, also what had to be assumed to read the file.
        """
        if self._validator:
            yield from self._source.findings
        if not self._fields:
            return
        keys_to_tell = set(self._keys) if self._validator else {"risk"}.intersection(self._keys)
        left_out = keys_to_tell - self._fields.keys() - self._used_columns
        all_columns = set().union(*self._rows.values)
        for column in sorted(all_columns):
            if (key := column_name(column)) in left_out:
                effect = " Every case in it counts as medium risk." if key == "risk" else ""
                message = f"The column {column!r} of {self.name} is not read, as `fields` leaves it out.{effect}"
                yield Finding("unread-column", message, f"To read it, add `{key}: {column}` to `fields` in {MARKER}.")

    def report(self, index: int, path: JsonPath, message: str, advice: str = "") -> None:
        """Add a problem with the value at `path` of row `index`, on the line where that value was written."""
        self.problems.append(self._source.problem(self._origin(index, path), message, advice))

    def text(self, index: int, path: JsonPath, value: Json) -> Json:
        """A scalar as it was typed, so that the id `1.10` does not become `1.1`. Other values stay as they are."""
        if isinstance(value, int | float):
            return self._source.typed(self._origin(index, path))
        return value.strip() if self.is_table and isinstance(value, str) else value

    def _origin(self, index: int, path: JsonPath) -> JsonPath:
        """Where in the file the value at `path` of a row came from."""
        if self._fields and path:
            column = self._fields.get(str(path[0]))
            found = self._find(self._rows.values[index], column) if isinstance(column, str) else None
            if found:
                column_path, _ = found
                path = (*column_path, *path[1:])
            else:
                path = ()
        return (*self._rows.prefix, index, *path)

    def _find(self, row: Row, column: str) -> tuple[JsonPath, Json] | None:
        return find(row, column_name(column) if self.is_table else column)

    def _select(self, row: Row) -> Row:
        selected = {}
        for key, column in self._fields.items():
            if isinstance(column, str):
                if found := self._find(row, column):
                    selected[key] = found[1]
            elif parts := {name: found[1] for name in column if (found := self._find(row, name))}:
                selected[key] = _from_columns(key, parts)
        return selected

    def _check_columns(self, named: list[str]) -> None:
        """A wrong header is one problem, not one for each row."""
        line = self._source.header_line if isinstance(self._source, TableFile) else self._rows.lines[0]
        faults = self._absent_columns(named) if named else self._unknown_columns()
        if problems := [Problem(fault.message, self.name, line, fault.advice) for fault in faults]:
            raise Invalid(*problems)

    def _absent_columns(self, named: list[str]) -> Iterator[Fault]:
        rows = self._rows.values
        for name in named:
            if not any(self._find(row, name) for row in rows):
                advice = did_you_mean(name, rows[0]) or f"The first row has: {some(list(rows[0]), 12)}."
                yield Fault((), f"`fields` names {one_line(name)!r}, which no row has", advice)

    def _unknown_columns(self) -> Iterator[Fault]:
        if not self.is_table:
            return
        example_key = "input" if "input" in self._keys else "answer"
        example = f"{{path: {self.name}, fields: {{{example_key}: COLUMN}}}}"
        how_to_choose = f"To choose columns, list the file in {MARKER} with `fields`, as in {example}."
        for name in self._rows.values[0]:
            if name not in self._keys:
                advice = f"{did_you_mean(name, self._keys)} {how_to_choose}".strip()
                yield Fault((), f"unknown column {one_line(name)!r}", advice)


def _named_columns(entry: RowFile) -> list[str]:
    return [name for columns in entry.fields.values() for name in listed(columns)]


def _from_columns(key: str, parts: Row) -> Json:
    """The value of a key that `fields` gives several columns."""
    if key == "tags":
        return list(_as_tags(parts.values()))
    if key == "assert":
        return [as_text(part) for part in parts.values() if part is not None]
    if key == "turns":
        return [part for part in parts.values() if not is_blank(part)]
    if key == "persona" and all(map(is_blank, parts.values())):
        return None
    return parts


def _as_tags(values: Iterable[Json]) -> Iterator[str]:
    for value in values:
        if isinstance(value, list):
            yield from _as_tags(value)
        elif value is not None:
            yield as_text(value)
