"""What the commands that work on suites have in common."""

import argparse
import sys
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..reports.progress import TextProgress
from ..reports.text_page import screen
from ..runs.report import Report
from ..suite.discovery import find_suites


def add_suite_argument(parser: argparse.ArgumentParser) -> None:
    """Add the optional `suite` argument, which defaults to the current folder."""
    parser.add_argument("suite", type=Path, nargs="?", default=Path(), help="a suite, or a folder of suites")


def add_concurrency(parser: argparse.ArgumentParser) -> None:
    """Add `--concurrency`."""
    parser.add_argument("--concurrency", type=positive, default=4, metavar="N", help="jobs at a time (default: 4)")


def positive(text: str) -> int:
    """An argparse type for a whole number from 1. Its name appears in the message for any other value."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def suites_in(path: Path) -> list[Path]:
    """The folders of the suites at or below `path`. Raises `UsageError` if there is none."""
    if folders := find_suites([path]):
        return folders
    raise UsageError(Problem(f"there is no sealed.yaml in {path} or below it", advice="Start one: sealed init DIR"))


def progress_for(folder: Path) -> TextProgress:
    """Progress on standard error, under the name of a suite's folder."""

    def write(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)

    return TextProgress(folder.resolve().name, write, live=sys.stderr.isatty())


def rendered(report: Report) -> str:
    """The detailed report, in the width and colours of standard output."""
    from ..reports import terminal

    width, color = screen()
    return terminal.render(report, width=width, color=color, verbose=True)
