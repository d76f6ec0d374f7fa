"""What a workspace needs of git: applying a patch, and unpacking a bundle."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ...core import launcher
from ...core.values import fingerprint

BUNDLE_SUFFIX = ".bundle"

_BRANCH = "main"
_SETTINGS = """\
[user]
\tname = Agent
\temail = agent@example.invalid
[commit]
\tgpgsign = false
[core]
\tautocrlf = false
[gc]
\tauto = 0
"""
"""An agent can commit on any machine, and git does not repack the history behind its back."""


def apply_patch(root: Path, patch: str) -> None:
    """Apply a unified diff to the files under `root`. Raises `ValueError` if it does not fit."""
    prefixed = re.search(r'^(?:diff --git |--- "?a/|\+\+\+ "?b/)', patch, re.MULTILINE)
    options = ["--unidiff-zero", "--whitespace=nowarn", "-p1" if prefixed else "-p0"]
    try:
        _git(root, "apply", *options, input=(patch.removesuffix("\n") + "\n").encode())
    except FileNotFoundError:
        raise RuntimeError("applying a `patch` needs git: install it, or give `files`") from None
    except ValueError as error:
        raise ValueError(f"the patch does not apply: {error}") from None


def unpacked(bundle: Path, scratch: Path) -> Path:
    """A repository with the bundle's HEAD checked out, made once for all processes that share `scratch`.

    Raises `ValueError` if the bundle is not fit for that.
    """
    status = bundle.stat()
    repository = scratch / "repositories" / fingerprint((str(bundle), status.st_size, status.st_mtime_ns))
    if repository.exists():
        return repository
    draft = repository.with_name(os.urandom(8).hex())
    draft.mkdir(parents=True)
    try:
        _check_out(bundle, draft)
    except FileNotFoundError:
        raise RuntimeError(f"the fixture {bundle.name} needs git: install it") from None
    except ValueError as error:
        advice = f"In a full clone, check out the commit to start from and run: git bundle create {bundle.name} HEAD"
        raise ValueError(f"git cannot unpack {bundle.name} ({error}). {advice}") from None
    with suppress(OSError):  # Another process was quicker.
        draft.rename(repository)
    return repository


def _check_out(bundle: Path, root: Path) -> None:
    _git(root, "init", "--quiet", "--template=", f"--initial-branch={_BRANCH}")
    with (root / ".git/config").open("a", newline="\n") as settings:
        settings.write(_SETTINGS)
    branches = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    # A reflog would tell where the suite is.
    no_reflog = ["-c", "core.logAllRefUpdates=false"]
    _git(root, *no_reflog, "fetch", "--quiet", "--update-head-ok", str(bundle), "HEAD", *branches)
    at_head = _git(root, "branch", "--points-at=FETCH_HEAD", "--format=%(refname:short)").split()
    _git(root, *no_reflog, "checkout", "--quiet", "--force", "-B", at_head[0] if at_head else _BRANCH, "FETCH_HEAD")
    (root / ".git/FETCH_HEAD").unlink()


def _git(root: Path, *arguments: str, input: bytes = b"") -> str:
    # Neither the user's settings nor a repository around the workspace may change what git does.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CEILING_DIRECTORIES": str(root.parent), "LC_ALL": "C"}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    result = launcher.run(["git", *arguments], root, environment, input)
    if result.code:
        raise ValueError(result.log.decode(errors="replace").strip())
    return result.output.decode(errors="replace")
