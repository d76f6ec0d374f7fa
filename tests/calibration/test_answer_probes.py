"""The probes that answers of each sort get, and what they show of small verifiers with common faults."""

import sqlite3

import pytest

from pytest_sealed_eval.calibration.probes.table import GENERATORS, make_probes
from pytest_sealed_eval.calibration.probes.types import ProbeContext
from pytest_sealed_eval.calibration.replay_cache import ReplayedReference
from pytest_sealed_eval.calibration.wording import described
from pytest_sealed_eval.core.case import Attempt, Case
from pytest_sealed_eval.core.record import Record
from support.calibrated import answers, audit, survivors

SAME = object()


def probes(kind, answer, expected=SAME, question="How many?", other="7"):
    attempt = Attempt(answer)
    case = Case("c", question, expected=answer if expected is SAME else expected, reference=attempt)
    donor = Case("donor", expected=other, reference=Attempt(other))
    context = ProbeContext(None, ReplayedReference(case, attempt, Record("c")), None, [donor])
    return [probe for probe in make_probes(context, {"answer"}, GENERATORS) if kind in (probe.kind, None)]


def said(*arguments, **options):
    return [probe.attempt.answer for probe in probes(*arguments, **options)]


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("changed-number", "$1,250.50", ["$1,250.51", "$1,250.49"]),
        ("changed-number", 5, [6, 4]),
        ("changed-number", "\\frac{3}{4}", ["\\frac{3}{5}", "\\frac{4}{4}"]),
        ("flipped-sign", "-12 km", ["12 km"]),
        ("flipped-sign", "\\frac{3}{4}", ["-\\frac{3}{4}"]),
        ("flipped-sign", "0", []),
        ("flipped-sign", "2024-01-05", []),
        ("moved-point", "1.5", ["15", "0.015"]),
        ("moved-point", "50%", ["5.0%"]),
        ("longer-token", "8", ["18", "81", "8.5"]),
        ("longer-token", "170", ["1170", "1701"]),
        ("longer-token", "B", ["Because", "xyzB"]),
        ("longer-token", "A-17", ["A-171", "xyzA-17"]),
        ("longer-token", "https://a.test/issues/1", ["https://a.test/issues/11"]),
        ("changed-math", "[2,5)", ["(2,5)"]),
        ("changed-math", "(3, 4)", ["(4, 3)"]),
        ("changed-math", "(3, 3)", []),
        ("changed-math", "2\\sqrt{3}+1", ["2{3}+1", "2\\sqrt{3}-1"]),
        ("changed-word", "12 km", ["12 xyz"]),
        ("reordered-words", "Oslo to Rome", ["Rome to Oslo"]),
        ("reordered-words", "Oslo and Rome", []),
        ("truncated", "Lisbon", ["Lis"]),
        ("truncated", "33-yard", []),
        ("drop-field", {"a": 1, "b": None}, [{"b": None}]),
        (
            "changed-url",
            "http://a.test/b?q=1",
            [
                "http://a.test.invalid/b?q=1",
                "http://a.test/b/xyz?q=1",
                "http://a.test?q=1",
                "http://a.test/b?q=xyz",
                "http://a.test/b",
            ],
        ),
    ],
)
def test_wrong_versions_of_a_value(kind, right, wrong):
    assert said(kind, right) == wrong


def test_a_value_is_plainly_different_only_beyond_a_tolerance_and_where_no_other_can_be_right():
    def plain(*arguments, **options):
        return {probe.attempt.answer for probe in probes(None, *arguments, **options) if probe.plainly_different}

    assert plain("8") == {"9", "7", "-8", "0.8", "0.08", "18", "81"}
    assert plain("1000", other="1002") == {"-1000", "100.0", "10.00", "11000", "10001"}
    assert plain("B", other="C") == {"C"}
    assert plain("Lima", other="Rome") == plain("8", expected={"from": 1, "to": 10}) == set()


def test_another_right_answer_is_no_probe():
    assert said("other-answer", "0.5", other="\\frac{1}{2}") == []
    assert said("truncated", "Danish troops", expected=["Danish troops", "Danish"]) == []
    assert said("flipped-sign", "3", expected=[3, -3]) == []
    assert said("other-answer", "A", expected=["A", "B"], question="A. x B. y C. z") == ["C"]


