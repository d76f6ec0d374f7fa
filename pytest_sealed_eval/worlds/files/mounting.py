"""Showing a workspace at the path that `workspace.mount` names."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from ...core.confinement.mechanisms import best_mechanism, confine
from ...core.confinement.types import Confinement, Mount
from ...core.errors import Problem, UsageError
from ...core.files import MARKER
from .site import mounted_folder

_NO_NAMESPACE = (
    "Run it on Linux with user namespaces allowed. On Ubuntu 24.04 and GitHub's runners: "
    "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0. In Docker: "
    "--security-opt seccomp=unconfined --security-opt apparmor=unconfined. "
    "Or remove `mount`, and make the task's paths relative."
)


def require_mountable(mount: str, *needed: Path) -> None:
    """Raise `UsageError` if this machine cannot mount there, or doing so would cover Python or a `needed` folder."""
    if best_mechanism() != "namespace":
        message = f"`workspace.mount` needs a mount namespace to show the workspace at {mount}, and there is none here"
        raise UsageError(Problem(message, MARKER, advice=_NO_NAMESPACE))
    for folder in (*needed, Path(sys.prefix)):
        if folder.resolve().is_relative_to(Path(mount).resolve()):
            message = f"mounting the workspace at {mount} would cover {folder}, which the run needs"
            raise UsageError(Problem(message, MARKER, advice=f"Move that out of {mount}."))


def mount_for_worker(mount: Mount) -> None:
    """Show a new folder under `mount.source` at the target, to this process and its children. It has one thread."""
    require_mountable(mount.target)
    folder = mounted_folder(Path(mount.source))
    folder.mkdir(exist_ok=True)
    confine(Confinement("namespace", mounts=(Mount(str(folder), mount.target),)))


def empty(folder: Path) -> None:
    """Remove all that a folder holds, whatever its modes. A mounted folder cannot be replaced by a new one."""
    folder.chmod(0o755)
    for parent, folders, _ in os.walk(folder):
        for path in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o755)
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
