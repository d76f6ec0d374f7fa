"""What every kind of agent says about itself. kinds.py lists the kinds."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..core.case import Case
from ..core.errors import Problem, UsageError
from ..core.files import relative
from ..core.values import Frozen
from .types import Agent, TrialSource

if TYPE_CHECKING:
    from .git.paths import CheckoutPaths


class SpecContext(Frozen):
    """The run that a spec is opened for. What a kind enters into `stack` lasts as long as that run.

    `candidate` gives the candidate's spec, or for the candidate itself the suite's. It raises `UsageError` if there is
    none. `earlier` gives the agent that the suite names in a checkout, if it names another today. It is None when a
    flag names the candidate. `is_recorded` says whether a commit's recording is there to compare with.
    """

    suite_folder: Path
    cases: Sequence[Case]
    stack: ExitStack
    candidate: Callable[[], "AgentSpec"]
    earlier: "Callable[[CheckoutPaths], LiveSpec | None] | None" = None
    is_recorded: Callable[[str], bool] = lambda commit: False
    is_baseline: bool = False


class AgentSpec(Frozen):
    """A spec as the user wrote it. Its paths start at `base`. Making one reads no file.

    Each kind is a subclass. One that calls an agent is a subclass of `LiveSpec`.
    """

    text: str
    base: Path

    prefix: ClassVar[str | None] = None
    """A regular expression for the start of this kind's specs."""

    is_current: ClassVar[bool] = True
    """Whether it names an agent as it is today, and not as it once was."""

    runs_in_base: ClassVar[bool] = False
    """Whether the same text is another agent when `base` is another folder, although it names no `file`."""

    @classmethod
    def parse(cls, text: str, base: Path) -> Self | None:
        """The spec in `text`, or None unless it starts with this kind's prefix."""
        return cls(text, base) if cls.prefix and re.match(cls.prefix, text) else None

    @property
    def argument(self) -> str:
        """The text after the prefix."""
        return re.sub(f"^(?:{self.prefix or ''})", "", self.text)

    @property
    def file(self) -> str | None:
        """The file that defines the agent, if the text starts with its path."""
        return None

    @property
    def stored_run(self) -> str | None:
        """The name of the stored run that holds the trials, if they come from one."""
        return None

    @property
    def git_ref(self) -> str | None:
        """The ref that the agent is taken from, if it runs from a checkout."""
        return None

    def open(self, context: SpecContext) -> TrialSource:
        """Where the trials come from. Nothing of the agent is imported or run. Raises `UsageError`."""
        raise NotImplementedError

    def as_agent_file(self) -> str | None:
        """The text of an agent file for `base`, if a new suite needs one in order to run the same agent."""
        return None

    def written_from(self, suite_folder: Path) -> str:
        """The text with its paths starting at a new suite's folder. Raises `UsageError` if it cannot serve there."""
        if self.file is None:
            return self.text
        path = self.base / self.file
        if not path.is_file():
            raise self._not_found()
        if path.resolve().is_relative_to(suite_folder.resolve()):
            message = f"{self.file} would be inside the suite, and sealed"
            raise UsageError(Problem(message, advice="Choose another folder."))
        return relative(path, suite_folder) + self.text.removeprefix(self.file)

    def _not_found(self) -> UsageError:
        advice = "Name a file and a function: --agent=bot.py:answer"
        return UsageError(Problem(f"found no agent {self.text!r}", advice=advice))

    def _path_from(self, folder: Path, word: str) -> str:
        """A word that is the relative path of a file, as it is written from `folder`. Any other stays as it is."""
        is_relative_file = not os.path.isabs(word) and os.path.isfile(self.base / word)
        return relative(self.base / word, folder) if is_relative_file else word


class AgentAtRef(Frozen):
    """An agent that runs from a checkout, and what must be seen to be sure that it does.

    `module` must then be imported from the checkout. `must_import` is for a program that names no file of the
    checkout, so that only its Python imports can show what it ran. `program` is the first word of a command.
    """

    agent: Agent
    module: str | None = None
    must_import: bool = False
    program: str | None = None


class LiveSpec(AgentSpec):
    """The spec of an agent that is called for each trial. Only `describe` must be written."""

    file_key: ClassVar[str | None] = None
    """The key that selects this kind in an agent file. With one, also give the two below."""

    file_noun: ClassVar[str]
    """What that key names, for messages: "a program"."""

    file_type: ClassVar[type[Frozen]]
    """The struct that such a file is checked against and read into."""

    @classmethod
    def from_file(cls, path: Path, options: Any) -> "LiveSpec":
        """The spec of the agent file at an absolute `path`, which holds `options`, a `file_type`.

        By default its `text` is that path, and the kind has a field called `options` to keep them in.
        """
        return cls(str(path), path.parent, options=options)  # type: ignore[call-arg]

    def describe(self) -> Agent:
        """What a worker needs to load the agent. Nothing of it is imported or run. Raises `UsageError`."""
        raise NotImplementedError

    def open(self, context: SpecContext) -> Agent:
        """The agent as `describe` gives it."""
        return self.describe()

    def source_folder(self, suite_folder: Path) -> Path:
        """A folder of the git repository that holds the agent. Raises `UsageError` if none can hold it."""
        return folder_in_repository(Path.cwd()) or suite_folder

    def unwrapped(self) -> "LiveSpec":
        """The spec that an agent file holds. Any other is itself."""
        return self

    def beside_todays(self, today: "LiveSpec") -> "LiveSpec":
        """This spec, from a ref, with whatever of today's agent file must hold for the older agent too."""
        return self

    def at_ref(self, paths: "CheckoutPaths") -> AgentAtRef:
        """The agent as it is in a checkout of its repository. Raises `UsageError` if it cannot be had there."""
        raise UsageError(Problem(f"{self.text} cannot be checked out", advice="Give the other agent's own spec."))


def folder_in_repository(folder: Path) -> Path | None:
    """`folder`, if it is in a git repository."""
    return folder if any((each / ".git").exists() for each in (folder, *folder.parents)) else None
