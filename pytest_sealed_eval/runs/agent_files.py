"""The files that an agent is made of, by which a later run can tell that it has changed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.files import relative, sha256_of
from ..workers.wire import Sources


def hash_sources(paths: Iterable[Path], root: Path) -> dict[str, str]:
    digests = {relative(path, root): sha256_of(path) for path in paths}
    return {path: digest for path, digest in sorted(digests.items()) if digest}


def updated_files(known: dict[str, str], seen: Sources, now: Sources, root: Path, suite: Path) -> dict[str, str]:
    """Add what the agent has used since `seen`. A file keeps its first hash, and what the agent writes is output."""
    used = (now.imported | now.read) - seen.imported - seen.read
    fresh, sealed = [*map(Path, used), *_scripts(now.started - seen.started)], suite.resolve()
    files = hash_sources((path for path in fresh if not path.is_relative_to(sealed)), root) | known
    written = {relative(path, root) for path in now.written}
    return {path: digest for path, digest in files.items() if path not in written}


def _scripts(named: frozenset[str]) -> Iterator[Path]:
    """What another process imports cannot be seen, so a script stands for those of its kind in its folder."""
    if not any(named):
        return
    from ..agents.command import SCRIPT

    for script in map(Path, filter(SCRIPT.fullmatch, named)):
        yield from script.parent.glob(f"*{script.suffix}")
