"""A suite opened against its lock, with none of its code run."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from .core.errors import Invalid, Problem
from .core.files import relative
from .core.secrets import Secrets
from .core.text import count
from .core.values import Frozen
from .runs.report import Report
from .seal.lock import read_lock
from .seal.types import Lock
from .suite.load import load_suite
from .suite.snapshot import take
from .suite.types import LOCK, Suite


class Opened(Frozen):
    """`lock` is given only if the bytes match it. `report` is what is known so far, and may already be invalid."""

    report: Report
    suite: Suite | None = None
    lock: Lock | None = None


def open_suite(folder: Path, *, draft: bool = False) -> Opened:
    """Hash and read a suite, running none of its code. A `draft` need not match its lock, or have one."""
    path = relative(folder)
    report = Report(folder.resolve().name, path, None)
    try:
        snapshot = take(folder)
    except Invalid as error:
        return Opened(invalid(report, error.problems))
    lock = suite = None
    problems: list[Problem] = []
    try:
        lock = read_lock(folder)
    except Invalid as error:
        problems += () if draft else error.problems
    intact = lock is not None and lock.digest == snapshot.digest
    report = replace(report, digest=snapshot.digest, history=lock.history if lock else ())
    try:
        suite = load_suite(snapshot, sealed=intact)
        report = replace(report, name=suite.config.name, known_gaps=suite.config.known_gaps, findings=suite.findings)
    except Invalid as error:
        problems += error.problems
    for inner in [name for name in snapshot.files if name.endswith(f"/{LOCK}")]:
        problems.append(Problem("a suite inside a suite would never run", inner, advice="Move it beside this one."))
    if lock and intact:
        report = replace(report, version=lock.version)
    elif lock and not draft:
        from .seal.drift import drift

        problems += drift(lock, snapshot, suite, path)
    elif not draft and not problems:
        problems.append(Problem("the suite has never been sealed", LOCK, advice="To try it first: --sealed-draft"))
    if problems:
        loosen = any("--loosen" in problem.advice for problem in problems)
        report = invalid(report, tuple(problems), seal_command(report, loosen=loosen) if suite else "")
    return Opened(report, suite, lock if intact else None)


def invalid(report: Report, problems: tuple[Problem, ...], command: str = "") -> Report:
    more = f" (and {count(len(problems) - 1, 'more problem')})" if len(problems) > 1 else ""
    reason = str(replace(problems[0], advice="")) + more
    command = command or f"sealed audit {shlex.quote(report.path)}"
    return replace(report, verdict="invalid", reasons=(reason,), problems=problems, next=command)


def seal_command(report: Report, reason: str | None = None, *, loosen: bool = False) -> str:
    message = shlex.quote(reason) if reason else '"why"'
    return f"sealed seal {shlex.quote(report.path)} -m {message}" + (" --loosen" if loosen else "")


def require_unedited(suite: Suite) -> None:
    """Worlds and verifiers read data files from the disk, so the bytes must be the same at the end as at the start."""
    files = take(suite.folder).files
    edited = sorted(path for path in files.keys() | suite.files.keys() if files.get(path) != suite.files.get(path))
    advice = "Undo the edit or seal it. Worlds, verifiers and agents must not write in the suite's folder."
    if edited:
        raise Invalid(*(Problem("it changed during the run", path, advice=advice) for path in edited[:10]))


def secrets_of(suite: Suite, named: Iterable[str] = ()) -> Secrets:
    def is_public(value: bytes) -> bool:
        data = (suite.folder / path for path, role in suite.roles.items() if role == "data")
        return any(value in code for code in suite.code.values()) or any(value in each.read_bytes() for each in data)

    return Secrets(named, is_public)
