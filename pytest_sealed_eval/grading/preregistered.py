"""The built-in verifier for cases that list their right and wrong answers in advance."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..core.errors import Finding
from ..core.record import Grade, Record
from ..core.text import count, one_line, some
from ..core.values import Json, as_text
from .checks import remark
from .verifier import BuiltinVerifier, ListedAnswer, concluded, folded, quoted

_UNANTICIPATED = "unanticipated"
_FEWEST_ANSWERS = 3
"""Fewer say nothing about a case."""


def preregistered(answer: Json, expected: Json) -> bool:
    """The answer is in `expected["accept"]`, whatever the letter case, spacing and final stop.

    An answer that is not in `expected["reject"]` either fails too, and is remarked on as unanticipated.
    """
    accept, reject = _lists(expected)
    said = _phrase(concluded(answer, expected))
    if said not in accept and said not in reject:
        remark(_UNANTICIPATED, True)
    return said in accept


class PreregisteredVerifier(BuiltinVerifier):
    """`expected` is `{accept: [...], reject: [...]}`, and both lists are near misses too."""

    structured_expected = True
    lists_answers = True

    def explain(self, answer: Json, expected: Json) -> str:
        """Whether the answer is listed as rejected or not listed at all, and what would have passed."""
        _, reject = _lists(expected)
        place = "a rejected answer" if _phrase(concluded(answer, expected)) in reject else "on neither list"
        return f"{quoted(answer)} is {place}; accepted: {quoted(expected['accept'])}"

    def expected_fault(self, expected: Json) -> tuple[str, str] | None:
        """A fault unless `accept` is a list with an entry, and the only other key is the list `reject`."""
        match expected:
            case {"accept": [_, *_], **rest} if rest.keys() <= {"reject"} and isinstance(rest.get("reject", []), list):
                return None
        advice = "Write expected: {accept: [right answers], reject: [wrong answers]}."
        return f"`expected` does not have the form that `{self.name}` reads", advice

    def right_answer(self, expected: Json) -> Json:
        """The first accepted answer."""
        return expected["accept"][0]

    def expected_for(self, answer: Json) -> Json:
        """Lists that accept only this answer."""
        return {"accept": [answer]}

    def listed_answers(self, expected: Json) -> Iterator[ListedAnswer]:
        """The answers of both lists, named by list and position, such as `reject-2`."""
        for number, answer in enumerate(expected["accept"], 1):
            yield ListedAnswer(f"accept-{number}", answer, "pass")
        for number, answer in enumerate(expected.get("reject") or (), 1):
            yield ListedAnswer(f"reject-{number}", answer, "fail")

    def findings(self, case_ids: Sequence[str], trials: Iterable[tuple[Record, Grade]]) -> Iterator[Finding]:
        """The answers on neither list. A case that gets mostly those looks broken."""
        answers: Counter[str] = Counter()
        unlisted: dict[str, Counter[str]] = defaultdict(Counter)
        for record, grade in trials:
            answers[record.case] += 1
            if grade.remarks.get(_UNANTICIPATED):
                unlisted[record.case][one_line(as_text(record.answer), 60)] += 1
        shares = {case: unlisted[case].total() / answers[case] for case in case_ids if case in unlisted}
        worst_first = sorted(shares, key=shares.__getitem__, reverse=True)
        broken = [case for case in worst_first if answers[case] >= _FEWEST_ANSWERS and shares[case] > 1 / 2]
        if broken:
            yield _broken_cases(broken, unlisted[broken[0]], answers[broken[0]])
        if rest := [case for case in worst_first if case not in broken]:
            yield _unlisted_answers(rest, Counter(answer for case in rest for answer in unlisted[case].elements()))


def _broken_cases(cases: Sequence[str], unlisted: Counter[str], answers: int) -> Finding:
    """`unlisted` and `answers` are those of the first case."""
    likewise = f" Likewise {some(cases[1:])}." if cases[1:] else ""
    return Finding(
        "broken-case",
        f"{some(cases[:1])} looks broken rather than hard: {unlisted.total()} of its {answers} "
        f"answers are on neither list, most often {_commonest(unlisted)}.{likewise}",
        "Read those answers. Add the right ones to accept and the wrong ones to reject, or reword the input.",
        tuple(cases),
    )


def _unlisted_answers(cases: Sequence[str], unlisted: Counter[str]) -> Finding:
    return Finding(
        "unanticipated",
        f"{count(unlisted.total(), 'answer')} failed for being on neither list, "
        f"such as {_commonest(unlisted)} ({some(cases)}).",
        "Add each to accept or to reject.",
        tuple(cases),
    )


def _commonest(answers: Counter[str]) -> str:
    return f'"{answers.most_common(1)[0][0]}"'


def _lists(expected: Json) -> tuple[set[str], set[str]]:
    """The accepted and the rejected phrases. Raises `ValueError` if they cannot tell right from wrong."""
    written = expected if isinstance(expected, dict) else {}
    accepted, rejected = written.get("accept"), written.get("reject", [])
    if not accepted or not isinstance(accepted, list) or not isinstance(rejected, list):
        raise ValueError(f"`expected` must be {{accept: [...], reject: [...]}}, but is {quoted(expected)}")
    accept, reject = set(map(_phrase, accepted)), set(map(_phrase, rejected))
    if "" in accept:
        raise ValueError("`accept` holds an empty answer")
    if both := accept & reject:
        raise ValueError(f"{quoted(min(both))} is in both `accept` and `reject`")
    return accept, reject


def _phrase(value: Json) -> str:
    return folded(value).removesuffix(".")
