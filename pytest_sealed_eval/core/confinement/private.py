"""The place for temporary files that hold answers, such as copies of hidden tests."""

import os
import stat
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ..errors import Problem, UsageError
from ..files import temporary_folder
from .mechanisms import best_mechanism

_QUIET_TEMPORARY_FOLDER = "/var/tmp"


def private_scratch(stack: ExitStack) -> Path:
    """A new folder in `private_folder`, which lasts as long as `stack`."""
    return Path(temporary_folder(stack, private_folder())).resolve()


def private_folder() -> Path:
    """A folder of this user's that every confined process is denied, whichever run it belongs to.

    Raises `UsageError` if somebody else has taken its name.
    """
    around = tempfile.gettempdir()
    if sys.platform != "linux":
        return Path(around)
    # Landlock would deny every new file beside it, and programs expect to read back what they write to /tmp.
    if around == "/tmp" and best_mechanism() == "landlock" and os.access(_QUIET_TEMPORARY_FOLDER, os.W_OK):
        around = _QUIET_TEMPORARY_FOLDER
    folder = Path(around).resolve() / f"sealed-private-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode):
        advice = "Remove it, or set TMPDIR to a folder of your own."
        raise UsageError(
            Problem("is needed for temporary files, but is no folder of yours", str(folder), advice=advice)
        )
    return folder
