"""`sealed audit`."""

import argparse
from pathlib import Path

from ..gate.decision import EXIT_CODES
from ..pipeline import audit_suite, open_suite
from ..reports.files import write_report
from .console import add_concurrency, add_suite_argument, progress_for, rendered, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    add_suite_argument(parser)
    add_concurrency(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    reports = [
        audit_suite(open_suite(folder, draft=True), arguments.concurrency, progress_for(folder))[0]
        for folder in suites_in(arguments.suite)
    ]
    print("\n\n".join(map(rendered, reports)))
    if arguments.json:
        write_report("json", arguments.json, reports)
    return EXIT_CODES["invalid"] if any(report.verdict for report in reports) else 0
