"""How a checkout differs from the working tree, and which of those differences its agent met."""

import filecmp
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from ...core.entries import parents
from ...core.text import some
from ..mentions import SCRIPT, Mentions
from . import lfs, repository
from .file_kinds import is_content
from .ignored import SHARED, IgnoredFiles
from .outside import OF_PACKAGES
from .paths import CheckoutPaths
from .redirect import FOLLOWED, LOADED, OF_WORLD

DATED_BACK = datetime(2000, 1, 1, tzinfo=UTC)
"""The day to which a user sets a file's time, to say that it is not built from the repository."""
_DAY = 86_400
_NEVER_READ = 10**9 * _DAY
"""An access time that no file has by itself. The system replaces it when any program reads the file."""


class Differences:
    """Make it before the ref's agent runs, and ask it afterwards. Paths start at the repository's root.

    `other_libraries` gives, for the scripts that ran, the changed files whose libraries the checkout did not get.
    """

    def __init__(
        self,
        paths: CheckoutPaths,
        commit: str,
        tracked: Sequence[str],
        ignored: IgnoredFiles,
        suite: Path,
        other_libraries: Callable[[Sequence[str]], list[str]],
    ) -> None:
        self._ref, self._commit, self._tracked, self._ignored = paths.ref, commit, tracked, ignored
        root, checkout = self._root, self._checkout = Path(paths.repository), Path(paths.checkout)
        of_either_side = sorted({*tracked, *repository.list_files(root, "--cached")})
        self._differing = [path for path in of_either_side if _differ(root / path, checkout / path)]
        self._changed = [path for path in self._differing if not (root / path).is_relative_to(suite)]
        self._untracked = repository.list_files(root, "--others", "--exclude-standard")
        self._pointers = [path for path in tracked if lfs.pointed_digest(checkout / path)]
        self._other_libraries = other_libraries
        self._followed = Path(paths.scratch, FOLLOWED)
        self._loaded_twice = Path(paths.scratch, LOADED)
        self._of_world = Path(paths.scratch, OF_WORLD)
        self._sees_all_reads = _keeps_access_times(Path(paths.scratch))
        self._watched = [*tracked, *ignored.copied]
        for path in self._watched:
            _mark_unread(checkout / path)

    @property
    def edited(self) -> list[str]:
        """The files that differ, and those that look like a part of the change which is not added to git yet."""
        kinds = {_kind(path) for path in self._tracked if "/" in path or is_content(path)}
        beside_their_like = (path for path in self._untracked if _kind(path) in kinds)
        hooks = (path for path in self._untracked if Path(path).name == "conftest.py")
        return sorted({*self._differing, *beside_their_like, *hooks})

    @cached_property
    def unbuilt(self) -> list[str]:
        """The changed files that declare libraries for scripts which ran, and that were not installed for the ref."""
        return self._other_libraries(sorted(filter(SCRIPT.fullmatch, self._read)))

    def doubts(self, resumed: bool) -> list[str]:
        """Each reason, with advice, to think that the agent lacked a file of its commit or ran today's code.

        What the earlier trials of a `resumed` run read was not seen, so all that the code names then counts.
        """
        self._sees_all_reads &= not resumed
        return list(self._doubts())

    def switch_doubts(self, todays_files: Collection[Path]) -> list[str]:
        """A doubt if today's agent used files that the change edits, and the agent that it replaces did not."""
        used = self.from_root(todays_files)
        unread = [path for path in self._changed if path not in self._read and (self._checkout / path).exists()]
        if not (edited := [path for path in unread if path in used]):
            return []
        return [
            f"This change names another `agent` in sealed.yaml and also edits that agent's {some(edited)}. "
            f"git:{self._ref} ran the agent that is being replaced, so the edits were compared with nothing. "
            "Merge the new `agent` and the edits as two changes, or give the baseline's spec in place of git:."
        ]

    def used_by_either(self, todays_files: Collection[Path]) -> set[str]:
        """The files that the ref's agent has read, and `todays_files`."""
        return self._read.difference(self._ignored.copied) | self.from_root(todays_files)

    def unused(self, paths: Iterable[str], todays_files: Collection[Path]) -> list[str]:
        """Those of `paths` that neither agent has used. Unlike the others, it may be asked while trials go on."""
        used = self.from_root(todays_files)
        return [path for path in paths if path not in used and not _was_read(self._checkout / path)]

    def are_unused(self, todays_files: Collection[Path]) -> bool:
        """Whether neither agent used a file that differs. Today's agent used `todays_files`."""
        if self._changed and not self._sees_all_reads:
            return False
        used_today = self.from_root(todays_files)
        return used_today.isdisjoint((*self._changed, *self._untracked)) and self._read.isdisjoint(self._changed)

    def not_in_checkout(self, todays_files: Collection[Path]) -> list[str]:
        """The data among `todays_files` that is not in git, was there at the start, and that the ref lacks."""
        absent = {path.rstrip("/") for path in (*self._untracked, *self._ignored.left_out)}
        return sorted(
            path
            for path in self.from_root(todays_files)
            if not absent.isdisjoint((path, *parents(path))) and not SCRIPT.fullmatch(path)
            if not os.path.lexists(self._checkout / path)
        )

    def met_among(self, changed: Iterable[str], in_working_tree: Collection[Path]) -> list[str]:
        """Those that are among these files of today's, and the data that was added to or deleted from these folders."""
        met = self.from_root(in_working_tree)

        def alters_listing(path: str) -> bool:
            if SCRIPT.fullmatch(path) or ((self._root / path).exists() and (self._checkout / path).exists()):
                return False
            folder = next(each for each in Path(path).parents if (self._root / each).is_dir())
            return folder != Path() and folder.as_posix() in met  # Python itself lists the root.

        return [path for path in changed if path in met or alters_listing(path)] if met else []

    def unfollowed_links(self, todays_files: Collection[Path]) -> list[str]:
        """The changed links to one of `todays_files`, if the ref's agent read that file too, or not the old one."""
        found = []
        for path in self._changed:
            if (self._root / path).is_symlink() and (self._checkout / path).is_file():
                target = self.from_root([(self._root / path).resolve()]) & self.from_root(todays_files)
                if target and (target <= self._read or not _was_read(self._checkout / path)):
                    found.append(path)
        return found

    def is_named_at_ref(self, file: Path) -> bool:
        """Whether the ref's code spells a file's name."""
        return self._sources.spells(file)

    def has_own_copy(self, file: Path) -> bool:
        """Whether the ref has its own version of a file of the working tree."""
        return os.path.relpath(file, self._root) in self._tracked

    def new_files(self, files: Iterable[str]) -> list[str]:
        """Those that are not older than every change, and so may have been built from one."""
        if not (files := sorted(files)):
            return []
        changed = [self._root / path for path in self._changed]
        edits = [file.lstat().st_mtime for file in changed if os.path.lexists(file)]
        first_change = min([repository.time_of_parting(self._root, self._commit), *edits])
        return [file for file in files if not os.path.exists(file) or _time_of_arrival(file) >= first_change]

    def new_ignored_files(self, todays_files: Collection[Path]) -> list[str]:
        """The like of the ignored files that either agent has read, unless they are marked as shared.

        If only today's agent reads one, it may be built in place of another that the ref's had to do without.
        """
        read_today = self.from_root(todays_files).intersection(self._ignored.copied)
        if not (paths := sorted(read_today.union(self._used(self._ignored.copied)))):
            return []
        shared = repository.having_attribute(self._root, SHARED, paths)
        files = {str(self._root / path): path for path in paths if path not in shared}
        return [files[file] for file in self.new_files(files)]

    def from_root(self, files: Iterable[Path]) -> set[str]:
        """Each file both as it was named and with its links followed."""
        both = {each for file in files for each in (file.parent.resolve() / file.name, file.resolve())}
        return {file.relative_to(self._root).as_posix() for file in both if file.is_relative_to(self._root)}

    def _doubts(self) -> Iterator[str]:
        agent = f"git:{self._ref}"
        if self._loaded_twice.exists():
            yield (
                f"{agent} needs another version of {some(sorted(set(self._loaded_twice.read_text().split())))} than "
                "the world or this plugin has loaded, and one process cannot hold two of a compiled library. Run the "
                "agent as a command."
            )
        if self._of_world.exists():
            shared = sorted(set(self._of_world.read_text("utf-8").splitlines()))
            yield (
                f"The world uses {some(shared)}, which the change alters. Both agents have today's world, "
                f"so {agent} may have got worse too."
            )
        if self._changed and (scripts := self._unfollowed()):
            yield (
                f"{agent} may have run today's code or libraries through {some(scripts)}. A script must not name the "
                "working tree by its absolute path, and Python must keep PYTHONPATH, so no -I or -E."
            )
        if files := self.unbuilt:
            yield f"{agent} ran scripts whose libraries, in {some(files)}, have changed and were not installed for it."
        if pointers := self._used(self._pointers):
            yield (
                f"{agent} read Git LFS pointers in place of the real files: {some(pointers)}. "
                f"Install git-lfs and run: git lfs pull && git lfs fetch origin {self._commit}"
            )
        if left_out := self._named_but_missing(self._ignored.left_out):
            yield (
                f"{agent} names {some(left_out)}, which git ignores and which was not copied, being a program or too "
                f"large. Give large data the attribute `{SHARED}` in .gitattributes."
            )
        if untracked := self._named_but_missing(self._untracked):
            yield (
                f"{agent} names {some(untracked)}, which git neither tracks nor ignores, and ran without. "
                "If it is part of your change, `git add` it. If both agents need it, list it in .gitignore."
            )

    @cached_property
    def _read(self) -> set[str]:
        return {path for path in self._watched if _was_read(self._checkout / path)}

    @cached_property
    def _sources(self) -> Mentions:
        """The names in the ref's code or, where reads can be seen, in the part of it that ran."""
        ran = self._read if self._sees_all_reads else self._tracked
        return Mentions(self._checkout / path for path in ran if SCRIPT.fullmatch(path))

    def _unfollowed(self) -> list[str]:
        """The scripts that ran where no import hook could keep them from the working tree."""
        scripts = sorted(filter(SCRIPT.fullmatch, self._read))
        python = [path for path in scripts if path.endswith(".py")]
        working_tree = re.compile(rb"(?<![\w.])" + re.escape(os.fsencode(self._root)) + rb"(?![\w.-])")
        naming_it = [
            path for path in scripts if path not in python and working_tree.search((self._checkout / path).read_bytes())
        ]
        return naming_it + ([] if self._followed.exists() else python)

    def _used(self, paths: Iterable[str]) -> list[str]:
        def is_used(path: str) -> bool:
            may_be_unseen = not self._sees_all_reads or (self._checkout / path).is_symlink()
            return path in self._read or (may_be_unseen and self._sources.may_mean(Path(path)))

        return list(filter(is_used, paths))

    def _named_but_missing(self, paths: Iterable[str]) -> list[str]:
        missing = [path for path in dict.fromkeys(paths) if not os.path.lexists(self._checkout / path)]
        data = [path for path in missing if not path.endswith((".py", ".pyc"))]
        return [path for path in data if self._sources.spells(Path(path))]


