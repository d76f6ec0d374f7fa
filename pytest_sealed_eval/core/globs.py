"""Globs over relative paths with forward slashes.

The two dialects below are part of what a lock means: a change to either would alter a sealed suite's cases or verdicts.
"""

import fnmatch
import re
from collections.abc import Iterable

from .values import Frozen


class GlobDialect(Frozen):
    """What the signs of a glob mean, as regular expressions. `character_set` says which brackets are no plain text."""

    wildcards: dict[str, str]
    character_set: str
    ignore_case: bool


SUITE_GLOBS = GlobDialect(
    wildcards={"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"},
    character_set=r"\[!?[\w-]+\]",
    ignore_case=False,
)
"""For files of rows, where a match too many would add cases: only `**` crosses folders."""

WORKSPACE_GLOBS = GlobDialect(
    wildcards={"**": ".*", "*": ".*", "?": "."},
    character_set=r"\[!?+\]?+[^\]]*\]",
    ignore_case=True,
)
"""For a workspace's tests, where a match too few would let an agent edit one: `*` crosses folders, as in `fnmatch`."""


def compile_globs(globs: Iterable[str], dialect: GlobDialect) -> re.Pattern[str]:
    """A pattern that matches a whole path if any of `globs` does. With no globs it matches nothing."""
    alternatives = [_translate(glob, dialect) + r"\Z" for glob in globs]
    flags = re.DOTALL | (re.IGNORECASE if dialect.ignore_case else re.NOFLAG)
    return re.compile("|".join(alternatives) or "(?!)", flags)


def _translate(glob: str, dialect: GlobDialect) -> str:
    token_pattern = "|".join([*map(re.escape, dialect.wildcards), dialect.character_set, "."])
    pieces = []
    for token in re.findall(token_pattern, glob, re.DOTALL):
        if token in dialect.wildcards:
            pieces.append(dialect.wildcards[token])
        elif len(token) > 1:
            anchored = fnmatch.translate(token)
            pieces.append(anchored[: -len(r"\Z")])
        else:
            pieces.append(re.escape(token))
    return "".join(pieces)
