"""`sealed check`."""

import argparse
from pathlib import Path

from ..core.commands import seal_command
from ..core.errors import Invalid, Problem, UsageError
from ..core.files import LOCK, MARKER
from ..core.text import count, printable
from ..gate.decision import EXIT_CODES
from ..seal.lock import read_lock
from ..seal.types import Lock
from ..suite.discovery import find_suites
from ..suite.snapshot import Snapshot, take


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed check`."""
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        default=[Path()],
        metavar="PATH",
        help="a suite, a file in one, or a folder of suites (default: the current folder)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Say of each suite whether it matches its lock. The exit code is 0 only if all do."""
    # A pre-commit hook passes every staged file, so files outside any suite are no mistake. An empty folder is.
    for path in arguments.paths:
        if path.is_dir() and not find_suites([path]):
            raise UsageError(Problem(f"found no suite (no {MARKER})", str(path), advice="Start one: sealed init DIR"))
    folders = find_suites(arguments.paths)
    if not folders:
        print("none of these files is in a suite")
    intact = [_check(folder) for folder in folders]
    return 0 if all(intact) else EXIT_CODES["invalid"]


def _check(folder: Path) -> bool:
    path = folder.as_posix()
    try:
        lock = read_lock(folder)
        if lock is None:
            advice = f"Seal it: {seal_command(path)}"
            raise Invalid(Problem("the suite is not sealed", LOCK, advice=advice))
        snapshot = take(folder)
        if snapshot.digest != lock.digest:
            from ..runs.vetting.sealed_lines import with_edited_lines

            raise Invalid(*with_edited_lines(_explain(lock, snapshot, path), folder, lock))
    except Invalid as error:
        print(printable(f"INVALID  {path}\n{error}".replace("\n", "\n  ")))
        return False
    print(printable(f"intact   {path} {lock.version} ({lock.digest[:8]}), {count(len(lock.files), 'file')}"))
    return True


def _explain(lock: Lock, snapshot: Snapshot, path: str) -> tuple[Problem, ...]:
    # Imported here: reading a suite costs more than all the rest, and an intact one needs none of it.
    from ..seal.drift import drift
    from ..suite.load import load_suite

    try:
        suite = load_suite(snapshot, sealed=False)
    except Invalid as error:
        return (*error.problems, *drift(lock, snapshot, None, path).problems)
    return drift(lock, snapshot, suite, path).problems
