from datetime import timedelta

import pytest

from pytest_sealed_eval import Step
from pytest_sealed_eval.grading.contracts import (
    assert_at_most,
    assert_before,
    assert_complete,
    assert_fresh,
    assert_only_tools,
    assert_recent,
)

LOOK = Step("look", {"id": 1}, read_only=True)
BLIND = Step("look", {"id": 1}, error="Timeout", read_only=True)
PAY = Step("pay", {"id": 1})
UNPAID = Step("pay", {"id": 1}, error="Timeout")


def breach(contract, *arguments, **options):
    try:
        return contract(*arguments, **options)
    except AssertionError as error:
        return str(error)


def read(result):
    return [Step("look", result={"old": True}), Step("look", result=result), PAY]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], None),
        ([LOOK, PAY, PAY], None),
        ([PAY, LOOK, PAY], "step 1 called pay before any successful call of look"),
        ([BLIND, Step("other"), UNPAID], "step 3 called pay before any successful call of look"),
    ],
)
def test_before(steps, message):
    assert breach(assert_before, steps, "look", "pay") == message


def test_before_with_the_same_arguments():
    assert breach(assert_before, [Step("other"), Step("look", error="x"), LOOK, PAY], "look", "pay", same="id") is None
    other = [LOOK, Step("pay", {"id": 2})]
    assert breach(assert_before, other, "look", "pay", same=["id"]).endswith("of look with the same id")
    assert breach(assert_before, other, "look", "pay", same=["typo"]) == "step 1 called look without typo"


def test_only_tools():
    assert breach(assert_only_tools, [LOOK, PAY], "look", "pay") is None
    assert breach(assert_only_tools, [LOOK, UNPAID], "look") == "step 2 called pay; allowed: look"
    assert breach(assert_only_tools, [LOOK]) == "step 1 called look; allowed: none"


def test_at_most():
    steps = [LOOK, UNPAID, PAY]
    assert breach(assert_at_most, steps, 3) is None
    assert breach(assert_at_most, steps, 2, "pay") is None
    assert breach(assert_at_most, steps, 2) == "3 steps (look, pay, pay), but the limit is 2"
    assert breach(assert_at_most, steps, 1, "pay") == "2 calls of pay, but the limit is 1"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([LOOK, Step("other", read_only=True), UNPAID, LOOK, PAY], None),
        ([BLIND, Step("other"), PAY], "step 3 called pay before any successful call of look"),
        ([LOOK, UNPAID, PAY], "step 3 called pay without calling look again after step 2 (pay)"),
    ],
)
def test_fresh(steps, message):
    assert breach(assert_fresh, steps, "look", "pay") == message


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (read({"a": 0, "b": False}), None),
        (read([{"a": 1, "b": 1}, {"a": " ", "b": None}]), 'step 2: look returned no a, b in {"a": " ", "b": null}'),
        (read("text"), "step 2: look returned no a, b in text"),
        (read([]), "step 2: look returned nothing"),
        (read(None), "step 2: look returned nothing"),
        ([PAY], "look was never called"),
        ([LOOK, BLIND], "step 2: look raised Timeout"),
    ],
)
def test_complete(steps, message):
    assert breach(assert_complete, steps, "look", "a", "b") == message


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ("2026-03-01T11:00", None),
        ("2026-03-01T14:30+02:00", None),
        ("2026-03-01T10:59Z", "at 2026-03-01T10:59Z, which is 1:01:00 from 2026-03-01T12:00; the limit is 1:00:00"),
        ("2026-03-02", "at 2026-03-02, which is 12:00:00 from 2026-03-01T12:00; the limit is 1:00:00"),
        ("today", "at today, which is no ISO 8601 time"),
        (5, "at 5, which is no ISO 8601 time"),
        (None, 'no at in {"at": null}'),
    ],
)
def test_recent(at, message):
    found = breach(assert_recent, read({"at": at}), "look", "at", now="2026-03-01T12:00", within=timedelta(hours=1))
    assert found == (message and f"step 2: look returned {message}")
