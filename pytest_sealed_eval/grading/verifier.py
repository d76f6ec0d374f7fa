"""A verifier's checks, found and inspected once."""

import ast
import subprocess
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.case import Case
from ..core.errors import Invalid, Problem, did_you_mean
from ..core.record import Check
from ..core.signatures import signature
from ..core.values import Json
from ..suite.types import Config
from . import builtins

if TYPE_CHECKING:
    from ..suite.code import SealedCode

ARGUMENTS = ("case", "before", "after", "steps", "reference", "answer", "workspace")


class Verifier(NamedTuple):
    """`locate` gives the sealed file and line of an exception; `explain` says why a check returned False."""

    checks: tuple[tuple[Check, Callable[..., Any]], ...]
    locate: Callable[[BaseException], tuple[str, int] | None] = lambda error: None
    explain: Callable[[Case, Json], str] = lambda case, answer: "returned False"


def builtin_verifier(name: str) -> Verifier:
    compare = getattr(builtins, name)
    only = (Check(name, ("case", "answer")), lambda case, answer: compare(answer, case.expected))
    return Verifier((only,), explain=lambda case, answer: builtins.explain(name, answer, case.expected))


def sealed_verifier(code: "SealedCode", config: Config) -> Verifier:
    """The `check_*` functions of the suite's verifier, in the order of the file. Raises `Invalid`."""
    checks, problems = [], []
    for name, function in vars(code.module(config.verifier)).items():
        if (
            not name.startswith("check_")
            or not callable(function)
            or function in (subprocess.check_call, subprocess.check_output)
        ):
            continue
        parameters = signature(function).parameters.values()
        arguments = tuple(each.name for each in parameters if each.default is each.empty or each.name in ARGUMENTS)
        marks = {mark: getattr(function, mark) for mark in ("advisory", "axis", "judge") if hasattr(function, mark)}
        checks.append((Check(name, arguments, **marks), function))
        line = getattr(getattr(function, "__code__", None), "co_firstlineno", 0) if "judge" not in marks else 0
        for argument in arguments:
            if advice := _objection(argument, config):
                problems.append(Problem(f"{name} asks for {argument!r}", config.verifier, line, advice))
    if all(check.advisory for check, _ in checks):
        advice = "Define a function whose name starts with check_, and that is not advisory."
        problems.append(Problem("it has no check that can fail a trial", config.verifier, advice=advice))
    if problems:
        raise Invalid(*problems)
    return Verifier(tuple(checks), code.locate)


def _objection(argument: str, config: Config) -> str | None:
    if argument not in ARGUMENTS:
        return did_you_mean(argument, ARGUMENTS) or f"A check may ask for: {', '.join(ARGUMENTS)}."
    if argument == "answer" and not config.grades_answer:
        return "In a suite with a world, grade the state. If the answer matters too, set `grade_answer: true`."
    if argument not in ("case", "answer") and config.world is None:
        return "This suite has no world, so there is only `case` and `answer`."
    return None


def rewrite_asserts(tree: ast.Module, source: bytes, path: str) -> None:
    """Give asserts pytest's messages."""
    if any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        from _pytest.assertion import rewrite

        rewrite.rewrite_asserts(tree, source, path, None)
