"""Excel workbooks, read as the text that was typed into their cells. A row's line is its number in the sheet."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zipfile import ZipFile

from ...core.errors import Invalid, Problem
from ...core.text import one_line, some
from .limits import check_unpacked, with_newlines
from .table import TOP_ROWS, NumberedCells, TableFile, header_rank

_DIGITS_KEPT = 15
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_DECORATION = re.compile(r'\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|["\\]')
"""In a number format: a currency with its locale, a colour, padding and quotes. Only the currency's sign is text."""
_NUMBER_FORMAT = re.compile(r"(?P<before>[^#0?]*)(?P<whole>[#0,]+)(\.(?P<decimals>0*)#*)?(?P<after>[^#0?]*)")


def read_xlsx(name: str, data: bytes, sheet: str | None, known: set[str]) -> TableFile:
    """The named sheet, or else the one visible sheet with `known` columns. Raises `Invalid`, or `ImportError`."""
    try:
        # openpyxl warns of what it would lose if it saved the workbook.
        with warnings.catch_warnings(action="ignore"):
            sheets = dict(_sheets(name, data, sheet))
    except (Invalid, ImportError):
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        message = f"this cannot be read as an .xlsx workbook: {one_line(str(error))}"
        raise Invalid(Problem(message, name, advice="Save it again as .xlsx, without a password.")) from None
    tables, matches = {}, {}
    for title, (rows, problems) in sheets.items():
        head = max(rows[:TOP_ROWS], key=lambda row: header_rank(row[0], row[1], known), default=(0, []))
        tables[title] = rows, head, problems
        # Two known columns make a sheet as likely as any, so that none with rows is passed over in silence.
        matches[title] = min(header_rank(*head, known)[0], 2), bool(rows)
    likeliest = [title for title in matches if matches[title] == max(matches.values())]
    if len(likeliest) != 1:
        advice = "Save one in a workbook of its own, or name it where the file is listed: {path: FILE, rows: SHEET}."
        raise Invalid(Problem(f"cannot tell which sheet to read: {some(likeliest, 10)}", name, advice=advice))
    rows, head, problems = tables[likeliest[0]]
    table = TableFile(name, rows, head, known)
    table.problems += [problem for problem in problems if problem.line > table.header_line]
    return table


def _sheets(
    name: str, data: bytes, wanted: str | None
) -> Iterator[tuple[str, tuple[list[NumberedCells], list[Problem]]]]:
    from openpyxl import load_workbook

    archive = ZipFile(io.BytesIO(data))
    check_unpacked(name, sum(member.file_size for member in archive.infolist()))
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    if wanted and wanted not in book.sheetnames:
        advice = f"Its sheets are: {some(book.sheetnames, 10)}."
        raise Invalid(Problem(f"`rows` names {one_line(wanted)!r}, which is not a sheet", name, advice=advice))
    # Programs that write formulas store no result or a 0, and ask the spreadsheet to calculate them.
    is_calculated = not _NEVER_CALCULATED.search(archive.read("xl/workbook.xml"))
    sheet: Any
    for sheet in book.worksheets:
        if sheet.title == wanted or (not wanted and sheet.sheet_state == "visible"):
            # Merged cells are not offered in openpyxl's read-only mode, and its other mode is slow on sparse sheets.
            xml = archive.read(sheet._worksheet_path)
            formulas = set()
            if _FORMULA.search(xml):
                written = load_workbook(io.BytesIO(data), read_only=True)[sheet.title]
                formulas = {cell.coordinate for cell in _cells(written) if cell.data_type == "f"}
            yield sheet.title, _rows(name, sheet, xml, formulas, is_calculated)


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
    return (cell for row in sheet.iter_rows() for cell in row if hasattr(cell, "coordinate"))


def _rows(
    name: str, sheet: Any, xml: bytes, formulas: set[str], is_calculated: bool
) -> tuple[list[NumberedCells], list[Problem]]:
    """The rows that are not blank. A cell that is merged over several rows stands in each of them."""
    from openpyxl.utils import column_index_from_string

    rows: dict[int, dict[int, str]] = {}
    problems = []
    for cell in _cells(sheet):
        value = cell.value
        has_result = is_calculated and (value is not None or cell.data_type == "str")
        if formulas and cell.coordinate in formulas and not has_result:
            message = f"the formula in {cell.coordinate} has no stored result"
            problems.append(Problem(message, name, cell.row, "Recalculate and save the workbook in a spreadsheet."))
        elif isinstance(value, int | float) and abs(value) >= 10**_DIGITS_KEPT:
            message = (
                f"the number in {cell.coordinate} is longer than the {_DIGITS_KEPT} digits that a spreadsheet keeps"
            )
            problems.append(Problem(message, name, cell.row, "Format the column as text, and enter the number again."))
        if value is not None and (text := _typed(value, cell.number_format)).strip():
            rows.setdefault(cell.row, {})[cell.column] = text
    for letters, first, last in _MERGED.findall(xml):
        column = column_index_from_string(letters.decode())
        if merged := rows.get(int(first), {}).get(column):
            for line in rows.keys() & range(int(first), int(last) + 1):
                rows[line][column] = merged
    return [(line, [row.get(column + 1, "") for column in range(max(row))]) for line, row in rows.items()], problems


def _typed(value: object, number_format: str) -> str:
    from openpyxl.utils.escape import unescape

    match value:
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, number_format)
        case datetime() if value.time() == time() and "h" not in number_format.lower():
            return str(value.date())
        case datetime():
            text = str(value)
        case time():
            text = str(value) if "hh" in number_format.lower() else str(value).removeprefix("0")
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            text = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            return with_newlines(unescape(str(value)))
    return text if "s" in number_format.lower() else text.removesuffix(":00")


def _number(value: float, number_format: str) -> str:
    """The number with the zeros and signs that its format adds, but never rounded."""
    number = Decimal(f"{abs(value):.{_DIGITS_KEPT}g}")
    sign = "-" if value < 0 else ""
    form = _NUMBER_FORMAT.fullmatch(_DECORATION.sub(r"\1", number_format.split(";")[0]))
    if not form:
        return f"{sign}{number:f}"
    if "%" in form["after"]:
        number = number.scaleb(2)
    whole, _, decimals = format(number, ",f" if "," in form["whole"] else "f").partition(".")
    # Spreadsheets give this format to a typed 12.5% by themselves.
    places = 0 if number_format == "0.00%" else len(form["decimals"] or "")
    digits = whole.zfill(form["whole"].count("0")) + "." + decimals.ljust(places, "0")
    return f"{sign}{form['before']}{digits.removesuffix('.')}{form['after']}".strip()
