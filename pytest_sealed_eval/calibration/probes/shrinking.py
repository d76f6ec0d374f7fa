"""Passing answers, cut down for as long as they pass, to see whether what is left still means anything."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ...core.case import Attempt, Case
from ..answers import answer_decides, passes
from ..replay_cache import ReplayCache
from .types import Probe, ProbeVerdict

SHRUNK_ANSWER = "shrunk-answer"

MOST_CASES = 10
MOST_ROUNDS = 20
_PARTS = 4
_WORD_OR_NUMBER = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")


def shrunk_answers(replays: ReplayCache, cases: Sequence[Case]) -> Iterator[ProbeVerdict]:
    """For the first few cases, the shortest passing answer that was found and whether it is absurd.

    The references of `cases` must pass. Only suites in which the answer is the whole task are searched.
    """
    if not answer_decides(replays):
        return
    texts = ((case, case.reference.answer) for case in cases if case.reference and case.stance == "act")
    chosen = [(case, text) for case, text in texts if isinstance(text, str)][:MOST_CASES]
    shortest = {case.id: text for case, text in chosen}
    shrinking = [case for case, _ in chosen]
    for _ in range(MOST_ROUNDS):
        scripts = [(case, Attempt(text)) for case in shrinking for text in _shorter(shortest[case.id])]
        if not scripts:
            break
        shrunk = {}
        for (case, attempt), passed in zip(scripts, passes(replays, scripts), strict=True):
            if passed and len(attempt.answer) < len(shortest[case.id]):
                shortest[case.id], shrunk[case.id] = attempt.answer, case
        shrinking = list(shrunk.values())
    for case, right in chosen:
        probe = Probe("answer", Attempt(shortest[case.id]), kind=SHRUNK_ANSWER)
        yield ProbeVerdict(case, probe, passed=_is_absurd(shortest[case.id], right))


def _shorter(text: str) -> list[str]:
    """Each quarter of the words, and the text without it. A single word is cut to a start or an end."""
    words = re.findall(r"\S+\s*", text)
    if len(words) < 2:
        half = len(text) // 2
        shorter = [text[:1], text[-1:], text[:half], text[half:], text[:-1], text[1:]]
    else:
        cuts = sorted({len(words) * part // _PARTS for part in range(_PARTS + 1)})
        spans = list(pairwise(cuts))
        shorter = ["".join(words[start:end]) for start, end in spans]
        shorter += ["".join(words[:start] + words[end:]) for start, end in spans]
    return [each for each in dict.fromkeys(map(str.strip, shorter)) if each and each != text]


def _is_absurd(shrunk: str, right: str) -> bool:
    """Whether half of the letters and digits are gone, and with them every whole word and number."""
    kept, original = _WORD_OR_NUMBER.findall(shrunk), _WORD_OR_NUMBER.findall(right)
    is_short = 2 * len("".join(kept)) <= len("".join(original))
    return bool(original) and is_short and set(map(_value, kept)).isdisjoint(map(_value, original))


def _value(word: str) -> str | float:
    try:
        return float(word.replace(",", "")) if word[0].isdigit() else word
    except ValueError:
        return word
