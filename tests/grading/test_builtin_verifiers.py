import json
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_sealed_eval.grading import builtins
from pytest_sealed_eval.grading.builtins import BUILTIN_VERIFIERS
from pytest_sealed_eval.grading.checks import REMARKS

LISTS = {"accept": ["Ship it", 4], "reject": ["wait"]}
USABLE = {"exact": "4", "number": 4, "choice": "B", "contains": "four", "json": {"a": 1}, "preregistered": LISTS}

RIGHT = {
    "exact": [
        (" Paris\n", "Paris "), (4, "4"), ("4\n", 4), (4.0, 4), (0, 0), (False, False), (True, "TRUE"),
        ("False", False), ("[1, 2]", [1, 2]), ({"a": 1, "b": 2}, {"b": 2, "a": 1}), ("007", "007"),
    ],
    "number": [
        ("3 + 4 = 7, so 18.", 18), (18, "18"), ("18.00", "18"), ("$1,234.50", 1234.5), ("1234", "1,234"), (0.1, "0.10"),
        ("12,34,567", 1234567), ("1\u202f234", 1234), ("1'234", 1234), (r"1{,}234", 1234), (r"1\,234", 1234),
        ("it is -5", -5), ("\u22125", -5), ("\u20115", -5),
        ("-$5", -5), ("$-5", -5), ("-\u20ac 5", -5), (r"-\$5", -5), ("+5", 5),
        ("It is 42 [1]", 42), ("It has 42 rooms [1][2].", 42), ("Of 3 and 5, it is [4]", 4), ("$3 bn", 3e9),
        ("- 5", 5), ("about .5", 0.5), ("-.5", -0.5), ("well...5", 5), ("No.5", 5),
        ("3/4", 0.75), ("-2/6", "-1/3"), (r"-\dfrac{1}{2}", -0.5), ("1e3", 1000), (1e-7, "0.0000001"), ("25%", 25),
        ({"total": 7}, 7), ("72", "48 + 24\n#### 72"), ("-0", 0), ("9" * 5000, "9" * 5000),
    ],
    "math": [(r"\sqrt{12}", r"2\sqrt{3}"), (0.5, "1/2")],
    "choice": [
        ("B", "B"), ("b.", "(B)"), ("**(B)**", "b"), ("B) Paris", "B"), ("B. Vitamin C", "B"), ("Option B", "B"),
        ("B - Paris", "B"), ("B is correct", "B"), ("B, because A fails", "B"), ("B\n\nIt follows. I checked.", "B"),
        ("(A) is too slow. So the answer is (B).", "B"), ("It is not A, so the answer is B", "B"), ("B) or so", "B"),
        ("To answer: think.\nANSWER: B", "B"), (r"The answer is $\boxed{B}$", "B"), ("Answer: B\nAnswer: B", "B"),
        ("B. f(2) is even", "B"), ("B. f(x) is even", "B"), (2, "2"), ("2) Paris", 2), ("Yes.", "yes"), (True, "True"),
        ("The answer is yes, because it floats", "Yes"), ("new  york", "New York"), ("Answer: no\n\nIt sinks.", "no"),
        ("A*B", "a*b"),
    ],
    "contains": [
        ("It is in  NEW\nYork.", "new york"), ("a, b", ["b", "a"]), (42, "42"), ("42", 42), ({"city": "Köln"}, "köln"),
        (['say "hi"', "b"], ['say "hi"', "b"]),
    ],
    "json": [
        ('{"b": [1.0], "a": null}', {"a": None, "b": [1]}), ({"a": 1}, '{"a": 1}'), ("[]", []), ({}, {}), ("a", "a"),
        ('Here:\n```json\n{"a": 1}\n```\nDone.', {"a": 1}), ("```\n[1]\n```", [1]), ('"a"', "a"),
        (" ```a``` ", " ```a``` "),
    ],
    "preregistered": [("ship  IT.", LISTS), ("4", LISTS), ("a", {"accept": ["a"]})],
}  # fmt: skip

