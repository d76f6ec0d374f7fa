"""Ending a process together with everything that it started."""

import os
import signal
import sys
from contextlib import suppress

WORKER_MARK = "SEALED_EVAL_WORKER"
"""A variable with a random value for each worker, which everything that the worker starts inherits."""

NO_AGENT_CODE = "sealed"
"""The name of each lasting thread of a worker that never calls a tool for an agent."""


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


def group_members() -> set[int]:
    """The running processes of this one's group, on Linux. Each trial may ask, and psutil is slow to import."""
    members = set()
    with suppress(OSError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if os.getpgid(pid) == os.getpgrp() and not _is_zombie(pid):
                    members.add(pid)
    return members


def _is_zombie(pid: int) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as status:
        return status.read().rpartition(b") ")[2].startswith(b"Z")


def end_group(pid: int) -> None:
    """Kill the process group that `pid` leads, if there is one."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
