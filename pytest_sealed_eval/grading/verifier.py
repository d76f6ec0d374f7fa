"""What a verifier is, and what the rest of the product may know about one."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from ..core.case import Case
from ..core.errors import Finding
from ..core.reasoning import without_reasoning
from ..core.record import Check, Grade, Record
from ..core.text import excerpt, one_line
from ..core.values import Json, as_text


class BoundCheck(NamedTuple):
    """A check with its function. `explain` says, given the answer and `expected`, why it returned False."""

    check: Check
    function: Callable[..., Any]
    explain: Callable[[Json, Json], str] = lambda answer, expected: "returned False"


class Verifier(Protocol):
    """All that `grade` needs."""

    @property
    def has_world(self) -> bool:
        """Whether a world records the steps. If not, they may be unknown."""

    @property
    def checks(self) -> tuple[Check, ...]:
        """Every check that any case can get, in the order of reports."""

    def checks_for(self, case: Case) -> Sequence[BoundCheck]:
        """The checks that grade this case, in the order in which they run."""

    def locate(self, error: BaseException) -> tuple[str, int] | None:
        """The sealed file and line where a check raised `error`, if it has one."""


class ListedAnswer(NamedTuple):
    """An answer whose verdict a case's `expected` gives in advance."""

    name: str
    answer: Json
    verdict: Literal["pass", "fail"]


class VerifierTraits:
    """What is known of a verifier without running it. The defaults assume nothing, and stand for a Python file."""

    compares_expected = False
    """It compares the answer with `expected`. So every case needs one, and it gives the reference's answer."""
    compares_text = False
    """It reads `expected` as text, so 1.10 in a file must stay as it was typed."""
    structured_expected = False
    """`expected` is a mapping or a list, so text in its place, such as a table's cell, holds JSON."""
    lists_answers = False
    """`expected` lists all that passes. One more entry loosens the suite, and the task is the answer, not an action."""
    may_hang = False
    """Though built in, it may only run in a worker, which can be killed."""
    packages: tuple[str, ...] = ()
    """The libraries whose versions can change its verdicts."""

    def require_installed(self) -> None:
        """Raises `UsageError`, with the command to install it, if an extra is missing."""

    def expected_fault(self, expected: Json) -> tuple[str, str] | None:
        """What is wrong with the form of `expected`, and what to do about it."""
        return None

    def right_answer(self, expected: Json) -> Json:
        """An answer that passes."""
        return expected

    def expected_for(self, answer: Json) -> Json:
        """An `expected` under which this answer passes."""
        return answer

    def listed_answers(self, expected: Json) -> Iterable[ListedAnswer]:
        """The answers that count as written near misses of the case."""
        return ()

    def final_answer(self, answer: Json) -> Json:
        """The part of a reference's answer that is read. Probes and degenerate agents start from it."""
        return answer

    def findings(self, case_ids: Sequence[str], trials: Iterable[tuple[Record, Grade]]) -> Iterable[Finding]:
        """What its remarks on finished trials show about the cases, given their ids in the suite's order."""
        return ()


class BuiltinVerifier(VerifierTraits):
    """A verifier with one check, `compare(answer, expected)`, which has the name of that function.

    Unless `may_hang`, it runs outside the workers, so it must neither hang nor exit. A subclass overrides `explain` and
    any trait.
    """

    has_world = False
    compares_expected = True

    def __init__(self, compare: Callable[[Json, Json], bool]) -> None:
        self.compare = compare
        self.name = compare.__name__
        check = Check(self.name, ("case", "answer"))
        self.checks = (check,)
        self._bound = (BoundCheck(check, lambda case, answer: compare(answer, case.expected), self.explain),)

    def checks_for(self, case: Case) -> Sequence[BoundCheck]:
        """The one check, for every case."""
        return self._bound

    def locate(self, error: BaseException) -> None:
        """None, since no sealed file holds the check."""

    def explain(self, answer: Json, expected: Json) -> str:
        """Why `compare` rejected the answer."""
        return f"expected {quoted(expected)}, got {quoted(answer)}"


def quoted(value: Json) -> str:
    """A value on one short line for a message, in quotes if it is text."""
    whole = as_text(value)
    text = excerpt(whole, 80) if len(whole) > 80 else one_line(whole)
    return f"'{text}'" if isinstance(value, str) else text


def folded(value: Json) -> str:
    """A value as text, without its letter case and spacing."""
    return " ".join(as_text(value).casefold().split())


def concluded(answer: Json, expected: Json) -> Json:
    """The answer without a model's reasoning, unless `expected` itself holds tags and so may ask for it."""
    if not isinstance(answer, str) or (conclusion := without_reasoning(answer)) is answer:
        return answer
    return answer if re.search(r"</?(?:think|thought|reasoning)|THINK\]", as_text(expected)) else conclusion


def same(one: Json, other: Json) -> bool:
    """Equality as JSON has it, where true is not 1."""
    if one != other:
        return False
    pairs = [(one, other)]
    for left, right in pairs:
        if isinstance(left, dict):
            pairs.extend((value, right[key]) for key, value in left.items())
        elif isinstance(left, list):
            pairs.extend(zip(left, right, strict=True))
        elif isinstance(left, bool) != isinstance(right, bool):
            return False
    return True


def spelled(value: Json) -> Json:
    """The value that a text spells, since table cells and the output of commands are always text."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    try:
        return msgspec.json.decode(text.lower() if text in ("True", "TRUE", "False", "FALSE") else text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return text
