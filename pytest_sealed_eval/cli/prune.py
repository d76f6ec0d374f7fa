"""`sealed prune`."""

import argparse
from collections import defaultdict
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..core.text import count, some
from ..evidence.pruning import delete, plan, size_of
from ..reports.blocks import Note
from ..reports.text_page import TextPage, screen
from ..runs.store import Store
from .console import positive


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed prune`."""
    parser.add_argument(
        "--keep", type=positive, default=20, metavar="N", help="keep each suite's newest N runs (default: 20)"
    )
    parser.add_argument("--days", type=positive, default=0, metavar="N", help="also keep the runs of the last N days")
    parser.add_argument("--suite", metavar="NAME", help="delete only runs of this suite")
    parser.add_argument("--dry-run", action="store_true", help="list what would be deleted, and delete nothing")
    parser.add_argument(
        "--force", action="store_true", help="also delete old runs that a baseline or a claim may still need"
    )


def run(arguments: argparse.Namespace) -> int:
    """Delete old runs, and say which were kept and why."""
    store = Store.nearest(Path.cwd())
    if arguments.suite and not any(each.header.suite == arguments.suite for each in store.readable_runs()):
        message = f"there is no stored run of the suite {arguments.suite!r}"
        raise UsageError(Problem(message, advice="List the runs with: sealed log"))
    pruning = plan(store, arguments.suite, arguments.keep, arguments.days, force=arguments.force)
    runs = f"{count(len(pruning.unneeded), 'run')} ({sum(map(size_of, pruning.unneeded)) / 1e6:,.1f} MB)"
    if not pruning.unneeded:
        notes = [Note(f"Nothing to delete. Each suite keeps its newest {count(arguments.keep, 'run')} (--keep=N).")]
    elif arguments.dry_run:
        notes = [Note(f"Would delete {runs}:"), *(Note(f"  {each.header.id}") for each in pruning.unneeded)]
    else:
        for each in pruning.unneeded:
            delete(each)
        notes = [Note(f"Deleted {runs}. The ledger keeps every verdict.")]
    kept = defaultdict(list)
    for each, reason in pruning.needed.items():
        kept[reason].append(each.header.id)
    notes += (Note(f"Kept {some(ids, 3)}: {reason}.") for reason, ids in kept.items())
    page = TextPage(*screen())
    page.add(notes)
    print(page)
    return 0
