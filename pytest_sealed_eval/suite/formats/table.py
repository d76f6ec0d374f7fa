"""Tables, and CSV and TSV as spreadsheets and people write them."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from ...core.errors import Finding, Invalid, Problem, did_you_mean
from ...core.text import count, one_line
from .json import parse_cell
from .limits import MAX_FILE, check_size, with_newlines
from .parsed_file import ParsedFile

NumberedCells = tuple[int, list[str]]

TOP_ROWS = 30
"""How far down the header may be."""
_TOP_CHARACTERS = 2**18
_WESTERN = "windows-1252"
_CODE_FENCE = re.compile(r"\s*```+\w*\s*")
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel: "CSV UTF-8").'


def column_name(text: str) -> str:
    """The form in which headers are compared, so that they match whatever their letter case and spacing."""
    return " ".join(text.split()).lower()


class TableFile(ParsedFile):
    """Rows of text under lower-case headers. `known` are the headers that the caller reads."""

    def __init__(
        self, name: str, rows: Iterable[NumberedCells], head: NumberedCells, known: Collection[str], separator: str = ""
    ) -> None:
        super().__init__(name)
        self.header_line, header = head
        self.header = header
        """The headers as they were typed."""
        self.columns = self._name_columns(header, known)
        self.value, self._lines = [], []
        blanks = [""] * len(self.columns)
        for line, cells in rows:
            if line <= self.header_line or cells == header:
                continue
            extra_cells = cells[len(self.columns) :]
            if separator and any(map(str.strip, extra_cells)):
                message = f"the row has more cells than the header's {count(len(self.columns), 'column')}"
                advice = f"Put a cell that holds {separator!r} in double quotes, or give the column a header."
                self.problems.append(Problem(message, name, line, advice))
                continue
            row = dict(zip(self.columns, cells + blanks, strict=False))
            row.pop("", None)
            self.value.append(row)
            self._lines.append(line)

    def parse_json(self, columns: Iterable[str]) -> None:
        """Replace the cells of these columns by the JSON that they hold. Numbers stay as they were typed."""
        for column in dict.fromkeys(map(column_name, columns)):
            if column not in self.columns:
                message = f"`json_columns` names {one_line(column)!r}, which is not a column"
                raise Invalid(Problem(message, self.name, self.header_line, did_you_mean(column, self.columns)))
            for index, row in enumerate(self.value):
                try:
                    if row[column].strip() and not isinstance(value := parse_cell(row[column]), float):
                        row[column] = value
                except ValueError as error:
                    advice = "Correct the cell, or take its column out of `json_columns`."
                    self.problems.append(self.problem((index,), f"in {one_line(column)!r}, {error}", advice))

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


def read_csv(name: str, data: bytes, known: set[str]) -> TableFile:
    """A table with any of the usual separators, in UTF-8, UTF-16 or Windows-1252. Raises `Invalid`."""
    from bs4.dammit import UnicodeDammit

    check_size(name, io.BytesIO(data))
    if data in (b"", codecs.BOM_UTF8):
        return TableFile(name, (), (0, []), known)
    # This goes by the byte-order mark and then by this order. Statistical detectors misread short files.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", _WESTERN])
    encoding = decoded.original_encoding or "utf-8"
    if decoded.contains_replacement_characters or not encoding.startswith(("utf-", _WESTERN)):
        raise Invalid(Problem("the file is not text in UTF-8, UTF-16 or Windows-1252", name, advice=_SAVE_AS_UTF8))
    if encoding == _WESTERN:
        _refuse_partial_utf8(name, data)
    text = with_newlines(decoded.unicode_markup or "")
    csv.field_size_limit(max(MAX_FILE, csv.field_size_limit()))
    separator, line, header = _find_header(name, text, known)
    table = TableFile(name, _all_rows(name, text, separator, header), (line, header), known, separator)
    if encoding == _WESTERN:
        sample = next((one_line(word, 40) for word in text.split() if not word.isascii()), "")
        message = f"{name} is not UTF-8, so it is read as Western European (Windows-1252), as in {sample!r}."
        table.findings.append(Finding("encoding", message, f"Is that garbled? {_SAVE_AS_UTF8}"))
    return table


def _refuse_partial_utf8(name: str, data: bytes) -> None:
    """Read as Windows-1252, the part that is UTF-8 would be garbled."""
    if data.decode(errors="ignore").isascii():
        return
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        message = "this line is not UTF-8, although other text in the file is"
        raise Invalid(Problem(message, name, line, f"Check the file's special characters. {_SAVE_AS_UTF8}")) from None


def header_rank(line: int, cells: list[str], known: set[str]) -> tuple[int, bool, int, int]:
    """Highest for the row that is likeliest to be the header. It starts with the number of known columns."""
    names = {column_name(cell.strip().strip('"')) for cell in cells} - {""}
    return len(names & known), len(names) > 1, -line, len(names)


def _find_header(name: str, text: str, known: set[str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first top row that has the most known columns, or else several cells."""
    best: tuple[str, int, list[str]] = (",", 0, [])
    best_rank = (-1, False, 0, 0)
    top = text[:_TOP_CHARACTERS]
    # Of two separators that fit equally well, the first wins.
    separators = "\t,;|" if name.lower().endswith((".tsv", ".txt")) else ",;|\t"
    for separator in separators:
        for line, cells in islice(_split(name, top, separator), TOP_ROWS):
            if (rank := header_rank(line, cells, known)) > best_rank:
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
    """Each row that is neither blank nor a Markdown code fence, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, **dialect)  # type: ignore[arg-type]
    line = 1
    try:
        for cells in reader:
            is_fence = len(cells) == 1 and _CODE_FENCE.fullmatch(cells[0])
            if any(map(str.strip, cells)) and not is_fence:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        advice = 'Close each quoted cell, and write a quotation mark inside one as "".'
        message = f"the quotation marks of this row do not pair up ({error})"
        raise Invalid(Problem(message, name, line, advice)) from None
