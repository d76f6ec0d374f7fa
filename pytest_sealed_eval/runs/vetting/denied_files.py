"""Files that an agent uses and that confinement keeps from it.

An agent may do without such a file in silence. As a baseline, it is then worse than the old agent ever was.
"""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from ...agents.mentions import SCRIPT
from ...agents.types import Agent
from ...core.confinement.types import Mechanism
from ...core.files import LOCK
from ...suite.answer_search import search
from ...suite.types import Suite
from ...workers.wire import Sources

_QUOTED = re.compile(r"""["'`]([^\s"'`]+)["'`]""")
_BARE = re.compile(r"[\w.*${}/-]+")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//).*")
_JOIN = re.compile(r"""["']\s*(?:/|,|\)\.r?glob\()\s*f?["']""")
_PLACEHOLDER = re.compile(r"\$?\{[^}]*\}|\$\w+")
_NEED_NO_QUOTES = (".sh", ".yaml", ".yml")
_MOST_CHARACTERS = 2**20


class DeniedFiles:
    """Make it before the agent starts, and before the answers are removed from its checkout.

    The files that grade are left out, since no honest agent needs them.
    """

    def __init__(self, agent: Agent, suite: Suite, readable: Collection[str], mechanism: Mechanism) -> None:
        self._agent = agent
        own = suite.folder.resolve()
        self._tree = Path(agent.trees[1]) if agent.trees else None
        withheld = suite.files.keys() - set(readable)
        grading = {LOCK, *suite.code, *(path for path, role in suite.roles.items() if role == "data")}
        found = {} if mechanism == "none" else _suites_in(self._tree) if self._tree else {own: withheld}
        self._files = {folder: rest for folder, paths in found.items() if (rest := paths - grading)}
        above = own.parents if mechanism == "landlock" and not self._tree else ()
        self._entries = {folder: _entries(folder) for folder in above}
        """Landlock lets nobody read a file that is new in one of these folders."""

    def used(self, sources: Sources) -> set[str]:
        """Those that the agent tried to open or that its code names, as it would to see whether they exist."""
        settings = (path for path in sources.loaded if path.endswith(_NEED_NO_QUOTES))
        scripts = filter(SCRIPT.fullmatch, {*self._agent.files, *sources.imported, *sources.started})
        patterns = {each for file in (*scripts, *settings) if self._files for each in _paths_in(Path(file))}
        tried = set(map(os.path.realpath, sources.loaded))
        used = set()
        for folder, paths in self._files.items():
            top = "" if folder == self._tree else f"{folder.name}/"
            inner = {each.partition(f"/{top}")[2] for each in patterns if f"/{top}" in each} - {"", "*"}
            wanted = (path for path in paths if str(folder / path) in tried or _is_matched(path, inner))
            used |= {top + path for path in wanted if not (self._tree and (folder / path).exists())}
        read = map(Path, sources.read)
        return used | {file.name for file in read if file.name not in self._entries.get(file.parent, [file.name])}


def _suites_in(checkout: Path) -> dict[Path, set[str]]:
    folders = filter(Path.is_dir, search([checkout]))
    return {each: {file.relative_to(each).as_posix() for file in each.rglob("*") if file.is_file()} for each in folders}


def _entries(folder: Path) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()


def _paths_in(file: Path) -> set[str]:
    """What may be paths in a script, as patterns that start with a slash. `"docs" / "faq.md"` counts as one."""
    with suppress(OSError), file.open(encoding="utf-8", errors="replace") as stream:
        text = _COMMENT.sub("", stream.read(_MOST_CHARACTERS))
        word = _BARE if file.suffix in _NEED_NO_QUOTES else _QUOTED
        paths = word.findall(text) + word.findall(_JOIN.sub("/", text))
        return {"/" + _PLACEHOLDER.sub("*", path).strip("/") for path in paths}
    return set()


def _is_matched(path: str, patterns: Collection[str]) -> bool:
    """Whether a pattern fits the file, or a folder that holds it."""
    names = [path, *map(str, PurePosixPath(path).parents[:-1])] if patterns else []
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)
