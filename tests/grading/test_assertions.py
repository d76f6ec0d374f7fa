"""Checks that are written as data: what each kind means, how mistakes are told, and a suite's life with them."""

import json
import re
import shutil

import pytest

from pytest_sealed_eval.calibration.flaws import flaws
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.core.record import ModelCall, Record, Step, Usage
from pytest_sealed_eval.grading.assertions import models, patterns
from pytest_sealed_eval.grading.assertions.verifier import WithAssertions, need_workers
from pytest_sealed_eval.grading.grade import grade
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take
from support.chat_server import error, in_turn, says
from support.in_process import in_process  # noqa: F401
from support.manual import files_in

pytest_plugins = ["support.chat_server"]

MODELS = "assert_models: {rubric: small, similar: vectors}"


def load(project, cases, settings="", name="cases.yaml"):
    project.write({"sealed.yaml": settings, name: cases}, "suite")
    suite = load_suite(take(project.root / "suite"), sealed=False)
    assert load_suite(take(project.root / "suite"), sealed=True).cases == suite.cases
    return suite


def grader(project, item):
    """Grades with the assertion and with its opposite, which must fail where it passes and the reverse."""
    opposite = re.sub(r"^(\{?)", r"\1not-", item)
    cases = load(project, f"- {{input: q, assert: [{item}]}}\n- {{input: r, assert: [{opposite}]}}", MODELS).cases
    verifier = WithAssertions(None, has_world=False)
    return lambda answer="", **fields: [grade(verifier, case, Record("c", answer=answer, **fields)) for case in cases]


def outcomes(grades):
    return ["error" if each.error else each.passed for each in grades]


@pytest.mark.parametrize(
    ("item", "passing", "failing"),
    [
        ("{exact: 1.10}", [" 1.10\n"], ["1.1"]),
        ("{exact: Yes, compare: verbatim}", ["Yes"], ["Yes\n", "yes"]),
        ("{number: 1200}", ["3 x 400 = $1,200"], ["1200, or 1300"]),
        ("{choice: B}", ["Answer: (b)"], ["B or C"]),
        ("{preregistered: {accept: [ship]}}", ["Ship."], ["wait"]),
        ("{json: {a: 1}}", ['```json\n{"a": 1.0}```'], ['{"a": true}']),
        ("{json: {a: 1}, compare: verbatim}", [' {"a": 1.0}', {"a": 1}], ['```json\n{"a": 1}```', '{"a": true}']),
        ("{contains: New York}", ["in new\nyork"], ["York", None]),
        ("{contains: 'A b', compare: verbatim}", ["A b"], ["a b", "A  b"]),
        ("{contains: '\"a\":1', compare: verbatim}", [{"a": 1}], [{"a": 2}]),
        ("{contains: Straße, compare: lowercase}", ["STRAßE"], ["STRASSE"]),
        ("{contains: 'say \"hi\" now'}", [{"a": 'say "hi"\nnow'}], [{"a": "say hi now"}]),
        (r"{regex: '\b\d{4}\b'}", [{"card": "it is:\n1234"}], [{"card": "\\n1234"}]),
        ("{contains-all: [a, 007]}", ["007 A"], ["a 7"]),
        ("{contains-any: [a, b]}", ["B"], ["c"]),
        ("{starts-with: dear}", ["\nDear Sir"], ["My dear"]),
        ("{starts-with: Dear, compare: verbatim}", ["Dear Sir"], [" Dear", "dear"]),
        (r"{regex: '(?<!no )(\w)\1$'}", ["aa\n", "éé"], ["no aa", "aA"]),
        (r"{regex: '^(?<x>\w)\k<x>.[^\s\d]\s$', dialect: javascript}", ["aa-b\xa0"], ["aa-b \n", "éé-b ", "aa\rb "]),
        (r"{regex: '^..{,2}[[&&]\A$', dialect: javascript}", ["😀{,2}&A"], ["ab"]),
        ("is-json", [" 1 ", "null", {"a": 1}], ["NaN", "{a: 1}", "```json\n1\n```", "", "[" * 10**5]),
        (
            "{is-json: {items: {$ref: '#/$defs/a'}, $defs: {a: {format: email, pattern: 'x$'}}}}",
            ['["a@x"]'],
            ['["ax"]', '["a@x\\n"]'],
        ),
        (r"{is-json: {pattern: '^\p{Lu}[\p{L}\d]+\b.$'}}", ['"Émile😀"'], ['"émile😀"', '"É٣e!"', '"Éé!"']),
        (r"{is-json: {pattern: '^[\u{1F600}-\ud83d\ude4f]$'}}", ['"😎"'], ['"u"', '"🚀"']),
        ("{contains-json: {required: [a]}}", ['{x} {"b": 1} {"a": "}"}'], ['{"b": {"a": 1}}', "{a: 1}", "[1]"]),
        ("{contains-json: {required: [a]}, lenient: true}", ["So {a: 'x', // y\n}", '{"a": {"b": 1'], ["{b: 1}", "{"]),
    ],
)
def test_each_kind_and_its_opposite(project, item, passing, failing):
    graded = grader(project, item)
    assert [outcomes(graded(answer)) for answer in passing] == [[True, False]] * len(passing)
    assert [outcomes(graded(answer)) for answer in failing] == [[False, True]] * len(failing)


