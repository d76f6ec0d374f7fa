"""Git LFS: the real files in place of their pointers."""

import re
import shutil
from pathlib import Path

from ...core.files import sha256_of
from .command import run_git

_LONGEST_POINTER = 1024
_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\n")


def pointed_digest(file: Path) -> str | None:
    """The SHA-256 of the content that a file stands for, if it is a pointer."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LONGEST_POINTER:
        return None
    found = _POINTER.match(file.read_bytes())
    return found[1].decode() if found else None


def fill_pointer(root: Path, checkout: Path, path: str) -> None:
    """If a file of a checkout is a pointer, replace it: from the working tree, or else through git-lfs, if it can.

    One that the working tree also holds as a pointer stays, since today's agent does without that download too.
    """
    file, today = checkout / path, root / path
    digest = pointed_digest(file)
    if digest is None or digest == pointed_digest(today):
        return
    if digest == sha256_of(today):
        shutil.copyfile(today, file)
        return
    settings = ("-c", "lfs.fetchexclude=", "-c", "lfs.fetchinclude=")
    download = {"GIT_LFS_SKIP_SMUDGE": "0"}
    done = run_git(root, *settings, "lfs", "smudge", "--", path, env=download, input=file.read_bytes())
    if not done.code:
        file.write_bytes(done.output)
