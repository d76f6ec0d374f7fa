"""A part of today's agent that the change has not reached yet: a build, an index, a server or a submodule."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path

from ...core.text import some
from ..mentions import SCRIPT
from ..types import AgentUse
from . import repository
from .builders import Builders
from .differences import DATED_BACK, is_dated_back
from .ignored import SHARED
from .outside import without_packaged
from .programs import Programs

_BUILT = (".js", ".mjs", ".cjs")
_INDEX = re.compile(r".*\.(sqlite3?|db|duckdb|lance|faiss|index|ann|usearch|parquet|h5)")
_CHROMA_LAST_WRITES = """
    select segments.id, cast(strftime('%s', max(created_at)) as int)
    from segments left join embeddings_queue on topic like '%' || collection group by segments.id
"""
_SOURCE = re.compile(r".*(?<!\.d)\.([cm]?ts|tsx)")


def stale_builds(
    root: Path, used: Collection[str], ignored: Collection[str], changed: Collection[str]
) -> Iterator[str]:
    """A doubt for each package of which an `ignored` script was `used`, and whose `changed` sources are newer.

    An incremental build writes only some files anew, so the newest one dates it.
    """
    if not (sources := _times(root, filter(_SOURCE.fullmatch, changed))):
        return
    package_of = cache(partial(_package, root))
    built: dict[Path, dict[str, float]] = defaultdict(dict)
    for path, written in _times(root, (path for path in sorted(ignored) if path.endswith(_BUILT))).items():
        built[package_of(Path(path).parent)][path] = written
    for package, files in built.items():
        if not (scripts := [path for path in files if path in used]):
            continue
        last_build = max(files.values())
        own = (path for path in sources if package_of(Path(path).parent) == package)
        if newer := [path for path in own if sources[path] > last_build]:
            yield (
                f"Today's agent ran {some(scripts, 3)}, which is older than the edit to {some(newer, 3)}. "
                "Build it again, from clean if the build is incremental."
            )


def data_in_use(ignored: Collection[str], used: Collection[str], use: AgentUse) -> list[str]:
    """The `ignored` data that was `used`, the indexes that a compiled library may have opened, and data outside."""
    data = (path for path in sorted(ignored) if not SCRIPT.fullmatch(path))
    inside = [path for path in data if path in used or (use.unseen and _INDEX.fullmatch(path))]
    return inside + [file for file in without_packaged(sorted(use.outside)) if not is_dated_back(file)]


def stale_data(
    root: Path, read: Collection[str], programs: Programs, changed: Collection[str], used: Collection[str]
) -> Iterator[str]:
    """A doubt if data outside git that was `read` is older than an edit to what it is built from."""
    data = {path: _time_of_building(root / path) for path in read if (root / path).is_file()}
    if not data or not changed:
        return
    shared = repository.having_attribute(root, SHARED, [path for path in data if not Path(path).is_absolute()])
    builders_of = cache(partial(Builders, root, programs, used=used))
    for source in changed:
        edited = _edit_time(root / source)
        older = tuple(path for path, written in data.items() if path not in shared and written < edited)
        if older and builders_of(older).is_input(source):
            remedy = f"give it the attribute `{SHARED}` in .gitattributes"
            if all(Path(path).is_absolute() for path in older):
                remedy = f"date it back with `touch -t {DATED_BACK:%Y%m%d%H%M}`"
            yield (
                f"Today's agent read {some(older, 3)}, which is older than the edit to {source}. "
                f"Delete it and build it again. If it is the same for every commit, {remedy}."
            )
            return


def stale_servers(root: Path, use: AgentUse, programs: Programs, changed: Collection[str]) -> Iterator[str]:
    """A doubt for each local server that started before an edit to the code that it runs, or to a file named there."""
    for server in use.servers:
        code = programs.run_by(server.command)
        edited = [path for path, written in _times(root, changed).items() if written > server.started]
        data = programs.named_in(code, (path for path in edited if not SCRIPT.fullmatch(path)))
        if newer := sorted(code.intersection(edited).union(data)):
            yield f"A server that the agent uses was started before the edit to {some(newer, 3)}. Start it again."


def stale_submodules(root: Path, commit: str, used: Collection[str]) -> Iterator[str]:
    """A doubt for each submodule with `used` files that the change moves on, and that is still as at `commit`."""
    for folder in repository.submodules_left_at(root, commit):
        if any(path.startswith(f"{folder}/") for path in used):
            yield f"The change moves {folder} to a commit that is not checked out. Run: git submodule update"


def _times(root: Path, paths: Iterable[str]) -> dict[str, float]:
    """When each was last written. Those that are no files now are left out."""
    return {path: (root / path).stat().st_mtime for path in paths if (root / path).is_file()}


def _time_of_building(file: Path) -> float:
    """Chroma writes to its files whenever it opens them, so the collection that was left alone longest dates it."""
    written: list[tuple[str, int | None]] = []
    if file.name == "chroma.sqlite3":
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            written = database.execute(_CHROMA_LAST_WRITES).fetchall()
    folders = ((file.with_name(segment), last_write or 0) for segment, last_write in written)
    times = (max(folder.stat().st_mtime, last_write) for folder, last_write in folders if folder.is_dir())
    return min(times, default=file.stat().st_mtime)


def _edit_time(file: Path) -> float:
    """When it was last written, or at the latest when it was deleted."""
    return next(each for each in (file, *file.parents) if each.exists()).stat().st_mtime


def _package(root: Path, folder: Path) -> Path:
    around = (root / each for each in (folder, *folder.parents))
    return next((each for each in around if any(each.glob("tsconfig*.json"))), root)
