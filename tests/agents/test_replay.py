import csv
import json

import pytest

from pytest_sealed_eval.agents.replay import read_replay, replay_sources
from pytest_sealed_eval.agents.types import Replayed
from pytest_sealed_eval.core.case import Attempt, Call, Case
from pytest_sealed_eval.core.errors import UsageError
from pytest_sealed_eval.core.record import Usage

CASES = [Case("007", "Who?"), Case("7", {"n": 7}), Case("refund", "Again"), Case("twin", "Again")]
TRIALS = [
    Replayed("007", Attempt("no"), usage=Usage(cost=0.5)),
    Replayed("7", Attempt(""), "crashed"),
    Replayed("007", Attempt("a, b", (Call("pay", {"eur": 4}),))),
]
ROWS = [
    {"case": "007", "answer": "no", "cost": 0.5},
    {"case": 7, "error": "crashed"},
    {"case": "007", "answer": "a, b", "steps": [{"pay": {"eur": 4}}], "error": None},
]


def read(project, name, content):
    project.write({name: content})
    return read_replay(project.root / name, CASES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.jsonl", ROWS),
        ("r.json", ROWS),
        (
            "r.yaml",
            "- {case: 007, answer: no, cost: 0.5}\n- {case: 7, error: crashed}\n"
            "- {case: 007, answer: 'a, b', steps: [pay: {eur: 4}]}\n",
        ),
        (
            "r.csv",
            'case,answer,steps,error,cost\n007,no,,None,0.5\n7,,,crashed,\n007,"a, b","[{""pay"":{""eur"":4}}]",,\n',
        ),
        (
            "EXCEL.CSV",
            "\ufeffRun of May;;;;\r\n\r\nCase;Answer;Steps;Error;Cost\r\n007;no;;;0.5\r\n;;;;\r\n7;;;crashed;\r\n"
            '007;a, b;"[{""pay"":{""eur"":4}}]"; ;\r\n'.encode(),
        ),
        (
            "r.tsv",
            'case\tanswer\tsteps\terror\tcost\n007\tno\t\t\t0.5\n7\t\t\tcrashed\n007\ta, b\t[{"pay":{"eur":4}}]\n',
        ),
    ],
)
def test_every_row_format_gives_the_same_trials(project, name, content):
    assert read(project, name, content) == TRIALS


def test_a_row_may_give_the_input_of_its_case(project):
    rows = [{"case": " Who?\n"}, {"input": {"n": 7}}, {"case": "twin", "input": "Again"}]
    assert [each.case for each in read(project, "r.json", [row | {"answer": ""} for row in rows])] == [
        "007",
        "7",
        "twin",
    ]


def test_a_layout_picks_columns_from_another_file_and_keeps_its_errors(project):
    runs = [{"q": "Who?", "big": {"text": "Ann"}, "small": {"text": "Bob"}, "error": "slow"}]
    project.write({"data/runs.json": {"runs": runs}, "data/runs.csv": "Q,Big Text,Other\nWho?,Ann,1\n"})
    layout = {"path": "data/runs.json", "rows": "runs", "fields": {"input": "q", "answer": "big.text"}}
    assert read(project, "r.yaml", layout) == [Replayed("007", Attempt("Ann"), "slow")]
    assert replay_sources(project.root / "r.yaml")[1] == project.root / "data/runs.json"
    table = {"path": "data/runs.csv", "fields": {"input": "Q", "answer": "Big Text"}}
    assert read(project, "r.yaml", table) == [Replayed("007", Attempt("Ann"))]
    for change, message in [
        ({"fields": {"input": "q", "answer": "big.txt"}}, r"(?s)names 'big.txt', which no row has.*q, big, small"),
        ({"fields": {"input": "q", "anser": "big.text"}}, "Did you mean 'answer'"),
        ({"feilds": {}}, "Did you mean 'fields'"),
        ({"path": "gone.csv"}, "gone.csv: cannot be read"),
    ]:
        with pytest.raises(UsageError, match=message):
            read(project, "r.yaml", layout | change)


def test_rows_of_another_suite_make_a_short_message(project):
    with pytest.raises(UsageError, match="97 further rows") as raised:
        read(project, "r.jsonl", [{"case": f"q{n}", "answer": ""} for n in range(100)])
    assert len(raised.value.problems) == 4


