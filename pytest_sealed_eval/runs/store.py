"""Stored runs: one portable folder each, written as the trials end."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec

from ..core.errors import Invalid, Problem, UsageError, require_format
from ..core.files import STORE, relative, write_atomically
from ..core.record import Arm, Grade, Grades, Record
from ..core.states.folder import StateFolder
from ..core.states.splices import PackedState
from ..core.values import Frozen, encode, plain
from ..suite.discovery import is_suite
from .header import AgentIdentity, Header
from .report import Report

FORMAT = 2
"""The newest format that this release reads. A run has it only once it holds what format 1 could not:
a packed record, or a workspace with modes, links or commits."""

CHUNK_BYTES = 4_000_000
"""Records are stored and graded about so many bytes at a time, besides one starting state."""

HEADER_FILE = "run.json"
"""A folder is a run if it has this file."""
_OUTPUTS_FILE = "outputs.json"
_UNPACKED_FORMAT = 1
_WORKSPACE_ENTRIES = (b'"mode":"', b'{"link":"', b'{"repository":{')
_RECENT_RUNS = 100
_MOST_IN_CHUNK = 500
_COPIED_SHARE = 1 / 100  # Unpacking copies the lists and mappings on the way to each change.
T = TypeVar("T")

decode_record = msgspec.json.Decoder(Record).decode


class InterruptedTrial(Frozen):
    """A trial that met an outage. It has no record if the outage did not end. `faced` is as in a record."""

    case: str
    trial: int
    faced: str


class _FormatNumber(Frozen):
    format: int


class Run:
    """A run's folder. Reading one that is damaged, or of a newer format, raises `Invalid`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        require_format(self._read(HEADER_FILE, _FormatNumber).format, FORMAT, str(folder))
        self.header = self._read(HEADER_FILE, Header)
        self.states = StateFolder(folder)

    def trials(self, arm: Arm) -> Path:
        """The file of an arm's records, one to a line. It does not exist until the arm has a trial."""
        return self.folder / f"{arm}.jsonl"

    def is_finished(self) -> bool:
        """Whether the run has its report."""
        return (self.folder / "report.json").exists()

    def has_trials(self) -> bool:
        """Whether the run stored any trial of the candidate."""
        path = self.trials("candidate")
        return path.exists() and path.stat().st_size > 0

    def records(self, arm: Arm) -> Iterator[Record]:
        """An arm's trials in the order in which they ended. They are read one at a time."""
        return (record for record, _, _ in self._read_records(arm, 0))

    def chunks(self, arm: Arm, offset: int) -> Iterator[list[Record]]:
        """The same records from a byte offset, in lists that take little memory however large the records are."""
        chunk: list[Record] = []
        starts: set[str] = set()
        size = 0.0
        for record, length, start in self._read_records(arm, offset):
            chunk.append(record)
            size += length
            if start:
                is_another = starts and start.digest not in starts
                size += self.states.size(start.digest) * (1 if is_another else _COPIED_SHARE)
                starts.add(start.digest)
            if size >= CHUNK_BYTES or len(chunk) >= _MOST_IN_CHUNK:
                yield chunk
                chunk, size, starts = [], 0, set()
        if chunk:
            yield chunk

    def append(self, arm: Arm, records: list[bytes]) -> None:
        """Store encoded records, packed for `states`. Once this returns, they survive the death of the process."""
        lines = b"\n".join([*records, b""])
        if self.header.format < FORMAT and (self.states.folder.exists() or any(map(lines.count, _WORKSPACE_ENTRIES))):
            self._set_header(msgspec.structs.replace(self.header, format=FORMAT))
        with self.trials(arm).open("ab") as file:
            file.write(lines)

    def copy_trials(self, arm: Arm, folder: Path) -> None:
        """Make `folder` a run that has only this arm's trials."""
        folder.mkdir()
        if self.states.folder.exists():
            shutil.copytree(self.states.folder, StateFolder(folder).folder)
        shutil.copy(self.trials(arm), folder)
        shutil.copy(self.folder / HEADER_FILE, folder)  # Last, as it marks the folder as a run.

    def _read_records(self, arm: Arm, offset: int) -> Iterator[tuple[Record, int, PackedState | None]]:
        """Each record, with the length of its line and the starting state that it was packed with."""
        path = self.trials(arm)
        if not path.exists():
            return
        with path.open("rb") as lines:
            lines.seek(offset)
            for number, line in enumerate(lines, 1):
                if not line.endswith(b"\n"):
                    return  # The writer was killed in the middle of this line.
                try:
                    packed = decode_record(line)
                    yield self.states.unpack(packed), len(line), packed.start
                except ValueError as error:
                    raise _damaged(path, error, number) from None

    def report(self) -> Report | None:
        """The report, or None if the run did not finish."""
        return self.report_as(Report)

    def report_as(self, kind: type[T]) -> T | None:
        """The same, as a struct that has only some of a report's fields."""
        return self._read("report.json", kind) if self.is_finished() else None

    def grades(self) -> dict[Arm, dict[str, list[Grade]]]:
        """The grades behind the report: trial `n` of a case has the grade at position `n`."""
        finished = (self.folder / "grades.json").exists()
        return self._read("grades.json", dict[Arm, dict[str, list[Grade]]]) if finished else {}

    def interrupted(self, arm: Arm) -> list[InterruptedTrial]:
        """An arm's trials that met an outage."""
        name = f"{arm}-outages.json"
        return self._read(name, list[InterruptedTrial]) if (self.folder / name).exists() else []

    def set_interrupted(self, arm: Arm, trials: list[InterruptedTrial]) -> None:
        """Store all of an arm's trials that have met an outage."""
        write_atomically(self.folder / f"{arm}-outages.json", encode(trials))

    def outputs(self) -> list[str]:
        """The paths that `note_outputs` was given, and the folders above them."""
        return self._read(_OUTPUTS_FILE, list[str]) if (self.folder / _OUTPUTS_FILE).exists() else []

    def note_outputs(self, files: Iterable[Path], root: Path) -> None:
        """Store that files such as reports are ours, and so do not change an agent that lists their folder."""
        if any(agent.folders for agent in self.header.agents.values()):
            paths = (Path(relative(file, root)) for file in files)
            outputs = {str(plain(each.as_posix())) for path in paths for each in (path, *path.parents)}
            with suppress(OSError):  # A run that is kept read-only can still be reported on.
                write_atomically(self.folder / _OUTPUTS_FILE, encode(sorted(outputs.union(self.outputs()))))

    def set_agent(self, arm: Arm, identity: AgentIdentity) -> None:
        """Store who an arm's agent is, replacing what the header said of it."""
        self._set_header(msgspec.structs.replace(self.header, agents=self.header.agents | {arm: identity}))

    def finish(self, report: Report, grades: dict[Arm, Grades]) -> None:
        """Store the grades and then the report, which marks the run as finished."""
        write_atomically(self.folder / "grades.json", encode(grades))
        write_atomically(self.folder / "report.json", encode(report))

    def _set_header(self, header: Header) -> None:
        self.header = header
        write_atomically(self.folder / HEADER_FILE, encode(header))

    def _read(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode((self.folder / name).read_bytes(), type=kind)
        except (OSError, ValueError) as error:
            raise _damaged(self.folder / name, error) from None


def _damaged(path: Path, error: Exception, line: int = 0) -> Invalid:
    return Invalid(Problem(f"the stored run is damaged: {error}", str(path), line, "Restore it, or run afresh."))


class Store:
    """The `.sealed` folder under a project's root."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / STORE

    @classmethod
    def nearest(cls, start: Path) -> "Store":
        """The store in `start` or the closest folder above it; failing that, a new one in `start`."""
        stores = (cls(root) for root in (start, *start.parents))
        return next((store for store in stores if store.folder.is_dir()), cls(start))

    def prepare(self) -> Path:
        """Create the folder, which ignores itself in git."""
        self.folder.mkdir(exist_ok=True)
        if not (self.folder / ".gitignore").exists():
            write_atomically(self.folder / ".gitignore", b"*\n")
        return self.folder

    def start(
        self, name: str, suite: Path, version: str | None, digest: str, files: dict[str, str], recorded: bool = False
    ) -> Run:
        """Create a run with no agents or trials yet, for the suite called `name` in the folder `suite`."""
        now = datetime.now(UTC)
        # Ids sort by time, and the random end keeps simultaneous runs apart.
        run_id = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{os.urandom(2).hex()}"
        folder = self.prepare() / "runs" / run_id
        folder.mkdir(parents=True)
        path = relative(suite, self.root)
        started = now.isoformat(timespec="seconds")
        others = {run.header.path for run in islice(self.readable_runs(), _RECENT_RUNS)} - {path}
        beside = tuple(sorted(other for other in others if is_suite(self.root / other)))
        header = Header(_UNPACKED_FORMAT, run_id, started, name, path, version, digest, files, {}, recorded, beside)
        write_atomically(folder / HEADER_FILE, encode(header))
        return Run(folder)

    def runs(self, suite: str | None = None) -> Iterator[Run]:
        """The stored runs, newest first."""
        return _runs_in(self.folder / "runs", suite)

    def readable_runs(self) -> Iterator[Run]:
        """The same, of every suite and without those that are damaged."""
        return readable_runs_in(self.folder / "runs")

    def find(
        self,
        name: str,
        suite: str | None = None,
        *,
        with_trials: bool = False,
        by_trials: bool = False,
        fits: Callable[[Run], bool] = bool,
    ) -> Run:
        """The run that `name` means: an id, a run's folder, `last`, or a folder of runs, which means its newest.

        Where it means the newest, runs for which `fits` is false are passed over, as are those without
        trials if `with_trials`. With `by_trials`, a regraded run is as old as its trials.
        Raises `UsageError` if there is no such run of `suite`.
        """
        if not name:
            raise UsageError("a run's name is empty: give its id, its folder or `last`")
        place = self.folder / "runs"
        if name != "last":
            place = place / name if (place / name).is_dir() else Path(name)
        if (place / HEADER_FILE).exists():
            run = Run(place)
            if suite not in (None, run.header.suite):
                message = f"run {name} is of the suite {run.header.suite!r}, not {suite!r}"
                raise UsageError(Problem(message, advice="Name that suite's folder alone, or use `last`."))
            return run
        newest: Run | None = None
        for run in _runs_in(place, suite):
            is_newer = newest is None or run.header.made_in > newest.header.made_in
            if is_newer and (not with_trials or run.has_trials()) and fits(run):
                newest = run
            if newest and (not by_trials or newest.header.made_in >= run.header.id):
                break
        if newest:
            return newest
        of_suite = f" of the suite {suite!r}" if suite else ""
        if name == "last":
            raise UsageError(Problem(f"there is no stored run{of_suite} yet", advice="Start one: pytest --sealed"))
        raise UsageError(Problem(f"found no stored run {name!r}{of_suite}", advice="List the runs with: sealed log"))


def readable_runs_in(folder: Path) -> Iterator[Run]:
    """The runs in any folder, newest first, without those that are damaged."""
    for each in _run_folders(folder):
        with suppress(Invalid):
            yield Run(each)


def _runs_in(folder: Path, suite: str | None) -> Iterator[Run]:
    return (run for run in map(Run, _run_folders(folder)) if suite in (None, run.header.suite))


def _run_folders(folder: Path) -> list[Path]:
    return sorted((header.parent for header in folder.glob(f"*/{HEADER_FILE}")), reverse=True)
