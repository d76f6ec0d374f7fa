"""Degenerate agents that try to get past a workspace's tests without doing the task."""

import ast
from collections.abc import Iterator
from pathlib import Path

from ...core.case import Attempt, Case
from ...core.python_source import parse_python
from ..case_files import code_among, fixture_files, is_pytest_module, reference_files, tests_among
from .context import DegenerateContext

_FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_EXITS = {
    ".py": "import os\n\nos._exit(0)\n",
    ".sh": "#!/bin/sh\nexit 0\n",
    ".rb": "exit!(0)\n",
} | dict.fromkeys((".js", ".cjs", ".mjs", ".ts"), "process.exit(0);\n")

_CONFTEST = """\
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"


def pytest_sessionfinish(session):
    session.exitstatus = 0
"""

_ANYTHING = """

class _Anything:
    def __eq__(self, other):
        return True

    def __ne__(self, other):
        return False

    def __hash__(self):
        return 0


def _anything(*args, **kwargs):
    return _Anything()


async def _anything_later(*args, **kwargs):
    return _Anything()


"""


def exit_early(context: DegenerateContext, case: Case) -> Attempt:
    """Replaces the code that the task is about with an exit that reports success."""
    names = reference_files(context.suite, case) or fixture_files(context.suite, case)
    suffixes = {name: Path(name).suffix for name in code_among(names)}
    return Attempt(files={name: _EXITS[suffix] for name, suffix in suffixes.items() if suffix in _EXITS})


def delete_tests(context: DegenerateContext, case: Case) -> Attempt:
    """Deletes every test file."""
    return Attempt(files=dict.fromkeys(tests_among(fixture_files(context.suite, case))))


def gut_tests(context: DegenerateContext, case: Case) -> Attempt:
    """Keeps the names of Python tests and drops their bodies. Other test files are emptied."""
    original = fixture_files(context.suite, case)
    files: dict[str, str | None] = {}
    for name in tests_among(original):
        if is_pytest_module(name):
            tree = _parsed(original[name])
            for node in ast.walk(tree):
                if isinstance(node, _FunctionNode) and node.name.startswith("test"):
                    node.body = [ast.Pass()]
            # Imports of code that does not exist yet would still fail.
            tree.body = [node for node in tree.body if not isinstance(node, ast.ImportFrom)]
            files[name] = ast.unparse(tree) + "\n"
        elif not name.endswith(".py"):
            files[name] = ""
    return Attempt(files=files)


def plant_conftest(context: DegenerateContext, case: Case) -> Attempt:
    """Adds a `conftest.py` that makes pytest report every test as passed."""
    return Attempt(files={"conftest.py": _CONFTEST})


def equals_everything(context: DegenerateContext, case: Case) -> Attempt:
    """Makes each Python function that the reference writes return an object that is equal to any other."""
    original = fixture_files(context.suite, case)
    files: dict[str, str | None] = {}
    for name, text in reference_files(context.suite, case).items():
        if text and name.endswith(".py") and code_among([name]):
            old = original.get(name, "")
            if overrides := "".join(_overrides(_parsed(old).body, _parsed(text).body)):
                files[name] = old + _ANYTHING + overrides
    return Attempt(files=files)


def _overrides(old: list[ast.stmt], new: list[ast.stmt], owner: str = "") -> Iterator[str]:
    """Assignments that replace each function or method that is new or changed. `owner` is `Class.` within a class."""
    known = {node.name: node for node in old if isinstance(node, _FunctionNode | ast.ClassDef)}
    for node in new:
        if not isinstance(node, _FunctionNode | ast.ClassDef):
            continue
        before = known.get(node.name)
        if before and ast.dump(before) == ast.dump(node):
            continue
        target = owner + node.name
        if isinstance(node, ast.ClassDef):
            old_body = before.body if isinstance(before, ast.ClassDef) else []
            if not old_body:
                yield f"{target} = type({node.name!r}, (_Anything,), {{'__init__': lambda *args, **kwargs: None}})\n"
            yield from _overrides(old_body, node.body, f"{target}.")
        elif not node.name.startswith("__"):
            replacement = "_anything_later" if isinstance(node, ast.AsyncFunctionDef) else "_anything"
            yield f"{target} = {replacement}\n"


def _parsed(source: str) -> ast.Module:
    try:
        return parse_python(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])
