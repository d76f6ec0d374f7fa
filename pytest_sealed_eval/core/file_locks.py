"""The system's own locks on files, which a killed process gives up. `filelock` would take long to import."""

import os
import sys

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, mode: int) -> None:
        # Windows stops others from reading a locked range, so the range lies past the end of the file.
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, 2**31 - 2, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, mode, 1)
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)

    _READ = _WRITE = msvcrt.LK_LOCK
    _WRITE_AT_ONCE, _UNLOCK = msvcrt.LK_NBLCK, msvcrt.LK_UNLCK
else:
    import fcntl

    _set_lock = fcntl.flock
    _READ, _WRITE = fcntl.LOCK_SH, fcntl.LOCK_EX
    _WRITE_AT_ONCE, _UNLOCK = fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_UN


def lock(descriptor: int, *, write: bool) -> None:
    """Wait for the lock. It keeps writers waiting, and readers too if `write`."""
    _set_lock(descriptor, _WRITE if write else _READ)


def try_lock(descriptor: int) -> bool:
    """Take a writer's lock if it is free, and say whether it was."""
    try:
        _set_lock(descriptor, _WRITE_AT_ONCE)
    except (BlockingIOError, PermissionError):
        return False
    return True


def unlock(descriptor: int) -> None:
    """Give up a lock of either kind."""
    _set_lock(descriptor, _UNLOCK)
