"""Reading single files of a commit, without a checkout."""

import os
from pathlib import Path

from .command import git
from .repository import fetch_missing


def blobs_at(root: Path, commit: str) -> dict[str, str]:
    """The object id of each file of a commit, by its path."""
    fetch_missing(root, commit)
    entries = (entry.partition("\t") for entry in git(root, "ls-tree", "-r", "-z", commit).split("\0")[:-1])
    return {path: description.split()[2] for description, _, path in entries if description.split()[1] == "blob"}


def read_blob(root: Path, object_id: str) -> bytes:
    """A committed file's bytes."""
    return os.fsencode(git(root, "cat-file", "blob", object_id))
