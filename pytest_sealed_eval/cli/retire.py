"""`sealed retire`."""

import argparse
import shlex
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..core.files import relative
from ..core.text import printable
from ..seal.retirement import retire, retirement_file
from ..suite.discovery import is_suite


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed retire`."""
    parser.add_argument("suite", type=Path, help="the suite's folder, which may already be deleted")
    parser.add_argument("-m", "--message", required=True, metavar="WHY", help="the reason, for reviewers and reports")


def run(arguments: argparse.Namespace) -> int:
    """Write the record, and say what is left to do."""
    folder: Path = arguments.suite
    if not arguments.message.strip():
        raise UsageError('the record needs a reason: -m "why"')
    if folder.is_file():
        raise UsageError(Problem("this is a file", str(folder), advice="Name the suite's folder."))
    retire(folder, arguments.message)
    record = relative(retirement_file(folder))
    command = shlex.join(["git", "add", record])
    if is_suite(folder):
        state = "The suite runs until its folder is deleted."
        command += f" && {shlex.join(['git', 'rm', '-r', relative(folder)])}"
    else:
        state = f"There is no suite in {relative(folder)} now, so check that it had this path."
    print(printable(f"Wrote {record}. {state}\nnext: {command}"))
    return 0
