"""Variations on a reference that edits files."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ....core.case import Attempt, Case
from ....core.python_source import parse_python
from ....core.text import one_line
from ....core.values import Json
from ....suite.types import Suite
from ...case_files import code_among, fixture_files, reference_changes, reference_files
from ..types import ProbeContext, Variation

MOST_HUNKS = 20
"""How many hunks of one reference are left out, each in a probe of its own."""

_BLANK_OR_COMMENT = re.compile(r"\s*(?:$|#(?:\s|$)|//)")
_BLOCK_COMMENT = re.compile(r"^[ \t]*/\*.*?\*/\s*", re.MULTILINE | re.DOTALL)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_PROSE = ("*.md", "*.rst", "*.adoc", "changelog.txt", "changes.txt")
_LONGEST_WHOLE_FILE = 200
"""A longer file is shown as a diff."""


class _Undone(NamedTuple):
    """A file's text without one hunk, or None if the file is then gone, and words for that."""

    text: str | None
    hunk: str


def drop_hunk(context: ProbeContext) -> Iterator[Variation]:
    """The reference with one hunk left out. The field is the file's name.

    Hunks that no test could notice are left in: those in tests, their configuration, prose, comments and docstrings.
    """
    suite, case = context.suite, context.reference.case
    original, changes = fixture_files(suite, case), reference_changes(suite, case)
    edited = reference_files(suite, case)
    versions = (
        (name, undone)
        for name in code_among(edited, ignored=_PROSE)
        for undone in _without_each_hunk(name, original.get(name), edited[name])
    )
    for name, (text, hunk) in islice(versions, MOST_HUNKS):
        has_mode = isinstance(changes[name], dict) and text is not None
        files = changes | {name: changes[name] | {"text": text} if has_mode else text}
        # Without its only hunk the reference does nothing, which calibration tries anyway.
        if any(original.get(path) != content for path, content in files.items()):
            attempt = Attempt(answer=context.reference.attempt.answer, files=files)
            yield Variation(name, attempt, f"{name} {hunk}")


def as_diff(suite: Suite, case: Case, attempt: Attempt) -> Attempt:
    """An attempt that leaves the same files, written for people: a `patch` stands for its edits to long files.

    Where the reference is a script, it is that script and what differs from its work.
    """
    if not attempt.files or attempt.patch or attempt.run:
        return attempt
    before: Mapping[str, Json] = fixture_files(suite, case)
    files, run = attempt.files, case.reference.run if case.reference else ""
    changes = reference_changes(suite, case) if run else {}
    if changes and changes.keys() <= files.keys():
        files = {name: content for name, content in files.items() if (name, content) not in changes.items()}
        before, attempt = changes, replace(attempt, run=run)
    diffs = {
        name: _unified_diff(name, old, new)
        for name, new in files.items()
        if isinstance(new, str) and len(new) > _LONGEST_WHOLE_FILE and isinstance(old := before.get(name), str)
    }
    whole = {name: content for name, content in files.items() if name not in diffs}
    return replace(attempt, files=whole, patch="".join(diffs.values()))


def _unified_diff(name: str, old: str, new: str) -> str:
    from difflib import unified_diff

    ending = "\t" if " " in name else ""
    lines = unified_diff(_LINE.findall(old), _LINE.findall(new), f"a/{name}{ending}", f"b/{name}{ending}", n=2)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _without_each_hunk(name: str, old: str | None, new: str | None) -> Iterator[_Undone]:
    """A file's new text with one hunk undone, for each hunk. None stands for a file that does not exist."""
    if old is None or new is None:
        # An empty `__init__.py` is rarely needed.
        if _code(name, old or new or "") != _code(name, ""):
            yield _Undone(old, "is not deleted" if new is None else "is not created")
        return
    from difflib import SequenceMatcher

    old_lines, new_lines, code = _LINE.findall(old), _LINE.findall(new), _code(name, new)
    for operation, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        removed, added = old_lines[old_start:old_end], new_lines[new_start:new_end]
        significant = [line for line in added + removed if not _BLANK_OR_COMMENT.match(line)]
        if operation == "equal" or not significant:
            continue
        text = "".join(new_lines[:new_start] + removed + new_lines[new_end:])
        if _code(name, text) != code:
            yield _Undone(text, f"lacks the change at line {new_start + 1} ({one_line(significant[0].strip(), 60)})")


def _code(name: str, text: str) -> str:
    """What is left of a file without Python's docstrings and layout, or without comments that span lines."""
    if not name.endswith((".py", ".pyi")):
        return _BLOCK_COMMENT.sub("", text)
    with suppress(SyntaxError, ValueError, RecursionError):
        tree = parse_python(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                node.body = [statement for statement in node.body if not _is_docstring(statement)]
        return ast.dump(tree)
    return text


def _is_docstring(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant(value=str())):
            return True
    return False
