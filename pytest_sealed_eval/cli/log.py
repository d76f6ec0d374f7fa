"""`sealed log`."""

import argparse
from itertools import islice
from pathlib import Path
from textwrap import dedent

from ..evidence.seal_usage import seal_usage
from ..reports import history
from ..reports.blocks import Note
from ..reports.text_page import TextPage, screen
from ..runs.history import figures_of
from ..runs.ledger.location import find_ledger
from ..runs.store import Store
from .console import positive


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed log`."""
    parser.add_argument("--suite", metavar="NAME", help="list only the runs of this suite")
    parser.add_argument("--limit", type=positive, default=20, metavar="N", help="list at most this many (default: 20)")


def run(arguments: argparse.Namespace) -> int:
    """List the stored runs, newest first, and how much each suite's latest seal has been used."""
    runs = Store.nearest(Path.cwd()).runs(arguments.suite)
    figures = list(map(figures_of, islice(runs, arguments.limit)))
    page = TextPage(*screen())
    if figures:
        page.add([history.table(figures)])
        if next(runs, None):
            page.add([Note("Older runs are left out; --limit=N lists more.", "quiet")])
    else:
        of_suite = f" of the suite {arguments.suite!r}" if arguments.suite else ""
        page.add([Note(f"There is no stored run{of_suite} here. Start one with: pytest --sealed")])
    # The runs are printed first, so that a ledger that fails its check does not hide them.
    print(dedent(str(page)), flush=True)
    _print_seal_usage(arguments.suite)
    return 0


def _print_seal_usage(suite: str | None) -> None:
    newest: dict[str, Note] = {}
    for seal in seal_usage(find_ledger(Path.cwd())):
        if suite in (None, seal.suite):
            newest.setdefault(seal.suite, Note(f"{seal.suite} {seal.version or 'unsealed'}: {seal}."))
    if newest:
        page = TextPage(*screen())
        page.add(newest.values())
        print(f"\n{page}")
