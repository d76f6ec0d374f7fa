"""An agent, as described to the worker process that will load it."""

from collections.abc import Callable
from typing import Any

from ..core.values import Frozen, Json

AgentFunction = Callable[..., Any]
"""Takes `(input)`, `(input, tools)` or `(input, tools, trial)`; sync or async."""


class Agent(Frozen):
    """A live agent. In the worker, `loader` (`module:function`) is called with `options` and returns its function.

    `files` are source files that the worker cannot see being read, such as a command's script. `secrets` names
    environment variables whose values must be hidden. The worker starts in `cwd`, if given.
    """

    spec: str
    loader: str
    options: Json = None
    files: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    cwd: str | None = None
