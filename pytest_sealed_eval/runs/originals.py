"""What the files that a workspace's trials edited held before. A run keeps it, so that reports can show diffs."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from ..core.files import write_atomically
from ..core.record import ARMS
from ..core.secrets.hiding import Secrets
from ..core.values import Frozen, Json, encode
from ..suite.types import Suite
from .store import Run

_FILE = "originals.json"


class _Originals(Frozen):
    """The text of each edited file of one fixture, by path, and the cases that start from that fixture."""

    cases: list[str]
    files: dict[str, str]


def written_text(content: Json) -> str | None:
    """The text that a workspace's state has for a path, or None if it has anything else."""
    text = content.get("text") if isinstance(content, dict) else content
    return text if isinstance(text, str) else None


def store_originals(suite: Suite, run: Run, secrets: Secrets) -> None:
    """Add the fixtures' text of every edited file to the run. It does nothing unless the world is a workspace."""
    if not suite.world.state.holds_files:
        return
    edited: dict[str, set[str]] = defaultdict(set)
    for arm in ARMS:
        for record in run.records(arm):
            changes = (record.after or {}).items()
            edited[record.case].update(path for path, content in changes if written_text(content) is not None)
    cases_by_fixture = defaultdict(list)
    for case in suite.cases:
        if edited[case.id]:
            cases_by_fixture[encode(case.fixture)].append(case)
    originals = []
    for cases in cases_by_fixture.values():
        paths = set().union(*(edited[case.id] for case in cases))
        # A world of the user's may have another kind of fixture, which is no reason to lose the verdict.
        with suppress(ValueError, OSError):
            texts = _texts(suite.folder, cases[0].fixture, sorted(paths))
            originals.append(_Originals([case.id for case in cases], secrets.hide(texts)))
    write_atomically(run.folder / _FILE, encode(originals))


def _texts(suite: Path, fixture: Json, paths: Iterable[str]) -> dict[str, str]:
    from tempfile import TemporaryDirectory

    from ..worlds.files.trees import File, read_tree

    with TemporaryDirectory() as scratch:
        tree = read_tree(suite, fixture, Path(scratch))
        return {
            path: file.read().decode(errors="replace") for path in paths if isinstance(file := tree.get(path), File)
        }


def read_originals(run: Run) -> dict[str, dict[str, str]]:
    """By case and path, the text of edited files before the trial. It is empty if the run has none that is readable."""
    try:
        originals = msgspec.json.decode((run.folder / _FILE).read_bytes(), type=list[_Originals])
    except (OSError, ValueError):
        return {}
    return {case: each.files for each in originals for case in each.cases}
