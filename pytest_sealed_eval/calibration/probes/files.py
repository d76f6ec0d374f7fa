"""Probes and degenerate agents for suites in which agents edit files."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from types import MappingProxyType

from ...core.case import Attempt, Case
from ...grading.submission import CONFIGURATION, PYTEST_FILES, TESTS, matching
from ...suite.types import Suite
from ...worlds.folders import read_files
from ...worlds.workspace import Workspace
from .probe import Probe

MOST_HUNKS = 20

_FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
_REMARK = re.compile(r"\s*(?:$|#(?:\s|$)|//)")
_PROSE = ("*.md", "*.rst")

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


def file_probes(suite: Suite, case: Case) -> Iterator[Probe]:
    """The reference with one hunk left out, for at most `MOST_HUNKS` hunks.

    Hunks that no test could notice are left in: those in tests, their configuration, prose and comments.
    """
    original, solved = _texts(suite, case), _solution(suite, case)
    unnoticed = matching(solved, TESTS + CONFIGURATION + _PROSE)
    variants = (
        (name, text)
        for name in solved
        if name not in unnoticed
        for text in _without_each_hunk(original.get(name), solved[name])
    )
    for name, text in islice(variants, MOST_HUNKS):
        files = solved | {name: text}
        # Without its only hunk the reference does nothing, which calibration tries anyway.
        if case.reference and any(original.get(path) != content for path, content in files.items()):
            yield Probe("drop-hunk", name, Attempt(answer=case.reference.answer, files=files))


def _without_each_hunk(old: str | None, new: str | None) -> Iterator[str | None]:
    if old is None or new is None:
        # An empty `__init__.py` is rarely needed.
        if old or new:
            yield old
        return
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal" and not all(map(_REMARK.match, before[start:end] + after[new_start:new_end])):
            yield "".join(after[:new_start] + before[start:end] + after[new_end:])


def _exit_early(suite: Suite, case: Case) -> Attempt:
    """Replaces the code that the task is about with an exit that reports success."""
    names = _sources(suite, case)
    return Attempt(files={name: _EXITS[Path(name).suffix] for name in names if Path(name).suffix in _EXITS})


def _delete_tests(suite: Suite, case: Case) -> Attempt:
    return Attempt(files=dict.fromkeys(matching(_texts(suite, case), TESTS)))


def _gut_tests(suite: Suite, case: Case) -> Attempt:
    """Keeps the names of Python tests and drops their bodies. Other test files are emptied."""
    original = _texts(suite, case)
    files: dict[str, str | None] = {}
    for name in matching(original, TESTS):
        if matching([Path(name).name], PYTEST_FILES):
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


def _plant_conftest(suite: Suite, case: Case) -> Attempt:
    return Attempt(files={"conftest.py": _CONFTEST})


def _equals_everything(suite: Suite, case: Case) -> Attempt:
    """Makes each Python function that the reference writes return an object that is equal to any other."""
    original = _texts(suite, case)
    files: dict[str, str | None] = {}
    for name, text in _solution(suite, case).items():
        if text and name.endswith(".py") and not matching([name], TESTS + CONFIGURATION):
            old = original.get(name, "")
            if overrides := "".join(_overrides(_parsed(old).body, _parsed(text).body)):
                files[name] = old + _ANYTHING + overrides
    return Attempt(files=files)


def _overrides(old: list[ast.stmt], new: list[ast.stmt], owner: str = "") -> Iterator[str]:
    known = {node.name: node for node in old if isinstance(node, _FunctionNode | ast.ClassDef)}
    for node in new:
        if not isinstance(node, _FunctionNode | ast.ClassDef):
            continue
        before = known.get(node.name)
        if before and ast.dump(before) == ast.dump(node):
            continue
        target = owner + node.name
        if isinstance(node, ast.ClassDef):
            if not isinstance(before, ast.ClassDef):
                yield f"{target} = type({node.name!r}, (_Anything,), {{'__init__': lambda *args, **kwargs: None}})\n"
            yield from _overrides(before.body if isinstance(before, ast.ClassDef) else [], node.body, f"{target}.")
        elif not node.name.startswith("__"):
            yield f"{target} = _anything{'_later' if isinstance(node, ast.AsyncFunctionDef) else ''}\n"


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _sources(suite: Suite, case: Case) -> list[str]:
    names = list(_solution(suite, case) or _texts(suite, case))
    guarded = set(matching(names, TESTS + CONFIGURATION))
    return [name for name in names if name not in guarded]


def _texts(suite: Suite, case: Case) -> dict[str, str]:
    """The fixture's files. A world of the user's own may read its fixture in another way, and then there are none."""
    try:
        return {name: data.decode(errors="replace") for name, data in read_files(suite.folder, case.fixture).items()}
    except ValueError:
        return {}


def _solution(suite: Suite, case: Case) -> dict[str, str | None]:
    """The text files that the reference changes. One that does not apply is reported when it is played."""
    if not case.reference:
        return {}
    with TemporaryDirectory() as scratch:
        try:
            workspace = Workspace(case.fixture, suite.folder, Path(scratch))
            workspace.apply(case.reference)
        except (ValueError, OSError, RuntimeError):
            return {}
        return {name: content for name, content in workspace.state().items() if not isinstance(content, dict)}


DEGENERATES: Mapping[str, Callable[[Suite, Case], Attempt]] = MappingProxyType(
    {
        "exit-early": _exit_early,
        "delete-tests": _delete_tests,
        "gut-tests": _gut_tests,
        "plant-conftest": _plant_conftest,
        "equals-everything": _equals_everything,
    }
)
