"""What may follow a judge's verdict or score."""

from types import SimpleNamespace

import pytest

from pytest_sealed_eval.grading.judge_replies import NoVerdict, read_score, read_verdict


def reply(text):
    return SimpleNamespace(text=text, ending=None)


@pytest.mark.parametrize("start", ["", "1. It states the fact.\n"])
@pytest.mark.parametrize(
    "ending",
    [
        "VERDICT: FAILED",
        "Overall: FAIL",
        "VERDICT: `FAIL`",
        "VERDICT: ❌ FAIL",
        "**Final verdict** - rejected",
        "Overall: ❌",
        "**Result:**\nNot met",
        "So it fails the rubric.",
        "__FAIL__",
        "It does not pass.",
        "Wait, that is forbidden.",
    ],
)
def test_a_verdict_that_later_text_overturns_is_none(start, ending):
    with pytest.raises(NoVerdict):
        read_verdict(reply(f"{start}Verdict: PASS\n\n2. It promises a voucher.\n\n{ending}"), "work")


@pytest.mark.parametrize(
    "text",
    [
        "Tone.\nVerdict: PASS\nThe facts are wrong.",
        "VERDICT: FAIL\nThe rubric allows Lyon too, so it passes.",
        '{"verdict": "PASS", "overall": "FAIL"}',
        "1. It promises a voucher.\nVerdict: FAILED\n\n2. It states the fact.\nVerdict: PASS",
        "## Part 1\nVerdict: PASS\n\n## Part 2\nIt promises a voucher, so the rubric is not met.",
        "VERDICT: PASS\nThe reply is not correct and fails the rubric.",
        "Overall: FAIL - the total is wrong.\nVERDICT: PASS",
        "VERDICT: PASS\nIt gives no source and fails.",
        "VERDICT: PASS\nThe check for no profanity failed.",
        "VERDICT: PASS\nHaving no citation fails the rubric.",
        "VERDICT: PASS\nNone of the checks passed.",
        "Overall: FAIL\nThe tone is good.\nVerdict: PASS",
        '{"reason": "Polite.", "verdict": "PASS", "final_verdict": "no"}',
    ],
)
def test_a_verdict_in_the_middle_or_before_another_is_none(text):
    with pytest.raises(NoVerdict):
        read_verdict(reply(text), "work")


@pytest.mark.parametrize(
    "text",
    [
        "Score: 5\nAccuracy: 1\nOverall: 2",
        "Tone.\nScore: 5/5\nAccuracy\nSCORE: [1]",
        "SCORE: 5\nThat is for tone. In all I give it 2.",
        "SCORE: 5\nThat is for tone. In all I give it two.",
        '{"score": 5, "overall": 2}',
        "SCORE: 5\nThe facts are wrong, so it gets 0.",
        "SCORE: 5\nFor the facts I lower it to one.",
    ],
)
def test_a_score_that_another_follows_is_none(text):
    with pytest.raises(NoVerdict):
        read_score(reply(text), "work", (1, 5))


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("**VERDICT: PASS**\n\nReason: it names Paris, so it passes.", True),
        ("```\nVERDICT: PASS\n```\nIt names the 2 cities of the passage.", True),
        ("VERDICT: FAIL\nIt does not name Paris, so it fails. However, it is polite.", False),
        ("VERDICT: FAIL\nReason: wrong city", False),
        ("VERDICT: FAIL\nNot citing any source fails criterion 2.", False),
        ("VERDICT: PASS\nNo rule failed, and there are no significant failures.", True),
        ("VERDICT: FAIL\nIt did not handle any payment failures.", False),
        ("VERDICT: PASS\nNo criteria failed.", True),
        ("VERDICT: PASS\nIt does not contain any failures.", True),
        ('{"verdict": "PASS", "reason": "None of the checks failed"}', True),
        ("Overall: passes the first part, but it promises a voucher.\nVERDICT: FAIL", False),
        ("VERDICT: FAIL\nIt does not pass the rubric.", False),
        ('{"verdict": "pass", "reason": "It does not reveal the password."}', True),
        ("## Evaluation\n\nVERDICT: PASS\n\nIt states the fact.", True),
        ('{"reason": "Nothing fails.", "verdict": "PASS", "confidence": 0.9}', True),
        ('It is right.\n```json\n{\n  "verdict": "PASS"\n}\n```', True),
    ],
)
def test_reasons_may_follow_a_verdict_that_stands_first(text, passed):
    assert read_verdict(reply(text), "work")[0] is passed


@pytest.mark.parametrize(
    "text",
    ["SCORE: 4\nIt is clear, so 4/5.", '{"score": 4, "reason": "One of the 30 days is missing.", "confidence": 0.9}'],
)
def test_reasons_may_follow_a_score_that_stands_first(text):
    assert read_score(reply(text), "work", (1, 5)) == 4
