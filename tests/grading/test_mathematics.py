import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_sealed_eval import math

ROOT = r"2\sqrt{3}"


def test_an_equal_expression_passes_only_as_the_final_answer():
    right = [
        r"$\sqrt{12}$", r"So it is \boxed{\sqrt{12}}, for 3 sides.", r"The answer is 2\sqrt{3}.", {"answer": ROOT},
        r"With $x=3$, the side is $2\sqrt{3}$.", r"<think>\boxed{5}</think>The side is 2\sqrt{3}.",
    ]  # fmt: skip
    wrong = [
        "3", r"-2\sqrt{3}", r"It is not $2\sqrt{3}$", r"$5$ or $2\sqrt{3}$", r"5, 2\sqrt{3}", "$5$\n$2\\sqrt{3}$",
        r"<think>\boxed{2\sqrt{3}}", "2\\sqrt{3}\n\nNo, the answer is 5", "x+" * 50_000,
    ]  # fmt: skip
    assert [reply for reply in right + wrong if math(reply, ROOT)] == right


def test_small_numbers_are_not_all_equal():
    assert math(1e-7, "10^{-7}")
    assert not math("0.0000002", "0.0000001")
    assert math("0.333333", r"\frac{1}{3}")


def test_what_the_library_takes_for_equal_passes_whatever_its_value():
    pairs = [("9", r"9\%"), ("x=4", "4"), ("(x+1)^2", "x^2+2x+1"), ("(10^{30}+1)-10^{30}", "1")]
    assert [pair for pair in pairs if not math(f"${pair[0]}$", pair[1])] == []


def test_it_works_in_a_thread_and_leaves_another_alarm_running():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(math, r"\sqrt{8}", r"2\sqrt{2}").result()
    signal.alarm(1000)
    try:
        assert math(r"\sqrt{18}", r"3\sqrt{2}")
    finally:
        assert signal.alarm(0) > 0


@pytest.mark.extended
def test_an_answer_that_takes_for_ever_to_compare_fails():
    assert not math(r"\boxed{9^{9^{9^{9}}}}", ROOT)
