"""Suites that a `git:` or `run:` baseline has, and that are no longer where they were."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...agents.git import repository
from ...agents.stored_run import stored_run_spec
from ...core.errors import Finding, Invalid, Problem, UsageError
from ...core.files import LOCK, relative
from ...core.text import one_line
from ...core.values import Frozen
from ...seal.lock import parse_lock, read_lock
from ...seal.retirement import read_retirement, retirement_file
from ...seal.types import Lock
from ...suite.discovery import find_suites, is_searched, is_suite
from ..report import Report, invalid
from ..store import Store, readable_runs_in


class MissingSuite(Frozen):
    """The suite that `baseline`, a spec, has in `folder`. With no `moved_to` or `retired`, nothing accounts for it.

    `lock` is the one at a git ref, unless that is damaged. `retired` is the recorded reason.
    """

    baseline: str
    folder: Path
    lock: Lock | None
    moved_to: Path | None = None
    retired: str | None = None

    @property
    def is_lost(self) -> bool:
        """Whether it makes the run invalid."""
        return self.moved_to is None and self.retired is None

    def report(self) -> Report:
        """The invalid report that stands in for a lost suite."""
        path = relative(self.folder)
        message = f"{self.baseline} has a suite in {path}, and no suite of this run continues its history"
        advice = (
            f"If it was moved or renamed, take its {LOCK} along, seal it there and run the new folder. If it is newer "
            "than this branch, merge or rebase. If it is given up, record that with `sealed retire`."
        )
        report = Report(self.folder.name, path, None, self.lock.version if self.lock else None)
        return invalid(report, (Problem(message, advice=advice),), f'sealed retire {shlex.quote(path)} -m "why"')

    def mentioned_in(self, report: Report, folder: Path) -> Report:
        """The report of the suite in `folder`, with this one's retirement, or with its history if it moved there."""
        path = relative(self.folder)
        if self.retired is not None:
            finding = Finding("suite-retired", f"The suite {path} was retired since {self.baseline}: {self.retired}")
        elif self.lock and self.moved_to == folder.resolve():
            finding = Finding("suite-moved", f"At {self.baseline}, this suite is in {path}.")
            since = tuple(version for version in report.history if version not in self.lock.history)
            report = replace(report, since_baseline=since)
        else:
            return report
        return replace(report, findings=(finding, *report.findings))


def missing_suites(ref: str, paths: Sequence[Path]) -> list[MissingSuite]:
    """The suites that `paths` would mean at `ref`, and whose folder holds no suite today. The paths need not exist."""
    paths = [path.resolve() for path in paths]
    return [each for root, commit in _commits(ref, paths).items() for each in _missing(ref, root, commit, paths)]


def missing_from_runs(name: str, paths: Sequence[Path], root: Path) -> list[MissingSuite]:
    """The same for `run:NAME`: the suites that were recorded or released there, if it is `last` or a folder of runs."""
    paths = [path.resolve() for path in paths]
    gone: dict[Path, str] = {}
    side_by_side: set[frozenset[Path]] = set()
    runs = Store(root).readable_runs() if name == "last" else readable_runs_in(Path(name))
    for run in runs:
        folder = (root / run.header.path).resolve()
        side_by_side.update(frozenset((folder, (root / other).resolve())) for other in run.header.beside)
        if folder in gone or is_suite(folder) or not any(_means(path, folder) for path in paths):
            continue
        if run.header.version and (report := run.report()) and (run.header.recorded or report.verdict == "released"):
            gone[folder] = run.header.digest
    today = find_suites(list(filter(Path.exists, paths))) if gone else []
    missing = []
    for folder, digest in gone.items():
        if name == "last" and repository.is_of_other_branches(root, folder / LOCK):
            continue  # One store serves every branch that is checked out here.
        # A copy shares its original's history, so a suite that was there at the same time does not succeed it.
        new = [each.resolve() for each in today if frozenset((folder, each.resolve())) not in side_by_side]
        successor = next((each for each in new if _once_had(each, digest)), None)
        retired = None if successor else _reason_for_retiring(folder, None, b"")
        missing.append(MissingSuite(stored_run_spec(name), folder, None, successor, retired))
    return missing


def _once_had(folder: Path, digest: str) -> bool:
    lock = _readable_lock(folder)
    return lock is not None and any(digest.startswith(version.digest) for version in lock.history)


def _readable_lock(folder: Path) -> Lock | None:
    with suppress(Invalid):
        return read_lock(folder)
    return None


def _commits(ref: str, paths: Sequence[Path]) -> dict[Path, str]:
    """The commit of `ref` in each repository that holds one of the paths."""
    commits = {}
    for path in paths:
        # The ref may be of another repository, the agent's. If it is of none, opening the baseline says so.
        with suppress(UsageError):
            root = repository.find_root(next(folder for folder in (path, *path.parents) if folder.is_dir()))
            if root not in commits:
                commits[root] = repository.find_commit(root, ref)
    return commits


def _missing(ref: str, root: Path, commit: str, paths: Sequence[Path]) -> Iterator[MissingSuite]:
    committed = {root / name: blob for name, blob in repository.blobs_at(root, commit).items()}
    then = [file.parent for file in committed if file.name == LOCK]
    gone = [folder for folder in then if not is_suite(folder) and any(_means(path, folder) for path in paths)]
    if not gone:
        return
    # A suite that was copied from another shares its history, so only one that is new since the ref can succeed it.
    new = [folder.resolve() for folder in find_suites(list(filter(Path.exists, paths))) if folder.resolve() not in then]
    for folder in gone:
        lock = None
        with suppress(Invalid):
            lock = parse_lock(repository.read_blob(root, committed[folder / LOCK]))
        if successor := next((each for each in new if lock and _continues(each, lock)), None):
            new.remove(successor)
            yield MissingSuite(f"git:{ref}", folder, lock, moved_to=successor)
        else:
            blob = committed.get(retirement_file(folder))
            earlier_record = repository.read_blob(root, blob) if blob else b""
            yield MissingSuite(f"git:{ref}", folder, lock, retired=_reason_for_retiring(folder, lock, earlier_record))


def _means(path: Path, suite: Path) -> bool:
    """Whether a path is in a suite, or above it in such a way that the search for suites would find it."""
    if suite.is_relative_to(path):
        return all(map(is_searched, suite.relative_to(path).parts))
    return path.is_relative_to(suite)


def _continues(folder: Path, earlier: Lock) -> bool:
    lock = _readable_lock(folder)
    return lock is not None and (lock.digest == earlier.digest or earlier.history[-1] in lock.history)


def _reason_for_retiring(folder: Path, lock: Lock | None, record_at_ref: bytes) -> str | None:
    """A record that the ref already has may be of an earlier suite in that folder, so it must name this one."""
    retirement = read_retirement(folder)
    if retirement is None:
        return None
    is_new = retirement_file(folder).read_bytes().split() != record_at_ref.split()
    names_this_suite = lock is not None and retirement.digest == lock.digest
    return one_line(retirement.reason, 300) if is_new or names_this_suite else None
