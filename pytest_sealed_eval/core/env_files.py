"""Finding and reading a project's `.env` files."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dotenv.parser import Binding

_ENV_FILE = re.compile(r"(\.env([._-].*|rc)?|.*\.env|\.flaskenv|\.dev\.vars|secrets\.toml)")
_TEMPLATE = re.compile(r"example|sample|template|\.dist$")
_OTHERS_FOLDERS = {"node_modules", "site-packages", "venv", "__pycache__"}
_MOST_FOLDERS = 300


def is_env_file(name: str) -> bool:
    """Whether a file of this name holds real variables, unlike a template such as `.env.example`."""
    return bool(_ENV_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def find_env_files(root: Path, folders: Iterable[Path] = ()) -> list[Path]:
    """The `.env` files in and above `root` and `folders`, and those in the nearest folders below `root`.

    What a command reads cannot be seen, so these are taken whether or not an agent opens them.
    """
    below = [root]
    for folder in islice(below, _MOST_FOLDERS):  # The list grows as it is read, level by level.
        below += [Path(entry) for entry in _entries(folder) if _is_own_folder(entry)]
    return env_files_around([root, *folders, *below[:_MOST_FOLDERS]])


def env_files_around(folders: Iterable[Path]) -> list[Path]:
    """The `.env` files in some folders and in all those above them, where `load_dotenv` also looks."""
    searched = dict.fromkeys(each for folder in folders for each in (folder, *folder.parents))
    return [Path(entry) for folder in searched for entry in _entries(folder) if is_env_file(entry.name)]


def env_variables(path: Path) -> list[tuple[str, str]]:
    """Each name with its value, both with other variables filled in and as written. Raises `OSError`."""
    from dotenv.main import resolve_variables

    written = [(each.key, each.value) for each in _statements(path) if each.key and each.value]
    expanded = [(name, value) for name, value in resolve_variables(written, override=True).items() if value]
    return expanded + written


def env_assignments(path: Path) -> Iterator[tuple[str, str]]:
    """Each name with the whole text that assigns to it, over however many lines. Raises `OSError`."""
    for statement in _statements(path):
        # Another program may read what python-dotenv cannot, so each line of that counts by itself.
        written = statement.original.string
        for text in map(str.strip, written.splitlines() if statement.error else [written]):
            if "=" in text and not text.startswith("#"):
                assignment = text.removeprefix("export ")
                yield assignment.partition("=")[0].strip(), assignment


def _statements(path: Path) -> list["Binding"]:
    # `dotenv_values` would log each line that it cannot read, and keep only the last value of a name.
    from dotenv.parser import parse_stream

    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return list(parse_stream(stream))


def _is_own_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".") and entry.name not in _OTHERS_FOLDERS


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
