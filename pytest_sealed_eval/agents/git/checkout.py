"""`git:REF`: the candidate as it was at a commit, run from a temporary checkout."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from ...core.files import LOCK
from ..spec import LiveSpec
from ..types import AgentUse, Checkout
from . import provenance, redirect, repository, stale_parts
from .changes import ChangedFiles
from .differences import Differences
from .ignored import copy_ignored, make_empty_folders
from .libraries import Libraries, UnknownLibraries, declaring_files, libraries_at_ref, other_libraries
from .paths import CheckoutPaths
from .programs import Programs
from .project_files import link_untracked, python_projects
from .runtime import runtime_of
from .surroundings import Surroundings


@contextmanager
def checkout(
    ref: str,
    candidate: LiveSpec,
    suite_folder: Path,
    earlier: Callable[[CheckoutPaths], LiveSpec | None] | None = None,
    is_recorded: Callable[[str], bool] = lambda commit: False,
    *,
    is_baseline: bool = False,
) -> Iterator[Checkout]:
    """Give `candidate` as it was at `ref`, until the block ends. Raises `UsageError`, or its kind `Unproven`.

    If `earlier`, as in `SpecContext`, finds that the ref had another agent, that one is given. If the commit
    `is_recorded`, libraries that cannot be had are a doubt and no error, since the recording can settle it.
    The agent, or its loader, raises `Invalid` once anything of the working tree has taken the ref's place.
    """
    suite_folder = suite_folder.resolve()
    root = repository.find_root(candidate.source_folder(suite_folder))
    commit = repository.find_commit(root, ref)
    if is_baseline:
        repository.require_up_to_date(root, ref)
    with TemporaryDirectory(prefix="sealed-git-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve() / "checkout"
        tracked = repository.export(root, commit, folder)
        paths = CheckoutPaths(str(root), str(folder), ref)
        link_untracked(paths, tracked)
        ignored = copy_ignored(paths)
        make_empty_folders(paths, ignored.left_out)
        replaced = earlier(paths) if earlier else None
        found = (replaced.unwrapped().beside_todays(candidate.unwrapped()) if replaced else candidate).at_ref(paths)
        cwd = paths.in_checkout(found.agent.cwd or os.getcwd())
        os.makedirs(cwd, exist_ok=True)
        runtime = runtime_of(found, folder, tracked, cwd)
        try:
            libraries, lacking = libraries_at_ref(paths, runtime), []
        except UnknownLibraries as error:
            if not is_recorded(commit):
                raise
            libraries, lacking = Libraries(), [f"{problem.message}." for problem in error.problems]

        plugin_folder = Path(__file__).resolve().parents[2]
        exempt = [str(suite_folder), str(plugin_folder)]
        projects = python_projects(folder, tracked)
        settings = (str(root), str(folder), projects, exempt, libraries.folder, libraries.hidden)
        _write_sitecustomize(Path(paths.site), settings)

        options = msgspec.to_builtins(provenance.CheckoutAgent(ref, found, settings))
        agent = replace(found.agent, spec=f"git:{ref}", loader=f"{provenance.__name__}:load", options=options, cwd=cwd)
        agent = replace(agent, trees=(paths.repository, paths.checkout))
        lock = _lock_at_ref(paths, suite_folder)
        has_both = replaced is not None and _is_at_ref(candidate.unwrapped(), paths)
        declarations = {file for tree in (root, folder) for file in declaring_files(tree, runtime)}
        differences = Differences(
            paths, commit, tracked, ignored, suite_folder, partial(other_libraries, paths, runtime)
        )
        edited = differences.edited
        programs = Programs(paths, sorted({*tracked, *edited}))
        changes = ChangedFiles(root, edited, declarations, programs)
        surroundings = Surroundings(paths, differences, changes, programs, is_command=found.program is not None)

        def find_stale_parts(use: AgentUse) -> list[str]:
            used = differences.from_root(use.files)
            by_either = differences.used_by_either(use.files)
            data = stale_parts.data_in_use(ignored.copied, used, use)
            return [
                *stale_parts.stale_builds(root, used, ignored.copied, changes.relevant),
                *stale_parts.stale_data(root, data, programs, changes.relevant, by_either),
                *stale_parts.stale_servers(root, use, programs, changes.relevant),
                *stale_parts.stale_submodules(root, commit, used),
            ]

        yield Checkout(
            agent,
            commit,
            lock,
            has_own_libraries=libraries != Libraries(),
            is_recorded=is_recorded(commit),
            doubts=lambda resumed: lacking + differences.doubts(resumed),
            shared_doubts=surroundings.doubts,
            suspects=lambda use: replace(surroundings.suspects(use), libraries=bool(lacking or differences.unbuilt)),
            server_changes=surroundings.of_servers,
            switch_doubts=differences.switch_doubts if has_both else (lambda _: []),
            stale_parts=find_stale_parts,
            is_same_as=(lambda _: False) if replaced else differences.are_unused,
        )


def _is_at_ref(spec: LiveSpec, paths: CheckoutPaths) -> bool:
    """Whether the ref has the files that a spec names, and in them any name that follows its `file`."""
    files = [Path(paths.in_checkout(file)) for file in spec.describe().files]
    if not all(file.is_file() for file in files):
        return False
    names = re.findall(r"\w+", spec.text.removeprefix(spec.file)) if spec.file else []
    words = {word for file in files if names for word in re.findall(r"\w+", file.read_text("utf-8", "replace"))}
    return words.issuperset(names)


def _write_sitecustomize(folder: Path, settings: provenance.RedirectSettings) -> None:
    folder.mkdir()
    source = Path(redirect.__file__).read_text("utf-8")
    (folder / "sitecustomize.py").write_text(f"{source}\ncustomize(*{settings!a})\n", "utf-8")


def _lock_at_ref(paths: CheckoutPaths, suite_folder: Path) -> bytes | None:
    lock = Path(paths.in_checkout(str(suite_folder))) / LOCK
    return lock.read_bytes() if lock.is_relative_to(paths.checkout) and lock.is_file() else None
