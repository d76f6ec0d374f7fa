"""Ending a process together with everything that it started."""

import os
import signal
import sys
from contextlib import suppress


def end_tree(pid: int) -> None:
    """Kill a process and its descendants, including those that left its process group or lost their parent."""
    import psutil

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    end_group(pid)
    with suppress(psutil.Error):
        psutil.Process(pid).kill()


def end_group(pid: int) -> None:
    """Kill the process group that `pid` leads, if there is one."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
