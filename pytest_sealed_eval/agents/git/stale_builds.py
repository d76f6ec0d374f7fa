"""JavaScript that was built before the change edited its TypeScript. Today's agent is then the old one."""

from collections.abc import Collection, Iterator
from pathlib import Path

from ...core.text import some

_BUILT = (".js", ".mjs", ".cjs")
_SOURCES = (".ts", ".mts", ".cts", ".tsx")


def stale_builds(root: Path, ignored: Collection[str], changed: Collection[str]) -> Iterator[str]:
    """A doubt for each package whose `changed` sources are newer than all of its `ignored` scripts that have run."""
    built: dict[Path, list[str]] = {}
    for path in sorted(ignored):
        if path.endswith(_BUILT):
            built.setdefault(_package(root, path), []).append(path)
    sources = [path for path in changed if path.endswith(_SOURCES) and (root / path).is_file()]
    for package, scripts in built.items():
        last_build = max((root / path).stat().st_mtime for path in scripts)
        own = (path for path in sources if _package(root, path) == package)
        if newer := [path for path in own if (root / path).stat().st_mtime > last_build]:
            yield (
                f"Today's agent ran {some(scripts, 3)}, which is older than the edit to {some(newer, 3)}. "
                "Build it again."
            )


def _package(root: Path, path: str) -> Path:
    folders = (root / each for each in Path(path).parents)
    return next((each for each in folders if any(each.glob("tsconfig*.json"))), root)
