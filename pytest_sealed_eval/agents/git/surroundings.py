"""Whether a change may have reached a checkout's agent through its surroundings: all that is not in the checkout.

Both agents would then be worse alike, and a comparison of the two would show nothing.
"""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ...core.text import some
from ..mentions import SCRIPT, Mentions
from ..types import UNRELATED, AgentUse, Suspects
from .changes import ChangedFiles
from .differences import DATED_BACK, Differences
from .file_kinds import is_prompt
from .ignored import SHARED
from .outside import OF_PACKAGES, without_packaged
from .paths import CheckoutPaths
from .programs import Programs
from .variables import Variables

_OF_MODELS = "If that is a model's API, name the variable with its address under `models` in an agent file."


class Surroundings:
    """Ask for `doubts` after the ref's agent has run its last trial."""

    def __init__(
        self,
        paths: CheckoutPaths,
        differences: Differences,
        changes: ChangedFiles,
        programs: Programs,
        *,
        is_command: bool,
    ) -> None:
        self._ref, self._root = paths.ref, Path(paths.repository)
        self._differences, self._changes, self._programs = differences, changes, programs
        self._variables = Variables(self._root, differences, changes, programs)
        self._is_command = is_command

    def doubts(self, use: AgentUse) -> list[str]:
        """Each way in which the change may have reached the ref's agent, with the remedy if it has not."""
        used = self._differences.used_by_either(use.files)
        return [*self._of_missing_data(use), *self._of_built_files(use), *islice(self._of_the_rest(use, used), 1)]

    def suspects(self, use: AgentUse) -> Suspects:
        """What those doubts are about."""
        used = self._differences.used_by_either(use.files)
        gained = {name for names in self._variables.set_by_files(use.variables, used).values() for name in names}
        set_up = [path for path in self._changes.relevant if self._sets_up_job(path, used)]
        edited = self._changes.edited_words(set_up).intersection(use.variables)
        shared = {*use.services, *use.local_models, *use.unseen}
        servers = sorted(shared) if any(self._of_services(use, used)) else []
        return Suspects(self._built_files(use), sorted(gained | edited), servers)

    def _built_files(self, use: AgentUse) -> list[str]:
        """The absolute paths of the files outside git that an agent used, and that may be built from the change."""
        if not self._changes.relevant:
            return []
        ignored = [str(self._root / path) for path in self._differences.new_ignored_files(use.files)]
        return ignored + without_packaged(self._differences.new_files(use.outside))

    def of_servers(self, use: AgentUse, is_local: bool) -> list[str]:
        """The changed files that may alter a model server. One that is not local is reached only through a job."""
        unread = self._differences.unused(self._changes.relevant, use.files)
        used = {*self._differences.from_root(use.files), *self._changes.relevant}.difference(unread)
        if is_local:
            # Only calls are at stake here, so settings count even if nothing is seen to hand them to the server.
            settings = [path for path in self._changes.own_data(used) if not is_prompt(path)]
            return self._of_local_server(use, used) + settings
        return [*filter(self._changes.sets_up_job, unread), *self._named_by_others(use, used)]

    def _of_local_server(self, use: AgentUse, used: Collection[str]) -> list[str]:
        """The changed files that neither agent has used, and those that another program may use as well."""
        changed = self._changes.relevant
        of_server = self._programs.run_by(use.server_commands)
        others = [
            path for path in changed if path not in used or path in of_server or self._programs.is_imported_by_job(path)
        ]
        if any(server.folder.is_relative_to(self._root) for server in use.servers):
            # It may have found data, or its own code, without being told the name.
            code = self._programs.imported_by_others(used).intersection(changed).difference(others)
            return others + self._changes.own_data(used) + sorted(code)
        return others + self._named_by_others(use, used)

    def _named_by_others(self, use: AgentUse, used: Collection[str]) -> list[str]:
        data = self._changes.own_data(used)
        named = self._programs.named_by_others(data, used, use.server_commands)
        return list(dict.fromkeys(named + self._programs.in_given_folders(data, use.server_commands)))

    def _of_the_rest(self, use: AgentUse, used: Collection[str]) -> Iterator[str]:
        """The likeliest first."""
        changed = self._changes.relevant
        if links := self._differences.unfollowed_links(use.files):
            yield (
                f"git:{self._ref} may have run what {some(links, 3)} links to today. "
                "If that switches agents, make the old one the baseline by its own spec."
            )
        if set_up := [path for path in changed if self._sets_up_job(path, used)]:
            yield self._doubt(set_up, "the variables, programs, flags or data with which both agents run")
        if met := self._differences.met_among(changed, use.in_working_tree):
            yield (
                f"The change edits {some(met, 3)}, which git:{self._ref} or its world used as it is today, so it may "
                "have got worse too. If the agent reads it, have it use a relative path."
            )
        if variables := self._variables.set_by_files(use.variables, used):
            names = sorted({f"${name}" for each in variables.values() for name in each})
            yield self._doubt(list(variables), f"{some(names)}, which both agents use")
        names, sources = self._variables.set_in_pytest(use.variables, used)
        if sources:
            yield self._doubt(sources, f"{some([f'${name}' for name in names])}, as set in pytest's own process")
        if regenerated := self._changes.regenerated(used):
            yield (
                f"The job may have written {some(regenerated, 3)}, and git:{self._ref} had the committed version, "
                "which may be stale. Commit what the job writes, or have git ignore it."
            )
        yield from self._of_services(use, used)
        if use.stores and changed:
            yield (
                f"Today's agent used {some(sorted(use.stores), 3)} as it was imported. If it fills a store that way, "
                f"git:{self._ref} ran on its data, and may have got worse too."
            )

    def _of_services(self, use: AgentUse, used: Collection[str]) -> Iterator[str]:
        changed = self._changes.relevant
        if not changed or not (use.services or use.unseen or use.local_models):
            return
        suspects = self._of_local_server(use, used)
        if shared := sorted({*use.services, *use.unseen}):
            suspects = suspects or self._changes.own_data(used)  # What a service has read cannot be seen.
            if suspects := changed if self._may_fill_a_service(use, used) else suspects:
                doubt = self._doubt(suspects, f"what both agents get from {some(shared, 3)}")
                yield f"{doubt} {_OF_MODELS}" if self._is_command and use.services else doubt
        elif suspects:
            yield self._doubt(suspects, f"the model server at {some(sorted(use.local_models), 3)}")

    def _sets_up_job(self, path: str, used: Collection[str]) -> bool:
        return self._changes.also_sets_up_job(path) if path in used else self._changes.sets_up_job(path)

    def _may_fill_a_service(self, use: AgentUse, used: Collection[str]) -> bool:
        """Whether the agent's own files may have built what it reads, as when a module writes and reads an index."""
        return (self._is_command and bool(use.services)) or self._programs.is_run_by_others(used)

    def _doubt(self, files: Sequence[str], what: str) -> str:
        doubt = (
            f"The change edits {some(files, 3)}, which may decide {what}. So git:{self._ref} may have got worse too."
        )
        if any(self._programs.runs_gate(path) or path in self._changes.unrelated for path in files):
            return doubt
        line = f"{_as_pattern(files[0])} {UNRELATED}"
        return f"{doubt} If no edit to such a file ever can, mark each in .gitattributes, as in `{line}`."

    def _of_missing_data(self, use: AgentUse) -> Iterator[str]:
        """Data that only today's agent found. What only today's code names is taken to be new with the change."""
        inside = [self._root / path for path in self._differences.not_in_checkout(use.files)]
        outside = [Path(file) for file in use.outside_today if not _is_of_a_library(file, self._root)]
        if not inside and not outside:
            return
        named = Mentions(file for file in use.files if SCRIPT.fullmatch(file.name))
        if unnamed := [file.relative_to(self._root).as_posix() for file in inside if not named.spells(file)]:
            yield (
                f"Today's agent read {some(unnamed, 3)}, which git:{self._ref} ran without. If it is part of your "
                f"change, `git add` it. If both agents need it, list it in .gitignore, and mark large data `{SHARED}`."
            )
        if beside := [file for file in outside if self._differences.is_named_at_ref(file) or not named.spells(file)]:
            yield (
                f"Today's agent read {some([file.name for file in beside], 3)} outside the repository, and "
                f"git:{self._ref} read nothing there. From its checkout `..` leads elsewhere, so use an absolute path."
            )

    def _of_built_files(self, use: AgentUse) -> Iterator[str]:
        files = list(map(Path, self._built_files(use)))
        source = f"may be built from files that have changed ({some(self._changes.relevant, 3)})" if files else ""
        if built := [file.relative_to(self._root).as_posix() for file in files if file.is_relative_to(self._root)]:
            yield (
                f"git:{self._ref} got today's {some(built)}, which git ignores and which {source}. "
                f"If it is the same for every commit, add `{_as_pattern(built[0])} {SHARED}` to .gitattributes."
            )
        if outside := [file for file in files if not file.is_relative_to(self._root)]:
            names = some(sorted({file.name for file in outside}))
            yield (
                f"Both agents share {names}, which is outside the repository and {source}. "
                f"If it is not, date it back: touch -t {DATED_BACK:%Y%m%d%H%M} {shlex.quote(str(outside[0]))}"
            )


def _is_of_a_library(file: str, root: Path) -> bool:
    """Whether a file outside `root` is the system's or a hidden one, such as a new library may read."""
    way = Path(os.path.relpath(file, root)).parts
    return bool(OF_PACKAGES.match(file)) or any(part.startswith(".") and part != ".." for part in way)


def _as_pattern(path: str) -> str:
    """A path as .gitattributes takes it, where a space would end the pattern."""
    return path.replace(" ", "[[:space:]]")
