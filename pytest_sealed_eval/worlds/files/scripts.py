"""Running an attempt's script in a workspace."""

import os
import shlex
import sys
from pathlib import Path

from ...core import launcher
from ...core.confinement.types import Confinement, Mount
from ...core.text import one_line
from ..folders import inside
from .site import WorkspaceSite

_KEPT_OUTPUT = 1000


def run_script(suite: Path, name: str, root: Path, site: WorkspaceSite) -> None:
    """Run a script of the suite with `root` as its working directory. Raises `ValueError` if it does not succeed."""
    script, settings = inside(suite, name), site.settings
    limits = launcher.ProcessLimits(_KEPT_OUTPUT, seconds=site.seconds)
    folder, confinement = root, Confinement()
    if settings.mount:
        folder, confinement = Path(settings.mount), Confinement("namespace", mounts=(Mount(str(root), settings.mount),))
    environment = {**os.environ, "PWD": str(folder), **settings.environment(root)}
    command = [*_interpreter(script), str(script)]
    try:
        exited = launcher.run(command, folder, environment, limits=limits, confinement=confinement)
    except (FileNotFoundError, PermissionError) as error:
        raise ValueError(f"the script {name} needs {one_line(command[0])}: {error.strerror}") from None
    if exited.code:
        output = exited.log.decode(errors="replace").replace(str(script), name).strip()
        has_crlf = b"\r\n" in script.read_bytes()
        hint = " (it has Windows line endings)" if has_crlf else ""
        raise ValueError(f"the script {name}{hint} exited with code {exited.code}: {output or 'no output'}")


def _interpreter(script: Path) -> list[str]:
    """What its first line names, so that it need not be executable. Otherwise Python for `.py`, and else `sh`."""
    with script.open("rb") as file:
        first_line = file.readline().decode(errors="replace")
    if first_line.startswith("#!") and (words := shlex.split(first_line[2:])):
        return words
    return [sys.executable if script.suffix == ".py" else "sh"]