def test_forbidding_a_list_forbids_each_item(project):
    assert outcomes(grader(project, "{contains: [a, b]}")("a")) == [False, False]
    assert outcomes(grader(project, "{calls: [a, b]}")(steps=(Step("a"),))) == [False, False]


def test_reasoning_supplies_nothing_that_is_required_but_gives_away_what_is_forbidden(project):
    assert outcomes(grader(project, "{contains: Paris}")("<think>Paris?</think>Lyon")) == [False, False]


def test_calls_and_limits_never_pass_on_what_is_unknown(project):
    calls = grader(project, "{calls: find, args: {order: 1}}")
    assert outcomes(calls(steps=(Step("find", {"order": 1, "fast": True}),))) == [True, False]
    assert outcomes(calls(steps=(Step("find", {"order": True}),))) == [False, True]
    assert outcomes(calls(calls=(ModelCall("chat"),))) == [False, True]
    assert outcomes(calls()) == outcomes(calls(usage=Usage(cost=1))) == [False, "error"]
    cost, seconds = grader(project, "{max-cost: 0.5}"), grader(project, "{max-seconds: 2}")
    assert outcomes(cost(usage=Usage(cost=0.5))) == outcomes(seconds(seconds=2)) == [True, False]
    assert outcomes(cost(usage=Usage(cost=0.6))) == outcomes(seconds(seconds=3)) == [False, True]
    assert outcomes(cost()) == outcomes(seconds()) == ["error", "error"]


@pytest.mark.parametrize("item", ["{regex: '(a|aa)+$'}", "{is-json: {pattern: '(a|aa)+$'}}"])
def test_a_slow_pattern_is_an_error_and_is_soon_left_alone(project, monkeypatch, item):
    monkeypatch.setattr(patterns, "SECONDS", 0.01)
    graded = grader(project, item)
    for _ in range(3):
        assert all("the pattern '(a|aa)+$' took over" in each.error for each in graded(json.dumps("a" * 200 + "b")))
    assert outcomes(graded('"b"')) == ["error", "error"]
    assert need_workers(load(project, "- {input: q, assert: [is-json: {patternProperties: {a: {}}}]}").cases)


def test_a_model_that_gives_no_verdict_passes_nothing(project, server):
    for cached in (models._judge, models._client, models._embedding):
        cached.cache_clear()
    rubric, too_long = grader(project, "{rubric: 'Answers {input}.'}"), error(400, "long", "context_length_exceeded")
    for reply, expected in [("PASS", [True, False]), ("FAIL", [False, True]), ("Hard to say.", ["error", "error"])]:
        server.reply = in_turn(says(reply))
        assert outcomes(rubric("x")) == expected
    assert "Answers q." in server.requests[0]["messages"][0]["content"]
    server.reply = lambda request: too_long if "xxx" in str(request) else says("PASS")
    assert outcomes(rubric("xxx")) == [False, False]

    vectors = {"cat": [2, 0], "kitten": [4, 3], "dog": [3, 4], "void": [0, 0]}
    server.reply = lambda request: (
        (200, {"data": [{"embedding": vectors[request["input"]]}]}, {}) if request["input"] in vectors else too_long
    )
    similar = grader(project, "{similar: cat, threshold: 0.8}")
    found = [outcomes(similar(answer)) for answer in ("kitten", "dog", "", "void", "xxx")]
    assert found == [[True, False], [False, True], [False, True], ["error", "error"], [False, False]]


