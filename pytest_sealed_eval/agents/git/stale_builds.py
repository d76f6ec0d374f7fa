"""JavaScript that was built before the change edited its TypeScript. Today's agent is then the old one."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, partial
from pathlib import Path

from ...core.text import some

_BUILT = (".js", ".mjs", ".cjs", ".tsbuildinfo")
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


def _package(root: Path, folder: Path) -> Path:
    around = (root / each for each in (folder, *folder.parents))
    return next((each for each in around if any(each.glob("tsconfig*.json"))), root)