def is_dated_back(file: str) -> bool:
    """Whether a file's time has been set to `DATED_BACK`."""
    return abs(os.stat(file).st_mtime - DATED_BACK.timestamp()) < _DAY


def _kind(path: str) -> tuple[str, str]:
    return path.partition("/")[0] if "/" in path else "", Path(path).suffix


def _time_of_arrival(file: str) -> float:
    """A download or an archive gives a file the time at which it was made elsewhere, but cannot set `st_ctime`.

    In the system's folders that says nothing, since it is when the machine's image was unpacked.
    """
    status = os.stat(file)
    if OF_PACKAGES.match(file):
        return status.st_mtime
    return 0 if is_dated_back(file) else max(status.st_mtime, status.st_ctime)


def _differ(today: Path, then: Path) -> bool:
    if today.is_symlink() and then.is_symlink():
        return today.readlink() != then.readlink()
    if today.is_file() and then.is_file():
        return not filecmp.cmp(today, then, shallow=False)
    return today.is_file() or then.is_file()


def _mark_unread(file: Path) -> None:
    if file.is_file() and not file.is_symlink():
        os.utime(file, ns=(_NEVER_READ, file.stat().st_mtime_ns))


def _was_read(file: Path) -> bool:
    return file.is_file() and file.stat().st_atime_ns != _NEVER_READ


def _keeps_access_times(folder: Path) -> bool:
    probe = folder / "probe"
    probe.write_bytes(b"probe")
    _mark_unread(probe)
    probe.read_bytes()
    return _was_read(probe)
