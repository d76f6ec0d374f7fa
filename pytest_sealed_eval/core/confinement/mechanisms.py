"""Which mechanism this machine has, and confining a process with it."""

import os
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

from .types import Confinement, ConfinementError, Mechanism


@cache
def best_mechanism() -> Mechanism:
    """The strongest mechanism that works here."""
    if sys.platform != "linux":
        return "none"
    from . import landlock

    if _namespace_works():
        return "namespace"
    return "landlock" if landlock.is_available() else "none"


def confine(confinement: Confinement, folder: Path | str | None = None) -> None:
    """Confine this process for good, with all that it starts, and go to `folder` or stay at the same path.

    The process must have one thread, as it has just after a fork. Files that are open stay open. A confined process
    can be confined further. Raises `ConfinementError`, after which the process must end.
    """
    prepare(confinement)(folder)


def prepare(confinement: Confinement) -> Callable[[Path | str | None], None]:
    """`confine` in two steps. The second imports nothing, so it is safe in the fork of a process that has threads."""
    if confinement.mounts and confinement.mechanism != "namespace":
        target = confinement.mounts[0].target
        raise ConfinementError(f"mounting {target} needs a Linux mount namespace, and there is none to be had here")
    if confinement.mechanism == "none":
        return lambda folder: os.chdir(folder or os.curdir)
    from . import landlock, namespace, system

    enter = {"namespace": namespace.enter, "landlock": landlock.enter}[confinement.mechanism]

    def apply(folder: Path | str | None) -> None:
        try:
            # Unless it is entered anew, the current folder still leads to what has been covered.
            destination = os.path.abspath(folder or os.curdir)
            enter(confinement)
            system.drop_capabilities()
            while folder is None and not os.path.isdir(destination):
                destination = os.path.dirname(destination)
            os.chdir(destination)
        except OSError as error:
            raise ConfinementError(f"cannot confine a process ({confinement.mechanism}): {error}") from None

    return apply


def _namespace_works() -> bool:
    """It has to be tried, in a fork: Ubuntu lets a process into a namespace, and only then denies it every mount."""
    apply = prepare(Confinement("namespace", hidden=(__file__,), read_only=(os.path.dirname(__file__),)))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The fork takes no thread's lock.
        pid = os.fork()
    if pid == 0:
        try:
            apply("/")
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0
