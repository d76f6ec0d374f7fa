"""Marking a world's methods as tools, and the object through which an agent calls them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar, overload

from ..core.values import Json

Method = TypeVar("Method", bound=Callable[..., Any])

READ_ONLY = "_sealed_read_only"
"""The attribute that marks a method as a tool. Its value says whether the tool is read-only."""


class BadCall(TypeError):
    """The tool does not exist, or the arguments do not fit it."""


@overload
def tool(method: Method, /) -> Method: ...
@overload
def tool(*, read_only: bool = False) -> Callable[[Method], Method]: ...
def tool(method: Method | None = None, /, *, read_only: bool = False) -> Method | Callable[[Method], Method]:
    """Let agents call this method of a world. `read_only=True` skips the snapshot after each call."""

    def mark(method: Method) -> Method:
        setattr(method, READ_ONLY, read_only)
        return method

    return mark(method) if method else mark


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
        from .schemas import tool_schema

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
