"""Recognising the machine's own trouble: a full disk or quota, too many open files, or no memory to start a process."""

import errno
import re
from pathlib import Path

_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM}
_IN_WORDS = (
    r"no space left on device|dis[ck] quota exceeded|too many open files|cannot allocate memory"
    r"|database or disk is full|not enough space on the disk|can't start new thread|cannot fork"
    r"|fork: (retry: )?resource temporarily unavailable|(\[errno 27\]|write error:) file too large"
    r"|\b(ENOSPC|EDQUOT|EFBIG|EMFILE|ENFILE|ENOMEM)\b"
)
_LEAST_FREE_BYTES = 2**16


def is_machine_trouble(error: BaseException) -> bool:
    """Whether an exception is the system's refusal of a resource, or passes on another program's report of one."""
    if isinstance(error, OSError) and error.errno in _ERRNOS:
        return True
    if isinstance(error, LookupError | ValueError | AssertionError):
        return False  # These quote the data that they were given, which may be about such trouble.
    reports = [*error.args, getattr(error, "stderr", None), getattr(error, "output", None)]
    texts = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in reports]
    return any(isinstance(text, str) and trouble_in(text) for text in texts)


def trouble_in(text: str) -> str | None:
    """The words in which a program's output reports the machine's trouble, if it does."""
    found = re.search(_IN_WORDS, text, re.IGNORECASE)
    return found[0] if found else None


def full_disk(folder: Path) -> str | None:
    """A message if the disk that holds `folder` is full. Programs often swallow the errors that this causes."""
    import shutil

    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return None
    is_full = usage.total > 0 and usage.free < _LEAST_FREE_BYTES  # Some file systems report no size at all.
    return f"no space left on device: {folder}" if is_full else None
