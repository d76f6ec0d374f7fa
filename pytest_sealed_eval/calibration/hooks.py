"""Degenerate agents and probes that hooks add. Nothing that they do can change a verdict."""

from collections.abc import Callable, Container, Iterator
from copy import deepcopy
from typing import TypeVar

from msgspec import convert

from ..core.case import Attempt, Case
from ..core.errors import Finding, describe
from ..core.text import one_line
from ..core.values import plain
from .types import Extensions

_Made = TypeVar("_Made")


class GuardedExtensions:
    """The extensions, made safe to call: one that raises or returns something else is reported instead.

    One whose name is `taken` is left out, and reported too.
    """

    def __init__(self, extensions: Extensions, taken: Container[str]) -> None:
        self._errors = {
            name: "its name is taken" for name in (*extensions.degenerates, *extensions.probes) if name in taken
        }
        self.degenerates = {
            name: self._guarded(name, lambda case, make=make: _checked(make(case)), Attempt())
            for name, make in extensions.degenerates.items()
            if name not in taken
        }
        self.probes: dict[str, Callable[[Case], list[Attempt]]] = {
            name: self._guarded(name, lambda case, make=make: list(map(_checked, make(case))), [])
            for name, make in extensions.probes.items()
            if name not in taken
        }

    def findings(self) -> Iterator[Finding]:
        """One for each extension that has not worked so far."""
        for name, error in self._errors.items():
            message = f"{one_line(name)}, which a hook adds, does not work: {one_line(error, 200)}"
            yield Finding("hook-error", message, "Repair the plugin or the conftest.py that adds it.")

    def _guarded(self, name: str, make: Callable[..., _Made], otherwise: _Made) -> Callable[[Case], _Made]:
        def guarded(case: Case) -> _Made:
            try:
                return make(deepcopy(case))
            except Exception as error:
                self._errors.setdefault(name, describe(error))
                return otherwise

        return guarded


def _checked(attempt: object) -> Attempt:
    if not isinstance(attempt, Attempt):
        raise TypeError(f"it gave {type(attempt).__name__}, not an Attempt")
    return convert(plain(attempt), Attempt)
