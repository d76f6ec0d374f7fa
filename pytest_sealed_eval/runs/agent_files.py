"""What an agent is made of, by which a later run can tell that it has changed."""

import glob
import hashlib
import os
import posixpath
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path, PurePath

from msgspec.structs import replace

from ..agents.git.outside import data_outside
from ..agents.mentions import SCRIPT, Mentions
from ..core.errors import Problem, UsageError
from ..core.files import ENVIRONMENT_MARKS, MARKER, relative, sha256_of
from ..core.text import some
from ..workers import fingerprints
from ..workers.uses import in_project, on_disk
from ..workers.wire import Sources
from .absent_files import find_hidden, has_hidden_names, hide_names
from .header import AgentIdentity
from .listed_folders import come_or_gone, names_in, unnumbered
from .store import Run, Store

_MOST_FILES_SEARCHED = 50_000
_RECENT_RUNS = 20
_LARGEST_HASHED = 2**20
_UNKNOWN = ""
"""In `AgentIdentity.left`, until the run has ended."""
_OF_NODE = "node_modules/"
_LOCKS = ("package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock")
_PROMPTS_AND_SETTINGS = (".txt", ".md", ".j2", ".jinja", ".jinja2", ".prompt", ".yaml", ".yml", ".toml")
_OF_ENVIRONMENTS = (*ENVIRONMENT_MARKS, MARKER)


def hash_sources(paths: Iterable[Path], root: Path) -> dict[str, str]:
    """The SHA-256 of each file that can be read, by its path from `root`, in sorted order."""
    digests = {relative(path, root): sha256_of(on_disk(path)) for path in paths}
    return {path: digest for path, digest in sorted(digests.items()) if digest}


class AgentChanges:
    """Compares stored agents with the files, variables and libraries that are here now.

    `run` is the one that they come from, if it may be outside the project's store.
    """

    def __init__(self, root: Path, run: Run | None = None) -> None:
        self._root, self._run = root, run
        self._names = cache(lambda folder: names_in(on_disk(root / folder)))
        self._file = cache(lambda path: sha256_of(on_disk(root / path)))
        self._library = cache(fingerprints.of_library)
        self._variable = cache(fingerprints.of_variable)

    def since(self, then: AgentIdentity) -> list[str]:
        """The name of each thing that the agent used and that differs now."""
        variables = then.variables
        if then.unseen_variables:
            variables = dict.fromkeys(fingerprints.named_settings(_mentions(then.files, self._root)), "") | variables
        env_files = then.env_files.items()
        libraries = [name for name, was in then.libraries.items() if self._library(name) != was]
        return [
            *(path for path, was in (then.service_files | then.files).items() if self._file(path) != was),
            *self._come_or_gone(then),
            *(path for path, was in env_files if fingerprints.of_env_file(self._root / path, then.salt) != was),
            *(f"${name}" for name, was in variables.items() if self._variable(name, then.salt) != was),
            *(
                "an installed library" if name == fingerprints.ALL_LIBRARIES else f"the library {name}"
                for name in libraries
            ),
        ]

    def _come_or_gone(self, then: AgentIdentity) -> Iterator[str]:
        for pattern, was in then.listings.items():
            if has_hidden_names(pattern):
                yield from (relative(path, self._root) for path in find_hidden(pattern, self._root, then.salt))
            elif _of_listing(self._root / pattern) != was:
                yield pattern
        for folder, names in then.folders.items():
            if self._names(folder) != names:
                yield from come_or_gone(then, folder, self._names(folder), self._our_outputs)

    @cached_property
    def _our_outputs(self) -> set[str]:
        recent = islice(Store(self._root).readable_runs(), _RECENT_RUNS)
        return {path for run in (self._run, *recent) if run for path in run.outputs()}


def edited_between_runs(then: AgentIdentity, root: Path) -> list[str]:
    """The files that an agent reads and writes, and that are neither as its run nor as a recent one left them.

    One that is missing, as in a new CI job, is not among them. Raises `UsageError` if it cannot be told.
    """
    now = {path: sha256_of(on_disk(root / path)) for path in then.left}
    if unknown := [path for path, was in then.left.items() if was == _UNKNOWN and now[path]]:
        message = f"cannot resume a run that was killed while its agent read and wrote {some(unknown)}"
        advice = "An edit since then could not be told from the agent's own writes. Run without --sealed-resume."
        raise UsageError(Problem(message, advice=advice))
    edited = {path for path, digest in now.items() if digest not in (None, then.left[path])}
    if not edited:
        return []
    for run in islice(Store(root).readable_runs(), _RECENT_RUNS):
        for agent in run.header.agents.values():
            edited -= {path for path, was in agent.left.items() if was == now.get(path)}
    return sorted(edited)


def edited_outside(then: AgentIdentity) -> list[str]:
    """The files outside the project that an agent read, and that are not as its run left them."""
    now = _stamps(then.stamps)
    return [path for path, was in then.stamps.items() if now.get(path) != was]