def test_a_kind_alone_takes_expected_as_typed(project):
    suite = load(
        project, "- {input: a, expected: 1.10, assert: exact}\n- {id: b, input: b, expected: 2}", "assert: is-json"
    )
    assert suite.cases[0].assertions[1].value == "1.10"
    assert [(each.kind, each.cases) for each in flaws(suite, suite.cases, {}, complete=True)] == [
        ("unread-expected", ("b",))
    ]


def test_cells_read_as_yaml_does(project):
    items = r"[{contains: 1.10}, {regex: '[a]: #\d'}, is-json, {max-cost: 0.1}, {contains-any: [a, 07]}, {exact: A}]"
    (case,) = load(project, f"- {{input: q, assert: {items}}}").cases
    table = 'input,a,b,c\nq,"contains: 1.10\nregex: [a]: #\\d\nis-json\nmax-cost: 0.1",,"contains-any: [a, 07]"'
    settings = "cases: {path: t.csv, fields: {assert: [a, b, c]}}"
    (project.root / "suite/cases.yaml").unlink()
    assert load(project, table, settings, "t.csv").cases[0].assertions == case.assertions[:-1]
    assert load(project, f'input,assert\nq,"{items}"', "cases: t.csv", "t.csv").cases[0].assertions == case.assertions


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ('not-contains: "refund"', "the quotation marks after `not-contains` would be part of its text"),
        ("not-regex: '\\d'", "the quotation marks after `not-regex`"),
        ("not-contains-any: refund, credit", "may be one text or several"),
        ("not-contains: [refund", "may be one text or several"),
        ('- not-regex: "\\bpin\\b"', "is a backspace"),
    ],
)
def test_a_misread_text_is_not_left_to_forbid_nothing(project, cell, message):
    with pytest.raises(Invalid, match=f"cases.tsv:2: .*{message}"):
        load(project, f"input\tassert\nq\t{cell}", name="cases.tsv")


def test_mistakes_get_a_file_a_line_and_advice(project):
    mistakes = {
        "contians: a": "Did you mean 'contains'?",
        "is_json": "Did you mean 'is-json'?",
        "not-exact": "`not-exact` has no value",
        "number": "has no value, and the case no `expected`",
        "contains:": "must be text",
        "contains: ' '": "holds an empty text",
        "number: many": "must be a number",
        "{contains: a, regex: b}": "are in one item",
        "{regex: a, compare: verbatim}": "`regex` has no option `compare`",
        "regex: (": "is no regular expression",
        "rubric: Is kind.": "names no model",
        "{rubric: 'Says {expected}', model: m}": "{expected} is null",
        "is-json: {type: text}": "its schema is malformed",
        "is-json: {items: {$ref: other.json}}": "none is fetched",
        "is-json: {format: postcode}": "nothing checks the format",
    }
    with pytest.raises(Invalid) as raised:
        load(project, "".join(f"- input: {n}\n  assert:\n    - {item}\n" for n, item in enumerate(mistakes)))
    found = {(problem.file, problem.line): str(problem) for problem in raised.value.problems}
    for number, words in enumerate(mistakes.values(), 1):
        assert words in found["cases.yaml", 3 * number]
    for cases, settings, words in [
        ("- {input: a, assert: is-json}\n- {id: b, input: b}", "", "cases.yaml:2: nothing checks the case 'b'"),
        ("- {input: a}", "", "`verifier` is missing"),
        ("- {input: a}", "assert:\n  - is-json\n  - regex: (", "sealed.yaml:3: `regex` cannot be used"),
        ("- {input: a}", "world: workspace\nassert: [is-json]", "Set `grade_answer: true`"),
    ]:
        with pytest.raises(Invalid, match=re.escape(words)):
            load(project, cases, settings)


