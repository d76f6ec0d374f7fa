"""The files that an agent is made of, by which a later run can tell that it has changed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..agents.command_process import SCRIPT
from ..core.files import relative, sha256_of
from ..workers.wire import Sources


def hash_sources(paths: Iterable[Path], root: Path) -> dict[str, str]:
    """The SHA-256 of each file that can be read, by its path from `root`, in sorted order."""
    digests = {relative(path, root): sha256_of(path) for path in paths}
    return {path: digest for path, digest in sorted(digests.items()) if digest}


def updated_files(known: dict[str, str], seen: Sources, now: Sources, root: Path, suite: Path) -> dict[str, str]:
    """Add what the agent has used since `seen`. A file keeps its first hash, and what the agent writes is output."""
    used = (now.imported | now.read) - seen.imported - seen.read
    fresh = [*map(Path, used), *_scripts(now.started - seen.started)]
    suite_folder = suite.resolve()
    outside_suite = [path for path in fresh if not path.is_relative_to(suite_folder)]
    files = hash_sources(outside_suite, root) | known
    written = {relative(path, root) for path in now.written}
    return {path: digest for path, digest in files.items() if path not in written}


def _scripts(named: frozenset[str]) -> Iterator[Path]:
    """What another process imports cannot be seen, so a script stands for those of its kind in its folder."""
    for script in map(Path, filter(SCRIPT.fullmatch, named)):
        yield from script.parent.glob(f"*{script.suffix}")
