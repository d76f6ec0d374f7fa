"""Known values are from scipy and statsmodels, or published with the data."""

import csv
from collections import defaultdict
from fractions import Fraction
from math import comb

import pytest

from pytest_sealed_eval.gate.statistics import kappa, pass_all, pass_any, sign_test, upper_bound, wilson


@pytest.mark.parametrize(
    ("passes", "n", "interval"),
    [(8, 10, (0.490162, 0.943318)), (8, 9, (0.565000, 0.980109)), (481, 700, (0.651853, 0.720390))],
)
def test_wilson(passes, n, interval):
    assert wilson(passes, n) == pytest.approx(interval, abs=1e-6)


def test_wilson_ends_exactly_at_0_and_1():
    assert all(wilson(0, n)[0] == 0 and wilson(n, n)[1] == 1 for n in range(200))
    assert wilson(0, 0) == (0, 1)


@pytest.mark.parametrize(
    ("lost", "won", "p"), [(5, 0, 0.0625), (8, 2, 0.109375), (1, 5, 0.21875), (0, 0, 1), (3, 3, 1)]
)
def test_a_small_sign_test_has_no_rounding_error(lost, won, p):
    assert sign_test(lost, won) == p


@pytest.mark.parametrize(("lost", "won", "p"), [(15, 5, 0.0413894653), (209, 152, 0.00315065688), (50_000, 50_000, 1)])
def test_sign_test(lost, won, p):
    assert sign_test(lost, won) == pytest.approx(p, rel=1e-8)


@pytest.mark.parametrize(("lost", "won"), [(0, 400), (100, 900), (980, 1020)])
def test_a_large_sign_test_agrees_with_whole_numbers(lost, won):
    exact = Fraction(2 * sum(comb(lost + won, k) for k in range(lost + 1)), 2 ** (lost + won))
    assert sign_test(lost, won) == pytest.approx(float(exact), rel=1e-9, abs=0)


def test_sign_test_on_gsm8k(data):
    rows = list(csv.DictReader((data / "gsm8k" / "mcnemar.csv").read_text().splitlines()))
    got = [sign_test(int(row["lost"]), int(row["gained"])) for row in rows]
    assert len(got) == 6
    assert got == pytest.approx([float(row["p_two_sided"]) for row in rows], rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("k", "n", "bound"),
    [(0, 10, 0.258866), (0, 29, 0.098145), (0, 299, 0.009969), (1, 60, 0.076640), (3, 3, 1), (0, 0, 1)],
)
def test_upper_bound(k, n, bound):
    assert upper_bound(k, n) == pytest.approx(bound, abs=1e-6)


def test_upper_bound_agrees_with_its_closed_forms():
    assert upper_bound(0, 100_000) == pytest.approx(1 - 0.05 ** (1 / 100_000), rel=1e-6)
    assert upper_bound(99_999, 100_000) == pytest.approx(0.95 ** (1 / 100_000), abs=1e-12)


def test_pass_all_and_pass_any():
    assert (pass_all(8, 10, 2), pass_all(8, 10, 3)) == (Fraction(28, 45), Fraction(7, 15))
    assert pass_any(8, 10, 2) == Fraction(44, 45)
    assert (pass_all(1, 4, 2), pass_any(0, 4, 2)) == (0, 0)


def test_pass_all_on_tau_bench(data):
    passes = defaultdict(int)
    for row in csv.DictReader((data / "tau-bench" / "gpt-4o_airline_rewards.csv").read_text().splitlines()):
        passes[row["task_id"]] += int(row["reward"])
    means = [sum(pass_all(c, 4, k) for c in passes.values()) / len(passes) for k in (1, 2, 3, 4)]
    assert [f"{float(mean):.3f}" for mean in means] == ["0.420", "0.273", "0.220", "0.200"]


def test_kappa():
    # 70% agreement where chance gives 50%.
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert kappa(iter(pairs)) == 0.4
    assert kappa([(True, False), (False, True)]) == -1
    assert kappa([(True, True)] * 3) is None
    assert kappa([]) is None
