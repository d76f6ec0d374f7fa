"""Reading single files of a commit, without a checkout."""

import os
from pathlib import Path

from .command import git
from .repository import fetch_missing, tree_entries


def blobs_at(root: Path, commit: str) -> dict[str, str]:
    """The object id of each file of a commit, by its path."""
    fetch_missing(root, commit)
    return {path: object_id for path, kind, object_id in tree_entries(root, commit) if kind == "blob"}


def read_blob(root: Path, object_id: str) -> bytes:
    """A committed file's bytes."""
    return os.fsencode(git(root, "cat-file", "blob", object_id))
