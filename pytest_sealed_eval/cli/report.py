"""`sealed report`."""

import argparse
import sys
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..core.text import printable
from ..reports.formats import FORMATS
from ..runs.report import Report
from ..runs.store import Run, Store

_DEFAULT_FILES = {"html": Path("sealed-report.html")}
"""What is written when no file is named."""


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed report`."""
    parser.add_argument(
        "--run", action="append", help="a run's id or folder; may be repeated (default: each suite's newest)"
    )
    parser.add_argument("--suite", metavar="NAME", help="look only at the runs of this suite")
    for name, each in FORMATS.items():
        default = f" (default: {_DEFAULT_FILES[name]})" if name in _DEFAULT_FILES else ""
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"where to write {each.title}{default}")


def run(arguments: argparse.Namespace) -> int:
    """Write the report files. The exit code is 0 whatever the verdicts were."""
    store = Store.nearest(Path.cwd())
    runs = [store.find(name, arguments.suite) for name in arguments.run or ()] or _newest(store, arguments.suite)
    reports = [_report(each) for each in runs]
    named = {name: path for name in FORMATS if (path := getattr(arguments, name))}
    for name, path in (named or _DEFAULT_FILES).items():
        FORMATS[name].write(path, reports, runs)
        for each in runs:
            each.note_outputs([path], store.root)
        print(printable(f"wrote {path}"), file=sys.stderr)
    return 0


def _newest(store: Store, suite: str | None) -> list[Run]:
    """Each suite's newest run. Raises `UsageError` if there is no run."""
    last = store.find("last", suite)
    newest = {last.header.suite: last}
    for each in store.runs(suite):
        newest.setdefault(each.header.suite, each)
    return list(newest.values())


def _report(run: Run) -> Report:
    # An older run is never put in its place: that could show a release where the newest run was cut short.
    if (report := run.report()) is None:
        message = f"run {run.header.id} of {run.header.suite} has not finished, so it has no report"
        raise UsageError(Problem(message, advice="Pick another from `sealed log`, and name it with --run=ID."))
    return report
