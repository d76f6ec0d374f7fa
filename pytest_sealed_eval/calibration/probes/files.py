"""Variations on a reference that edits files."""

import re
from collections.abc import Iterator
from itertools import islice

from ...core.case import Attempt
from ..case_files import code_among, fixture_files, reference_files
from .types import ProbeContext, Variation

MOST_HUNKS = 20
"""How many hunks of one reference are left out, each in a probe of its own."""

_BLANK_OR_COMMENT = re.compile(r"\s*(?:$|#(?:\s|$)|//)")
_PROSE = ("*.md", "*.rst")


def drop_hunk(context: ProbeContext) -> Iterator[Variation]:
    """The reference with one hunk left out. The field is the file's name.

    Hunks that no test could notice are left in: those in tests, their configuration, prose and comments.
    """
    case = context.reference.case
    original, edited = fixture_files(context.suite, case), reference_files(context.suite, case)
    versions = (
        (name, text)
        for name in code_among(edited, ignored=_PROSE)
        for text in _without_each_hunk(original.get(name), edited[name])
    )
    for name, text in islice(versions, MOST_HUNKS):
        files = edited | {name: text}
        # Without its only hunk the reference does nothing, which calibration tries anyway.
        if any(original.get(path) != content for path, content in files.items()):
            yield Variation(name, Attempt(answer=context.reference.attempt.answer, files=files))


def _without_each_hunk(old: str | None, new: str | None) -> Iterator[str | None]:
    """A file's new text with one hunk undone, for each hunk. None stands for a file that does not exist."""
    if old is None or new is None:
        # An empty `__init__.py` is rarely needed.
        if old or new:
            yield old
        return
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    from difflib import SequenceMatcher

    for operation, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        removed, added = old_lines[old_start:old_end], new_lines[new_start:new_end]
        if operation != "equal" and not all(map(_BLANK_OR_COMMENT.match, removed + added)):
            yield "".join(new_lines[:new_start] + removed + new_lines[new_end:])
