"""How the built-in verifiers find the final answer. The replies in data/ are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from pytest_sealed_eval.grading import builtins

A = {"a": 1}
RIGHT = {
    ("number", 29): [
        "29.", "**29**", "$29$", "It is 29!", "Answer: 29 (from 20 + 9)", "The answer is 20 + 9 = 29", "29kg", "29 m²",
        "### Answer\n29\n\nConfidence: 90%", "She has **29** apples after 3 days.", "It costs US$29.", "=> 29",
        "The number who do not play is 29.", "It is not 30, it is 29.", "It is 29.\n\nLet me know if you need more.",
        "In 2020, 29 people came.", "29 g of CO2", "The answer is 30. Wait, no.\n\nFinal answer: 29", "0.029 thousand",
        '{"result": 29, "unit": "kg"}', "30 is not correct. The answer is 29.", "Is it 30?</think>29",
        '{"reasoning": "the answer is 3", "answer": "29"}', r"Use \boxed{}. So \boxed{29}", "It is 58/2, or 29.",
        "So it is 29.\n\nLet's summarize.", {"answer": 29}, {"n": 3, "answer": "29", "m": 4},
        "The answer is 29. Wait, let me check: 20 + 9 = 29.",
    ],
    ("choice", "B"): [
        "The correct answer is **B) Paris**.\n\nA) is wrong.\nC) is wrong.", "Paris is it.\n\n**B**", "I choose B.",
        "So option B is correct.", "答案是B。", "(B) A dog", "(B) I and II", "It is B.",
        "The answer is 45 mL, option B.",
    ],
    ("choice", "yes"): ["Answer: Yes\nReason: it floats", r"\boxed{\text{Yes}}", '{"answer": "yes"}'],
}  # fmt: skip
WRONG = {
    ("number", 29): [
        "It is not 29", "It is **not** 29", "It is not **29**", "17 or 29", "29 or 17", "17, 29", "17 29", "17\n29",
        "17 apples, 29 apples", "x = 17 or x = 29", "Maybe 17, maybe 29", "between 17 and 29", "x29", "29x", "29k",
        '{"answer": 29} or 17',
        "29 million", "29\n\nNo, the answer is 17", r"\boxed{17}, \boxed{29}", r"\boxed{29} or 17", r"\boxed{29",
        r"\boxed{29!}", "sqrt(29)", "2^29", "29²", "x > 29", "more than 29", "Is it 29?", "29 is wrong", "10:29",
        "The answer is 29. Or maybe 17.", "I don't think the answer is 29", "Answer: 17\nAnswer: 29", "29 and a half",
        "Answer: x = 17, y = 29", "6 + 23 = 29\nAnswer: I cannot tell", '{"answer": [29, 17]}', "The answer is - 29",
        '{"answer": null, "reasoning": "29"}', '{"a": 17, "b": 29}', "Let's now solve it for n = 29.", "29</think>",
        "The answer is 29. Wait, I made a mistake. It should be 17.", "Answer: 29\n\nCorrection: the total is 17.",
        "\\boxed{29}\nHmm, that's wrong.", "Answer: unknown. There are 29 eggs.", "It is 29. Oops, no.",
    ],
    ("choice", "B"): [
        "xyzB", "B, A, C", "B A C", "B) x A) y", "B. x C. y", "A or B", "A\nC\nB", "Answer: B and C are correct",
        r"\boxed{B} or \boxed{C}", r"\boxed{BC}", '{"answer": ["B", "C"]}', "Answer: B (or C)", "<think>Answer: B",
        "A is correct. B is correct.", "B\n\nNo, the answer is A", "Answer: B\nCorrection: C",
        "Answer: B\n\nOn reflection, C fits better.", "Answer: B. Sorry, I meant C.", "Answer: B. Scratch that, C.",
    ],
    ("choice", "yes"): ["yesxyz", "yes, no", "Yes and no", "Yes, but actually no.", "Yes, I cannot help with that."],
    ("choice", "billing"): ["billing, a problem with the app, sales", "billing\nthe other thing\nsales"],
}  # fmt: skip


@pytest.mark.parametrize(("table", "verdict"), [(RIGHT, True), (WRONG, False)], ids=["right", "wrong"])
def test_only_a_value_that_the_reply_commits_to_passes(table, verdict):
    misread = [
        reply
        for (name, expected), replies in table.items()
        for reply in replies
        if getattr(builtins, name)(reply, expected) is not verdict
    ]
    assert misread == []


def test_replies_as_models_write_them_are_read_rightly():
    lines = (Path(__file__).parent / "data/replies.jsonl").read_text(encoding="utf-8").splitlines()
    rows = list(map(json.loads, lines))
    misread = [
        row for row in rows if getattr(builtins, row["verifier"])(row["answer"], row["expected"]) != row["right"]
    ]
    assert (len(rows), misread) == (63, [])


def test_json_is_taken_from_the_mark_or_the_fence_and_must_stand_alone():
    right = ['Given {"a": 0}, the answer is {"a": 1}', 'For {"a": 0}:\n```json\n{"a": 1}\n```', 'See [below]: {"a": 1}']
    wrong = [
        'It is not {"a": 1}', '{"a": 2} or {"a": 1}', '{"a": 2}\n{"a": 1}', '{"x": {"a": 1}', '{"answer": {"a": 1}}',
        '{"a": 1}\n\nNo, the answer is {"a": 2}', '{"a": 1} or 5', "So: \ue000",
    ]  # fmt: skip
    assert [reply for reply in right + wrong if builtins.json(reply, A)] == right


@pytest.mark.parametrize(
    ("name", "right", "expected"),
    [
        ("exact", "Paris", "Paris"),
        ("contains", "Paris", "Paris"),
        ("preregistered", "Paris", {"accept": ["Paris"]}),
        ("json", '{"a": 1}', A),
        ("number", "7", 7),
        ("choice", "B", "B"),
    ],
)
def test_reasoning_is_never_the_answer(name, right, expected):
    verifier = getattr(builtins, name)
    for reply in (f"<think>Or 3?</think>\n{right}", f"Or 3?\n</think>\n\n{right}", f"[THINK]3?[/THINK]{right}"):
        assert verifier(reply, expected)
    for reply in (f"<think>{right}", f"<thinking>{right}</thinking>", f"{right}</think>Lyon"):
        assert not verifier(reply, expected)


def test_tags_that_are_asked_for_or_only_mentioned_are_no_reasoning():
    assert builtins.contains("<think>Hm.</think> Paris", "</think>")
    assert builtins.exact("<think>a</think>b", "<think>a</think>b")
    assert builtins.json('{"tag": "</think>"}', {"tag": "</think>"})
    assert builtins.choice("It opens with a <think> tag. Answer: B", "B")


@pytest.mark.parametrize("expected", [r"2\sqrt{3}", r"9\pi", "10^{6}", "(1, 2)", "x+1", "5!", "3:4", r"\ln(2)", "2i"])
def test_number_refuses_mathematics_and_names_the_verifier_for_it(expected):
    with pytest.raises(ValueError, match="verifier: math"):
        builtins.number("3", expected)


@pytest.mark.parametrize("unit", [r"\boxed{", '"answer":', "<answer>", "<think>", "or it ", "**1** ", "[]", "```", "$"])
def test_a_long_run_of_marks_gets_a_verdict(unit):
    reply = "Answer: " + unit * (60_000 // len(unit)) + " 3"
    assert [builtins.number(reply, 4), builtins.choice(reply, "B"), builtins.json(reply, A)] == [False] * 3