WRONG = {
    "exact": [
        ("paris", "Paris"), ("Paris.", "Paris"), (True, 1), (0, False), ([True], [1]), ({"a": [0]}, {"a": [False]}),
        ("4.0", "4"), (7, "007"), ("", 0), (None, "None"), ("true", 1),
    ],
    "number": [
        ("18, or maybe 19", 18), ("118", 18), ("1.8", 18), ("-18", 18), ("18", -18), ("1,018", 18), ("", 0), (None, 0),
        ("It is 42 [1]", 1), ("30 bn", 30), ("$30 mn", 30),
        (True, 1), (False, 0), ("1/2", 2), ("1/0", 0), ("1,5", 5), ("1,5", 15), ("1.2.3", 3), ("1,23", 123), ("1e5", 5),
        ("1234,567", 1234567), (".5", 5), ("0.30000000000000001", 0.3), ("9007199254740993", 9007199254740992),
        ("1e" + "9" * 30, 1), ("0.333", "1/3"), ("eighteen", 18), ("pages 3-5", 5), ("(2+3)-5", 5), ("1, 2, 3", 3),
    ],
    "math": [(3, r"2\sqrt{3}"), ("", 0), (None, 0)],
    "choice": [
        ("A", "B"), ("", "B"), ("B or C", "B"), ("B, C", "B"), ("B/C", "B"), ("(B) and (C)", "B"), ("B\nA\nC", "B"),
        ("b\nc", "B"), ("B. Or maybe C.", "B"), ("B. C", "B"), ("B) x\nC) y", "B"), ("not B", "B"), ("B?", "B"),
        ("(B) is wrong", "B"), ("The answer is not B", "B"), ("I don't think the answer is B", "B"), ("Bees", "B"),
        ("Answer: A\nAnswer: B", "B"), ("A dog", "A"), ("The answer is a dog", "A"), ("A.I. cannot tell", "A"),
        ("B. It could also be A", "B"), ("Answer: B. Or C.\nAnswer: B", "B"), ("(B)?", "B"), ("B. (A)", "B"),
        (["B"], "B"), (None, "null"), (True, 1), ("2.5", 2), ("2\n3", 2), ("yes or no", "yes"), ("yes\nno", "yes"),
        ("yes\n\nno", "yes"), ("Answer: no. Answer: yes", "yes"), ("not yes", "yes"), ("-1", 1), ("C", "C++"),
    ],
    "contains": [
        ("", "a"), ("a", ["a", "b"]), (None, "null"), ([True], [1]), ("York", "New York"),
        ({"answer": "I could not find it.", "sources": ["Paris"]}, "Paris"),
    ],
    "json": [
        ({"a": True}, {"a": 1}), ([2, 1], [1, 2]), ({"a": 1, "b": 2}, {"a": 1}), ({"a": "1"}, {"a": 1}), ("", []),
        ("```\n[1]\n``` or ```\n[2]\n```", [1]), ('{"a": 1', {"a": 1}), ("[" * 100_000, [1]), ("\ud800", [1]),
    ],
    "preregistered": [("wait", LISTS), ("ship it or wait", LISTS), ("", LISTS), (True, {"accept": [1]})],
}  # fmt: skip


@pytest.mark.parametrize("name", BUILTIN_VERIFIERS)
def test_right_answers_pass(name):
    assert [pair for pair in RIGHT[name] if getattr(builtins, name)(*pair) is not True] == []


@pytest.mark.parametrize("name", BUILTIN_VERIFIERS)
def test_wrong_answers_fail(name):
    assert [pair for pair in WRONG[name] if getattr(builtins, name)(*pair) is not False] == []


