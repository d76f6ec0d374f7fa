"""Where recordings are kept: beside the stored replies if there are any, so that a CI cache carries them along.

Each is one small file. Those that a later run is likely to be held to also have a copy of their run's trials.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from ...core.errors import Invalid
from ...core.files import MARKER, STORE, relative, write_atomically
from ...core.values import encode, fingerprint
from ...seal.retirement import retirement_file
from ...seal.types import Lock
from ..request import Request
from ..store import Run
from .types import CommitRecording, accepted

_OWN_FOLDER = "sealed-recordings-1"
_MOST_KEPT = 30


class RecordingFolders:
    """One suite's own, and those that it had before it was moved. `path` is the suite's, from the project's root."""

    def __init__(self, suite: Path, lock: Lock, request: Request) -> None:
        self._lock, self._root = lock, request.root
        self._places = [place / _OWN_FOLDER for place in (request.replies, request.root / STORE) if place]
        self.path = relative(suite, request.root)

    @cached_property
    def recordings(self) -> list[tuple[str, CommitRecording]]:
        """Each with its commit, the newest first."""
        return list(_read(file for folder in self._folders for file in folder.glob("*.json")))

    def run_of(self, recording: CommitRecording) -> Run | None:
        """The run with a recording's trials, if they are still kept."""
        for folder in self._folders:
            with suppress(Invalid):
                return Run(folder / recording.run)
        return None

    def add(self, recording: CommitRecording, commit: str, run: Run) -> None:
        """Keep a recording with the candidate's trials, and delete what is no longer needed."""
        folder = self._folders[0]
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder.parent / ".gitignore", b"*\n")
        run.copy_trials("candidate", folder / recording.run)
        write_atomically(folder / f"{recording.run}-{commit}.json", encode(recording))
        _prune(folder)

    @cached_property
    def _folders(self) -> list[Path]:
        own = [place / fingerprint(self.path) for place in self._places]
        others = (folder for place in self._places for folder in place.glob("*/") if folder not in own)
        return [*own, *filter(self._has_moved_from, others)]

    def _has_moved_from(self, folder: Path) -> bool:
        for _, newest in _read(folder.glob("*.json")):
            then = self._root / newest.suite
            is_gone = not (then / MARKER).exists() and not retirement_file(then).exists()
            return is_gone and any(newest.digest.startswith(version.digest) for version in self._lock.history)
        return False


def _read(files: Iterable[Path]) -> Iterator[tuple[str, CommitRecording]]:
    """Each readable recording with its commit, the newest first."""
    for file in sorted(files, key=lambda file: file.name, reverse=True):
        with suppress(OSError, ValueError):
            yield file.stem.rpartition("-")[2], msgspec.json.decode(file.read_bytes(), type=CommitRecording)


def _prune(folder: Path) -> None:
    """Delete old recordings, and older trials. Each agent keeps its newest, and the one that its jobs are held to."""
    files = sorted(folder.glob("*.json"))
    by_agent: dict[str | None, list[CommitRecording]] = {}
    for _, recording in _read(files):
        by_agent.setdefault(recording.spec, []).append(recording)
    kept = {each.run for own in by_agent.values() for each in (own[0], accepted(own)) if each}
    for file in files[:-_MOST_KEPT]:
        if file.stem.rpartition("-")[0] not in kept:
            file.unlink(missing_ok=True)
    for trials in folder.glob("*/"):
        if trials.name not in kept:
            shutil.rmtree(trials, ignore_errors=True)