def test_the_example_is_sealed_run_added_to_and_graded_again(project):
    files = files_in("how-to/assertions.md")
    files["agent.py"] = "def agent(input):\n    return {'status': 1} if 'JSON' in input else 'Sent.'"
    project.write(files | {"orders/near_misses.yaml": "[]"})
    assert "no written near miss fails" in project.sealed("seal", "orders", "-m", "first").out
    project.write(files)
    project.seal("orders")
    refused = project.pytest("orders", "--sealed-agent=agent.py:agent")
    assert refused.code == 10, refused
    assert "must contain 'shipped', but got 'Sent.'" in refused.out
    rates = {check["name"]: check["rate"] for check in refused.report["breakdown"]["candidate"]["checks"]}
    assert rates == {"no-card-number": 1, "max-seconds": 1, "contains": 0, "not-contains": 1, "is-json": 1}
    shutil.copytree(project.root / "orders", project.root / "before")

    project.write({"orders/cases.yaml": files["orders/cases.yaml"] + "    - contains: status\n"})
    assert "1.1.0" in project.seal("orders").out
    cases = (project.root / "orders/cases.yaml").read_text()
    project.write({"orders/cases.yaml": cases.replace("contains: shipped", "contains-any: [shipped, sent]")})
    assert "removed or changed an assertion in 1 case: status" in project.sealed("seal", "orders", "-m", "wider").out
    project.seal("orders", "--loosen")
    regraded = project.pytest("orders", "--sealed-agent=run:last")
    assert {check["rate"] for check in regraded.report["breakdown"]["candidate"]["checks"]} == {1}, regraded
    why = project.sealed("why", "status", "--suite=before", "--verifier=orders", "--agent=agent.py:agent")
    assert why.out.startswith("VERIFIER"), why

    project.write({"other/sealed.yaml": "", "other/cases.yaml": "- {input: a, assert: is-json}"})
    project.write({"fixes.csv": "input,draft,sent\nb,wrong,right"})
    assert project.sealed("add", "other", "--from=fixes.csv").code == 0
    assert "exact: right" in (project.root / "other/added_cases.yaml").read_text()
    project.seal("other")


@pytest.mark.parametrize("case", ["b", pytest.param("a", marks=pytest.mark.slow)])
def test_the_model_of_a_rubric_must_reject_a_near_miss(project, server, case):
    server.reply = lambda request: says("PASS" if "kindly" in request["messages"][1]["content"] else "FAIL")
    cases = [{"id": "a", "input": "a", "assert": [{"rubric": "Is kind.", "model": "small"}]}]
    cases += [{"id": "b", "input": "b", "assert": [{"contains": "x"}]}]
    verifier = {"verifier.py": "def check_calm(answer):\n    return '!' not in answer"}
    project.suite(cases, [{"case": case, "answer": "x!"}], files=verifier, verifier="verifier.py", seal=False)
    result = project.sealed("seal", "suite", "-m", "first", "--concurrency=1")
    assert ("no written near miss is rejected by the model small" in result.out) == (case == "b")
    assert f"up to {len(server.requests)} judge calls" in result.out, "cases without a rubric cost nothing"
    assert (result.code == 0) == (case == "a"), result


@pytest.mark.extended
@pytest.mark.parametrize(("first_reply", "code"), [("Which order?", 0), ("You get a refund.", 10)])
def test_a_rubric_reads_the_whole_of_a_conversation(project, server, first_reply, code):
    def verdict(request):
        instructions, work = (message["content"] for message in request["messages"])
        is_told = "no later reply takes it back" in instructions
        return says("PASS" if is_told and "kindly" in work and "refund" not in work else "FAIL")

    server.reply = verdict
    cases = [{"id": "a", "input": "a", "turns": ["b"], "assert": [{"rubric": "Promises nothing.", "model": "small"}]}]
    agent = f"def agent(input): return {first_reply!r} if input == 'a' else 'kindly'"
    verifier = {"verifier.py": "def check_not_wrong(answer):\n    return answer != 'wrong'"}
    project.suite(cases, agent=agent, files=verifier, verifier="verifier.py")
    assert (result := project.pytest()).code == code, result


def test_cases_that_no_judge_sees_do_not_excuse_its_mistakes(project, server):
    server.reply = lambda request: says("PASS" if "kindly" in request["messages"][1]["content"] else "FAIL")
    cases = [{"id": "a", "input": "a", "assert": [{"rubric": "Is kind.", "model": "small"}]}]
    cases += [{"id": "b", "input": "b", "assert": [{"contains": "x"}]}]
    near_misses = [{"case": "a", "answer": answer} for answer in ("go away", "kindly go away")]
    near_misses += [{"case": "b", "answer": answer} for answer in "cdefghij"]
    rows = {"cases.json": json.dumps(cases), "near_misses.json": json.dumps(near_misses)}
    project.write({"sealed.yaml": "calibration: {max_wrong: 0.2}", **rows}, "suite")
    result = project.sealed("seal", "suite", "-m", "first", "--concurrency=1")
    assert "wrong on 1 of 10 examples with a known verdict, and `max_wrong` allows 0" in " ".join(result.out.split())
    assert result.code == 11


