"""How a checkout differs from the working tree, and which of those differences its agent met."""

import filecmp
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ...core.env_files import env_files_around
from ...core.text import some
from ..mentions import SCRIPT, Mentions
from . import lfs, repository
from .downloads import RUNS_COMMANDS, downloaded
from .ignored import SHARED, IgnoredFiles
from .outside import SETTINGS, data_outside
from .paths import CheckoutPaths
from .redirect import FOLLOWED, LOADED
from .settings import changed_variables, copied_variables, switching_agent, variables_in_effect

_NEVER_READ = 10**9 * 86_400
"""An access time that no file has by itself. The system replaces it when any program reads the file."""
_PROSE = (".md", ".rst")
_SET_UP = ("conftest.py", "noxfile.py")
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_TEST = re.compile(r"(^|/)(tests?/|test_[^/]*\.py$)")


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
        other_libraries: Callable[[Sequence[str], Sequence[str]], list[str]],
    ) -> None:
        self._ref, self._commit, self._tracked, self._ignored = paths.ref, commit, tracked, ignored
        root, checkout = self._root, self._checkout = Path(paths.repository), Path(paths.checkout)
        of_either_side = sorted({*tracked, *repository.list_files(root, "--cached")})
        outside_suite = [path for path in of_either_side if not (root / path).is_relative_to(suite)]
        self._changed = [path for path in outside_suite if _differ(root / path, checkout / path)]
        self._untracked = repository.list_files(root, "--others", "--exclude-standard")
        self._pointers = [path for path in tracked if lfs.pointed_digest(checkout / path)]
        self._other_libraries = other_libraries
        self._followed = Path(paths.scratch, FOLLOWED)
        self._loaded_twice = Path(paths.scratch, LOADED)
        self._sees_all_reads = _keeps_access_times(Path(paths.scratch))
        self._watched = [*tracked, *ignored.copied]
        for path in self._watched:
            _mark_unread(checkout / path)

    def doubts(self, flagged: str | None, spec: str, resumed: bool, variables: Collection[str]) -> list[str]:
        """Each reason, with advice, to think that the agent lacked a file of its commit or used one of today's.

        What the earlier trials of a `resumed` run read was not seen, so all that the code names then counts.
        The agent was seen to look up `variables`. `flagged` is the candidate's spec, if a flag gave it,
        and `spec` is what ran at the ref.
        """
        self._sees_all_reads &= not resumed
        doubts = list(self._doubts())
        if names := self._todays_variables(variables):
            doubts.append(
                f"git:{self._ref} ran with today's {some(names)}, which is part of the change. "
                "Record the baseline at that ref with its own settings (--sealed-record), and name that run."
            )
        if files := switching_agent(self._root, self._checkout, self._changed, flagged, spec):
            doubts.append(
                f"This change gives --sealed-agent another value in {some(files)}, so git:{self._ref} may not have run "
                "the agent that is being replaced. Give that agent's spec as --sealed-baseline, or record it at that "
                "ref (--sealed-record). To have such a change compared by itself, name the agent in sealed.yaml."
            )
        return doubts

    def switch_doubts(self, todays_files: Collection[Path]) -> list[str]:
        """A doubt if today's agent used files that the change edits, and the agent that it replaces did not."""
        used = {os.path.realpath(file) for file in todays_files}
        unread = [path for path in self._changed if path not in self._read and (self._checkout / path).exists()]
        if not (edited := [path for path in unread if os.path.realpath(self._root / path) in used]):
            return []
        return [
            f"This change names another `agent` in sealed.yaml and also edits that agent's {some(edited)}. "
            f"git:{self._ref} ran the agent that is being replaced, so the edits were compared with nothing. "
            "Merge the new `agent` and the edits as two changes, or give the baseline's spec in place of git:."
        ]

    def shared_doubts(self, files: Collection[str], todays_files: Collection[Path]) -> list[str]:
        """A doubt if a file outside the repository may be built from a change that the agents did not each meet."""
        files = sorted(data_outside(files, (str(self._root), str(self._checkout))))
        if not files or not (changed := self._possible_inputs(todays_files)):
            return []
        first_change = self._first_change()
        new = [file for file in files if os.stat(file).st_mtime >= first_change]
        if not (built := [file for file in new if self._may_come_from(Path(file), changed)]):
            return []
        names = some(sorted({os.path.basename(file) for file in built}))
        return [
            f"Both agents share {names}, which is outside the repository and may be built from files that have "
            f"changed ({some(changed, 3)}). If it is, record the baseline at git:{self._ref} (--sealed-record). If it "
            f"is not, date it back: touch -t 200001010000 {shlex.quote(built[0])}"
        ]

    def _possible_inputs(self, todays_files: Collection[Path]) -> list[str]:
        """The changed files, except tests, the likes of a README, and those that each agent used itself."""
        used_today = {os.path.realpath(file) for file in todays_files}
        others = Mentions(self._scripts)

        def is_own(path: str) -> bool:
            then, today = self._checkout / path, self._root / path
            return (path in self._read or not then.exists()) and (
                os.path.realpath(today) in used_today or not today.exists()
            )

        def is_unused_prose(path: str) -> bool:
            return path.endswith(_PROSE) and "/" not in path and not others.may_mean(Path(path))

        # A file beside tracked ones of its kind may be a new document that is not added yet.
        kinds = {(Path(path).parent, Path(path).suffix) for path in self._tracked if "/" in path}
        unadded = [path for path in self._untracked if (Path(path).parent, Path(path).suffix) in kinds]
        changed = [*self._changed, *unadded]
        return [path for path in changed if not (_TEST.search(path) or is_own(path) or is_unused_prose(path))]

    def _may_come_from(self, file: Path, changed: Sequence[str]) -> bool:
        """Data may come from anything, and settings from a copy, a script that names them, or what that names."""
        if not SETTINGS.fullmatch(file.name):
            return True
        scripts = {*self._scripts, *(self._root / path for path in changed if not path.endswith(_PROSE))}
        writers = {script for script in scripts if Mentions([script]).spells(file)}
        named = Mentions(writers)
        named.add([script for script in self._scripts if SCRIPT.fullmatch(script.name) and named.spells(script)])
        sources = (self._root / path for path in changed)
        return any(
            each in writers or named.may_mean(each.relative_to(self._root)) or not _differ(each, file)
            for each in sources
        )

    @cached_property
    def _scripts(self) -> list[Path]:
        """Today's scripts, jobs and Makefiles, without tests."""
        scripts = (path for path in self._tracked if SCRIPT.fullmatch(path) or RUNS_COMMANDS.fullmatch(path))
        return [self._root / path for path in scripts if not _TEST.search(path)]

    def are_unused(self, todays_files: Collection[Path]) -> bool:
        """Whether neither agent used a file that differs. Today's agent used `todays_files`."""
        if self._changed and not self._sees_all_reads:
            return False
        used = {os.path.realpath(file) for file in todays_files}
        used_today = (os.path.realpath(self._root / path) in used for path in (*self._changed, *self._untracked))
        return not any(used_today) and self._read.isdisjoint(self._changed)

    def _doubts(self) -> Iterator[str]:
        agent = f"git:{self._ref}"
        if self._loaded_twice.exists():
            yield (
                f"{agent} needs another version of {some(sorted(set(self._loaded_twice.read_text().split())))} than "
                "the world or this plugin has loaded, and one process cannot hold two of a compiled library. Run the "
                "agent as a command, or record the baseline at that ref (--sealed-record)."
            )
        if self._changed and (scripts := self._unfollowed()):
            yield (
                f"{agent} may have run today's code or libraries through {some(scripts)}. A script must not name the "
                "working tree by its absolute path, and Python must keep PYTHONPATH, so no -I or -E."
            )
        if files := self._other_libraries(sorted(filter(SCRIPT.fullmatch, self._read)), self._changed):
            yield (
                f"{agent} ran scripts whose libraries, in {some(files)}, have changed and were not installed for it. "
                "Record the baseline at that ref (--sealed-record), and name that run."
            )
        if pointers := self._used(self._pointers):
            yield (
                f"{agent} read Git LFS pointers in place of the real files: {some(pointers)}. "
                f"Install git-lfs and run: git lfs pull && git lfs fetch origin {self._commit}"
            )
        if built := self._maybe_built(self._used(self._ignored.copied)):
            yield (
                f"{agent} read today's {some(built)}, which git ignores and which may be built from files that have "
                f"changed ({some(self._changed, 3)}). If it is not, add the line `{built[0]} {SHARED}` to "
                ".gitattributes. If it is, commit it, or record the baseline at that ref (--sealed-record)."
            )
        if left_out := self._named_but_missing(self._ignored.left_out):
            yield (
                f"{agent} names {some(left_out)}, which git ignores and which was not copied, being a program or too "
                f"large. Give large data the attribute `{SHARED}` in .gitattributes, or record the baseline at that "
                "ref (--sealed-record)."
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

    def _todays_variables(self, looked_up: Collection[str]) -> list[str]:
        """The variables that the ref uses and that a changed file sets, each with that file."""

        def is_used(name: str) -> bool:
            return name in looked_up or self._sources.may_mean_variable(name)

        # What the agent's own scripts set or default to, the ref has set for itself.
        files = [path for path in self._changed if not (path in self._read and SCRIPT.fullmatch(path))]
        files = [path for path in files if not self._is_renamed_workflow(path)]
        env_files = env_files_around({(self._checkout / path).parent for path in (".env", *self._read, *files)})
        in_effect = variables_in_effect(filter(Path.is_symlink, env_files))
        used = {(name, value) for name, value in in_effect if is_used(name)}
        jobs = [self._root / path for path in self._tracked if RUNS_COMMANDS.fullmatch(path) or path.endswith(_SET_UP)]

        def set_from(path: str) -> set[str]:
            versions = (self._root / path, self._checkout / path)
            return {*changed_variables(*versions, in_effect, is_used), *copied_variables(*versions, used, jobs)}

        return [f"${name} (from {path})" for path in files for name in sorted(set_from(path))]

    def _is_renamed_workflow(self, path: str) -> bool:
        """Whether a new workflow has the content of one that is gone. Its name does not decide when it runs."""
        gone = (each for each in filter(_WORKFLOW.fullmatch, self._changed) if not (self._root / each).exists())
        is_new = bool(_WORKFLOW.fullmatch(path)) and not (self._checkout / path).exists()
        return is_new and any(not _differ(self._root / path, self._checkout / each) for each in gone)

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

    def _maybe_built(self, paths: Sequence[str]) -> list[str]:
        """Only a file that is downloaded, or older than every change, cannot have been built from one."""
        if not paths or not self._changed:
            return []
        first_change = self._first_change()
        shared = repository.having_attribute(self._root, SHARED, paths)
        shared |= downloaded(paths, self._root, self._checkout, self._tracked)
        files = {path: self._root / path for path in paths if path not in shared}
        return [path for path, file in files.items() if not file.exists() or file.stat().st_mtime >= first_change]

    def _first_change(self) -> float:
        changed = [self._root / path for path in self._changed]
        edits = [file.lstat().st_mtime for file in changed if os.path.lexists(file)]
        return min([repository.time_of_parting(self._root, self._commit), *edits])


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
