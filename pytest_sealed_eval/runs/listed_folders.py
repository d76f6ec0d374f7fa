"""The names in the folders that an agent has listed, and which of them are only output."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from ..core.files import TEMPORARY_SUFFIX, is_ignored
from ..core.values import plain
from ..workers.uses import in_project
from .header import AgentIdentity

_NUMBER = re.compile(r"(?<![0-9a-f-])[a-f-]*\d[0-9a-f-]*")
"""A count, a date, a hash or a UUID."""
_JOURNAL = re.compile(r"-(journal|wal|shm)$")


def names_in(folder: Path) -> tuple[str, ...]:
    """What a folder holds, without what Python, pytest, git, SQLite and this package keep there."""
    try:
        names = set(os.listdir(folder))
    except OSError:
        return ()
    journals = {name for name in names if _JOURNAL.search(name) and _JOURNAL.sub("", name) in names}
    kept = (name for name in names - journals if in_project(name) and not is_ignored(name))
    return tuple(sorted(str(plain(name)) for name in kept if not name.endswith(TEMPORARY_SUFFIX)))


def unnumbered(path: str) -> str:
    """The path with `#` for each number. A trial that is killed has no time to say which ones it has used."""
    return _NUMBER.sub("#", path)


def come_or_gone(then: AgentIdentity, folder: str, now: Collection[str], ours: Collection[str]) -> Iterator[str]:
    """In words, how the names in a listed folder differ `now`, but for the agent's output and the paths in `ours`."""
    outputs = set(then.outputs)
    before = set(then.folders[folder])
    for name in sorted(before.symmetric_difference(now)):
        path = PurePosixPath(folder, name)
        if unnumbered(str(path)) not in outputs and str(path) not in ours and str(path) not in then.files:
            kind = path.with_name(f"*{path.suffix}")
            change = "gone" if name in before else "new"
            yield f"{kind} ({name} is {change})" if path.suffix else f"{path} ({change})"
