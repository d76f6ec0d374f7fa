"""Letting ordinary agents work where Landlock denies what is new in the home folder or the temporary one."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from ..core.confinement.types import Confinement

STANDARD_HOME_FOLDERS = (".cache", ".config", ".local")
"""Libraries make these on first use, which on a new machine would be too late."""


def prepare_folders(confinement: Confinement, scratch: str) -> str:
    """Make the folders that must exist beforehand. Returns one in `scratch` to serve as TMPDIR, if the usual cannot.

    That one has a link to each entry of the usual one.
    """
    closed = confinement.closed_folders()
    home, usual = Path(os.path.realpath(os.path.expanduser("~"))), Path(tempfile.gettempdir()).resolve()
    for name in STANDARD_HOME_FOLDERS if home in closed else ():
        with suppress(OSError):
            (home / name).mkdir(mode=0o700)
    if usual not in closed:
        return ""
    temporary = tempfile.mkdtemp(dir=scratch, prefix="")
    with suppress(OSError):
        for entry in usual.iterdir():
            if not entry.name.startswith("sealed-"):
                Path(temporary, entry.name).symlink_to(entry)
    return temporary
