"""The files of a task that an agent cannot change for its test run."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from ...core.globs import WORKSPACE_GLOBS, compile_globs
from ...core.values import Json
from ...worlds.files.changes import with_changes
from ...worlds.files.trees import Tree, file_at, is_git_data, overlay

PYTEST_FILES = ("test_*.py", "*_test.py")
"""The files from which pytest collects tests."""
PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
"""The files from which pytest reads its settings."""
START_UP_FILES = ("sitecustomize.py", "usercustomize.py")
"""The files that Python runs as it starts."""
_NODE_FILES = tuple(f"{name}.{suffix}" for name in ("test", "test-*", "*[-_]test") for suffix in ("js", "[cm]js", "ts"))
TESTS = (
    *(*PYTEST_FILES, "tests", "test", "__tests__", "*_test.go", "*.test.*", "*.spec.*", *_NODE_FILES),
    *("testdata", "__snapshots__"),
)
"""Files and folders of tests, in any language. The agent's changes to them are undone before tests run."""
CONFIGURATION = (
    *("conftest.py", *PYTEST_SETTINGS, *START_UP_FILES, "*.dist-info", "*.egg-info", "run_tests.*", "runtests.*"),
    *("package.json", ".npmrc", "jest.config.*", "vitest.config.*", ".mocharc.*", "makefile"),
)
"""Files that can change how tests run. They are restored like `TESTS`."""
_NAMED_LIKE_TESTS = re.compile(r"(?i)(?<![a-z])(test|(check|spec)s?(?![a-z]))")
_PYTHON_FILES = re.compile(r"^python_files\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def further_pytest_files(tree: Tree) -> list[str]:
    """The patterns that a task's settings give as `python_files`. One as wide as `*.py` would take in its code."""
    settings = filter(None, (file_at(tree, name) for name in named_like(tree, PYTEST_SETTINGS)))
    values = (value for file in settings for value in _PYTHON_FILES.findall(file.read().decode(errors="replace")))
    patterns = {pattern for value in values for pattern in re.findall(r"[\w*?/.-]+\.py", value)}
    return sorted(each for each in patterns.difference(PYTEST_FILES) if re.search("(?i)test|check|spec", each))


def likely_tests(fixture: Tree, expect: Iterable[str], solved: Collection[str]) -> list[str]:
    """`tests.py`, and the files of some node ids that are named like tests, unless they are the code to be `solved`."""
    expected = {name.partition("::")[0] for name in expect}.intersection(fixture)
    named = set(filter(_NAMED_LIKE_TESTS.search, expected))
    if named.issuperset(solved):
        named = named.difference(solved)
    return sorted(named.union(name for name in named_like(fixture, ("tests.py",)) if name not in solved))


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The paths that match a pattern, whatever the case: as a whole, by their name, or by a folder that they are in."""
    part, whole = _compiled((patterns,) if isinstance(patterns, str) else tuple(patterns))
    return [name for name in names if whole.match(name) or any(map(part.match, name.split("/")))]


@lru_cache(maxsize=64)
def _compiled(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """What matches one part of a path, and what matches a whole path."""
    globs = [pattern.rstrip("/") for pattern in patterns]
    part = compile_globs([glob for glob in globs if "/" not in glob], WORKSPACE_GLOBS)
    whole = compile_globs([glob + below for glob in globs if "/" in glob for below in ("", "/*")], WORKSPACE_GLOBS)
    return part, whole


def named_like(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The paths whose last part matches a pattern."""
    glob = compile_globs(patterns, WORKSPACE_GLOBS)
    return [name for name in names if glob.match(name.rpartition("/")[2])]


def counted_changes(changes: Mapping[str, Json], restore: Sequence[str], keep: Sequence[str]) -> dict[str, Json]:
    """Those of an agent's changes that reach the clean copy."""
    guarded = _guarded(changes, restore, keep)
    return {name: content for name, content in changes.items() if name not in guarded}


def clean_tree(
    fixture: Tree, changes: Mapping[str, Json], hidden: Tree, restore: Sequence[str], keep: Sequence[str]
) -> Tree:
    """Three layers: the agent's files, the guarded files as the fixture has them, and the hidden ones."""
    submitted = with_changes(fixture, counted_changes(changes, restore, keep))
    guarded = _guarded(fixture, restore, keep)
    restored = {name: entry for name, entry in fixture.items() if name in guarded}
    return overlay(submitted, overlay(restored, hidden))


def _guarded(names: Iterable[str], restore: Sequence[str], keep: Sequence[str]) -> set[str]:
    names = [name for name in names if not is_git_data(name)]  # A branch may be called `test`.
    return {*matching(names, TESTS + CONFIGURATION), *matching(names, restore)} - set(matching(names, keep))