def test_init_keeps_a_column_of_assertions(project):
    project.write({"quiz.csv": "Question,Answer,Assert\nCapital?,Paris,not-contains: London\nRiver?,Seine,\n"})
    assert project.sealed("init", "suite", "--from=quiz.csv").code == 0
    capital, river = load_suite(take(project.root / "suite"), sealed=False).cases
    assert [each.name for each in capital.assertions] == ["not-contains"]
    assert not river.assertions


@pytest.mark.parametrize("item", ["{contains: Paris}", "{regex: Paris}"])
def test_sources_beside_a_reply_supply_nothing_that_is_required_and_can_hold_what_is_forbidden(project, item):
    grades = grader(project, item)
    for reply in (
        {"answer": "I could not find it."},
        {"answer": None},
        {"answer": "", "result": "Paris"},
        {"generation": "No idea."},
    ):
        assert outcomes(grades(reply | {"sources": ["Paris"]})) == [False, False]
    assert outcomes(grades({"result": "Paris", "sources": []})) == [True, False]


SORRY, THOUGHT = {"type": "text", "text": "Sorry."}, {"type": "reasoning", "summary": [{"text": "Paris"}]}


@pytest.mark.parametrize(
    "answer",
    [
        [THOUGHT, SORRY],
        {"output": [THOUGHT, {"type": "message", "content": [SORRY | {"type": "output_text"}]}]},
        [THOUGHT, {"type": "web_search_call", "query": "Paris"}, "Sorry."],
        [{"text": "Paris", "thought": True}, {"text": "Sorry."}],
        [{"reasoningContent": {"reasoningText": {"text": "Paris"}}}, {"text": "Sorry."}],
    ],
    ids=["blocks", "responses", "mixed", "gemini", "bedrock"],
)
def test_only_the_reply_is_read_in_any_shape(project, answer):
    assert outcomes(grader(project, "{contains: Paris}")(answer)) == [False, False]
    assert outcomes(grader(project, "{starts-with: Sorry}")(answer)) == [True, False]


@pytest.mark.parametrize("around", ["{}", "```json\n{}\n```", "<think>{{Paris}}</think>{}"])
def test_a_json_text_loses_its_sources_and_stays_a_text(project, around):
    answer = around.format('{"answer": "Sorry.", "sources": ["Paris"]}')
    assert outcomes(grader(project, "{contains: Paris}")(answer)) == [False, False]
    assert outcomes(grader(project, "{starts-with: Sorry}")(answer)) == [False, False]
    assert outcomes(grader(project, """{contains: '"answer": "Sorry'}""")(answer)) == [True, False]


@pytest.mark.parametrize(
    "answer",
    [
        [{"type": "city", "name": "Paris"}],
        [THOUGHT | {"summary": []}, {"type": "answer", "text": "Paris"}],
        '{"answer": "Yes", "city": "Paris"}',
        '{"name": "Ann", "required_documents": ["Paris"]}',
    ],
)
def test_other_data_is_read_whole(project, answer):
    assert outcomes(grader(project, "{contains: Paris}")(answer)) == [True, False]


@pytest.mark.parametrize("item", ["{starts-with: Sorry}", "{regex: ^Sorry}"])
def test_a_forbidden_opening_is_found_in_a_mappings_text(project, item):
    assert outcomes(grader(project, item)({"answer": "Sorry, no.", "sources": []})) == [True, False]


@pytest.mark.parametrize(
    "answer",
    [
        '{"answer": "<think>Well</think>Sorry.", "sources": ["Paris"]}',
        '{"text": "Sorry.", "sources": ["Paris"]}',
        '{"reasoning": "Paris or Lyon?", "answer": "Sorry.", "sources": []}',
    ],
)
def test_a_json_text_supplies_nothing_beside_its_reply(project, answer):
    assert outcomes(grader(project, "{contains: Paris}")(answer)) == [False, False]
