"""What a replaced function does: it calls the running trial's tool."""

import dataclasses
import sys
import typing
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from ...core.errors import Problem, UsageError, describe, did_you_mean
from ...core.signatures import signature
from ...core.text import one_line
from ...core.values import Json, plain
from ..running import current_tools, refuse


def call_tool(
    function: str, tool: str, arguments: dict[str, Any], context: Collection[str], returns: str | None
) -> Any:
    """The result of the world's `tool`, as the type that the annotation `returns` names in the caller's module.

    `context` names the `arguments` that a framework fills in. Arguments or a result that do not fit stop the run.
    """
    try:
        world_tool = current_tools()[tool]
    except LookupError as error:
        advice = "It can only be called during a trial, in the agent's own process."
        raise refuse(Problem(f"{function} is replaced by the tool {tool}, but {error}", advice=advice)) from None
    result = world_tool(**_arguments_for(world_tool, function, arguments, context))
    annotation = _evaluated(returns, sys._getframe(1).f_globals)
    if not _needs_building(annotation):
        return result
    try:
        return _build(result, annotation)
    except (ValueError, TypeError, RuntimeError) as error:
        message = f"the result of the tool {tool} is not the {returns} that {function} returns"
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
    for name in () if takes_any else passed:
        if name not in expected.parameters:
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


def _evaluated(annotation: str | None, namespace: dict[str, Any]) -> Any:
    """The type that an annotation stands for. None if only a type checker knows its names."""

    def holder() -> None: ...

    holder.__annotations__ = {"return": annotation}
    try:
        return typing.get_type_hints(holder, namespace)["return"]
    except (NameError, AttributeError, TypeError):
        return None


def _needs_building(annotation: Any) -> bool:
    """Whether values of a type are more than JSON, as with a model, a date or a tuple."""
    if typing.get_origin(annotation) is tuple:
        return True
    if parts := typing.get_args(annotation):
        return any(map(_needs_building, parts))
    if not isinstance(annotation, type) or annotation in (Any, object, str, int, float, bool, list, type(None)):
        return False
    return not issubclass(annotation, Mapping)


def _build(result: Json, annotation: Any) -> Any:
    try:
        return msgspec.convert(result, annotation, strict=False, dec_hook=_build_model)
    except TypeError:
        # msgspec takes no union with a pydantic model in it.
        if "pydantic" not in sys.modules:
            raise
        return sys.modules["pydantic"].TypeAdapter(annotation).validate_python(result)


def _build_model(kind: Any, value: Json) -> Any:
    if not hasattr(kind, "model_validate"):
        raise TypeError(f"a {kind.__name__} cannot be made from JSON")
    return kind.model_validate(value)
