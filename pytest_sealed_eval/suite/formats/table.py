"""CSV and TSV, as spreadsheets and people write them."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice

from ...core.errors import Invalid, Problem
from ...core.text import count, one_line
from .limits import MAX_FILE
from .parsed_file import ParsedFile

_TOP_ROWS = 30
"""How far down the header may be."""
_TOP_CHARACTERS = 2**18


def column_name(text: str) -> str:
    """The form in which headers are compared, so that they match whatever their letter case and spacing."""
    return " ".join(text.split()).lower()


class TableFile(ParsedFile):
    """Rows of text under lower-case headers. `columns`, the headers that the caller knows, help to find the header."""

    def __init__(self, name: str, text: str, columns: Collection[str]) -> None:
        super().__init__(name)
        csv.field_size_limit(max(MAX_FILE, csv.field_size_limit()))
        known = {column_name(column) for column in columns}
        separator, self.header_line, header = _find_header(name, text, known)
        self.columns = self._name_columns(header, known)
        rows = _all_rows(name, text, separator, header)
        self.value, self._lines = [], []
        blanks = [""] * len(self.columns)
        for line, cells in rows:
            if line <= self.header_line or cells == header:
                continue
            extra_cells = cells[len(self.columns) :]
            if any(map(str.strip, extra_cells)):
                message = f"the row has more cells than the header's {count(len(self.columns), 'column')}"
                advice = f"Put a cell that holds {separator!r} in double quotes, or give the column a header."
                self.problems.append(Problem(message, name, line, advice))
                continue
            row = dict(zip(self.columns, cells + blanks, strict=False))
            row.pop("", None)
            self.value.append(row)
            self._lines.append(line)

    def _name_columns(self, header: list[str], known: Collection[str]) -> list[str]:
        """A column with no header, such as a data frame's index, has the name "" and is left out of the rows."""
        names = [column_name(cell) for cell in header]
        while names and not names[-1]:
            names.pop()
        seen = set()
        for position, name in enumerate(names):
            if name and name in seen:
                if name in known:
                    message = f"two columns are called {one_line(name)!r}"
                    raise Invalid(Problem(message, self.name, self.header_line, "Rename or remove one of them."))
                names[position] = f"{name} ({position + 1})"
            seen.add(name)
        return names


def _find_header(name: str, text: str, known: set[str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first top row that has the most known columns, or else several cells."""
    best: tuple[str, int, list[str]] = (",", 0, [])
    best_rank = (-1, False, 0, 0)
    top = text[:_TOP_CHARACTERS]
    # Of two separators that fit equally well, the first wins.
    separators = "\t,;|" if name.lower().endswith(".tsv") else ",;|\t"
    for separator in separators:
        for line, cells in islice(_split(name, top, separator), _TOP_ROWS):
            names = {column_name(cell.strip().strip('"')) for cell in cells} - {""}
            known_columns, has_several_cells = len(names & known), len(names) > 1
            rank = (known_columns, has_several_cells, -line, len(names))
            if rank > best_rank:
                best, best_rank = (separator, line, [_unquoted(cell) for cell in cells]), rank
    return best


def _unquoted(cell: str) -> str:
    """The header was split before it was known whether spaces follow the separators, which hides its quotes."""
    return " " + cell.strip().strip('"') if cell.startswith(' "') else cell


def _all_rows(name: str, text: str, separator: str, header: list[str]) -> list[tuple[int, list[str]]]:
    """Every row of the file, in the dialect that its header shows."""
    has_spaces = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    try:
        return list(_split(name, text, separator, skipinitialspace=has_spaces, strict=True))
    except Invalid:
        if separator != "\t":
            raise
        # Spreadsheets quote the cells of a TSV file; most programs write quotation marks as they are.
        return list(_split(name, text, separator, quoting=csv.QUOTE_NONE))


def _split(name: str, text: str, separator: str, **dialect: bool | int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, **dialect)  # type: ignore[arg-type]
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        advice = 'Close each quoted cell, and write a quotation mark inside one as "".'
        message = f"the quotation marks of this row do not pair up ({error})"
        raise Invalid(Problem(message, name, line, advice)) from None
