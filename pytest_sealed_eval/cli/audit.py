"""`sealed audit`."""

import argparse
from pathlib import Path

from ..gate.decision import EXIT_CODES
from ..pipeline import audit_suite, open_suite
from ..reports.formats import FORMATS
from .console import add_concurrency, add_suite_argument, progress_for, rendered, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed audit`."""
    add_suite_argument(parser)
    add_concurrency(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Print each suite's audit. The exit code is 0 only if all are sound."""
    reports = []
    for folder in suites_in(arguments.suite):
        report, *_ = audit_suite(open_suite(folder, draft=True), arguments.concurrency, progress_for(folder))
        reports.append(report)
    print("\n\n".join(map(rendered, reports)))
    if arguments.json:
        FORMATS["json"].write(arguments.json, reports)
    return EXIT_CODES["invalid"] if any(report.verdict for report in reports) else 0
