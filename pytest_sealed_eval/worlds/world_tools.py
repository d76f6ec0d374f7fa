"""The tools of a world's class, whether they are its methods or stand in a table."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ..core.record import Step
from ..core.signatures import signature
from ..core.values import Json, bounded, encode, plain
from .arguments import ToolArguments
from .event_loop import AwaitedCalls, is_on_event_loop
from .received import as_received
from .tools import OPTIONS, BadCall, ToolOptions, ToolTable

NamedArguments = dict[str, Json]


class WorldTool:
    """One tool. `attribute` is its name as a method; a function from a table has none."""

    def __init__(
        self, name: str, function: Callable[..., Any], options: ToolOptions, attribute: str | None = None
    ) -> None:
        self.name, self.read_only, self.is_async = name, options.read_only, inspect.iscoroutinefunction(function)
        self._function, self._options, self._attribute = function, options, attribute
        whole = signature(functools.partial(function, None) if attribute else function)
        self._bound = [each for each in whole.parameters if each in options.bind]
        self.signature = whole.replace(
            parameters=[each for each in whole.parameters.values() if each.name not in self._bound]
        )
        """The parameters that an agent fills in."""
        self._arguments = ToolArguments(name, function, self.signature, options)
        parameters = self.signature.parameters.values()
        self._defaults = {
            each.name: each.default
            for each in parameters
            if each.default is not each.empty and each.default is not None
        }

    def by_name(self, positional: tuple[Json, ...], named: NamedArguments) -> NamedArguments:
        """The arguments as JSON and by name, whichever way they were passed. Raises `BadCall`."""
        try:
            given = self.signature.bind(*positional, **named).arguments
            sent: NamedArguments = bounded(dict(zip(given, positional, strict=False)) | named)
        except (TypeError, ValueError) as error:
            raise BadCall(f"{self.name}({', '.join(self.signature.parameters)}): {error}") from None
        return sent

    def prepare(self, step: Step) -> tuple[Step, dict[str, Any]]:
        """The step with what the tool will receive, and the arguments that are converted. Raises `BadArgument`."""
        converted = self._arguments.prepare(step.args)
        left_out = {name: default for name, default in self._defaults.items() if name not in step.args}
        received, without_defaults = {}, {}
        for name, value in (left_out | converted).items():
            with suppress(Exception):  # A default may be any object, and a model may have its own serializers.
                whole, least = (as_received(value, with_defaults=each) for each in (True, False))
                if name in left_out or encode(whole) != encode(step.args[name]):
                    received[name] = whole
                if least != whole:
                    without_defaults[name] = least
        return replace(step, received=received, received_without_defaults=without_defaults), converted

    def call(
        self,
        world: Any,
        sent: NamedArguments,
        converted: dict[str, Any],
        positional: tuple[Json, ...],
        named: NamedArguments,
        run: Callable[[Any], Any],
    ) -> Any:
        """Call the tool by way of `run`. `sent` is from `by_name`, and `converted` from `prepare`.

        Raises what it raises, or `BadArgument`.
        """
        names = list(self.signature.parameters)[: len(positional)]
        values = [converted.pop(name, value) for name, value in zip(names, plain(positional), strict=False)]
        values += plain(positional[len(values) :])
        keywords = plain(named) | converted
        if self._bound:
            from_world = {name: getattr(world, name) for name in self._bound}
            values, keywords = [], dict(zip(names, values, strict=True)) | keywords | from_world
        try:
            return run(functools.partial(self._on(world), *values, **keywords))
        except Exception as error:
            if (explained := self._arguments.explain(error, sent)) is error:
                raise
            raise explained from error

    def for_agent(self, world: Any, call: Callable[..., Json], awaited: AwaitedCalls) -> Callable[..., Json]:
        """What an agent gets: a function that looks like the tool. `call` makes a call and waits for its result.

        `world` is None once it has been closed.
        """

        def aio(*positional: Json, **named: Json) -> Any:
            return awaited.start(functools.partial(call, *positional, **named))

        def function(*positional: Json, **named: Json) -> Json:
            chosen = aio if self.is_async and is_on_event_loop() else call
            return chosen(*positional, **named)

        functools.update_wrapper(function, self._function if world is None else self._on(world), updated=())
        vars(function).update(aio=aio, blocking=call, given_schema=self._options.schema)
        if self.name != self._attribute:
            function.__name__ = self.name
            function.__annotations__ = {
                name: kind for name, kind in function.__annotations__.items() if name not in self._bound
            }
        if self.name != self._attribute or world is None:
            vars(function)["__signature__"] = self.signature
        return function

    def _on(self, world: Any) -> Callable[..., Any]:
        return getattr(world, self._attribute) if self._attribute else self._function


def tools_of(kind: object) -> Iterator[WorldTool]:
    """The tools of a class, in the order of their attributes' names."""
    for attribute, member in inspect.getmembers(kind):
        if isinstance(member, ToolTable):
            yield from (WorldTool(name, function, options) for name, function, options in member.entries)
        elif isinstance(options := getattr(member, OPTIONS, None), ToolOptions):
            yield WorldTool((options.schema or {}).get("name", attribute), member, options, attribute)
