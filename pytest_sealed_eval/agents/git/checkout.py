"""`git:REF`: the candidate as it was at a commit, run from a temporary checkout."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from ...core.files import LOCK
from ..spec import LiveSpec
from ..types import Checkout
from . import provenance, redirect, repository
from .paths import CheckoutPaths
from .project_files import link_untracked, python_projects


@contextmanager
def checkout(ref: str, candidate: LiveSpec, suite_folder: Path) -> Iterator[Checkout]:
    """Give `candidate` as it was at `ref`, until the block ends. Raises `UsageError`.

    The agent, or its loader, raises `Invalid` once anything of the working tree has taken the ref's place.
    """
    suite_folder = suite_folder.resolve()
    root = repository.find_root(candidate.source_folder(suite_folder))
    commit = repository.find_commit(root, ref)
    with TemporaryDirectory(prefix="sealed-git-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve() / "checkout"
        tracked = repository.export(root, commit, folder)
        paths = CheckoutPaths(str(root), str(folder), ref)
        link_untracked(paths, tracked)
        found = candidate.at_ref(paths)

        plugin_folder = Path(__file__).resolve().parents[2]
        exempt = [str(suite_folder), str(plugin_folder)]
        settings = (str(root), str(folder), python_projects(folder, tracked), exempt)
        _write_sitecustomize(Path(paths.site), settings)
        cwd = paths.in_checkout(found.agent.cwd or os.getcwd())
        os.makedirs(cwd, exist_ok=True)

        options = msgspec.to_builtins(provenance.CheckoutAgent(ref, found, settings))
        agent = replace(found.agent, spec=f"git:{ref}", loader=f"{provenance.__name__}:load", options=options, cwd=cwd)
        yield Checkout(agent, commit, _lock_at_ref(paths, suite_folder), False, list, lambda files: False)


def _write_sitecustomize(folder: Path, settings: provenance.RedirectSettings) -> None:
    folder.mkdir()
    source = Path(redirect.__file__).read_text("utf-8")
    (folder / "sitecustomize.py").write_text(f"{source}\ncustomize(*{settings!a})\n", "utf-8")


def _lock_at_ref(paths: CheckoutPaths, suite_folder: Path) -> bytes | None:
    lock = Path(paths.in_checkout(str(suite_folder))) / LOCK
    return lock.read_bytes() if lock.is_relative_to(paths.checkout) and lock.is_file() else None
