"""The confinement that a suite asks for: of agents, and of code under test."""

import os
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from ..agents.mentions import SCRIPT
from ..agents.types import Agent
from ..core.confinement.mechanisms import best_mechanism
from ..core.confinement.private import private_folder
from ..core.confinement.types import Confinement
from ..suite.answer_search import REPLY_STORES, find_answers, is_shared, project_folders, search
from ..suite.answers import covering_paths, files_for_agents, within
from ..suite.types import Suite


def readable_files(suite: Suite, agents: Collection[Agent], root: Path) -> set[str]:
    """The suite's files that the process of these agents may read, by their paths in the suite."""
    if not suite.config.confine:
        return set(suite.files)
    files = [_in_working_tree(file, agent) for agent in agents for file in agent.files]
    scripts = list(filter(SCRIPT.fullmatch, files))
    # Without a script, an agent is a module or a program, which is looked for where pytest runs.
    holds_agent = bool(within(suite.folder, scripts or [str(root), os.getcwd()]))
    return files_for_agents(suite, within(suite.folder, files), holds_agent=holds_agent)


def for_agents(suite: Suite, readable: Collection[str], root: Path, replies: Path | None) -> Confinement:
    """What holds for the agents' workers, in which the world runs too. `replies` is the folder of stored replies."""
    confinement = _around(suite, root, protects_project=suite.world.state.holds_files)
    if not suite.config.confine:
        return confinement
    folder = suite.folder.resolve()
    shown = [str(folder / path) for path in covering_paths(readable, suite.files)]
    stores = map(str, replies.glob(f"{REPLY_STORES}*")) if replies else ()
    return replace(confinement, hidden=(*confinement.hidden, *stores), read_only=(*confinement.read_only, *shown))


def for_code_under_test(suite: Suite, root: Path) -> Confinement:
    """What holds for a workspace's code while it is graded. Whoever runs it makes an exception for its copy."""
    return _around(suite, root, protects_project=True)


def on_cluster_worker(confinement: Confinement, root: Path) -> Confinement:
    """What the client's confinement comes to on this machine, whose copy of the project may be at another path."""
    if not confinement.hidden or (mechanism := best_mechanism()) == "none":
        return Confinement()
    found = find_answers((root if root.is_dir() else Path.cwd()).resolve())
    hidden = (*confinement.hidden, *map(str, found), str(private_folder()))
    return replace(confinement, mechanism=mechanism, hidden=hidden, writable=_common_folders())


def remove_answers(agent: Agent, suite: Suite, readable: Collection[str]) -> None:
    """Delete from an agent's temporary checkout, if it has one, what neither it nor any other agent may read.

    Of the suite's own copy, `readable` stays. If that copy is the whole checkout, so do scripts that today's lacks.
    """
    if agent.trees is None or not suite.config.confine:
        return
    working_tree, checkout = map(Path, agent.trees)
    suite_there = Path(os.path.normpath(checkout / os.path.relpath(suite.folder.resolve(), working_tree)))
    is_whole = suite_there == checkout
    for path in list(search([checkout])):
        for file in _files_under(path):
            name = file.relative_to(suite_there).as_posix() if path == suite_there else None
            is_former_source = is_whole and name not in suite.files and SCRIPT.fullmatch(file.name)
            if name not in readable and not is_former_source:
                file.unlink(missing_ok=True)


def mark_root(agent: Agent) -> None:
    """Give a checkout a `.git` that holds nothing, as a confined agent sees today's. Code may find its root by it."""
    if agent.trees:
        Path(agent.trees[1], ".git").mkdir(exist_ok=True)


def _in_working_tree(file: str, agent: Agent) -> str:
    return file.replace(agent.trees[1], agent.trees[0], 1) if agent.trees else file


def _files_under(path: Path) -> Iterable[Path]:
    return [Path(folder, name) for folder, _, names in os.walk(path) for name in names] if path.is_dir() else [path]


def _around(suite: Suite, root: Path, *, protects_project: bool) -> Confinement:
    if not suite.config.confine:
        return Confinement()
    folder, root = suite.folder.resolve(), root.resolve()
    mechanism = best_mechanism()
    hidden = tuple(map(str, find_answers(root, folder) + ([] if mechanism == "none" else [private_folder()])))
    protected = [path for top in project_folders(folder, root) for path in _own_files(top)] if protects_project else []
    return Confinement(mechanism, hidden, tuple(map(str, protected)), _common_folders())


def _own_files(project: Path) -> list[Path]:
    """A project may be the home folder, where caches must stay writable, or be spread over /tmp."""
    if not is_shared(project):
        return [project]
    is_home = str(project) == os.path.realpath(os.path.expanduser("~"))
    return [path for path in project.iterdir() if is_home and not path.name.startswith(".")]


def _common_folders() -> tuple[str, ...]:
    """They stay writable where a project holds them, as it does in some CI systems."""
    caches = os.environ.get("XDG_CACHE_HOME")
    return tuple(filter(None, (tempfile.gettempdir(), os.path.expanduser("~"), caches)))
