"""In a worker: loading an agent from a checkout, and proving that nothing else took its place."""

import functools
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ...core.errors import Invalid, Problem, Unavailable, UsageError
from ...core.values import Frozen, Json
from ..spec import AgentAtRef
from ..types import AgentFunction
from .redirect import ESCAPES, USED, Redirect, inside

RedirectSettings = tuple[str, str, dict[str, str], list[str], str, list[str]]
"""The arguments of `Redirect`."""


class CheckoutAgent(Frozen):
    """The options of `load`: an agent at `ref`, and how to redirect its imports into the checkout."""

    ref: str
    found: AgentAtRef
    settings: RedirectSettings


def load(options: Json) -> AgentFunction:
    """Redirect this process and its Python children, then load the agent and keep watch on it."""
    wanted = msgspec.convert(options, CheckoutAgent)
    ref, found = wanted.ref, wanted.found
    hook = Redirect(*wanted.settings)
    hook.install()
    _redirect_variables(hook)
    programs = [os.path.join(hook.libraries, "bin")] if hook.libraries else []
    _redirect_search_path("PATH", hook, *programs)
    _redirect_search_path("PYTHONPATH", hook, hook.site)
    with _watched(hook, ref):
        function: AgentFunction = pkgutil.resolve_name(found.agent.loader)(found.agent.options)
    if found.module:
        _require_from_checkout(found.module, hook, ref)

    async def finish(pending: Any) -> Any:
        with _watched(hook, ref):
            return await pending

    def agent(*arguments: Any, **named: Any) -> Any:
        with _watched(hook, ref, must_import=found.must_import):
            answer = function(*arguments, **named)
        return finish(answer) if inspect.iscoroutine(answer) else answer

    async def async_agent(*arguments: Any, **named: Any) -> Any:
        return await agent(*arguments, **named)

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return functools.wraps(function, updated=())(async_agent if is_async else agent)


def _redirect_variables(hook: Redirect) -> None:
    """Paths in variables such as GITHUB_WORKSPACE or DATABASE_URL would lead any program to today's files."""
    in_working_tree = re.compile(rf"(?<![\w.]){re.escape(hook.repository)}(?![\w.-])[^:;,?\"'\n]*")

    def moved(found: re.Match[str]) -> str:
        path = found[0]
        at_ref = hook.in_checkout(path) + os.sep * path.endswith(os.sep)
        return at_ref if os.path.exists(at_ref) and hook.is_todays_file(path) else path

    os.environ.update({name: in_working_tree.sub(moved, value) for name, value in os.environ.items()})


def _redirect_search_path(variable: str, hook: Redirect, *first: str) -> None:
    folders = filter(None, os.environ.get(variable, "").split(os.pathsep))
    os.environ[variable] = os.pathsep.join([*first, *map(hook.in_checkout, folders)])


def _require_from_checkout(module: str, hook: Redirect, ref: str) -> None:
    file = str(sys.modules[module].__file__)
    if not inside(file, hook.checkout):
        message = f"git:{ref} would run today's agent: {module} is not in the repository, but at {file}"
        raise Invalid(Problem(message, advice="Give the other agent's own spec instead of git:."))


@contextmanager
def _watched(hook: Redirect, ref: str, *, must_import: bool = False) -> Iterator[None]:
    """Raise `Invalid` after the block if today's code was used or, with `must_import`, none of the checkout's."""
    try:
        yield
    except UsageError as error:
        must_import = False
        raise UsageError(*(replace(each, message=f"at git:{ref}, {each.message}") for each in error.problems)) from None
    except Unavailable:
        must_import = False
        raise
    finally:
        escapes = Path(hook.scratch, ESCAPES)
        if escapes.exists():
            advice = "Commit that file and find it by a relative path, or build that ref yourself and name its agent."
            lines = dict.fromkeys(escapes.read_text("utf-8").splitlines())
            raise Invalid(*(Problem(f"git:{ref} left its checkout: {line}", advice=advice) for line in lines))
        if must_import and not Path(hook.scratch, USED).exists():
            advice = "Name its script in the command, or list its sources under `files` in an agent file."
            raise Invalid(Problem(f"nothing shows that the command of git:{ref} ran that ref's code", advice=advice))
