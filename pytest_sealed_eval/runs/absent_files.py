"""Storing that a file is absent without storing its name.

An agent may ask whether any text is a file, such as a setting that is either a key or the path of one.
"""

import hashlib
import os
from pathlib import Path, PurePath

_HIDDEN = "?"
"""Starts a name's fingerprint. In a pattern of a file that is there, it would be escaped."""


def hide_names(file: str, root: Path, salt: str) -> str:
    """The path `file` from `root`, with a fingerprint in place of each name that is not on the disk."""
    parts = PurePath(file).parts
    present = next((at for at in range(len(parts)) if not os.path.lexists(root.joinpath(*parts[: at + 1]))), len(parts))
    return "/".join([*parts[:present], *(_fingerprint(name, salt) for name in parts[present:])])


def has_hidden_names(pattern: str) -> bool:
    """Whether it is the path of an absent file, as `hide_names` gives it."""
    return pattern.rpartition("/")[2].startswith(_HIDDEN)


def find_hidden(pattern: str, folder: Path, salt: str) -> list[Path]:
    """What is in `folder` now at a path that `hide_names` gave."""
    found = [folder]
    for part in pattern.split("/"):
        if part.startswith(_HIDDEN):
            found = [path / name for path in found for name in _names_in(path) if _fingerprint(name, salt) == part]
        else:
            found = [path / part for path in found]
    return found


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _fingerprint(name: str, salt: str) -> str:
    """It is only 32 bits long, so that many wrong guesses fit it."""
    return _HIDDEN + hashlib.blake2b(os.fsencode(name), key=salt.encode(), digest_size=4).hexdigest()
