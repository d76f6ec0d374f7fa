"""What can be wrong with fixtures, scripts and the `workspace` settings."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from ..core.case import Attempt, Case, NearMiss
from ..core.entries import parents, stays_inside
from ..core.errors import Finding, Problem, did_you_mean, shown
from ..core.text import some
from ..core.values import Json
from ..worlds.builtins import BUILTIN_WORLDS
from ..worlds.world import WorldTraits
from .roles import fixture_files
from .rows.attempts import reaches_outside
from .settings import MOVE_INSIDE, Settings, normal_path
from .snapshot import Snapshot, link_problem

_NEEDS_WORKSPACE = "Set `world: workspace` in sealed.yaml, or remove it."
_PATCH_FILE = re.compile(r".+\.(patch|diff)")
_SYSTEM_FOLDERS = re.compile(r"/(bin|dev|etc|home|lib\w*|opt|proc|root|run|sbin|sys|tmp|usr|var)?|/(dev|proc|sys)/.*")


def fixture_problems(snapshot: Snapshot, cases: Sequence[Case], world: WorldTraits) -> Iterator[Problem]:
    """Fixtures that are not in the suite, or lead out of it."""
    folders = {folder for name in snapshot.files for folder in parents(name)}
    for case in cases:
        fixture = case.fixture
        if outside := [path for path in _fixture_paths(fixture, world) if reaches_outside(path)]:
            yield Problem(f"`fixture` reaches outside its folder: {some(outside)}", case.file, case.line, MOVE_INSIDE)
        elif world.fixture.holds_files and isinstance(fixture, str):
            yield from _folder_problems(snapshot, case, folders)


def workspace_problems(
    snapshot: Snapshot, settings: Settings, world: WorldTraits, cases: Sequence[Case], near_misses: Sequence[NearMiss]
) -> Iterator[Problem]:
    """Links, scripts and settings that need a workspace, or cannot work in one."""
    config = settings.config
    if not _holds_files(world):
        yield from map(link_problem, snapshot.links)
    may_be_workspace = _holds_files(world) or config.world not in (None, *BUILTIN_WORLDS)
    if (config.workspace.mount or config.workspace.env) and not may_be_workspace:
        yield settings.source.problem(("workspace",), "`workspace` has no effect in this suite", _NEEDS_WORKSPACE)
    if (mount := config.workspace.mount) and not _is_mount_point(mount):
        message = f"a workspace cannot be mounted at {shown(mount)}"
        advice = "Give an absolute path that the system does not need, with no slash at its end, such as /app."
        yield settings.source.problem(("workspace", "mount"), message, advice)
    for name in config.workspace.env:
        if not re.fullmatch(r"\w+", name):
            yield settings.source.problem(("workspace", "env", name), f"{shown(name)} is no variable's name", "")

    attempts = _attempts(cases, near_misses) if config.world else []
    named = [(row, "run", attempt.run) for row, attempt in attempts if attempt.run]
    named += [(row, "patch", attempt.patch) for row, attempt in attempts if _PATCH_FILE.fullmatch(attempt.patch)]
    seen_by_agents = fixture_files(snapshot.files, cases) if named else set()
    for row, key, written in named:
        path = normal_path(written)
        if not may_be_workspace:
            yield Problem(f"`{key}` needs a workspace", row.file, row.line, _NEEDS_WORKSPACE)
        elif path not in snapshot.files:
            advice = "Give only a path, from the suite's folder."
            advice = did_you_mean(path, list(snapshot.files)[:2000]) or advice
            yield Problem(f"`{key}` names no file in the suite: {shown(path)}", row.file, row.line, advice)
        elif path in seen_by_agents:
            message = f"{shown(path)} is part of a fixture, where agents would find it"
            yield Problem(message, row.file, row.line, "Move it to a folder that no `fixture` names.")


def read_patch_files(
    snapshot: Snapshot, cases: list[Case], near_misses: list[NearMiss]
) -> tuple[list[str], list[Problem]]:
    """In both lists, replace each `patch` that names a file by that file's text. Return the files, and problems."""
    files, problems = [], []

    def with_text(attempt: Attempt) -> Attempt:
        if (path := normal_path(attempt.patch)) not in snapshot.files:
            return attempt
        files.append(path)
        try:
            return replace(attempt, patch=snapshot.read(path).decode("utf-8-sig"))
        except UnicodeDecodeError:
            problems.append(Problem("is not UTF-8 text", path, advice="Write it with `git diff --output=FILE`."))
            return attempt

    for position, case in enumerate(cases):
        if case.reference and _PATCH_FILE.fullmatch(case.reference.patch):
            cases[position] = replace(case, reference=with_text(case.reference))
    for position, near_miss in enumerate(near_misses):
        if _PATCH_FILE.fullmatch(near_miss.attempt.patch):
            near_misses[position] = replace(near_miss, attempt=with_text(near_miss.attempt))
    return files, problems


