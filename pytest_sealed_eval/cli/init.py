"""`sealed init`."""

import argparse
import os
from pathlib import Path
from shlex import quote

from ..core.text import printable
from .authoring.new_suite import NewSuite
from .authoring.scaffold import write_suite


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed init`."""
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of the new suite")
    kinds = ("answers", "tools", "workspace", "judge", "interview", "conversation")
    parser.add_argument("--template", choices=kinds, default="answers", help="the kind of suite (default: answers)")
    parser.add_argument("--agent", metavar="SPEC", help="your own agent, such as bot.py:answer (default: write one)")
    own = parser.add_argument_group("your own cases")
    own.add_argument("--from", dest="file", type=Path, metavar="FILE", help="CSV, TSV, JSON, JSON Lines or YAML")
    own.description = "FILE may also be a promptfoo config or test sheet, or a pydantic-evals dataset."
    own.add_argument("--input", action="append", default=[], metavar="COLUMN", help="the input; repeat it for several")
    own.add_argument("--expected", metavar="COLUMN", help="the expected answer")


def run(arguments: argparse.Namespace) -> int:
    """Write the new suite, and print its files and the commands to run next."""
    folder = Path(os.path.normpath(arguments.folder))
    new_suite = NewSuite(
        folder, arguments.template, arguments.agent, arguments.file, arguments.input, arguments.expected
    )
    written, notes = write_suite(new_suite)
    lines = ["Wrote", *(f"  {path}" for path in written), ""]
    if notes:
        lines += [*notes, ""]
    lines += [
        f'next: sealed seal {quote(str(folder))} -m "first version"',
        f"      pytest --sealed {quote(str(folder))}",
    ]
    print(printable("\n".join(lines)))
    return 0
