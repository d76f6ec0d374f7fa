"""`git:REF`: the candidate as it was at a commit, run from a temporary checkout."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from ...core.files import LOCK
from ..spec import LiveSpec
from ..types import Checkout
from . import provenance, redirect, repository
from .differences import Differences
from .ignored import copy_ignored
from .libraries import Libraries, libraries_at_ref, other_libraries
from .paths import CheckoutPaths
from .project_files import link_untracked, python_projects
from .runtime import runtime_of


@contextmanager
def checkout(
    ref: str, candidate: LiveSpec, suite_folder: Path, earlier: Callable[[CheckoutPaths], LiveSpec | None] | None = None
) -> Iterator[Checkout]:
    """Give `candidate` as it was at `ref`, until the block ends. Raises `UsageError`, or its kind `Unproven`.

    If `earlier`, as in `SpecContext`, finds that the ref had another agent, that one is given.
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
        ignored = copy_ignored(paths)
        replaced = earlier(paths) if earlier else None
        found = (replaced.unwrapped().beside_todays(candidate.unwrapped()) if replaced else candidate).at_ref(paths)
        cwd = paths.in_checkout(found.agent.cwd or os.getcwd())
        os.makedirs(cwd, exist_ok=True)
        runtime = runtime_of(found, folder, tracked, cwd)
        libraries = libraries_at_ref(paths, runtime)

        plugin_folder = Path(__file__).resolve().parents[2]
        exempt = [str(suite_folder), str(plugin_folder)]
        projects = python_projects(folder, tracked)
        settings = (str(root), str(folder), projects, exempt, libraries.folder, libraries.hidden)
        _write_sitecustomize(Path(paths.site), settings)

        options = msgspec.to_builtins(provenance.CheckoutAgent(ref, found, settings))
        agent = replace(found.agent, spec=f"git:{ref}", loader=f"{provenance.__name__}:load", options=options, cwd=cwd)
        agent = replace(agent, trees=(paths.repository, paths.checkout))
        lock = _lock_at_ref(paths, suite_folder)
        differences = Differences(
            paths, commit, tracked, ignored, suite_folder, partial(other_libraries, paths, runtime)
        )
        doubts = partial(differences.doubts, None if earlier else candidate.text)
        is_same_as = (lambda _: False) if replaced else differences.are_unused
        yield Checkout(agent, commit, lock, libraries != Libraries(), doubts, differences.shared_doubts, is_same_as)


def _write_sitecustomize(folder: Path, settings: provenance.RedirectSettings) -> None:
    folder.mkdir()
    source = Path(redirect.__file__).read_text("utf-8")
    (folder / "sitecustomize.py").write_text(f"{source}\ncustomize(*{settings!a})\n", "utf-8")


def _lock_at_ref(paths: CheckoutPaths, suite_folder: Path) -> bytes | None:
    lock = Path(paths.in_checkout(str(suite_folder))) / LOCK
    return lock.read_bytes() if lock.is_relative_to(paths.checkout) and lock.is_file() else None
