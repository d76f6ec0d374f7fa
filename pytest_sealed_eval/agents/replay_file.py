"""The rows of a replay: in a file of its own columns, or in another's file that a short YAML file describes."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec

from ..core.dotted import find
from ..core.errors import Problem, did_you_mean
from ..core.text import one_line, some
from ..core.values import Frozen, Json
from ..suite.formats.limits import capped
from ..suite.formats.rows import read_file, read_rows
from ..suite.formats.table import column_name
from ..suite.validation import read_document

NumberedRows = list[tuple[int, dict[str, Json]]]
"""Each row with its line."""

_LONGEST_LAYOUT = 2**14


class ReplayLayout(Frozen):
    """Where the rows are. suite/schemas/replay.json describes each key."""

    path: str
    rows: str | None = None
    fields: dict[str, str] = {}


def find_layout(path: Path) -> ReplayLayout:
    """The layout that a YAML file with `path` gives. Any other file holds the rows itself. Raises `Invalid`."""
    if path.suffix.lower() in (".yaml", ".yml") and path.stat().st_size <= _LONGEST_LAYOUT:
        name, data = str(path), path.read_bytes()
        if isinstance(document := read_document(name, data), dict) and document.keys() & {"path", "fields"}:
            layout = msgspec.convert(read_document(name, data, "replay"), ReplayLayout)
            return msgspec.structs.replace(layout, path=str(path.parent / layout.path))
    return ReplayLayout(str(path))


def read_layout(layout: ReplayLayout, columns: Collection[str]) -> NumberedRows:
    """The rows, with no key but `columns`. Raises `Invalid`, or `UsageError` if the file cannot be read."""
    name, fields = layout.path, layout.fields
    rows = read_rows(name, read_file(Path(name)), layout.rows, [*fields.values(), *columns])
    if fields and rows:
        # A recorded error that was left out would turn a crash into a pass.
        implied = ("answer", "error", *(() if fields.keys() & {"case", "input"} else ("case", "input")))
        fields = {key: key for key in implied} | fields
        first, rows = rows[0], [(line, dict(_select(row, fields))) for line, row in rows]
    lines = {key: line for line, row in reversed(rows) for key in row}
    problems = []
    for key in sorted(lines.keys() - columns):
        advice = did_you_mean({"id": "case", "output": "answer"}.get(key, key), columns)
        advice = advice or f"The columns are {', '.join(columns)}."
        if not fields:
            advice += f" To choose columns, replay a YAML file like {{path: {Path(name).name}, fields: {{answer: X}}}}."
        problems.append(Problem(f"a replay has no column {one_line(key)!r}", name, lines[key], advice))
    for key in layout.fields.keys() - lines.keys() if rows else ():
        message = f"`fields` names {one_line(fields[key])!r}, which no row has"
        problems.append(Problem(message, name, first[0], f"The first row has: {some(list(first[1]), 12)}."))
    if problems:
        raise capped(problems)
    return rows


def _select(row: Mapping[str, Json], fields: Mapping[str, str]) -> Iterator[tuple[str, Json]]:
    for key, column in fields.items():
        if found := find(row, column) or find(row, column_name(column)):
            yield key, found[1]