def repository_findings(snapshot: Snapshot, world: WorldTraits) -> Iterator[Finding]:
    """A warning if the suite holds repositories, which its own repository cannot."""
    if _holds_files(world) and (folders := sorted(repositories_among(snapshot.files))):
        message = (
            f"Git will leave the repository in {some(folders)} out of your commits, so the seal breaks in any clone. "
            "Agents can also read all of its branches, and any fix that is on them."
        )
        yield Finding("nested-repository", message, f"Use a bundle instead: {bundle_advice(folders[0])}")


def repositories_among(files: Iterable[str]) -> set[str]:
    """The folders that are git repositories."""
    return {name.removesuffix("/.git/HEAD") for name in files if name.endswith("/.git/HEAD")}


def bundle_advice(folder: str) -> str:
    """How to replace a repository in the suite by one file."""
    bundle = shlex.quote(f"../{posixpath.basename(folder)}.bundle")
    return (
        f"in {folder}, commit and run `git bundle create {bundle} HEAD`. "
        f"Then delete the folder and write `fixture: {folder}.bundle`."
    )


def _folder_problems(snapshot: Snapshot, case: Case, folders: Collection[str]) -> Iterator[Problem]:
    folder = normal_path(case.fixture)
    if folder not in folders and not (folder.endswith(".bundle") and folder in snapshot.files):
        advice = did_you_mean(case.fixture, sorted(folders)[:200])
        advice = advice or "Name a folder that holds at least one file, or a git bundle that ends in .bundle."
        yield Problem(f"`fixture` names no folder in the suite: {shown(case.fixture)}", case.file, case.line, advice)
    if f"{folder}/.git" in snapshot.files:
        message = "points to a repository outside the fixture, which an agent's commits would change"
        yield Problem(message, f"{folder}/.git", advice=f"Use a bundle instead: {bundle_advice(folder)}")
    for name, target in snapshot.links.items():
        if name.startswith(f"{folder}/") and not stays_inside(name.removeprefix(f"{folder}/"), target):
            yield link_problem(name)


def _fixture_paths(fixture: Json, world: WorldTraits) -> list[str]:
    """The texts of a fixture that are surely paths."""
    if isinstance(fixture, dict):
        return list(fixture) if world.fixture.holds_files else []
    if isinstance(fixture, str) and (world.fixture.holds_files or fixture.startswith(("../", "..\\"))):
        return [fixture]
    return []


def _attempts(cases: Sequence[Case], near_misses: Sequence[NearMiss]) -> list[tuple[Case | NearMiss, Attempt]]:
    references = [(case, case.reference) for case in cases if case.reference]
    return [*references, *((each, each.attempt) for each in near_misses)]


def _holds_files(world: WorldTraits) -> bool:
    return world.fixture.holds_files or world.state.holds_files


def _is_mount_point(path: str) -> bool:
    is_plain = path == posixpath.normpath(path) and path.startswith("/") and not path.startswith("//")
    return is_plain and not _SYSTEM_FOLDERS.fullmatch(path)
