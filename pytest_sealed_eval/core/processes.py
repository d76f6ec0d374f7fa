"""Ending a process together with everything that it started."""

import os
import signal
import sys
from contextlib import suppress

WORKER_MARK = "SEALED_EVAL_WORKER"
"""A variable with a random value for each worker, which everything that the worker starts inherits."""


def end_tree(pid: int, mark: str | None = None) -> None:
    """Kill a process and its descendants.

    `mark` is its value of `WORKER_MARK`, by which those are found that left its group and lost their parent.
    """
    import psutil

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    if mark:
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.pid != pid and process.environ().get(WORKER_MARK) == mark:
                    descendants.append(process)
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
