"""Marking a world's methods as tools, and the object through which an agent calls them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, overload

from ..core.errors import did_you_mean
from ..core.signatures import signature
from ..core.values import Frozen, Json
from .schemas import read_schema, tool_schema

Method = TypeVar("Method", bound=Callable[..., Any])

OPTIONS = "_sealed_tool"
"""The attribute that marks a method as a tool, and holds its `ToolOptions`."""


class BadCall(TypeError):
    """The tool does not exist, or the arguments do not fit it."""


class BadArgument(BadCall):
    """A value does not fit its parameter. Unlike other bad calls, it may be the very mistake that a near miss shows."""


class ToolOptions(Frozen):
    """What `tool` or `tool_table` was told about one tool. `schema` is as `read_schema` gives it."""

    read_only: bool = False
    schema: dict[str, Json] | None = None
    convert: bool | None = None
    bind: tuple[str, ...] = ()


class ToolTable(Frozen):
    """Functions as tools: the name, function and options of each."""

    entries: tuple[tuple[str, Callable[..., Any], ToolOptions], ...]


@overload
def tool(method: Method, /) -> Method: ...
@overload
def tool(
    *, read_only: bool = False, schema: Mapping[str, Json] | None = None, convert: bool | None = None
) -> Callable[[Method], Method]: ...
def tool(
    method: Method | None = None,
    /,
    *,
    read_only: bool = False,
    schema: Mapping[str, Json] | None = None,
    convert: bool | None = None,
) -> Method | Callable[[Method], Method]:
    """Let agents call this method of a world, which may be async.

    `read_only=True` skips the snapshot after each call. `schema` is what models are told, in place of the signature:
    a JSON Schema, or a tool's definition for OpenAI, Anthropic or MCP. With `convert=True`, arguments are checked and
    converted by their annotations before each call, and with False never. By default they are if the method's code
    uses one as an object.
    """
    options = ToolOptions(read_only, None if schema is None else read_schema(schema), convert)

    def mark(method: Method) -> Method:
        setattr(method, OPTIONS, options)
        return method

    return mark(method) if method else mark


def tool_table(
    functions: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]],
    schemas: Iterable[Mapping[str, Json]] = (),
    *,
    bind: str | Iterable[str] = (),
    read_only: Collection[str] = (),
    convert: bool | None = None,
) -> ToolTable:
    """Existing functions as a world's tools. Assign the result to an attribute of its class.

    `functions` maps tools' names to functions, or lists functions under their own names. Each of `schemas` belongs to
    the tool that it names. A parameter that `bind` names gets the world's attribute of that name, and agents never see
    it. `read_only` names tools, and `convert` is as for `tool`. Raises `ValueError` for a name that matches nothing.
    """
    by_name = dict(functions) if isinstance(functions, Mapping) else {each.__name__: each for each in functions}
    if not isinstance(functions, Mapping) and isinstance(functions, Collection) and len(by_name) < len(functions):
        raise ValueError("two functions have the same name; give a mapping of each tool's name to its function")
    given = {each.get("name", ""): each for each in map(read_schema, schemas)}
    bound = (bind,) if isinstance(bind, str) else tuple(bind)
    _require_known("schemas", given, "tool", by_name)
    _require_known("read_only", read_only, "tool", by_name)
    _require_known(
        "bind", bound, "parameter", {name for each in by_name.values() for name in signature(each).parameters}
    )
    options = {name: ToolOptions(name in read_only, given.get(name), convert, bound) for name in by_name}
    return ToolTable(tuple((name, function, options[name]) for name, function in by_name.items()))


def _require_known(argument: str, names: Iterable[str], noun: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            advice = did_you_mean(name, known) or f"It has: {', '.join(sorted(known))}."
            raise ValueError(f"`{argument}` names {name!r}, which is no {noun} in the table. {advice}")


class Tools:
    """A world's tools, as plain functions: `tools.name(...)` or `tools["name"](...)`. Iterating gives their names."""

    def __init__(self, names: Iterable[str], make: Callable[[str], Callable[..., Json]], workdir: Path | None) -> None:
        self._names = tuple(names)
        self._make = make
        self.workdir = workdir
        """The folder to work in, if the world has one."""

    @property
    def schemas(self) -> list[dict[str, Json]]:
        """The name, description and JSON Schema of the parameters of each tool, as model APIs take them."""
        return [tool_schema(self[name]) for name in self]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, name: str) -> Callable[..., Json]:
        return self._make(name)

    def __getattr__(self, name: str) -> Callable[..., Json]:
        names = vars(self).get("_names", ())
        if name not in names:
            raise AttributeError(f"there is no tool {name!r}; the tools are: {', '.join(names) or 'none'}")
        return self._make(name)
