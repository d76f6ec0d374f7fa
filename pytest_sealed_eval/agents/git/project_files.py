"""What a checkout needs beyond its commit's files: untracked files, and the names of its Python projects."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core.errors import Problem, UsageError
from .redirect import Trees


def link_untracked(trees: Trees, tracked: Sequence[str]) -> None:
    """Link to the `.env` files and Node packages that are kept out of git, without which the agent would not run."""
    root = Path(trees.repository)
    direct_parents = {Path(folder) for folder in set(map(os.path.dirname, tracked))}
    folders = direct_parents.union(*(folder.parents for folder in direct_parents))
    for folder in folders:
        local_packages = _local_packages(Path(trees.checkout, folder))
        for source in _needed_in(root / folder):
            link = Path(trees.checkout) / source.relative_to(root)
            if os.path.lexists(link):
                continue
            link.parent.mkdir(parents=True, exist_ok=True)
            # A package of the project's own workspace is a link into the working tree.
            target = Path(trees.in_checkout(str(source))) if source.is_dir() else source
            _link(link, local_packages.get(link, target), source.is_dir())


def _local_packages(folder: Path) -> dict[Path, Path]:
    """The source of each `file:` dependency, by its place in `node_modules`, where yarn and pnpm put a copy."""
    manifest = folder / "package.json"
    text = manifest.read_text("utf-8", "replace") if manifest.is_file() else ""
    sources = {name: folder / path for name, path in re.findall(r'"([^"]+)"\s*:\s*"file:([^"]+)"', text)}
    return {folder / "node_modules" / name: source for name, source in sources.items() if source.is_dir()}


def _needed_in(folder: Path) -> Iterator[Path]:
    yield from filter(Path.is_file, folder.glob(".env*"))
    yield from (folder / "node_modules").glob("[!@]*")
    yield from (folder / "node_modules").glob("@*/*")


def _link(link: Path, target: Path, is_folder: bool) -> None:
    try:
        link.symlink_to(target, is_folder)
    except OSError as error:
        message = f"git: cannot link {target} into its checkout: {error.strerror}"
        raise UsageError(Problem(message, advice="On Windows, links need Developer Mode.")) from None


def python_projects(checkout: Path, tracked: Sequence[str]) -> dict[str, str]:
    """The folder of each Python distribution in the checkout, by its name."""
    files = [checkout / path for path in tracked if path.endswith(("pyproject.toml", "setup.cfg", "setup.py"))]
    return {name: str(file.parent) for file in files if file.is_file() and (name := _project_name(file))}


def _project_name(file: Path) -> str | None:
    text = file.read_text("utf-8", "replace")
    if file.suffix != ".toml":
        found = re.search(r"""\bname\s*=\s*["']?([\w.-]+)""", text)
        return found[1] if found else None
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
    poetry = document.get("tool", {}).get("poetry", {})
    name: str | None = document.get("project", {}).get("name") or poetry.get("name")
    return name
