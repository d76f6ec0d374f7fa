"""In a worker: loading an agent from a checkout, and proving that nothing else took its place."""

import functools
import inspect
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ...core.errors import Invalid, Problem, Unavailable, UsageError
from ...core.values import Frozen, Json
from ..types import Agent, AgentFunction
from .redirect import STRAYS, USED, Redirect, inside


class CheckoutAgent(Frozen):
    """`settings` are those of `Redirect`. `module` is the agent's, if it goes by name and not by file.

    `opaque` marks a command that names no file of the checkout, so that only its imports can show what it ran.
    """

    ref: str
    agent: Agent
    settings: tuple[str, str, dict[str, str], list[str]]
    module: str | None
    opaque: bool


def load(options: Json) -> AgentFunction:
    """Redirect this process and its Python children, then load the agent and keep watch on it."""
    claim = msgspec.convert(options, CheckoutAgent)
    hook = Redirect(*claim.settings)
    hook.install()
    for name, first in (("PATH", []), ("PYTHONPATH", [hook.site])):
        folders = filter(None, os.environ.get(name, "").split(os.pathsep))
        os.environ[name] = os.pathsep.join([*first, *map(hook.twin, folders)])
    with _watched(hook, claim.ref):
        function: AgentFunction = pkgutil.resolve_name(claim.agent.loader)(claim.agent.options)
    if claim.module and not inside(file := str(sys.modules[claim.module].__file__), hook.checkout):
        message = f"git:{claim.ref} would run today's agent: {claim.module} is not in the repository, but at {file}"
        raise Invalid(Problem(message, advice="Give the other agent's own spec instead of git:."))

    async def finish(pending: Any) -> Any:
        with _watched(hook, claim.ref):
            return await pending

    def agent(*arguments: Any, **named: Any) -> Any:
        with _watched(hook, claim.ref, opaque=claim.opaque):
            answer = function(*arguments, **named)
        return finish(answer) if inspect.iscoroutine(answer) else answer

    async def async_agent(*arguments: Any, **named: Any) -> Any:
        return await agent(*arguments, **named)

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return functools.wraps(function, updated=())(async_agent if is_async else agent)


@contextmanager
def _watched(hook: Redirect, ref: str, *, opaque: bool = False) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        opaque = False
        raise UsageError(*(replace(each, message=f"at git:{ref}, {each.message}") for each in error.problems)) from None
    except Unavailable:
        opaque = False
        raise
    finally:
        strays = Path(hook.evidence, STRAYS)
        if strays.exists():
            advice = "Commit that file and find it by a relative path, or build that ref yourself and name its agent."
            lines = dict.fromkeys(strays.read_text("utf-8").splitlines())
            raise Invalid(*(Problem(f"git:{ref} left its checkout: {line}", advice=advice) for line in lines))
        if opaque and not Path(hook.evidence, USED).exists():
            advice = "Name its script in the command, or list its sources under `files` in an agent file."
            raise Invalid(Problem(f"nothing shows that the command of git:{ref} ran that ref's code", advice=advice))
