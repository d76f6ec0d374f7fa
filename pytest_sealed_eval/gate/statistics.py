"""Intervals, tests and rates, for reports and to raise suspicions. No criterion rests on them."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from math import comb, exp, lgamma, log, log1p, sqrt

_Z = 1.959963984540054  # two-sided 95%
_EXACT_UP_TO = 300  # beyond this, sums of big integers are slower than they are worth


def wilson(passes: float, n: int) -> tuple[float, float]:
    """The 95% Wilson interval for `passes` of `n` cases. `passes` may be a sum of per-case rates."""
    if not n:
        return 0.0, 1.0
    centre = (passes + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * sqrt(passes * (n - passes) / n + _Z**2 / 4) / (n + _Z**2)
    high = centre + reach if passes < n else 1.0
    return centre - reach, high


def sign_test(lost: int, won: int) -> float:
    """The exact two-sided p-value, if a loss and a win are equally likely."""
    fewer, n = min(lost, won), lost + won
    if n > _EXACT_UP_TO:
        return min(1.0, 2 * _lower_tail(fewer, n, 0.5))
    as_uneven = sum(comb(n, k) for k in range(fewer + 1))
    return min(1.0, 2 * as_uneven / (1 << n))


def upper_bound(k: int, n: int) -> float:
    """The one-sided 95% Clopper-Pearson bound on a share, after `k` events in `n` tries."""
    if k >= n:
        return 1.0
    low, high = k / n, 1.0
    for _ in range(50):
        middle = (low + high) / 2
        if _lower_tail(k, n, middle) > 0.05:
            low = middle
        else:
            high = middle
    return high


def upper_tail(k: int, n: int, p: float) -> float:
    """The binomial probability of at least `k` events in `n` tries, or 1 where `k` is no more than expected."""
    if k <= n * p:
        return 1.0
    return _lower_tail(n - k, n, 1 - p) if p else 0.0


def _lower_tail(k: int, n: int, p: float) -> float:
    """The binomial probability of at most `k`. With `k` at most `n * p` the terms only shrink, so few are needed."""
    log_ways = lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
    term = exp(log_ways + k * log(p) + (n - k) * log1p(-p))
    total = 0.0
    while total + term > total:
        total += term
        term *= k / (n - k + 1) * (1 - p) / p
        k -= 1
    return total


def pass_all(c: int, n: int, k: int) -> Fraction:
    """pass^k: the chance that `k` trials, drawn from `n` of which `c` passed, all pass. Needs `k <= n`."""
    return Fraction(comb(c, k), comb(n, k))


def pass_any(c: int, n: int, k: int) -> Fraction:
    """pass@k: the chance that at least one of them passes."""
    return 1 - pass_all(n - c, n, k)


def kappa(pairs: Iterable[tuple[bool, bool]]) -> float | None:
    """Cohen's kappa for two raters, or None where chance alone would make them agree every time."""
    seen = Counter(pairs)
    both, first, second, neither = seen[True, True], seen[True, False], seen[False, True], seen[False, False]
    by_chance = (both + first) * (first + neither) + (both + second) * (second + neither)
    return 2 * (both * neither - first * second) / by_chance if by_chance else None
