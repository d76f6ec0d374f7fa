"""`sealed report`."""

import argparse
import sys
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..core.text import printable
from ..reports.files import FORMATS, write_report
from ..runs.report import Report
from ..runs.store import Run, Store

_DEFAULT = Path("sealed-report.html")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run", action="append", help="a run's id or folder; may be repeated (default: each suite's newest)"
    )
    parser.add_argument("--suite", metavar="NAME", help="look only at the runs of this suite")
    parser.add_argument("--html", type=Path, metavar="FILE", help=f"where to write HTML (default: {_DEFAULT})")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="where to write Markdown")
    parser.add_argument("--json", type=Path, metavar="FILE", help="where to write JSON")


def run(arguments: argparse.Namespace) -> int:
    store = Store.nearest(Path.cwd())
    runs = [store.find(name, arguments.suite) for name in arguments.run or ["last"]]
    if not arguments.run:
        newest: dict[str, Run] = {}
        for each in store.runs(arguments.suite):
            newest.setdefault(each.header.suite, each)
        runs = list(newest.values())
    reports = [_report(each) for each in runs]
    paths = {kind: path for kind in FORMATS if (path := getattr(arguments, kind))} or {"html": _DEFAULT}
    for kind, path in paths.items():
        write_report(kind, path, reports, runs)
        print(printable(f"wrote {path}"), file=sys.stderr)
    return 0


def _report(run: Run) -> Report:
    # An older run is never put in its place: that could show a release where the newest run was cut short.
    if (report := run.report()) is None:
        message = f"run {run.header.id} of {run.header.suite} has not finished, so it has no report"
        raise UsageError(Problem(message, advice="Pick another from `sealed log`, and name it with --run=ID."))
    return report
