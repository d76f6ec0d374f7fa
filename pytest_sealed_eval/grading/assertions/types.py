"""What a kind of assertion is."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...core.case import Assertion
from ...core.record import Check

Observation = tuple[bool, str]
"""Whether an assertion holds, before any `not-`, and what was found. With an empty text, the answer is quoted."""


class Undecided(Exception):
    """It is not known whether an assertion holds. That is a verifier error, so it passes neither way."""


class AssertionCheck(Check):
    """The assertions of one name. Unlike a verifier's check, it grades only some `cases`."""

    cases: frozenset[str] = frozenset()


def judge_calls(checks: Iterable[Check], case: str) -> int:
    """How many times judges are asked to grade one record of a case."""
    return sum(len(each.judges) for each in checks if not isinstance(each, AssertionCheck) or case in each.cases)


class Kind(NamedTuple):
    """One row of the table.

    `test` takes the assertion and the `arguments` of a check. `must` completes "must ..." before the value, and `shape`
    is the value's type. `validate` raises `ValueError` for a value or an option that could not be used.
    """

    test: Callable[..., Observation]
    must: str
    shape: object
    options: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ("answer",)
    validate: Callable[[Assertion], object] = lambda assertion: None
    is_text: bool = False
    """The value is text or a list of texts, so 1.10 in a file stays as it was typed."""
    takes_list: bool = False
    """In place of one text, it takes several."""
    names_tools: bool = False
    """The value is a tool or several, and `args` has their parameters."""
    searches: bool = False
    """Under `not-`, it is put to each of the agent's replies in a conversation."""
    needs_value: bool = True
    takes_expected: bool = False
    """Written without a value, it takes the case's `expected`."""
    may_hang: Callable[[Assertion], bool] = lambda assertion: False
    """Whether only a worker, which can be killed, may run it."""
