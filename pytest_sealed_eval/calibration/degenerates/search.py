"""A short search for the one answer that passes the most cases."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase, digits

from ...core.case import Attempt, Case
from ..answers import passes
from ..replay_cache import ReplayCache

STOCK_ANSWERS = ("0", "1", "yes", "no", "true", "None", "N/A", "A", "e", ".", "[]", "{}", digits, ascii_lowercase)

STAGES = ((12, 4), (100, 1))
"""For each stage of the search: on how many cases the remaining answers are tried, and how many of them go on."""

_OF_EACH_SORT = 4


def best_constant(replays: ReplayCache, cases: Sequence[Case], answers: Sequence[str]) -> str:
    """The answer that passed most of the first `cases`. `answers` are the references', the commonest first.

    The commonest of them is tried at every stage and wins a tie, so another is chosen only if it did better.
    """
    remaining = _candidates(answers)
    commonest = remaining[0]
    for size, kept in STAGES:
        remaining = list(dict.fromkeys([commonest, *remaining]))
        scripts = [(case, Attempt(answer)) for answer in remaining for case in cases[:size]]
        verdicts = zip(scripts, passes(replays, scripts), strict=True)
        wins = Counter(attempt.answer for (_, attempt), passed in verdicts if passed)
        remaining = sorted(remaining, key=wins.__getitem__, reverse=True)[:kept]
    return remaining[0]


def _candidates(answers: Sequence[str]) -> list[str]:
    """Common answers, the shortest and longest, their common words, and the stock answers."""
    words = Counter(word for answer in answers for word in dict.fromkeys(answer.split()))
    common_words = [word for word, _ in words.most_common(_OF_EACH_SORT)]
    by_length = sorted(answers, key=len)
    found = [*answers[:_OF_EACH_SORT], *by_length[:1], *by_length[-1:], *common_words, *STOCK_ANSWERS]
    return list(dict.fromkeys(found))
