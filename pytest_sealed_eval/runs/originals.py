"""What the files that a workspace's trials edited held before. A run keeps it, so that reports can show diffs."""

from collections import defaultdict
from contextlib import suppress

import msgspec

from ..core.files import write_atomically
from ..core.record import ARMS
from ..core.secrets.hiding import Secrets
from ..core.values import Frozen, encode
from ..suite.types import Suite
from .store import Run

_FILE = "originals.json"


class _Originals(Frozen):
    """The text of each edited file of one fixture, by path, and the cases that start from that fixture."""

    cases: list[str]
    files: dict[str, str]


def store_originals(suite: Suite, run: Run, secrets: Secrets) -> None:
    """Add the fixtures' text of every edited file to the run. It does nothing unless the world is a workspace."""
    if not suite.world.state.holds_files:
        return
    from ..worlds.folders import read_files

    edited: dict[str, set[str]] = defaultdict(set)
    for arm in ARMS:
        for record in run.records(arm):
            edited[record.case].update(record.after or ())
    cases_by_fixture = defaultdict(list)
    for case in suite.cases:
        if edited[case.id]:
            cases_by_fixture[encode(case.fixture)].append(case)
    originals = []
    for cases in cases_by_fixture.values():
        paths = set().union(*(edited[case.id] for case in cases))
        # A world of the user's may have another kind of fixture, which is no reason to lose the verdict.
        with suppress(ValueError):
            files = read_files(suite.folder, cases[0].fixture)
            texts = {path: files[path].decode(errors="replace") for path in sorted(paths & files.keys())}
            originals.append(_Originals([case.id for case in cases], secrets.hide(texts)))
    write_atomically(run.folder / _FILE, encode(originals))


def read_originals(run: Run) -> dict[str, dict[str, str]]:
    """By case and path, the text of edited files before the trial. It is empty if the run has none that is readable."""
    try:
        originals = msgspec.json.decode((run.folder / _FILE).read_bytes(), type=list[_Originals])
    except (OSError, ValueError):
        return {}
    return {case: each.files for each in originals for case in each.cases}
