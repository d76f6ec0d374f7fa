"""Write stored runs as an HTML, Markdown or JSON report."""

import argparse
import sys
from pathlib import Path

from ..model.errors import Problem, UsageError
from ..model.report import Report
from ..model.text import printable
from ..reports import html, json, markdown
from ..store.runs import Run, Store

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
    if arguments.html or not (arguments.markdown or arguments.json):
        _write(arguments.html or _DEFAULT, html.render(reports, {each.header.id: each for each in runs}))
    if arguments.markdown:
        _write(arguments.markdown, markdown.render(reports))
    if arguments.json:
        _write(arguments.json, json.render(reports))
    return 0


def _report(run: Run) -> Report:
    # An older run is never put in its place: that could show a release where the newest run was cut short.
    if (report := run.report()) is None:
        message = f"run {run.header.id} of {run.header.suite} has not finished, so it has no report"
        raise UsageError(Problem(message, advice="Pick another from `sealed log`, and name it with --run=ID."))
    return report


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise UsageError(
            Problem(f"cannot write the report: {error.strerror}", str(path), advice="Name another file.")
        ) from None
    print(printable(f"wrote {path}"), file=sys.stderr)