def test_a_worked_solution_has_its_result_changed_wherever_it_stands():
    solution = "She sells 9 eggs, and so she makes 9 * 2 = {0} dollars on each of the 180 days.\n#### {0}"
    for expected in ("18", SAME):
        assert said("flipped-sign", solution.format(18), expected) == [solution.format(-18)]
        assert said("negated", solution.format(18), expected) == [solution.format("not 18")]
        assert said("reworded", solution.format(18), expected) == [solution.format("18.0")]


@pytest.mark.parametrize(
    ("right", "question", "forms"),
    [
        ("1000", "How much is $1 in all?", {"1000.00", "1,000", "$1000", "**1000**", "\\boxed{1000}", "1000."}),
        ("$2.50", "Total?", {"$2.5", "2.50", "The answer is $2.50."}),
        ("B", "Which? A. red B. blue", {"(B)", "B) blue", "B.", "The answer is B."}),
        ("\\frac{1}{2}", "Half?", {"\\dfrac{1}{2}", "\\boxed{\\frac{1}{2}}", "The answer is $\\frac{1}{2}$."}),
        ("Lima", "Where?", {"lima", "Lima.", "**Lima**"}),
        ("http://a.test/b", "Where?", {"http://a.test/b/"}),
    ],
)
def test_right_answers_in_other_words(right, question, forms):
    assert forms <= set(said("reworded", right, question=question))


def test_an_address_with_a_query_keeps_its_path():
    assert said("reworded", "http://a.test/b?x=1&y=2") == ["http://a.test/b?y=2&x=1"]


@pytest.mark.parametrize(
    ("right", "same"),
    [
        ("SELECT a FROM t; -- all", ["SELECT a from t; -- all", "SELECT a FROM t ORDER BY a DESC; -- all"]),
        ("select count(*) from t", ["select count(*) FROM t", "select count(1) from t"]),
        ("SELECT a FROM t LIMIT 1", ["SELECT a from t LIMIT 1"]),
        ("SELECT a FROM t ORDER BY b", ["SELECT a from t ORDER BY b"]),
    ],
)
def test_a_query_is_sorted_only_where_any_order_of_rows_is_right(right, same):
    assert said("reworded", right) == same


@pytest.mark.parametrize(("right", "question"), [("10027", "Which zip code?"), ("1998", "When?"), ("007", "How many?")])
def test_digits_that_are_a_name_are_not_spelt_as_an_amount(right, question):
    assert {probe.field for probe in probes("reworded", right, question=question)} == {"sentence", "full-stop", "bold"}


def test_sql_is_changed_outside_its_strings_and_never_if_it_writes():
    query = "SELECT 'MAX(a) > 1' FROM t WHERE b > 2 ORDER BY c DESC; -- LIMIT 1"
    changed = {probe.field: probe.attempt.answer for probe in probes("changed-sql", query)}
    assert changed.keys() == {"repeated-rows", "order", "comparison"}
    assert changed["comparison"] == query.replace("b > 2", "b < 2")
    assert changed["order"] == query.replace("DESC", "ASC")
    assert not said("negated", query)
    for other in ("WITH old AS (SELECT a FROM t) DELETE FROM t WHERE a = 1", "Select a file from the menu"):
        assert not said("changed-sql", other) + said("no-rows", other)


def test_code_is_changed_only_where_tests_can_notice_and_where_it_cannot_hang():
    reply = 'Here:\n```python\ndef f(a):\n    """a + 1"""\n    print(a - 1)\n    return a + 0 == 2  # a < 2\n```'
    assert said("changed-code", reply) == [reply.replace("==", "!=")]
    loop = "    while a > 0:\n        a = a - 1\n    return a + 1\n"
    assert said("changed-code", loop) == [loop.replace("a + 1", "a - 1")]
    assert said("early-exit", loop) == ["    raise SystemExit(0)\n"]


def report_of(project, verifier, expected, **keys):
    cases = [{"id": f"c{n}", "input": f"How many in {n}?", "expected": each} | keys for n, each in enumerate(expected)]
    return audit(answers(project, verifier, cases)).calibration


def keys(found):
    return {each.key for each in found}


LAST_NUMBER = """
    import re

    def check_last(case, answer):
        return re.findall(r"-?[0-9]+(?:[.][0-9]+)?", answer.replace(",", ""))[-1:] == [case.expected]
"""


