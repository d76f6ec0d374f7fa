"""The readers of YAML, JSON, JSON Lines, CSV and TSV."""

import csv
import io
import json
import random
import tracemalloc

import pytest
import yaml

from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.suite.formats.limits import MAX_DEPTH, MAX_LINE
from pytest_sealed_eval.suite.formats.rows import read_rows
from pytest_sealed_eval.suite.validation import read_document


def refusal(name, text, **options):
    with pytest.raises(Invalid) as caught:
        read_rows(name, text if isinstance(text, bytes) else text.encode(), **options)
    return str(caught.value)


@pytest.mark.parametrize(
    "text", ["no", "Yes", "on", "12:30", "2024-01-01", "2024-13-45", "010", "0x1F", "1_000", "1e999"]
)
def test_yaml_keeps_as_text_what_only_looks_like_something_else(text):
    assert read_document("a.yaml", f"{text}: {text}".encode()) == {text: text}


def test_yaml_core_scalars():
    found = read_document("a.yaml", b"[1e5, -3, 0, 0.5, .5, True, false, ~, null, '1', \"true\", {a: }]")
    assert repr(found) == repr([1e5, -3, 0, 0.5, 0.5, True, False, None, None, "1", "true", {"a": None}])


def test_an_alias_is_a_copy_and_a_merge_gives_way():
    text = b"- &a {x: [1], y: 2}\n- *a\n- {<<: *a, y: 3}\n- {'<<': 1}"
    first, second, third, fourth = read_document("a.yaml", text)
    first["x"].append(9)
    assert [second, third, fourth] == [{"x": [1], "y": 2}, {"x": [1], "y": 3}, {"<<": 1}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "- id: a\n  input: 1\n  id: b", "a.yaml:3: the key 'id' appears twice"),
        ("a.yaml", "- a: 1\n- a: .nan", "a.yaml:2: .nan is not a number"),
        ("a.yaml", "- a: !!binary aGk=", "a.yaml:1: YAML tags such as !!binary"),
        ("a.yaml", "- a: &a [*a]", "a.yaml:1: *a refers to no complete value"),
        ("a.yaml", "- a: {{name}}", "a.yaml:1: a key must be plain text"),
        ("a.yaml", "- a: 1\n---\n- a: 2", "a.yaml:3: a second YAML document"),
        ("a.yaml", "- a: 1\n- a: Q: why?", "a.yaml:2: this is not valid YAML"),
        ("a.yaml", "- a: 1\n- a: \x1b[0m", "a.yaml:2: YAML does not allow the character U+001B"),
        ("a.yaml", "- a: 1\n- just text", "a.yaml:2: a row is 'just text'"),
        ("a.yaml", "cases:\n- a: 1", "add `rows: cases`"),
        ("a.json", '[\n{"a": 1},\n{"a": 1, "a": 2}\n]', "a.json:3: the key 'a' appears twice"),
        ("a.json", '[\n{"a": "NaN"},\n{"a": NaN}\n]', "a.json:3: NaN is not a number"),
        ("a.json", '[{"a": 1e999}]', "a number is too large"),
        ("a.json", '{"a": 1} {"a": 2}', "each on a line of its own"),
        ("a.jsonl", '{"a": 1}\n\n{"a": }\n{"a": Infinity}', "a.jsonl:3: this is not valid JSON"),
        ("a.jsonl", '{"a": 1}\n\n{"a": }\n{"a": Infinity}', "a.jsonl:4: Infinity is not a number"),
        ("a.jsonl", '{\n  "a": 1\n}', "a.jsonl:1: a value spans several lines"),
        ("a.csv", "input,expected\nHello, you,Hi", "a.csv:2: the row has more cells"),
        ("a.csv", 'input,expected\na,b\n"open,c\nd,e', "a.csv:3: the quotation marks"),
        ("a.csv", "input,Input\na,b", "a.csv:1: two columns are called 'input'"),
        ("a.yaml", "- a: 1\n- a: café".encode("cp1252"), "a.yaml:2: the file is not UTF-8"),
        ("a.csv", "input,expected\nこれは、b".encode("shift_jis"), "not text in UTF-8, UTF-16 or Windows-1252"),
        ("a.csv", "input\ncafé\n".encode() + b"\xa35", "a.csv:3: this line is not UTF-8, although"),
        ("a.xls", "", "Save a spreadsheet as .xlsx or CSV"),
        ("a.xlsx", "a,b", "a.xlsx: this cannot be read as an .xlsx workbook"),
        ("a.parquet", "a,b", "a.parquet: this cannot be read as Parquet"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(name, text, message):
    assert message in refusal(name, text)


def test_a_lone_surrogate_becomes_text():
    assert read_rows("a.jsonl", rb'{"a": "\ud800 \ud83d\ude00"}') == [(1, {"a": "\\ud800 \U0001f600"})]


def test_json_rows_know_their_lines():
    text = '{"note": "[{,",\n "data": {"rows": [\n  {"a": "}\\""},\n\n  {"a": [\n2]}, {"a": 3}]}}'
    assert [line for line, _ in read_rows("a.json", text.encode(), "data.rows")] == [3, 5, 6]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffinput,expected\r\n"a, b",007\r\n',
        "Input;EXPECTED\na, b;007\n;\n",
        "sep=;\ninput;expected\na, b;007",
        'My questions, second draft\nBy the team,,\n\ninput,expected,,\n\n"a, b",007,,\n',
        '```csv\ninput,expected\n"a, b",007\n```\n',
        'input, expected\n"a, b", "007"\n',
        ',input,expected\n0,"a, b",007\n',
        "input\texpected\ra, b\t007\r",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert [row for _, row in read_rows("a.csv", text.encode())] == [{"input": "a, b", "expected": "007"}]


def test_tsv_with_bare_quotation_marks():
    rows = read_rows("a.tsv", b'input\texpected\n"Hi" she said\ta\n"open\tb\n')
    assert [row["input"] for _, row in rows] == ['"Hi" she said', '"open']


BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", BOMB, "aliases expand to more than"),
        ("a.yaml", "- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(200)), "nested more than"),
        ("a.yaml", "[" * 200_000, "nested more than"),
        ("a.yaml", "- " * 200_000, "nested more than"),
        ("a.json", "[" * 200_000, "nested more than"),
        ("a.jsonl", "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "nested more than"),
    ],
    ids=["bomb", "alias-chain", "flow", "block", "json", "one-too-deep"],
)
def test_input_past_a_limit_is_refused_in_little_memory(name, text, message):
    tracemalloc.start()
    try:
        assert message in refusal(name, text)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_the_limits_are_where_they_are_said_to_be():
    deepest = ("[" * MAX_DEPTH + "]" * MAX_DEPTH).encode()
    assert read_document("a.yaml", deepest) == read_document("a.json", deepest) == json.loads(deepest)
    assert "a.csv:2: the line is longer than 32 MiB" in refusal("a.csv", b"input\n" + b"x" * (MAX_LINE + 1))
    assert len(read_rows("a.csv", b"input\n" + b"x" * 500_000)[0][1]["input"]) == 500_000


def files(chance):
    pieces = ["a", "é", "7", " ", ",", ";", '"', "'", "\n", "\t", ": ", "#", "[", "}", "\\", "-", "&", "no"]
    cell = lambda: "x" + "".join(chance.choices(pieces, k=chance.randrange(6)))  # noqa: E731
    rows = [{"input": cell(), "expected": cell()} for _ in range(chance.randint(1, 4))]
    texts = {
        "a.yaml": yaml.safe_dump(rows, default_flow_style=chance.random() < 0.5),
        "a.json": json.dumps(rows, indent=chance.choice([None, 1])),
        "a.jsonl": "\n".join(map(json.dumps, rows)),
    }
    for name, separator in [("a.csv", chance.choice(",;")), ("a.tsv", "\t")]:
        writer = csv.DictWriter(table := io.StringIO(), rows[0], delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)
        texts[name] = table.getvalue()
    return rows, {name: text.encode() for name, text in texts.items()}


def test_every_format_gives_back_what_was_written():
    chance = random.Random(1)
    for _ in range(150):
        rows, written = files(chance)
        for name, data in written.items():
            assert [row for _, row in read_rows(name, data)] == rows, data
