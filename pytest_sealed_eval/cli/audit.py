"""`sealed audit`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from ..core.errors import Problem, UsageError
from ..core.text import one_line
from ..gate.decision import EXIT_CODES
from ..pipeline import audit_suite, open_suite
from ..reports.audit import render
from ..reports.formats import FORMATS
from ..runs.report import Report
from ..suite.discovery import is_suite
from .console import add_concurrency, add_suite_argument, progress_for, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed audit`."""
    add_suite_argument(parser)
    add_concurrency(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the report as JSON")
    bare = parser.add_argument_group("a grader with no suite", "sealed audit cases.jsonl --verifier grader.py")
    bare.add_argument("--verifier", metavar="FILE", help="a Python file with a function check_answer(case, answer)")
    bare.add_argument("--input", action="append", default=[], metavar="COLUMN", help="the input; repeat it for several")
    bare.add_argument("--expected", metavar="COLUMN", help="the expected answer")


def run(arguments: argparse.Namespace) -> int:
    """Print each suite's audit. The exit code is 0 unless one is invalid."""
    if arguments.verifier:
        report, columns = _audit_bare(arguments)
        reports = [report]
        print(render(report, bare=True, closing=[one_line(columns, 1000)]))
    else:
        reports = _audit_suites(arguments)
        print("\n\n".join(map(render, reports)))
    if arguments.json:
        FORMATS["json"].write(arguments.json, reports)
    return EXIT_CODES["invalid"] if any(report.verdict for report in reports) else 0


def _audit_suites(arguments: argparse.Namespace) -> list[Report]:
    path = arguments.suite
    if arguments.input or arguments.expected or (path.is_file() and not any(map(is_suite, path.resolve().parents))):
        advice = "Name the grader too: sealed audit CASES --verifier grader.py"
        raise UsageError(Problem("a file of cases outside a suite has no verifier", str(path), advice=advice))
    return [
        audit_suite(open_suite(folder, draft=True), arguments.concurrency, progress_for(folder))[0]
        for folder in suites_in(path)
    ]


def _audit_bare(arguments: argparse.Namespace) -> tuple[Report, str]:
    """The report, and a sentence on which columns were read. That replaces the findings about the others."""
    from .bare_suite import lay_out

    cases, verifier = arguments.suite, arguments.verifier
    with TemporaryDirectory() as folder:
        columns = lay_out(Path(folder), cases, verifier, arguments.input, arguments.expected)
        loaded = open_suite(Path(folder), draft=True)
        named = replace(loaded.report, name=f"{verifier} on {cases}", path=str(cases), digest=None, findings=())
        report, _ = audit_suite(replace(loaded, report=named), arguments.concurrency, progress_for(cases), bare=True)
    return replace(report, next=""), columns
