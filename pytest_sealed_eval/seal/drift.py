"""How a suite's files differ from its lock."""

from collections.abc import Iterator
from hashlib import sha256

from msgspec.structs import replace

from ..core.commands import seal_command
from ..core.errors import Problem
from ..core.files import LOCK
from ..core.git_index import is_index
from ..core.values import Frozen
from ..suite.snapshot import Snapshot
from ..suite.types import Suite
from ..suite.workspaces import bundle_advice, repositories_among
from .changes import bump_of, changed_files, differences, next_version
from .contents import contents
from .loosening import loosenings
from .types import Lock

_MOST_FILES = 50
_LARGEST_TEXT = 1 << 24
_LINE_ENDINGS = "Git probably converted it. Keep `* -text` in the suite's .gitattributes, and check the file out again."


class Drift(Frozen):
    """How a suite differs from its lock, in full and in one sentence. `loosens` says that sealing takes `--loosen`."""

    problems: tuple[Problem, ...] = ()
    loosens: bool = False
    summary: str = ""


def drift(lock: Lock, snapshot: Snapshot, suite: Suite | None, path: str = "SUITE") -> Drift:
    """No problem if the seal is intact; otherwise the changed files and, given the suite, the cases and the bump.

    `path` is the suite's folder as it would be typed in a command.
    """
    if snapshot.digest == lock.digest:
        return Drift()
    problems = list(_file_problems(lock, snapshot))
    message = f"the suite differs from version {lock.version}"
    loosens = False
    if suite:
        new = _predicted_lock(lock, suite)
        found, loosened = list(differences(lock, new)), loosenings(lock, new)
        problems += (Problem(f"the edit {each.text}") for each in found if each.text not in loosened)
        problems += (Problem(f"this loosens the suite: {each}") for each in loosened)
        bump = bump_of(found)
        message = f"sealing the edit would take a {bump} bump, to {next_version(lock.version, bump)}"
        loosens = bool(loosened)
    advice = f"Undo the edit, or seal it: {seal_command(path, loosen=loosens)}"
    problems.append(Problem(message, LOCK, advice=advice))
    edited = "loosened" if loosens else "edited"
    return Drift(tuple(problems), loosens, f"The suite was {edited} after {lock.version} was sealed.")


def _predicted_lock(lock: Lock, suite: Suite) -> Lock:
    """The next lock, supposing that the suite's code would find what it found before."""
    stances = {name: sealed.stance for name, sealed in lock.cases.items()}
    cases = [replace(case, stance=case.stance or stances.get(case.id)) for case in suite.cases]
    return replace(
        contents(suite, cases, {}, {}),
        checks=lock.checks,
        scores=lock.scores,
        judges=lock.judges,
        reads_reference=lock.reads_reference,
    )


def _file_problems(lock: Lock, snapshot: Snapshot) -> Iterator[Problem]:
    for folder in sorted(repositories_among(lock.files) - repositories_among(snapshot.files)):
        message = "was sealed as a git repository and is none now: git leaves a repository out of a commit"
        yield Problem(message, folder, advice=f"Where it was sealed: {bundle_advice(folder)}")
    for how, paths in changed_files(lock.files, snapshot.files):
        for path in paths[:_MOST_FILES]:
            if how == "changed" and _only_line_endings(snapshot, path, lock.files[path]):
                yield Problem("changed since the seal, in its line endings only", path, advice=_LINE_ENDINGS)
            else:
                yield Problem(f"{how} since the seal", path)
        if len(paths) > _MOST_FILES:
            yield Problem(f"{len(paths) - _MOST_FILES:,} more were {how} since the seal")


def _only_line_endings(snapshot: Snapshot, path: str, sealed: str) -> bool:
    if path in snapshot.links or is_index(path) or snapshot.locate(path).stat().st_size > _LARGEST_TEXT:
        return False
    text = snapshot.read(path).replace(b"\r\n", b"\n")
    return sealed in (sha256(text).hexdigest(), sha256(text.replace(b"\n", b"\r\n")).hexdigest())