def test_a_rejected_wording_is_reported_and_only_one_if_the_verifier_takes_none(project):
    assert keys(report_of(project, LAST_NUMBER, ["29", "3000"]).rejected) == {"reworded:decimals"}
    strict = report_of(project, "def check_it(case, answer):\n    return answer.strip() == case.expected", ["29", "3"])
    assert (keys(strict.rejected), strict.survivors) == ({"reworded:decimals"}, ())


def test_a_large_suite_gets_the_probes_of_reading_on_its_first_cases(project, monkeypatch):
    monkeypatch.setattr("pytest_sealed_eval.calibration.probes.probing.FIRST_CASES", 2)
    verifier = "def check_end(case, answer):\n    return answer.strip().endswith(case.expected)"
    found = {each.key: each for each in report_of(project, verifier, ["29", "35", "47"]).survivors}
    sign, denial = found["flipped-sign:answer"], found["negated:answer"]
    assert (sign.cases, sign.at_least, sign.blocks, denial.cases, denial.at_least) == (2, True, True, 3, False)


@pytest.mark.parametrize(
    ("shape", "passed", "rejected"),
    [("set", {"changed-sql:repeated-rows", "changed-sql:order"}, set()), ("list", set(), {"reworded:row-order"})],
)
def test_rows_compared_as_a_set_or_always_in_order_are_found(project, tmp_path, shape, passed, rejected):
    path = tmp_path / "shop.db"
    with sqlite3.connect(path) as database:
        database.executescript("CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 'x'), (2, 'x'), (3, 'y');")
    database.close()
    verifier = f"""
        import sqlite3

        database = sqlite3.connect({str(path)!r})

        def check_rows(case, answer):
            try:
                return {shape}(database.execute(answer)) == {shape}(database.execute(case.expected))
            except sqlite3.Error:
                return False
    """
    queries = [
        "SELECT DISTINCT a FROM t ORDER BY a",
        "SELECT MAX(a) FROM t WHERE b = 'y'",
        "SELECT SUM(a) FROM t WHERE b = 'x'",
        "SELECT b FROM t",
    ]
    found = report_of(project, verifier, queries)
    assert (keys(found.survivors), keys(found.rejected)) == (passed, rejected)
    headlines = [described(each) for each in (*found.survivors, *found.rejected)]
    assert any(": every row is returned twice" in each or "ORDER BY b DESC" in each for each in headlines)


def test_a_verifier_that_passes_any_sentence_has_one_survivor_for_it(project):
    verifier = "def check_said(answer):\n    return len(answer.split()) > 1"
    found = report_of(project, verifier, ["None of these tools can help."]).survivors
    assert keys(found) == {"other-content:answer"}


def test_tests_that_miss_a_branch_are_found(project):
    verifier = """
        def check_tests(case, answer):
            names = {}
            try:
                exec(answer, names)
                return names["fee"](200) == 0
            except BaseException:
                return False
    """
    code = "def fee(total):\n    if total > 100:\n        return 0\n    return total + 5\n"
    (survivor,) = report_of(project, verifier, [code]).survivors
    assert survivor.key == "changed-code:answer"
    assert survivor.difference == "`return total + 5` became `return total - 5`"


def test_a_verifier_of_form_alone_has_one_survivor_for_the_content_and_one_for_the_rule_that_it_skips(project):
    verifier = """
        def check_form(case, answer):
            rules = case.expected
            assert answer.count("* ") == rules["bullets"] and len(answer.split()) >= rules["fewest_words"]
            assert not any(word in answer for word in rules["forbidden"])
    """
    rules = {"bullets": 2, "fewest_words": 14, "most_words": 50, "forbidden": ["sad"], "note": "From a user."}
    reply = "* Tea is picked by hand in the hills.\n* It is then dried and rolled for a day."
    cases = [{"id": "tea", "input": "Write on tea.", "expected": rules, "reference": {"answer": reply}}]
    found = survivors(audit(answers(project, verifier, cases)))
    assert found.keys() == {"other-content:answer", "changed-expected:expected.most_words"}
    assert found["other-content:answer"].wrong.startswith("* The green spoon")
    assert found["changed-expected:expected.most_words"].near_miss == ""


def test_a_verifier_that_reads_no_value_of_a_mapping_has_one_survivor(project):
    verifier = "def check_shape(answer):\n    return isinstance(answer, dict) and len(answer) > 1"
    found = report_of(project, verifier, [{"city": "Rome", "days": 3, "stops": ["Bari"]}]).survivors
    assert keys(found) == {"change-field:answer"}
