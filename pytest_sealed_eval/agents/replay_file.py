"""The rows of a replay: in a file of its own columns, or in another's file that a short YAML file describes."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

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
    """How to replay a file with columns of its own."""

    path: Annotated[str, Meta(min_length=1, description="The file of trials, from this file's folder.")]
    rows: Annotated[
        str | None, Meta(description="The key that holds the list of rows. Dots lead into nested mappings.")
    ] = None
    fields: Annotated[
        dict[str, Annotated[str, Meta(min_length=1)]],
        Meta(description="Which column holds each key. Dots lead into nested values. Other columns are ignored."),
    ] = {}


def find_layout(path: Path) -> ReplayLayout:
    """The layout that a YAML file with `path` gives. Any other file holds the rows itself. Raises `Invalid`."""
    if path.suffix.lower() in (".yaml", ".yml") and path.stat().st_size <= _LONGEST_LAYOUT:
        name, data = str(path), path.read_bytes()
        document = read_document(name, data)
        if isinstance(document, dict) and document.keys() & {"path", "fields"}:
            layout = msgspec.convert(read_document(name, data, ReplayLayout), ReplayLayout)
            return msgspec.structs.replace(layout, path=str(path.parent / layout.path))
    return ReplayLayout(str(path))


def read_layout(layout: ReplayLayout, columns: Collection[str]) -> NumberedRows:
    """The rows, with no key but `columns`. Raises `Invalid`, or `UsageError` if the file cannot be read."""
    written = read_rows(layout.path, read_file(Path(layout.path)), layout.rows, [*layout.fields.values(), *columns])
    if not written:
        return []
    rows = written
    if layout.fields:
        fields = _with_implied(layout.fields)
        rows = [(line, dict(_select(row, fields))) for line, row in written]
    first_lines = {key: line for line, row in reversed(rows) for key in row}
    problems = [_unknown_column(key, first_lines[key], layout, columns) for key in sorted(first_lines.keys() - columns)]
    line, first_row = written[0]
    for key in layout.fields.keys() - first_lines.keys():
        message = f"`fields` names {one_line(layout.fields[key])!r}, which no row has"
        problems.append(Problem(message, layout.path, line, f"The first row has: {some(list(first_row), 12)}."))
    if problems:
        raise capped(problems)
    return rows


def _with_implied(fields: dict[str, str]) -> dict[str, str]:
    # A recorded error that was left out would turn a crash into a pass.
    implied = ["answer", "error"]
    if "case" not in fields and "input" not in fields:
        implied += ["case", "input"]
    return {key: key for key in implied} | fields


def _unknown_column(key: str, line: int, layout: ReplayLayout, columns: Collection[str]) -> Problem:
    meant = {"id": "case", "output": "answer"}.get(key, key)
    advice = did_you_mean(meant, columns) or f"The columns are {', '.join(columns)}."
    if not layout.fields:
        example = f"{{path: {Path(layout.path).name}, fields: {{answer: X}}}}"
        advice += f" To choose columns, replay a YAML file like {example}."
    return Problem(f"a replay has no column {one_line(key)!r}", layout.path, line, advice)


def _select(row: Mapping[str, Json], fields: Mapping[str, str]) -> Iterator[tuple[str, Json]]:
    for key, column in fields.items():
        if found := find(row, column) or find(row, column_name(column)):
            yield key, found[1]
