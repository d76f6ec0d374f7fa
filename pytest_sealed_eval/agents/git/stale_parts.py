"""A part of today's agent that the change has not reached yet: a build, an index, a server or a submodule."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, partial
from pathlib import Path

from ...core.text import some
from ..mentions import SCRIPT, Mentions
from ..types import UNRELATED, AgentUse
from . import repository
from .programs import Programs

_BUILT = (".js", ".mjs", ".cjs")
_SOURCES = (".ts", ".mts", ".cts", ".tsx")


def stale_builds(
    root: Path, used: Collection[str], ignored: Collection[str], changed: Collection[str]
) -> Iterator[str]:
    """A doubt for each package of which an `ignored` script was `used`, and whose `changed` sources are newer.

    An incremental build writes only some files anew, so the newest one dates it.
    """
    if not (sources := [path for path in changed if path.endswith(_SOURCES) and (root / path).is_file()]):
        return
    package_of = cache(partial(_package, root))
    built: dict[Path, list[str]] = defaultdict(list)
    for path in sorted(ignored):
        if path.endswith(_BUILT) and (root / path).is_file():
            built[package_of(Path(path).parent)].append(path)
    for package, files in built.items():
        if not (scripts := [path for path in files if path in used]):
            continue
        last_build = max((root / path).stat().st_mtime for path in files)
        own = (path for path in sources if package_of(Path(path).parent) == package)
        if newer := [path for path in own if (root / path).stat().st_mtime > last_build]:
            yield (
                f"Today's agent ran {some(scripts, 3)}, which is older than the edit to {some(newer, 3)}. "
                "Build it again."
            )


def stale_data(root: Path, ignored: Collection[str], unused: Collection[str]) -> Iterator[str]:
    """A doubt if an `ignored` file that was read is older than the edit to an `unused` script which names it."""
    for script in (path for path in unused if ignored and SCRIPT.fullmatch(path) and (root / path).is_file()):
        named, edited = Mentions([root / script]), (root / script).stat().st_mtime
        files = (path for path in sorted(ignored) if named.spells(Path(path)) and not SCRIPT.fullmatch(path))
        if older := [path for path in files if (root / path).is_file() and (root / path).stat().st_mtime < edited]:
            yield (
                f"Today's agent read {some(older, 3)}, which is older than the edit to {script}. Build it again. "
                f"If that script does not build it, give the script the attribute `{UNRELATED}` in .gitattributes."
            )


def stale_servers(root: Path, use: AgentUse, programs: Programs, changed: Collection[str]) -> Iterator[str]:
    """A doubt for each local server that started before an edit to the code which its command line runs."""
    for command, started in use.servers_started:
        code = [path for path in sorted(programs.run_by(command).intersection(changed)) if (root / path).is_file()]
        if newer := [path for path in code if (root / path).stat().st_mtime > started]:
            yield f"A server that the agent uses was started before the edit to {some(newer, 3)}. Start it again."


def stale_submodules(root: Path, commit: str, used: Collection[str]) -> Iterator[str]:
    """A doubt for each submodule with `used` files that the change moves on, and that is still as at `commit`."""
    for folder in repository.submodules_left_at(root, commit):
        if any(path.startswith(f"{folder}/") for path in used):
            yield f"The change moves {folder} to a commit that is not checked out. Run: git submodule update"


def _package(root: Path, folder: Path) -> Path:
    around = (root / each for each in (folder, *folder.parents))
    return next((each for each in around if any(each.glob("tsconfig*.json"))), root)
