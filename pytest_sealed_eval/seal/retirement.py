"""The record that a suite was given up on purpose: a small file beside where its folder was."""

import os
from pathlib import Path

import msgspec

from ..core.dates import utc_today
from ..core.errors import Invalid, Problem
from ..core.files import relative, write_atomically
from ..core.values import Frozen, encode
from .lock import read_lock


class Retirement(Frozen):
    """`version` and `digest` are those of the suite's lock, unless that was already gone."""

    reason: str
    date: str
    version: str | None = None
    digest: str | None = None


def retirement_file(folder: Path) -> Path:
    """Where the retirement of the suite in `folder` is recorded."""
    return Path(f"{os.path.abspath(folder)}.retired")


def retire(folder: Path, reason: str) -> None:
    """Record that the suite in `folder` may be deleted, or that it was. Nothing is removed."""
    lock = read_lock(folder)
    record = Retirement(reason, utc_today().isoformat(), lock.version if lock else None, lock.digest if lock else None)
    path = retirement_file(folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, msgspec.json.format(encode(record)) + b"\n")


def read_retirement(folder: Path) -> Retirement | None:
    """The retirement of the suite in `folder`, if there is one. Raises `Invalid` if its file is damaged."""
    path = retirement_file(folder)
    if not path.is_file():
        return None
    try:
        return msgspec.json.decode(path.read_bytes(), type=Retirement)
    except ValueError as error:
        raise Invalid(Problem(f"is damaged: {error}", relative(path), advice="Retire the suite again.")) from None
