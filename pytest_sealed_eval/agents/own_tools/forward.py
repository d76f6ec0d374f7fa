"""What a replaced function does: it calls the running trial's tool."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from ...core.errors import Problem, UsageError, describe, did_you_mean
from ...core.signatures import signature
from ...core.text import one_line
from ...core.values import Json, plain
from ...worlds.conversion import classes_in, convert, evaluated
from ..running import current_tools, refuse


class ForwardedCall:
    """A call of the world's `tool` in place of `function`. Arguments or a result that do not fit stop the run.

    `context` names the `arguments` that a framework fills in. The result has the type that the annotation `returns`
    names in `namespace`.
    """

    def __init__(
        self,
        function: str,
        tool: str,
        arguments: dict[str, Any],
        context: Collection[str],
        returns: str | None,
        namespace: dict[str, Any],
    ) -> None:
        self._function, self._returns, self._namespace = function, returns, namespace
        try:
            self._tool: Any = current_tools()[tool]
        except LookupError as error:
            advice = "It can only be called during a trial, in the agent's own process."
            raise refuse(Problem(f"{function} is replaced by the tool {tool}, but {error}", advice=advice)) from None
        self._arguments = _arguments_for(self._tool, function, arguments, context)

    def result(self) -> Any:
        """Make the call, for a sync function."""
        return self._typed(self._tool.blocking(**self._arguments))

    async def awaited_result(self) -> Any:
        """Make the call while other trials go on."""
        return self._typed(await self._tool.aio(**self._arguments))

    def _typed(self, result: Json) -> Any:
        annotation = evaluated(self._returns, self._namespace)
        if not classes_in(annotation):
            return result
        try:
            return convert(result, annotation)
        except (ValueError, TypeError, RuntimeError) as error:
            tool = self._tool.__name__
            message = f"the result of the tool {tool} is not the {self._returns} that {self._function} returns"
            advice = f"Return its fields from the world's tool. {one_line(describe(error), 300)}"
            raise refuse(Problem(message, advice=advice)) from None


def _arguments_for(tool: Any, function: str, arguments: Mapping[str, Any], context: Collection[str]) -> dict[str, Json]:
    """What the world's tool gets. Nothing that a model may have chosen is left out unseen."""
    expected = signature(tool)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in expected.parameters.values())
    passed: dict[str, Json] = {}
    for name, value in arguments.items():
        is_named = name in expected.parameters
        if name in context and not is_named:
            continue
        try:
            data = plain(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
        except ValueError as error:
            if is_named:
                raise _misfit(function, tool, f"`{name}` is not data ({error})", "Remove that parameter.") from None
            continue  # A connection or a client, for which the world stands in.
        if not is_named and isinstance(data, dict) and _is_model(value):
            passed |= data
        else:
            passed[name] = data
    for name in passed:
        if name not in expected.parameters and not takes_any:
            hint = did_you_mean(name, expected.parameters.keys() - passed.keys())
            raise _misfit(function, tool, f"it takes no `{name}`", f"Add that parameter to the tool. {hint}".strip())
    try:
        expected.bind(**passed)
    except TypeError as error:
        raise _misfit(function, tool, str(error), "Give the tool's parameters the function's names.") from None
    return passed


def _misfit(function: str, tool: Any, reason: str, advice: str) -> UsageError:
    return refuse(Problem(f"the world's tool {tool.__name__} does not fit {function}: {reason}", advice=advice))


def _is_model(value: object) -> bool:
    return hasattr(value, "model_dump") or dataclasses.is_dataclass(value) or isinstance(value, msgspec.Struct)
