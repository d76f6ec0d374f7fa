"""`sealed seal`."""

import argparse
from collections.abc import Iterator

from ..calibration.degenerates.table import UPPER_BOUNDS
from ..core.errors import UsageError
from ..core.text import count, printable, some
from ..gate.decision import EXIT_CODES
from ..pipeline import seal_suite
from ..reports.audit import render
from ..seal.types import Lock
from .console import add_concurrency, add_suite_argument, progress_for, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed seal`."""
    add_suite_argument(parser)
    add_concurrency(parser)
    parser.add_argument("-m", "--message", required=True, metavar="WHY", help="the reason, for the suite's history")
    parser.add_argument("--loosen", action="store_true", help="allow edits that make the suite easier to pass")


def run(arguments: argparse.Namespace) -> int:
    """Seal each suite that is not invalid, and say what changed. The exit code is 0 only if all were sealed."""
    if not arguments.message.strip():
        raise UsageError('the history needs a reason: -m "why"')
    status = 0
    for folder in suites_in(arguments.suite):
        sealed = seal_suite(folder, arguments.message, arguments.loosen, arguments.concurrency, progress_for(folder))
        if sealed.lock is None:
            status = EXIT_CODES["invalid"]
        summary = _summary(sealed.report.name, sealed.lock, sealed.parents) if sealed.lock else ()
        print(render(sealed.report, closing=map(printable, summary)))
    return status


def _summary(name: str, lock: Lock, parents: tuple[Lock, ...]) -> Iterator[str]:
    if lock in parents:
        yield f"Nothing has changed: {name} stays at {lock.version}."
        return
    latest = lock.history[-1]
    yield f"Sealed {name} {lock.version}" + (f", a {latest.bump} bump." if latest.bump else ".")
    yield from (f"  {change}" for change in latest.changes if change not in latest.loosened)
    yield from (f"  loosened: {loosening}" for loosening in latest.loosened)
    if parents:
        yield from _degenerate_gains(lock, parents)


def _degenerate_gains(lock: Lock, parents: tuple[Lock, ...]) -> Iterator[str]:
    has_hold = any(entry.stance == "hold" for entry in lock.cases.values())
    for degenerate in lock.degenerates:
        is_new = not any(degenerate in parent.degenerates for parent in parents)
        if is_new or (degenerate in UPPER_BOUNDS and not has_hold):
            continue
        before = {case for parent in parents for case in _passed_by(degenerate, parent)}
        if gained := [case for case in _passed_by(degenerate, lock) if case not in before]:
            yield f"  the degenerate agent {degenerate} now passes {count(len(gained), 'more case')}: {some(gained)}"


def _passed_by(degenerate: str, lock: Lock) -> list[str]:
    return [case for case, entry in lock.cases.items() if degenerate in entry.passes]