class SourceTracker:
    """Adds what the agents of one run are seen to use to their identities. Make it before they start."""

    def __init__(self, root: Path, suite: Path) -> None:
        self._root, self._suite = root, suite.resolve()
        self._started = time.time()
        self._spelled_out: set[Path] = set()
        """The files whose names are in the scripts of processes that are not traced."""
        # Each update goes over all the files seen so far, and a suite of workspaces has some for every case.
        self._relative = cache(partial(relative, start=root))
        self._looked_for: dict[tuple[str, str], str] = {}
        """By salt and path, the pattern under which a file was first noted."""

    def updated(self, known: AgentIdentity, seen: Sources, now: Sources) -> AgentIdentity:
        """Add what the agent has used since `seen`. Each thing keeps its first fingerprint."""
        salt = known.salt or os.urandom(8).hex()
        used = [] if known.commit else self._new_files(known, seen, now)
        env_files = [path for path in used if path.name.startswith(".env")]
        files = hash_sources(set(used) - set(env_files), self._root) | known.files
        written = set(map(self._relative, now.written))
        files = {path: digest for path, digest in files.items() if path not in written}
        settings = {relative(path, self._root): fingerprints.of_env_file(path, salt) for path in env_files}

        variables = set(filter(fingerprints.is_setting, now.consulted))
        libraries = {name for name in now.libraries if not name.startswith(_OF_NODE)}
        unseen_variables = known.unseen_variables or bool(now.started) or "" in now.consulted
        if unseen_variables:
            named = _mentions(files, self._root)
            variables.update(fingerprints.named_settings(named))
            started_python = any(path.endswith(".py") for path in now.started)
            if now.unseen and (started_python or (now.started and named.imports and not now.imported)):
                libraries |= {fingerprints.ALL_LIBRARIES, *filter(fingerprints.of_library, named.imports)}
        new_variables = {name: fingerprints.of_variable(name, salt) for name in variables - known.variables.keys()}
        new_libraries = {name: fingerprints.of_library(name) for name in libraries - known.libraries.keys()}
        folders = self._folders(known, seen, now)
        return replace(
            known,
            files=files,
            left=dict.fromkeys(map(self._relative, self._kept(now)), _UNKNOWN) | known.left,
            stamps=_stamps(data_outside(now.data - seen.data, [str(self._root)])) | known.stamps,
            listings=self._listings(known, now, salt),
            folders=folders,
            outputs=self._outputs(known, now, folders),
            env_files=settings | known.env_files,
            variables=dict(sorted((new_variables | known.variables).items())),
            libraries=dict(sorted((new_libraries | known.libraries).items())),
            unseen_variables=unseen_variables,
            salt=salt,
        )

    def at_end(self, known: AgentIdentity, used: Sources) -> AgentIdentity:
        """Note how the agent has left the files that it reads and then writes, such as a database."""
        kept = (self._root / path for path in (*self._kept(used), *known.left))
        return replace(known, left=hash_sources(kept, self._root), stamps=_stamps(known.stamps))

    def of_service(self) -> dict[str, str]:
        """The hashes of what a service may be made of: the project's scripts, and the prompts and settings they name.

        Other files are left out, since the service may write to them.
        """
        scripts = self._inputs(path for path in self._project_files() if SCRIPT.fullmatch(path.name))
        named = [path for path in self._named_by(scripts) if path.suffix in _PROMPTS_AND_SETTINGS]
        return hash_sources([*scripts, *named], self._root)

    def _kept(self, now: Sources) -> list[str]:
        """The files that the agent reads and writes. One that an untraced process names and changes may be such."""
        changed = self._spelled_out.difference(self._inputs(self._spelled_out)) if now.unseen else ()
        guessed = [str(path) for path in changed if not path.is_relative_to(self._suite)]
        return [*(path for path in now.written if path.removesuffix("-wal") in now.loaded), *guessed]

    def _folders(self, known: AgentIdentity, seen: Sources, now: Sources) -> dict[str, tuple[str, ...]]:
        """The suite is left out, since an edit to it does not change the agent."""
        listed = {self._relative(path): on_disk(Path(path)) for path in now.listed - seen.listed}
        present = {name: folder for name, folder in listed.items() if os.path.isdir(folder)}
        new = {name: names_in(folder) for name, folder in present.items() if not folder.is_relative_to(self._suite)}
        return new | known.folders

    def _outputs(self, known: AgentIdentity, now: Sources, folders: Collection[str]) -> tuple[str, ...]:
        written = map(self._relative, now.written | now.made | now.renamed) if folders else ()
        new = {unnumbered(path) for path in written if (posixpath.dirname(path) or ".") in folders}
        return tuple(sorted(new.union(known.outputs)))

    def _listings(self, known: AgentIdentity, now: Sources, salt: str) -> dict[str, str]:
        """A file that comes or goes where the agent looks for it changes it, unless it writes that file."""
        new: dict[str, str] = {}
        outputs = now.written | now.made | now.renamed
        written = set(map(self._pattern_for, outputs))
        if not known.commit:
            unread = {path for path in now.loaded - now.read if path.startswith(f"{self._root}{os.sep}")}
            for path in (now.asked_for - now.read) | unread | now.listed:
                if (salt, path) in self._looked_for or os.path.isdir(path):
                    continue
                if os.path.lexists(path):
                    pattern, names = self._pattern_for(path), [os.path.basename(path)]
                else:
                    pattern, names = hide_names(self._relative(path), self._root, salt), []
                self._looked_for[salt, path], new[pattern] = pattern, _of_names(names)
            written.update(self._looked_for.get((salt, path), "") for path in outputs)
        return {pattern: names for pattern, names in (new | known.listings).items() if pattern not in written}

    def _pattern_for(self, file: str) -> str:
        folder, name = os.path.split(self._relative(file))
        return PurePath(folder, glob.escape(name)).as_posix()

    def _new_files(self, known: AgentIdentity, seen: Sources, now: Sources) -> list[Path]:
        used = [*map(Path, (now.imported | now.read) - seen.imported - seen.read)]
        if _uses_node_modules(now) and not _uses_node_modules(seen):
            used += self._inputs(path for path in self._project_files() if path.name in _LOCKS)
        started = now.started - seen.started if seen.unseen else now.started
        if started and now.unseen:
            # A Python agent's own reads are seen. Those of an untraced command, which imports nothing here, are not.
            of_command = [] if now.imported else [self._root / path for path in known.files]
            programs = [*filter(SCRIPT.fullmatch, started), *(str(path) for path in of_command if path.suffix != ".py")]
            scripts = [*_with_siblings(started), *map(Path, programs)]
            used += [*scripts, *self._named_by(scripts)]
        return [path for path in used if not path.is_relative_to(self._suite)]

    def _named_by(self, scripts: list[Path]) -> Iterator[Path]:
        """What an untraced process reads cannot be seen, so every file counts that its scripts, and theirs, name."""
        named, others = Mentions(), set(self._project_files()) if scripts else set()
        uses_node = any(script.suffix.endswith(("js", "ts")) for script in scripts)
        while scripts:
            named.add(scripts)
            meant = set(filter(named.may_mean, others))
            others -= meant
            found = self._inputs(meant)
            yield from found
            self._spelled_out.update(self._root / path for path in meant if named.spells(path))
            scripts = [path for path in found if SCRIPT.fullmatch(path.name)]
        uses_dotenv = "dotenv" in named.words
        yield from self._inputs(
            path for path in others if (uses_node and path.name in _LOCKS) or (uses_dotenv and path.name == ".env")
        )

    def _inputs(self, paths: Iterable[PurePath]) -> list[Path]:
        """Of some project files, those not written since the run began. The others are the agent's output."""
        files = (self._root / path for path in paths)
        return [file for file in files if file.is_file() and file.stat().st_mtime < self._started]

    def _project_files(self) -> Iterator[PurePath]:
        """The paths from the root of all but logs. There may be very many, so none is looked at yet."""
        searched = 0
        for folder, folders, names in os.walk(self._root):
            folders[:] = [name for name in sorted(folders) if _may_hold_sources(os.path.join(folder, name))]
            from_root = PurePath(folder).relative_to(self._root)
            yield from (from_root / name for name in names if not name.endswith(".log"))
            if (searched := searched + len(names)) > _MOST_FILES_SEARCHED:
                return


