"""Running git, with the settings that keep it from changing the user's repository."""

import os
import shutil
from pathlib import Path

from ...core import launcher
from ...core.errors import Problem, UsageError

# Set inside git's hooks, where they would point every command at the wrong place.
_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_SETTINGS = (
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
)


def run_git(folder: Path, *arguments: str, env: dict[str, str] | None = None, input: bytes = b"") -> launcher.Exited:
    """Run git in `folder`, with `env` added. Raises `UsageError` if it is not installed."""
    if not shutil.which("git"):
        raise UsageError(Problem("git: needs the git program, which was not found", advice="Install git."))
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATION}
    return launcher.run(command, folder, inherited | (env or {}), input)


def git(folder: Path, *arguments: str, env: dict[str, str] | None = None, check: bool = True) -> str:
    """What git prints. With `check`, raises `UsageError` if it fails."""
    done = run_git(folder, *arguments, env=env)
    if check and done.code:
        said = done.log.decode(errors="replace").strip()
        advice = "git: needs the agent to be in a repository. Otherwise, name the other agent's file."
        raise UsageError(Problem(f"git {arguments[0]} failed in {folder}: {said}", advice=advice))
    return os.fsdecode(done.output)
