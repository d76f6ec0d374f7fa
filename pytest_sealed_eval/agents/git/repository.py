"""Reading a commit out of a git repository, without writing to it."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core import launcher
from ...core.errors import Problem, UsageError
from ...core.text import one_line, some

# Set inside git's hooks, where they would point every command at the wrong place.
_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=", f"core.hooksPath={os.devnull}")


def find_root(folder: Path) -> Path:
    """The top of the working tree that holds `folder`. Raises `UsageError` if it is in no repository."""
    return Path(_git(folder, "rev-parse", "--show-toplevel").rstrip("\n")).resolve()


def find_commit(root: Path, ref: str) -> str:
    """The commit that `ref` names. As in `git switch`, a branch that only `origin` has may go by its short name."""
    if not ref or ref.startswith("-"):
        raise UsageError(Problem(f"{one_line(ref)!r} is not a git ref", advice="Write it like git:origin/main."))
    for name in (ref, f"refs/remotes/origin/{ref}"):
        if commit := _git(root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", check=False).strip():
            return commit
    raise UsageError(_missing_commit(root, ref))


def _missing_commit(root: Path, ref: str) -> Problem:
    message = f"{root} has no commit {one_line(ref)!r}"
    advice = "Check its spelling."
    if branches := _git(root, "for-each-ref", "--sort=-committerdate", "--format=%(refname:short)", "refs/heads"):
        message += f" (its branches: {some(branches.split())})"
    if remotes := _git(root, "remote").split():
        preferred = (ref.partition("/")[0], "origin", remotes[0])
        remote = next(name for name in preferred if name in remotes)
        fetch = f'--tags {remote} "+refs/heads/*:refs/remotes/{remote}/*"'
        advice = f"Check its spelling, or fetch it: git fetch {fetch}"
        if _git(root, "rev-parse", "--is-shallow-repository").strip() == "true":
            message += "; it is a shallow clone (actions/checkout needs fetch-depth: 0)"
            advice = f"Fetch the rest: git fetch --unshallow {fetch}"
    return Problem(message, advice=advice)


def export(root: Path, commit: str, folder: Path) -> list[str]:
    """Write the files of a commit and of its submodules into `folder`, and return their paths.

    `git archive` would leave out what is marked export-ignore, and `git worktree` would leave an entry behind.
    """
    folder.mkdir(parents=True, exist_ok=True)
    git_folder = _git(root, "rev-parse", "--absolute-git-dir").rstrip("\n")
    with TemporaryDirectory(dir=folder.parent) as scratch:
        places = {"GIT_DIR": git_folder, "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": os.path.join(scratch, "index")}
        _git(folder, "read-tree", commit, env=places)
        _git(folder, "checkout-index", "--all", env=places)
    paths = []
    for entry in _git(root, "ls-tree", "-r", "-z", commit).split("\0")[:-1]:
        description, _, path = entry.partition("\t")
        _, kind, object_id = description.split()
        if kind == "blob":
            paths.append(path)
        elif (root / path / ".git").exists():
            submodule = root / path
            exported = export(submodule, find_commit(submodule, object_id), folder / path)
            paths += [f"{path}/{inner}" for inner in exported]
    return paths


def _git(folder: Path, *arguments: str, env: dict[str, str] | None = None, check: bool = True) -> str:
    if not shutil.which("git"):
        raise UsageError(Problem("git: needs the git program, which was not found", advice="Install git."))
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATION}
    done = launcher.run(command, folder, inherited | (env or {}))
    if check and done.code:
        said = done.log.decode(errors="replace").strip()
        advice = "git: needs the agent to be in a repository. Otherwise, name the other agent's file."
        raise UsageError(Problem(f"git {arguments[0]} failed in {folder}: {said}", advice=advice))
    return os.fsdecode(done.output)
