"""The few ways in which things go wrong."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from .text import one_line, shorten
from .values import Frozen, Json, as_text, plain


class Problem(Frozen):
    """One thing that blocks: what was found, where, and what to do. `file` is relative to the suite, if in it."""

    message: str
    file: str = ""
    line: int = 0
    advice: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        first_line = f"{place}: {self.message}" if place else self.message
        return f"{first_line}\n  {self.advice}" if self.advice else first_line


class SealedError(Exception):
    """Problems to show to the user, all at once and with no traceback."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = tuple(Problem(each) if isinstance(each, str) else each for each in problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Invalid(SealedError):
    """The suite cannot be trusted: its files, seal, calibration, audit, verifier, world or stored evidence."""


class NotRegradable(Invalid):
    """A stored trial lacks text that its checks need and that nothing can bring back, so resuming is of no use."""


class UsageError(SealedError):
    """The command cannot be carried out as given, for example because of a bad agent spec."""


class Unproven(UsageError):
    """A `git:` agent cannot be run as it was at its commit, so no comparison with it can be decided."""


class Unavailable(Exception):
    """The provider cannot answer now. The trial does not count and starts again, after any `retry_after` seconds."""

    def __init__(
        self, message: str = "the provider is unavailable", retry_after: float | None = None, waited: float = 0
    ) -> None:
        super().__init__(message)
        self.waited = waited
        """The seconds of patience that have already been spent on it."""
        self.retry_after = retry_after


class NoUser(Exception):
    """The simulated user gave no message. The trial has no verdict or, with an `outage`, starts again."""

    def __init__(self, message: str, outage: Unavailable | None = None) -> None:
        super().__init__(message)
        self.outage = outage


class NoAnswer(Exception):
    """A command, service or model gave no usable answer. The trial fails, and our traceback would tell nobody why."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Advice that names the closest known word, or nothing."""
    from difflib import get_close_matches

    known, word = list(known), word.lower()
    close = get_close_matches(word, known, n=1)
    if not close and len(word) > 2:
        close = [each for each in known if word in each.lower()]
    return f"Did you mean {close[0]!r}?" if close else ""


def shown(value: Json) -> str:
    """A value as a message names it: a scalar on one short line, and a list or mapping by its kind."""
    match value:
        case None:
            return "nothing"
        case dict():
            return "a mapping"
        case list():
            return "a list"
        case str():
            return repr(one_line(value, 60))
    return one_line(as_text(value), 60)


def require_format(found: int, newest: int, file: str) -> None:
    """Raise `Invalid` for a lock, run or ledger that only a later release can read."""
    if found > newest:
        message = f"has format {found}, and this release reads format {newest}"
        raise Invalid(Problem(message, file, advice="Upgrade: pip install --upgrade pytest-sealed-eval"))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        advice = f"Install it: pip install 'pytest-sealed-eval[{extra}]'"
        raise UsageError(Problem(f"this needs the {extra!r} extra ({error})", advice=advice)) from None


def describe(error: BaseException, most: int = 2000) -> str:
    """An exception from the user's code as storable text: its type and its message."""
    try:
        message = str(error)
    except Exception:
        message = ""
    text: str = plain(f"{type(error).__name__}: {shorten(message, most)}" if message else type(error).__name__)
    return text


class Finding(Frozen):
    """Something to tell the user about a suite or a run. `kind` is a stable name, and `message` one sentence."""

    kind: str
    message: str
    advice: str = ""
    cases: tuple[str, ...] = ()
