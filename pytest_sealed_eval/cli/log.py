"""`sealed log`."""

import argparse
from itertools import islice
from pathlib import Path
from textwrap import dedent

from ..core.errors import Invalid
from ..core.scores import figure
from ..core.text import one_line
from ..evidence.seal_usage import seal_usage
from ..reports.blocks import Note, Table, out_of, positions
from ..reports.sections import verdict
from ..reports.text_page import TextPage, screen
from ..runs.ledger.location import find_ledger
from ..runs.store import Run, Store
from .console import positive

_HEADER = ("run", "suite", "verdict", "candidate", "baseline", "agent")
_MARKED = ("refused", "invalid", "damaged")


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed log`."""
    parser.add_argument("--suite", metavar="NAME", help="list only the runs of this suite")
    parser.add_argument("--limit", type=positive, default=20, metavar="N", help="list at most this many (default: 20)")


def run(arguments: argparse.Namespace) -> int:
    """List the stored runs, newest first, and how much each suite's latest seal has been used."""
    runs = Store.nearest(Path.cwd()).runs(arguments.suite)
    rows = tuple(map(_row, islice(runs, arguments.limit)))
    page = TextPage(*screen())
    if rows:
        verdicts = (row[_HEADER.index("verdict")] for row in rows)
        page.add([Table(_HEADER, rows, "lllrrl", positions(word in _MARKED for word in verdicts))])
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


def _row(run: Run) -> tuple[str, ...]:
    header, scores = run.header, {}
    try:
        report = run.report()
        word = verdict.word(report) if report else "unfinished"
    except Invalid:
        report, word = None, "damaged"
    if report and report.summary and (everything := report.summary.slices.get("all")):
        scores = {arm: out_of(score.passed, everything.cases) for arm, score in everything.scores.items()}
        if report.summary.passes_are_trivial:
            name, first = next(iter(report.summary.scores.items()))
            scores = {arm: f"{one_line(name, 12)} {figure(mean)}" for arm, mean in first.slices["all"].items()}
    agent = header.agents["candidate"].spec if "candidate" in header.agents else ""
    suite = f"{one_line(header.suite, 30)} {header.version or 'draft'}"
    return header.id, suite, word, scores.get("candidate", ""), scores.get("baseline", ""), one_line(agent, 60)