@pytest.mark.parametrize("name", BUILTIN_VERIFIERS)
@pytest.mark.parametrize("expected", [None, "", " \n"])
def test_an_empty_expected_is_an_error(name, expected):
    with pytest.raises(ValueError, match="`expected`"):
        getattr(builtins, name)(expected, expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("number", "many"),
        ("number", True),
        ("number", [1, 2]),
        ("choice", ["A", "B"]),
        ("choice", "()"),
        ("contains", []),
        ("contains", ["a", ""]),
        ("preregistered", {"accept": []}),
        ("preregistered", {"accept": "yes"}),
        ("preregistered", {"accept": ["yes"], "reject": "no"}),
        ("preregistered", {"accept": [""]}),
        ("preregistered", {"accept": ["Yes"], "reject": ["yes."]}),
    ],
)
def test_an_unusable_expected_is_an_error(name, expected):
    with pytest.raises(ValueError, match=r"`expected`|`accept`"):
        getattr(builtins, name)("yes", expected)


@pytest.mark.parametrize(
    ("name", "answer", "expected", "message"),
    [
        ("exact", "a\x1b", 4, r"expected 4, got 'a\x1b'"),
        ("number", "18 + 1 = 19", "so 18", "expected 18, but the answer is 19"),
        ("number", "1,5", 5, "expected 5, got no clear number in '1,5'"),
        ("choice", "B or C", "B", "expected 'B' and no other option, got 'B or C'"),
        ("contains", "a", ["a", "b"], "'b' is not in 'a'"),
        ("contains", "a", "bc", "'bc' is not in 'a'"),
        ("preregistered", "Wait", LISTS, """'Wait' is a rejected answer; accepted: ["Ship it", 4]"""),
        ("preregistered", "go", LISTS, """'go' is on neither list; accepted: ["Ship it", 4]"""),
    ],
)
def test_a_failure_says_what_was_found(name, answer, expected, message):
    assert BUILTIN_VERIFIERS[name].explain(answer, expected) == message


@pytest.mark.parametrize(("answer", "remarks"), [("ship it", {}), ("wait", {}), ("go", {"unanticipated": True})])
def test_only_an_answer_on_neither_list_is_unanticipated(answer, remarks):
    token = REMARKS.set(kept := {})
    builtins.preregistered(answer, LISTS)
    REMARKS.reset(token)
    assert kept == remarks


TEXTS = st.lists(st.sampled_from([*"019.,-/e$ \n()B{}'_`²٣", "```", "answer is ", "\\frac{", " or "])).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=4,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(VALUES)
def test_any_answer_gets_a_verdict_and_any_usable_expected_passes_itself(value):
    for name, expected in USABLE.items():
        assert isinstance(getattr(builtins, name)(value, expected), bool)
        assert BUILTIN_VERIFIERS[name].explain(value, expected)
        with suppress(ValueError):
            assert getattr(builtins, name)(value, value)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(-(10**20), 10**20), st.integers(0, 4))
def test_a_number_is_read_back_exactly(digits, places):
    value = Decimal(digits).scaleb(-places)
    text = f"From 12 items, the total is {value:,f}."
    assert builtins.number(text, str(value))
    assert not builtins.number(text, str(Decimal(digits + 1).scaleb(-places)))


def test_a_number_is_read_whole_however_far_from_the_end():
    assert all(builtins.number("7 " + "w" * gap, 7) for gap in range(130))
    assert all(builtins.number("so -$1,234.5" + "." * n, -1234.5) for n in range(200))


@pytest.mark.parametrize("unit", ["1", "1,", "1,22", "1.", " ", "\n", "(", "not ", "answer: ", "B) ", "option "])
def test_very_long_answers_get_a_verdict(unit):
    answer = "C" + unit * (100_000 // len(unit)) + "3"
    for name, expected in [*USABLE.items(), ("choice", "yes")]:
        assert getattr(builtins, name)(answer, expected) is False


def test_number_agrees_with_every_gsm8k_label(data):
    rows = map(json.loads, (data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines())
    agreed = [
        builtins.number(model["solution"], row["ground_truth"]) == model["is_correct"]
        for row in rows
        for model in row.values()
        if isinstance(model, dict)
    ]
    assert agreed == [True] * 5276
