"""Files of rows as Excel and data frames save them."""

import io
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from pytest_sealed_eval.cli.main import main
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.suite.formats import limits
from pytest_sealed_eval.suite.formats.rows import read_rows
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take

HEADER = ["input", "expected"]


def workbook(edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parquet_file(**columns):
    parquet.write_table(pyarrow.table(columns), stream := io.BytesIO())
    return stream.getvalue()


def load(project, files, sealed=False):
    project.write({"sealed.yaml": "verifier: exact"} | files, "suite")
    return load_suite(take(project.root / "suite"), sealed=sealed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_short_western_table_reads_the_same_in_each_encoding(encoding):
    for word in ("£5", "São Paulo", "naïve", "Straße", "20°C", "œuf…", "€ 3", "é"):
        for name, separator in (("a.CSV", ";"), ("a.txt", "\t")):
            data = f"input{separator}expected\r\nq{separator}{word}\r\n".encode(encoding)
            assert read_rows(name, data) == [(2, {"input": "q", "expected": word})]


def test_an_empty_table_has_no_rows():
    assert read_rows("a.csv", b"") == read_rows("a.csv", "".encode("utf-8-sig")) == []


def test_utf8_is_never_taken_for_anything_else():
    text = "cafÃ© \x1b$B <meta charset=koi8-r>"
    assert read_rows("a.csv", f"input\n{text}".encode()) == [(2, {"input": text})]


def test_an_assumed_encoding_is_told_with_a_sample(project):
    suite = load(project, {"cases.CSV": "input,expected\nq,Łódź".encode("cp1250")})
    assert any("(Windows-1252), as in 'q,£ódŸ'" in finding.message for finding in suite.findings)


def test_json_with_a_row_on_each_line():
    assert read_rows("a.json", '{"a": 1}\r\n\r\n{"a": 2}'.encode("utf-16")) == [(1, {"a": 1}), (3, {"a": 2})]


def test_a_cell_reads_as_it_was_typed():
    cells = {
        "007": (7, "000"),
        "0042": ("0042", "@"),
        "1.10": (1.1, "0.00"),
        "3.14159": (3.14159, "0.00"),
        "0.3": (0.1 + 0.2, "General"),
        "12.5%": (0.125, "0.00%"),
        "7%": (0.07, "0%"),
        "-$1,200.50": (-1200.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)'),
        "5.00 €": (5, "#,##0.00\\ [$€-407]"),
        "123456789012345": (123456789012345, "General"),
        "2024-01-05": (date(2024, 1, 5), "m/d/yy"),
        "2024-01-05 09:30": (datetime.fromisoformat("2024-01-05 09:30"), "m/d/yy h:mm"),
        "9:30": (time(9, 30), "h:mm"),
        "25:00:05": (timedelta(hours=25, seconds=5), "[h]:mm:ss"),
        "TRUE": (True, "General"),
        "a\nb": ("a_x000D_\nb", "General"),
    }

    def add_formats(book):
        for line, (_, number_format) in enumerate(cells.values(), 2):
            book.active.cell(line, 1).number_format = number_format

    data = workbook(add_formats, Sheet=[["input"], *([value] for value, _ in cells.values())])
    assert [row["input"] for _, row in read_rows("a.xlsx", data)] == list(cells)


def test_a_sheet_with_a_title_gaps_notes_and_merged_cells():
    def merge(book):
        book["Cases"].merge_cells("A1:C1")
        book["Cases"].merge_cells("B4:B6")

    rows = [["My cases"], [], ["Input", "Risk"], ["a", "high", None, "a note"], [], ["b"], ["c"]]
    assert read_rows("a.XLSX", workbook(merge, Notes=[["Read me"]], Cases=rows, Empty=[])) == [
        (4, {"input": "a", "risk": "high"}),
        (6, {"input": "b", "risk": "high"}),
        (7, {"input": "c", "risk": ""}),
    ]


def test_one_of_several_sheets_must_be_named():
    data = workbook(Old=[["id", *HEADER], [1, "a", "b"]], New=[HEADER, ["c", "d"]])
    assert read_rows("a.xlsx", data, "New") == [(2, {"input": "c", "expected": "d"})]
    with pytest.raises(Invalid, match="which sheet to read: Old, New"):
        read_rows("a.xlsx", data)
    with pytest.raises(Invalid, match="'Now', which is not a sheet"):
        read_rows("a.xlsx", data, "Now")


def test_what_a_workbook_has_lost_is_refused():
    with pytest.raises(
        Invalid, match=r"(?s)xlsx:2: the formula in B2 has no stored.*xlsx:3: the number in A3 is longer"
    ):
        read_rows("a.xlsx", workbook(Sheet=[HEADER, ["a", "=1+1"], [1234567890123456789, "b"]]))


def test_parquet_keeps_nested_values_and_leaves_out_missing_ones():
    data = parquet_file(
        id=[2**62 + 1, None],
        input=[{"turns": ["a"], "on": date(2024, 1, 5)}, None],
        expected=[Decimal("1.10"), None],
        score=pyarrow.array([float("nan"), 0.1], "float32"),
    )
    first = {"id": 2**62 + 1, "input": {"turns": ["a"], "on": "2024-01-05"}, "expected": "1.10"}
    assert read_rows("a.parquet", data) == [(1, first), (2, {"score": 0.1})]
    with pytest.raises(Invalid, match="parquet:2: the row holds bytes"):
        read_rows("a.parquet", parquet_file(input=[b"text", b"\xff"]))


@pytest.mark.parametrize(("name", "library"), [("a.xlsx", "openpyxl"), ("a.parquet", "pyarrow")])
def test_a_compressed_file_is_limited_once_unpacked_and_names_its_extra(name, library, monkeypatch):
    texts = ["x" * 30_000] * 50
    rows = [[f"{number}{text}"] for number, text in enumerate(texts)]
    data = workbook(Sheet=rows) if name == "a.xlsx" else parquet_file(input=texts)
    monkeypatch.setattr(limits, "MAX_FILE", limits.MIB)
    with pytest.raises(Invalid, match="unpacks to more than 1 MiB"):
        read_rows(name, data)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(Invalid, match=rf"pytest-sealed-eval\[{name[2:]}\]"):
        read_rows(name, data)


def test_a_file_that_a_sealed_suite_did_not_read_stays_unread(project):
    files = {"cases.csv": "input,expected\na,b", "cases.xlsx": b"source", "near_misses.CSV": "case,answer\na,c"}
    suite = load(project, files, sealed=True)
    assert (len(suite.cases), len(suite.near_misses)) == (1, 0)
    with pytest.raises(Invalid, match=r"near_misses\.CSV: nothing reads this file"):
        load(project, files)


def test_init_finds_cells_that_hold_json(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write({"export.csv": 'input,expectedOutput\n"{""q"": ""France?""}","""Paris"""\n"""Version?""",1.10\n'})
    assert main(["init", "suite", "--from=export.csv"]) == 0
    cases = load_suite(take(project.root / "suite"), sealed=False).cases
    assert [(case.input, case.expected) for case in cases] == [({"q": "France?"}, "Paris"), ("Version?", "1.10")]
    with pytest.raises(Invalid, match=r"export\.csv:2: in 'expectedoutput', this is not valid JSON"):
        load(
            project,
            {
                "sealed.yaml": (project.root / "suite/sealed.yaml").read_bytes(),
                "export.csv": "input,expectedOutput\n1,Paris",
            },
        )