def test_a_trial_column_orders_the_rows(project):
    trials = read(project, "r.csv", "case,trial,answer\n7,10,late\n7,2,early\n")
    assert [each.attempt.answer for each in trials] == ["early", "late"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"case": "refnud", "answer": ""}, "the suite has no case 'refnud'\n  Did you mean 'refund'?"),
        ({"case": "7", "anser": ""}, "a replay has no column 'anser'\n  Did you mean 'answer'?"),
        ({"case": "7", "tamper": [{"op": "add", "path": ["paid"], "value": 1}]}, "a replay has no column 'tamper'"),
        ({"case": 7.10, "answer": ""}, "`case` is the number 7.1"),
        ({"case": "7"}, "the row has no `answer`"),
        ({"answer": "4"}, "the row has no `case`"),
        ({"input": "Again", "answer": "4"}, "several cases have the row's input, so `case` must be one of refund"),
        ({"input": "refund", "answer": "4"}, "no case has the input 'refund'"),
        ({"case": "7", "steps": 4}, "`steps` must be a list"),
        ({"case": "7", "answer": "", "input_tokens": "many"}, "`input_tokens` must be a whole number"),
        ({"case": "7", "files": {"../x": ""}}, "the path '../x' reaches outside"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(project, row, message):
    with pytest.raises(UsageError) as raised:
        read(project, "r.jsonl", [ROWS[0], row])
    assert f"r.jsonl:2: {message}" in str(raised.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.csv", "case,answer\n", "has no trial"),
        ("r.csv", "case,trial,answer\n7,1,a\n7,1,b\n", "r.csv:3: trial 1 of '7' appears twice"),
        ("r.jsonl", '{"case": "7", "answer": ""}\n{"case"', "r.jsonl:2: this is not valid JSON"),
        ("r.txt", "4", "has no trial"),
        ("r.doc", "4", "must end in"),
    ],
)
def test_a_bad_file_is_refused(project, name, content, message):
    with pytest.raises(UsageError, match=message):
        read(project, name, content)


@pytest.mark.parametrize("name", ["gone.csv", "gone.json", "gone.eval"])
def test_a_missing_file_is_refused(tmp_path, name):
    with pytest.raises(UsageError, match="cannot be read"):
        read_replay(tmp_path / name, CASES)


def test_an_error_fails_a_right_answer_and_a_missing_row_releases_nothing(project):
    project.suite()
    right = [{"case": f"c{n}", "answer": str(2 * n)} for n in range(1, 5)]
    project.write({"all.jsonl": right, "some.jsonl": right[1:], "error.jsonl": [right[0] | {"error": "x"}, *right[1:]]})
    codes = [project.pytest("suite", f"--sealed-agent=replay:{name}.jsonl").code for name in ("all", "some", "error")]
    assert codes == [0, 12, 10]


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.extended
def test_gsm8k_175b_finetuning_is_refused_against_6b_verification(project, data):
    problems = lines(data / "gsm8k/example_model_solutions.jsonl")
    cases = [
        {"id": f"q{n}", "input": each["question"], "expected": each["ground_truth"].rpartition("A: ")[2]}
        for n, each in enumerate(problems)
    ]
    project.suite(cases, verifier="number", gate={"trials": 1})
    fields = {"input": "question", "answer": "175b_finetuning.solution"}
    project.write({"new.yaml": {"path": str(data / "gsm8k/example_model_solutions.jsonl"), "fields": fields}})
    with (project.root / "old.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(f"q{n}", each["6b_verification"]["solution"]) for n, each in enumerate(problems)]
        csv.writer(file).writerows([("case", "answer"), *rows])
    result = project.pytest("suite", "--sealed-agent=replay:new.yaml", "--sealed-baseline=replay:old.csv")
    assert result.code == 10, result
    p = pytest.approx(0.00315, abs=5e-6)
    expected = {"cases": 1319, "candidate": 458, "baseline": 515, "lost": 209, "won": 152, "p": p}
    expected |= {"worse": 209, "better": 152}
    assert {key: result.report["slices"]["all"][key] for key in expected} == expected
