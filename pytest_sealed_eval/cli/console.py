"""What the commands that work on suites have in common."""

import argparse
import sys
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..reports import terminal
from ..reports.progress import TextProgress
from ..runs.report import Report
from ..suite.discovery import find_suites


def add_suite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", type=Path, nargs="?", default=Path(), help="a suite, or a folder of suites")


def add_concurrency(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--concurrency", type=positive, default=4, metavar="N", help="jobs at a time (default: 4)")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def suites_in(path: Path) -> list[Path]:
    if folders := find_suites([path]):
        return folders
    raise UsageError(Problem(f"there is no sealed.yaml in {path} or below it", advice="Start one: sealed init DIR"))


def progress_for(folder: Path) -> TextProgress:
    def write(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)

    return TextProgress(folder.resolve().name, write, live=sys.stderr.isatty())


def rendered(report: Report) -> str:
    width, color = terminal.screen()
    return terminal.render(report, width=width, color=color, verbose=True)