def _stamps(paths: Iterable[str]) -> dict[str, str]:
    """A small file has 16 bits of its hash, since it may be a secret. A large one may be a model's weights."""
    stamps = {}
    for path in sorted(paths):
        with suppress(OSError):
            status = os.stat(path)
            digest = sha256_of(Path(path)) if status.st_size <= _LARGEST_HASHED else None
            stamps[path] = f"{status.st_size}:{digest[:4] if digest else status.st_mtime_ns}"
    return stamps


def _uses_node_modules(used: Sources) -> bool:
    return any(name.startswith(_OF_NODE) for name in used.libraries)


def _of_listing(pattern: Path) -> str:
    return _of_names(path.name for path in pattern.parent.glob(pattern.name))


def _of_names(names: Iterable[str]) -> str:
    return hashlib.sha256(b"/".join(sorted(map(os.fsencode, names)))).hexdigest()


def _may_hold_sources(folder: str) -> bool:
    name = os.path.basename(folder)
    is_environment_or_suite = any(os.path.exists(os.path.join(folder, mark)) for mark in _OF_ENVIRONMENTS)
    return in_project(folder) and name != "node_modules" and not name.startswith(".") and not is_environment_or_suite


def _mentions(files: Iterable[str], root: Path) -> Mentions:
    return Mentions(root / path for path in files if SCRIPT.fullmatch(path) or not Path(path).suffix)


def _with_siblings(named: frozenset[str]) -> Iterator[Path]:
    """What an untraced process imports cannot be seen, so a script stands for those of its kind in its folder."""
    for script in map(Path, filter(SCRIPT.fullmatch, named)):
        yield from script.parent.glob(f"*{script.suffix}")
