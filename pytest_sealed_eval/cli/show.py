"""`sealed show`."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from shlex import quote
from textwrap import dedent

from ..core.errors import Problem, UsageError, did_you_mean
from ..core.files import MARKER
from ..core.record import ARMS
from ..core.text import count, one_line, some
from ..reports.text_page import TextPage, screen
from ..reports.trials import case_panels
from ..runs.store import Run, Store
from .console import positive, rendered


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed show`."""
    parser.add_argument("case", nargs="?", metavar="CASE", help="a case's id (default: the whole run)")
    parser.add_argument("--run", help="a run's id or folder (default: the newest run that has the case)")
    parser.add_argument("--suite", metavar="NAME", help="look only at the runs of this suite")
    parser.add_argument(
        "--trial", type=positive, metavar="N", help="the trial's number, from 1 (default: the first to fail)"
    )
    parser.add_argument("--full", action="store_true", help="do not cut long values short")


def run(arguments: argparse.Namespace) -> int:
    """Print a stored run's report, or the trials of one of its cases."""
    store = Store.nearest(Path.cwd())
    named = store.find(arguments.run or "last", arguments.suite)
    if arguments.case is None:
        if arguments.trial is not None:
            raise UsageError(
                Problem("--trial needs a case", advice=f"Name one: sealed show CASE --trial={arguments.trial}")
            )
        report = named.report()
        print(rendered(report) if report else _unfinished(named))
        return 0
    found = _run_with(arguments.case, [named] if arguments.run else store.runs(arguments.suite))
    most_lines, most_characters = (sys.maxsize, sys.maxsize) if arguments.full else (40, 2_000)
    specs = [agent.spec for agent in found.header.agents.values()]
    page = TextPage(*screen(), most_lines=most_lines, paths=specs)
    page.add(case_panels(found, arguments.case, arguments.trial, most_characters))
    print(dedent(str(page)))
    return 0


def _unfinished(run: Run) -> str:
    header, kept = run.header, sum(1 for arm in ARMS for _ in run.records(arm))
    return (
        f"Run {header.id} of {one_line(header.suite)} has not finished, and holds {count(kept, 'trial')}.\n"
        f"next: pytest --sealed {one_line(quote(header.path), 10_000)} --sealed-resume={header.id}"
    )


def _tried_cases(run: Run) -> set[str]:
    report = run.report()
    if report is None:
        return {record.case for arm in ARMS for record in run.records(arm)}
    results = report.summary.cases if report.summary else {}
    return {case for case, result in results.items() if result.candidate or result.baseline}


def _run_with(case: str, runs: Iterable[Run]) -> Run:
    """The first of the runs that has a trial of the case. Raises `UsageError` if none has."""
    known: dict[str, set[str]] = {}
    for each in runs:
        tried = _tried_cases(each)
        if case in tried:
            return each
        if tried:
            known.setdefault(each.header.suite, tried)
    if (Path(case) / MARKER).is_file():
        advice = f"To see its last run: sealed show --suite={quote(Path(case).resolve().name)}"
        raise UsageError(Problem(f"{case} is a suite, and no case has that id", advice=advice))
    names = sorted(set().union(*known.values()))
    listing = f"Cases with trials: {some(names)}." if names else "List the runs with: sealed log"
    raise UsageError(
        Problem(f"found no stored trial of the case {case!r}", advice=did_you_mean(case, names) or listing)
    )
