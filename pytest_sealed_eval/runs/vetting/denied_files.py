"""Files that an agent uses and that confinement keeps from it.

An agent may do without such a file in silence. As a baseline, it is then worse than the old agent ever was.
"""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from ...agents.mentions import SCRIPT
from ...agents.types import Agent
from ...core.confinement.types import Confinement
from ...core.files import LOCK, MARKER
from ...suite.answer_search import search
from ...suite.types import Suite
from ...workers.closed_folders import STANDARD_HOME_FOLDERS
from ...workers.wire import Sources

_QUOTED = re.compile(r"""["'`]([^\s"'`]+)["'`]""")
_BARE = re.compile(r"[\w.*${}/-]+")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//).*")
_JOIN = re.compile(r"""["']\s*(?:/|,|\)\.r?glob\()\s*f?["']""")
_START = re.compile(r"""(?:(?<=[\w)])\s*/\s*|Path\(|path\.join\(\w+,\s*)["'](?=\w)""")
"""What shows that the text after it is a path, even if it is one word."""
_PLACEHOLDER = re.compile(r"\$?\{[^}]*\}|\$\w+")
_NEED_NO_QUOTES = (".sh", ".yaml", ".yml")
_MOST_CHARACTERS = 2**20


class DeniedFiles:
    """Make it before the agent starts, and before the answers are removed from its checkout.

    The files that grade are left out, since no honest agent needs them.
    """

    def __init__(self, agent: Agent, suite: Suite, readable: Collection[str], confinement: Confinement) -> None:
        self._agent, self._readable = agent, set(readable)
        self._grading = {LOCK, *suite.code, *(path for path, role in suite.roles.items() if role == "data")}
        self._checkout = Path(agent.trees[1]) if agent.trees else None
        hidden = confinement.hidden if confinement.mechanism != "none" else ()
        self._suites = [Path(folder) for folder in hidden if os.path.exists(os.path.join(folder, MARKER))]
        self._before_removal: dict[Path, set[str]] = {}
        if self._checkout and hidden:
            self._before_removal = {each: _files_in(each) for each in search([self._checkout]) if each.is_dir()}
        self._entries = {folder: _entries(folder) for folder in confinement.closed_folders()}
        """Landlock lets nobody read what is new in one of these folders."""
        self._home = Path(os.path.realpath(os.path.expanduser("~")))
        if self._home in self._entries:
            self._entries[self._home].update(STANDARD_HOME_FOLDERS)

    def used(self, sources: Sources) -> set[str]:
        """Those that the agent tried to open or that its code names, as it would to see whether they exist."""
        settings = (path for path in sources.loaded if path.endswith(_NEED_NO_QUOTES))
        scripts = filter(SCRIPT.fullmatch, {*self._agent.files, *sources.imported, *sources.started, *sources.loaded})
        patterns = {each for file in (*scripts, *settings) if self._suites for each in _paths_in(Path(file))}
        tried = set(map(os.path.realpath, sources.loaded))
        used = set()
        for folder in (*self._suites, *self._before_removal):
            top = "" if folder == self._checkout else f"{folder.name}/"
            inner = _patterns_under(top, patterns)
            if inner or any(path.startswith(f"{folder}{os.sep}") for path in tried):
                denied = self._denied_in(folder)
                used |= {top + path for path in denied if str(folder / path) in tried or _is_matched(path, inner)}
        opened = {*sources.read, *filter(os.path.isfile, tried), *filterfalse(os.path.isdir, sources.made)}
        if sources.started and sources.unseen and self._home in self._entries:  # What it opens is then not seen.
            parts = {part for pattern in patterns for part in pattern.split("/")}
            opened.update(str(self._home / name) for name in _entries(self._home) & parts if not name.endswith(".log"))
        return used | {name for path in opened if self._entries for name in self._new_entries(Path(path).resolve())}

    def _new_entries(self, file: Path) -> list[str]:
        """The name of the file, or of a folder that holds it, if that is new where Landlock denies what is new."""
        watched = [each for each in (file, *file.parents[:-1]) if each.parent in self._entries]
        new = (each.name for each in watched if each.name not in self._entries[each.parent])
        return [name for name in new if not name.startswith("sealed-")]  # The run makes its own before it confines.

    def _denied_in(self, folder: Path) -> set[str]:
        if folder in self._before_removal:
            return self._before_removal[folder] - _files_in(folder) - self._grading
        return _files_in(folder) - self._readable - self._grading


def _files_in(folder: Path) -> set[str]:
    files = (file for file in folder.rglob("[!.]*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder).as_posix() for file in files}


def _patterns_under(top: str, patterns: Collection[str]) -> set[str]:
    """What the patterns name in a folder. If one is the path of that folder, any other may be joined to it."""
    inner = {each.partition(f"/{top}")[2] for each in patterns}
    if top and any(f"{each[1:]}/".endswith(f"/{top}") for each in patterns):
        inner |= {each[1:] for each in patterns}
    return {each for each in inner if each.strip("*/")}


def _entries(folder: Path) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()


def _paths_in(file: Path) -> set[str]:
    """What may be paths in a script, as patterns that start with a slash. `"docs" / "faq.md"` counts as one."""
    with suppress(OSError), file.open(encoding="utf-8", errors="replace") as stream:
        text = _COMMENT.sub("", stream.read(_MOST_CHARACTERS))
        word = _BARE if file.suffix in _NEED_NO_QUOTES else _QUOTED
        paths = word.findall(text) + word.findall(_START.sub('"*/', _JOIN.sub("/", text)))
        return {"/" + _PLACEHOLDER.sub("*", path).strip("/") for path in paths}
    return set()


def _is_matched(path: str, patterns: Collection[str]) -> bool:
    """Whether a pattern fits the file, or a folder that holds it."""
    names = [path, *map(str, PurePosixPath(path).parents[:-1])] if patterns else []
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)
