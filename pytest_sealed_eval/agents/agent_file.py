"""An agent file: YAML in which one key selects a kind of agent, and the others are that kind's options."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..core.errors import Invalid, Problem, UsageError, did_you_mean
from ..suite.validation import read_document
from .git.paths import CheckoutPaths
from .spec import AgentAtRef, LiveSpec, SpecContext
from .types import Agent


def names_agent_file(text: str) -> bool:
    """Whether a spec with no known prefix is the path of an agent file."""
    return text.lower().endswith((".yaml", ".yml")) and "://" not in text


class AgentFileSpec(LiveSpec):
    """The path of an agent file. `kinds` has each kind that such a file can hold, by the key that selects it."""

    kinds: Mapping[str, type[LiveSpec]]

    @property
    def file(self) -> str:
        """The agent file's path, as written."""
        return self.text

    @property
    def _path(self) -> Path:
        return Path(os.path.abspath(self.base / self.text))

    def describe(self) -> Agent:
        """The agent in the file. The first of its `files` is that file."""
        return _with_file(self._read(self._path).describe(), self._path)

    def open(self, context: SpecContext) -> Agent:
        """The agent in the file, if its kind finds nothing wrong with it for this run."""
        return _with_file(self._read(self._path).open(context), self._path)

    def source_folder(self, suite_folder: Path) -> Path:
        """The file's folder. Raises `UsageError` if the kind in the file cannot be checked out."""
        self._read(self._path).source_folder(suite_folder)
        return self._path.parent

    def unwrapped(self) -> LiveSpec:
        """The spec in the file."""
        return self._read(self._path)

    def at_ref(self, paths: CheckoutPaths) -> AgentAtRef:
        """The agent with the kind and the options that the file had at that ref."""
        path = Path(paths.required_file(str(self._path)))
        found = self._read(path).beside_todays(self.unwrapped()).at_ref(paths)
        return replace(found, agent=_with_file(found.agent, path))

    def _read(self, path: Path) -> LiveSpec:
        name = str(path)
        try:
            data = path.read_bytes()
            document = read_document(name, data)
            kind = self._kind(document if isinstance(document, dict) else (), name)
            document = read_document(name, data, kind.file_type)
        except OSError as error:
            problem = Problem(f"cannot read the agent file: {error.strerror}", name, advice="Check its path.")
            raise UsageError(problem) from None
        except Invalid as error:
            raise UsageError(*error.problems) from None
        return kind.from_file(path, msgspec.convert(document, kind.file_type, strict=False))

    def _kind(self, keys: Collection[str], name: str) -> type[LiveSpec]:
        """The one kind that a file's keys select. Keys that belong to another kind are refused."""
        selected = [key for key in self.kinds if key in keys]
        if len(selected) != 1:
            message = f"the agent file has {' and '.join(selected) or 'no agent'}"
            raise UsageError(Problem(message, name, 1, self._choices(() if selected else keys)))
        kind = self.kinds[selected[0]]
        known = {key for each in self.kinds.values() for key in each.file_type.__struct_fields__}
        for key in keys:
            if key in known and key not in kind.file_type.__struct_fields__:
                raise UsageError(Problem(f"`{key}` has no effect beside `{selected[0]}`", name, advice="Remove it."))
        return kind

    def _choices(self, maybe_misspelt: Collection[str]) -> str:
        *others, last = (f"`{key}` ({kind.file_noun})" for key, kind in self.kinds.items())
        hints = filter(None, (did_you_mean(key, self.kinds) for key in maybe_misspelt))
        return " ".join([f"Give one of {', '.join(others)} and {last}.", *hints])


def _with_file(agent: Agent, path: Path) -> Agent:
    files = dict.fromkeys([str(path), *agent.files])
    return replace(agent, files=tuple(files))
