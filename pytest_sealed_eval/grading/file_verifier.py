"""A verifier that is a Python file of `check_*` functions and scores."""

import subprocess
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

from ..core.case import Case
from ..core.errors import Invalid, Problem, did_you_mean
from ..core.record import Check
from ..core.signatures import signature
from .scores import MARK
from .transcript import SPEECH
from .verifier import BoundCheck

ARGUMENTS = ("case", "before", "after", "steps", "reference", "answer", "transcript", "workspace", "usage", "seconds")
"""What a check may ask for, by the names of its parameters."""

_NEED_A_WORLD = ("before", "after", "reference", "workspace")
_MARKS = ("advisory", "axis", "judge")
_NOT_CHECKS = (subprocess.check_call, subprocess.check_output)


class FileVerifier:
    """The checks of `module`, which is the suite's file `path`, in the order of the file.

    Raises `Invalid` if none can fail or score a trial, or if one asks for what the suite cannot give.
    """

    def __init__(
        self,
        module: ModuleType,
        path: str,
        locate: Callable[[BaseException], tuple[str, int] | None],
        *,
        has_world: bool,
        grades_answer: bool,
    ) -> None:
        self.locate = locate
        self._path, self.has_world, self._grades_answer = path, has_world, grades_answer
        self._bound = [
            BoundCheck(_describe(name, function), function)
            for name, function in vars(module).items()
            if _is_check(name, function) or _is_score(name, function)
        ]
        self.checks = tuple(each.check for each in self._bound)
        if problems := list(self._problems()):
            raise Invalid(*problems)

    def checks_for(self, case: Case) -> Sequence[BoundCheck]:
        """All of the file's checks, for every case."""
        return self._bound

    def _problems(self) -> Iterator[Problem]:
        for check, function, _ in self._bound:
            # A judge's function is ours, so its line says nothing about the file.
            code = None if check.judge else getattr(function, "__code__", None)
            line = code.co_firstlineno if code else 0
            if check.range and (check.advisory or check.name.startswith("check_")):
                repair = "A score fails no trial and always gates. Give it a name without check_, and no `advisory`."
                yield Problem(f"{check.name} is both a check and a score", self._path, line, repair)
            for argument in check.arguments:
                if advice := self._why_not(argument):
                    yield Problem(f"{check.name} asks for {argument!r}", self._path, line, advice)
        if all(check.advisory for check in self.checks):
            advice = "Define a function whose name starts with check_, and that is not advisory, or a @score."
            yield Problem("it has no check that can fail a trial", self._path, advice=advice)

    def _why_not(self, argument: str) -> str | None:
        if argument not in ARGUMENTS:
            return did_you_mean(argument, ARGUMENTS) or f"A check may ask for: {', '.join(ARGUMENTS)}."
        if argument in SPEECH and not self._grades_answer:
            return f"In a suite with a world, grade the state. If the {argument} matters too, set `grade_answer: true`."
        if argument in _NEED_A_WORLD and not self.has_world:
            return "This suite has no world, so it has `case`, `answer`, `transcript`, `steps`, `usage` and `seconds`."
        return None


def _is_check(name: str, function: object) -> bool:
    return name.startswith("check_") and callable(function) and function not in _NOT_CHECKS


def _is_score(name: str, function: object) -> bool:
    """A private name is for a judge with a scale that a check calls."""
    return not name.startswith("_") and callable(function) and MARK in getattr(function, "__dict__", ())


def _describe(name: str, function: Callable[..., Any]) -> Check:
    parameters = signature(function).parameters.values()
    arguments = tuple(each.name for each in parameters if each.default is each.empty or each.name in ARGUMENTS)
    marks = {mark: getattr(function, mark) for mark in _MARKS if hasattr(function, mark)}
    return Check(name, arguments, range=getattr(function, MARK, None), **marks)
