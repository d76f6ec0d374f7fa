"""An agent file: a command, an HTTP service or a chat model, with its options."""

import os
from pathlib import Path

from msgspec.structs import replace

from ..core.errors import Invalid, Problem, UsageError
from ..suite.validation import read_document
from .types import Agent

SUFFIXES = (".yaml", ".yml")
_KINDS = ("command", "url", "model")


def describe(path: Path) -> Agent:
    """The agent in a YAML file. The first of its `files` is that file."""
    path = Path(os.path.abspath(path))
    try:
        agent = _read(path, path.read_bytes())
    except OSError as error:
        problem = Problem(f"cannot read the agent file: {error.strerror}", str(path), advice="Check its path.")
        raise UsageError(problem) from None
    except Invalid as error:
        raise UsageError(*error.problems) from None
    return replace(agent, files=tuple(dict.fromkeys((str(path), *agent.files))))


def _read(path: Path, data: bytes) -> Agent:
    name = str(path)
    document = read_document(name, data)
    kinds = [kind for kind in _KINDS if isinstance(document, dict) and kind in document]
    if "model" in kinds:
        from . import chat

        return chat.describe(path, read_document(name, data, "chat-agent"))
    document = read_document(name, data, "agent")
    if len(kinds) != 1:
        advice = "Give one of `command` (a program), `url` (a service) and `model` (a chat model)."
        raise UsageError(Problem(f"the agent file has {' and '.join(kinds) or 'no agent'}", name, 1, advice))
    foreign = ("headers",) if "command" in kinds else ("shell", "env", "in_workdir", "files")
    if unused := [key for key in foreign if key in document]:
        raise UsageError(Problem(f"`{unused[0]}` has no effect beside `{kinds[0]}`", name, advice="Remove it."))
    if "url" in kinds:
        from . import http

        return http.from_options(name, document, name)
    from . import command

    return command.from_options(name, document, path.parent, name)
