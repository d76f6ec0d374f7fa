"""One fresh world, and the record of what is done to it."""

import functools
import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from ..core.case import Attempt
from ..core.errors import Invalid, Problem, Unavailable, describe
from ..core.record import Step
from ..core.signatures import signature
from ..core.state import diff
from ..core.values import Json, bounded, plain
from .tools import READ_ONLY, BadCall, Tools

MOST_STEPS = 10_000

Event = Literal["built", "called", "observed", "acted"]


class WorldBroke(BaseException):
    """The world failed outside a tool. Not an `Exception`, so that an agent's `except` does not carry on with it."""


class WorldClass:
    """A world's class, inspected once. `scratch` is where the worlds' temporary folders go."""

    def __init__(self, kind: type, folder: Path, scratch: Path) -> None:
        self.kind, self.folder, self.scratch = kind, folder, scratch
        methods = dict(inspect.getmembers(kind, lambda member: hasattr(member, READ_ONLY)))
        problems = [
            f"the tool {name} is async; tools are plain methods"
            for name, method in methods.items()
            if inspect.iscoroutinefunction(method)
        ]
        problems += [f"a tool cannot be called {name}" for name in ("schemas", "workdir") if name in methods]
        if not inspect.isclass(kind) or not callable(getattr(kind, "state", None)):
            problems.append("a world is a class with a state() method")
        if problems:
            raise Invalid(*(Problem(f"{getattr(kind, '__name__', kind)}: {problem}") for problem in problems))
        self.signatures = {name: signature(functools.partial(method, None)) for name, method in methods.items()}
        self.parameters = tuple(signature(kind).parameters)
        self._spares: list[Path] = []

    def lend(self) -> Path:
        """An empty folder with a new name. Renaming a used one is much quicker than removing and making one."""
        folder = self.scratch / os.urandom(8).hex()
        try:
            self._spares.pop().rename(folder)
        except (IndexError, OSError):
            folder.mkdir()
        return folder

    def take_back(self, folder: Path) -> None:
        import shutil

        with suppress(OSError):
            if os.listdir(folder):
                shutil.rmtree(folder, ignore_errors=True)
            else:
                self._spares.append(folder)


class WorldSession:
    """A world for one trial. It reports each event to `tell`, so that a killed trial still leaves its steps."""

    def __init__(self, world_class: WorldClass, tell: Callable[[Event, Json], None]) -> None:
        self._world_class, self._tell = world_class, tell
        self._lock = threading.RLock()
        self._world: Any = None
        self._scratch: Path | None = None
        self._open = True
        self.steps: list[Step] = []
        self.before: Json = None
        self.after: Json = None
        self.fault: str | None = None
        self.raised: list[BaseException] = []
        """What the tools raised. It is the world's doing, however much it looks like an outage."""

    def build(self, fixture: Json) -> Tools:
        world_class = self._world_class
        with self._guard("set-up"):
            extras = {"folder": world_class.folder} if "folder" in world_class.parameters[1:] else {}
            if "scratch" in world_class.parameters[1:]:
                self._scratch = extras["scratch"] = world_class.lend()
            self._world = world_class.kind(fixture, **extras) if world_class.parameters else world_class.kind()
        self.before = self.after = self._snapshot()
        self._tell("built", self.before)
        return Tools(world_class.signatures, self._function, getattr(self._world, "workdir", None))

    def perform(self, attempt: Attempt) -> None:
        """Follow a script. As for a live agent, a step that raises is recorded; the script then goes on."""
        if attempt.files or attempt.patch:
            self._world.apply(attempt)
        for call in attempt.steps:
            with suppress(Exception):
                self._call(call.tool, (), call.args)

    def finish(self) -> None:
        """Take the last snapshot and close the world. Whatever breaks is left in `fault`."""
        with self._lock:
            self._open = False
            self._wind_up("settle")
            if self.fault is None:
                with suppress(WorldBroke):
                    self.after = self._snapshot()
            self._wind_up("close")
            if self._scratch:
                self._world_class.take_back(self._scratch)

    def _wind_up(self, method: str) -> None:
        if hasattr(self._world, method):
            with suppress(WorldBroke), self._guard(f"{method}()"):
                getattr(self._world, method)()

    def _function(self, name: str) -> Callable[..., Json]:
        def call(*positional: Json, **named: Json) -> Json:
            return self._call(name, positional, named)

        if name in self._world_class.signatures:
            method = getattr(self._world, name)
            functools.update_wrapper(call, method, updated=())
        return call

    def _call(self, name: str, positional: tuple[Json, ...], named: dict[str, Json]) -> Json:
        with self._lock:
            if not self._open:
                raise RuntimeError("the trial is over")
            if len(self.steps) >= MOST_STEPS:
                raise RuntimeError(f"a trial may make at most {MOST_STEPS:,} tool calls")
            try:
                args = self._bind(name, positional, named)
            except BadCall as error:
                self._record(Step(plain(str(name)), error=describe(error), read_only=True))
                raise
            method = getattr(self._world, name)
            read_only = getattr(method, READ_ONLY)
            try:
                result = method(*plain(positional), **plain(named))
            except Exception as error:
                self.raised.append(error)
                self._record(Step(name, args, error=describe(error), read_only=read_only))
                raise
            with self._guard(f"result of {name}()"):
                result = plain(result)
            self._record(Step(name, args, result, read_only=read_only))
            return plain(result)

    def _bind(self, name: str, positional: tuple[Json, ...], named: dict[str, Json]) -> dict[str, Json]:
        """The arguments by name, whichever way they were passed."""
        expected = self._world_class.signatures.get(name)
        if expected is None:
            raise BadCall(f"there is no tool {name!r}; the tools are: {', '.join(self._world_class.signatures)}")
        try:
            given = expected.bind(*positional, **named).arguments
            args: dict[str, Json] = bounded(dict(zip(given, positional, strict=False)) | named)
        except (TypeError, ValueError) as error:
            raise BadCall(f"{name}({', '.join(expected.parameters)}): {error}") from None
        return args

    def _record(self, step: Step) -> None:
        self.steps.append(step)
        self._tell("called", step)
        if not step.read_only:
            state = self._snapshot()
            self.steps[-1] = msgspec.structs.replace(step, changes=tuple(diff(self.after, state)))
            self.after = state
            self._tell("observed", self.steps[-1].changes)

    def _snapshot(self) -> Json:
        with self._guard("state()"):
            return plain(self._world.state())

    @contextmanager
    def _guard(self, part: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self.raised.append(error)
            raise WorldBroke from error
        except BaseException as error:
            self.fault = self.fault or f"the world's {part} broke: {describe(error)}"
            raise WorldBroke from error
