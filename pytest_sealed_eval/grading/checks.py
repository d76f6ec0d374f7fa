"""What a verifier's author can say about a check, and from inside one."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, get_args

from ..core.record import Axis
from ..core.values import Json, plain

CheckFunction = TypeVar("CheckFunction", bound=Callable[..., Any])

WORDED = ContextVar("worded", default=True)
"""Whether anybody will read why a check fails now. Wording that can take longer than the check."""
REMARKS: ContextVar[dict[str, Json]] = ContextVar("remarks")
"""Where `remark` keeps its values. `grade` sets it before each check."""


def check(*, advisory: bool = False, axis: Axis = "judgment") -> Callable[[CheckFunction], CheckFunction]:
    """Describe a `check_*` function.

    An `advisory` check is reported but never fails a trial. `axis="evidence"` marks a check on what reached the agent,
    as opposed to what the agent made of it.
    """
    if axis not in get_args(Axis):
        raise ValueError(f"axis is {axis!r}; expected one of {', '.join(get_args(Axis))}")

    def mark(function: CheckFunction) -> CheckFunction:
        vars(function).update(advisory=advisory, axis=axis)
        return function

    return mark


def remark(name: str, value: Json) -> None:
    """Keep a JSON value with the grade that is being made. Outside grading it does nothing."""
    REMARKS.get({})[name] = plain(value)
