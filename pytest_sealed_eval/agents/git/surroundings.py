"""Whether a change may have reached a checkout's agent through its surroundings: all that is not in the checkout.

Both agents would then be worse alike, and a comparison of the two would show nothing.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ...core.env_files import env_files_around
from ...core.secrets.variables import variables_in
from ...core.text import some
from ..types import UNRELATED, AgentUse
from .changes import ChangedFiles, is_code, is_prose
from .differences import Differences
from .ignored import SHARED
from .paths import CheckoutPaths

_SHORTEST = 5
_SHORTEST_IN_PROSE = 40
"""A shorter value of a variable turns up in such a file by chance."""


class Surroundings:
    """Ask for `doubts` after the ref's agent has run its last trial."""

    def __init__(
        self, paths: CheckoutPaths, differences: Differences, changes: ChangedFiles, *, is_command: bool
    ) -> None:
        self._ref, self._root = paths.ref, Path(paths.repository)
        self._differences, self._changes, self._is_command = differences, changes, is_command

    def doubts(self, use: AgentUse) -> list[str]:
        """Each way in which the change may have reached the ref's agent, with the remedy if it has not."""
        if not (changed := self._changes.relevant):
            return []
        used = self._differences.used_by_either(use.files)
        unread = [path for path in changed if path not in used]
        doubts = list(self._of_built_files(use, changed))
        if set_up := [path for path in changed if self._sets_up_job(path, used)]:
            doubts.append(self._doubt(set_up, "the variables, programs or flags with which both agents run"))
        elif variables := self._variables_set(use.variables, changed, used):
            doubts.append(
                self._doubt(list(variables), f"{some(sorted(set(variables.values())))}, which both agents use")
            )
        elif shared := sorted({*use.services, *use.unseen}):
            if suspects := changed if self._may_fill_a_service(use, used) else unread:
                doubts.append(self._doubt(suspects, f"what both agents get from {some(shared, 3)}"))
        elif use.local_models and unread:
            doubts.append(self._doubt(unread, f"the model server at {some(sorted(use.local_models), 3)}"))
        return doubts

    def unread(self, use: AgentUse) -> list[str]:
        """The changed files that can matter, and that neither agent has used so far."""
        return self._differences.unused(self._changes.relevant, use.files)

    def _sets_up_job(self, path: str, used: Collection[str]) -> bool:
        return self._changes.also_sets_up_job(path) if path in used else self._changes.sets_up_job(path)

    def _may_fill_a_service(self, use: AgentUse, used: Collection[str]) -> bool:
        """Whether the agent's own files may have built what it reads, as when a module writes and reads an index."""
        return (self._is_command and bool(use.services)) or self._changes.is_run_by_others(used)

    def _doubt(self, files: Sequence[str], what: str) -> str:
        return (
            f"The change edits {some(files, 3)}, which may decide {what}. So git:{self._ref} may have got worse too. "
            f"If it does not, add the line `{_as_pattern(files[0])} {UNRELATED}` to .gitattributes."
        )

    def _of_built_files(self, use: AgentUse, changed: Sequence[str]) -> Iterator[str]:
        source = f"may be built from files that have changed ({some(changed, 3)})"
        if built := self._differences.new_ignored_files():
            yield (
                f"git:{self._ref} read today's {some(built)}, which git ignores and which {source}. "
                f"If it is not, add the line `{_as_pattern(built[0])} {SHARED}` to .gitattributes."
            )
        if built := self._differences.new_files(use.outside):
            names = some(sorted(set(map(os.path.basename, built))))
            yield (
                f"Both agents share {names}, which is outside the repository and {source}. "
                f"If it is not, date it back: touch -t 200001010000 {shlex.quote(built[0])}"
            )

    def _variables_set(self, names: Collection[str], changed: Sequence[str], used: Collection[str]) -> dict[str, str]:
        """For each changed file that has gained the value of a variable which an agent uses, that variable."""
        env_files = env_files_around({(self._root / path).parent for path in (".env", *used)})
        of_today = [file for file in env_files if not self._differences.has_own_copy(file)]
        variables = [(name, os.environ.get(name, "")) for name in names]
        variables += [variable for file in of_today for variable in variables_in(file)]
        found: dict[str, str] = {}
        for path in changed:
            is_input_of_job = self._changes.is_named_by_job(path)
            # What the agent's own code sets or defaults to, the ref has set for itself.
            if is_input_of_job or not (path in used and is_code(path)):
                shortest = 1 if is_input_of_job else _SHORTEST_IN_PROSE if is_prose(path) else _SHORTEST
                today, then = self._changes.texts(path)
                telling = [(name, value.strip()) for name, value in variables if len(value.strip()) >= shortest]
                if gained := sorted(f"${name}" for name, value in telling if _is_gained(value, today, then)):
                    found[path] = gained[0]
        return found


def _is_gained(value: str, today: str, then: str) -> bool:
    whole = re.compile(rf"(?<![\w.-]){re.escape(value)}(?![\w.-])")
    return value == today.strip() != then.strip() or len(whole.findall(today)) > len(whole.findall(then))


def _as_pattern(path: str) -> str:
    """A path as .gitattributes takes it, where a space would end the pattern."""
    return path.replace(" ", "[[:space:]]")
