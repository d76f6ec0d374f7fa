"""Finds the command that was asked for, and imports no other.

A command is a line in `core/commands.py` and a module of that name, with `configure(parser)` and `run(arguments)`.
"""

import argparse
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..core.commands import COMMANDS
from ..core.errors import SealedError, UsageError
from ..core.memory import rare_collections
from ..core.text import printable
from ..reports.wrapping import wrap

_INVALID, _USAGE, _INTERRUPTED = 11, 4, 130


class _HelpFormatter(argparse.HelpFormatter):
    """argparse's own wrapping breaks commands, and options and file names at their hyphens."""

    def _split_lines(self, text: str, width: int) -> list[str]:
        return wrap(text, width)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return "\n".join(wrap(text, width, indent, indent))


class _ArgumentParser(argparse.ArgumentParser):
    """Subparsers take their parent's class, but not its formatter."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.formatter_class = _HelpFormatter


def main(argv: Sequence[str] | None = None) -> int:
    """Run `sealed` with these arguments, by default those of the process, and return its exit code."""
    with rare_collections():
        code = _run(list(sys.argv[1:] if argv is None else argv))
        if argv is None:
            gc.freeze()  # The process ends here, and Python would first look through every object for garbage.
    return code


def _run(words: list[str]) -> int:
    parser = _ArgumentParser(prog="sealed", description="Sealed eval suites. Run them with: pytest --sealed")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = import_module(f"{__package__}.{name}")
            module.configure(command)
    try:
        arguments = parser.parse_args(words or ["--help"])
    except SystemExit as leaving:
        return _USAGE if leaving.code else 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(module.run(arguments))
    except (SealedError, OSError) as error:
        if not isinstance(error, BrokenPipeError):
            print(f"sealed {words[0]}: {printable(str(error))}", file=sys.stderr)
        return _USAGE if isinstance(error, UsageError) else _INVALID
    except KeyboardInterrupt:
        return _INTERRUPTED
