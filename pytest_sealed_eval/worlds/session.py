"""One fresh world, and the record of what is done to it."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from ..core.case import Attempt
from ..core.errors import Invalid, Problem, Unavailable, describe
from ..core.record import Step
from ..core.signatures import signature
from ..core.states.changes import diff
from ..core.states.folder import StateFolder
from ..core.states.snapshots import StateSnapshot, take_snapshot
from ..core.values import Json, plain
from ..core.workspace_settings import WorkspaceSettings
from ..llm.calls.log import calls_of
from .event_loop import AwaitedCalls, WorldLoop
from .files.site import WorkspaceSite, built_at, mounted_folder
from .late_calls import LateCalls
from .schemas import tool_schema
from .scratch import ScratchFolders
from .tools import BadCall, Tools
from .world import World, WorldBroke
from .world_tools import WorldTool, tools_of

MOST_STEPS = 10_000
"""The most tool calls in one trial, so that an agent in a loop cannot fill the memory."""

Event = Literal["packed", "built", "called", "observed", "acted"]
"""What a trial reports as it goes: a large first state or a small one, a step, its changes, and the answer."""


class WorldClass:
    """A world's class, inspected once. Raises `Invalid` if it is no `World`.

    `folder` is the suite's, and `scratch` is where the worlds' temporary folders go. `workspace` is for a world that
    is one, and `mounts` says that this process sees its `mounted_folder` at the path that those settings name.
    """

    def __init__(
        self,
        kind: type[World],
        folder: Path,
        scratch: Path,
        workspace: WorkspaceSettings | None = None,
        *,
        mounts: bool = False,
    ) -> None:
        self._workspace, self._shared, self._mounts = workspace or WorkspaceSettings(), scratch, mounts
        if self._workspace.mount:
            from .files.mounting import require_mountable

            require_mountable(self._workspace.mount, folder, scratch)
        self.kind, self.folder, self.scratch = kind, folder, ScratchFolders(scratch)
        self.states = StateFolder(scratch)
        tools = list(tools_of(kind))
        if faults := list(_class_faults(kind, tools)):
            name = getattr(kind, "__name__", kind)
            raise Invalid(*(Problem(f"{name}: {fault}") for fault in faults))
        self.tools = {each.name: each for each in tools}
        self.signatures = {each.name: each.signature for each in tools}
        """The parameters of each tool that an agent fills in."""
        hooks = [getattr(kind, name, None) for name in ("state", "settle", "close")]
        is_async = any(each.is_async for each in tools) or any(map(inspect.iscoroutinefunction, hooks))
        loop = WorldLoop()
        self.run = loop.run if is_async else loop.run_here
        """Runs a piece of a world's code. All of an async world's code runs on one event loop."""
        self.parameters = tuple(signature(kind).parameters)
        """The names of the arguments of `__init__`. The first is the fixture."""
        self.applies_files = hasattr(kind, "apply")
        """Whether it takes an attempt's `files` and `patch`."""

    def schemas(self) -> list[dict[str, Json]]:
        """As in `Tools`, with no world."""
        return [tool_schema(each.for_agent(None, dict, AwaitedCalls())) for each in self.tools.values()]

    def site(self, cleanup: ExitStack) -> WorkspaceSite:
        """What a workspace that is built now needs to know."""
        mounted = mounted_folder(self._shared) if self._mounts else None
        return WorkspaceSite(self._workspace, self._shared, cleanup, mounted)


def _class_faults(kind: object, tools: Sequence[WorldTool]) -> Iterator[str]:
    names = [each.name for each in tools]
    for name in dict.fromkeys(names):
        if name in ("schemas", "workdir"):
            yield f"a tool cannot be called {name}"
        if names.count(name) > 1:
            yield f"two tools are called {name}; rename one"
    if not inspect.isclass(kind) or not callable(getattr(kind, "state", None)):
        yield "a world is a class with a state() method"


class WorldSession:
    """A world for one trial. It reports each event to `on_event`, so that a killed trial still leaves its steps."""

    def __init__(self, world_class: WorldClass, on_event: Callable[[Event, Json], None]) -> None:
        self._world_class, self._on_event = world_class, on_event
        self._lock = threading.RLock()
        self._awaited = AwaitedCalls()
        self._run = world_class.run
        self._world: Any = None
        self._scratch: Path | None = None
        self._cleanup = ExitStack()
        self._open = True
        self._notes_changes = True
        self.late_calls = LateCalls()
        self.steps: list[Step] = []
        self._latest = StateSnapshot()
        self.before: Json = None
        self.fault: str | None = None
        """How the world first broke outside a tool. The trial then has no verdict."""
        self.raised: list[BaseException] = []
        """What the tools raised. It is the world's doing, however much it looks like an outage."""

    @property
    def after(self) -> Json:
        """The last state that was seen. It shares its unchanged parts with `before`."""
        return self._latest.value

    def build(self, fixture: Json) -> Tools:
        """Make the world from a case's fixture and take its first state. Raises `WorldBroke`."""
        with self._guard("set-up"):
            self._world = self._run(functools.partial(self._construct, fixture))
        with self._guard("state()"):
            self._latest = self._world_class.states.first_snapshot(self._run(self._world.state))
            packed = self._world_class.states.pack_start(self.after)
        self.before = self.after
        if packed:
            self._on_event("packed", packed)
        self._on_event("built", None if packed else self.before)
        return Tools(self._world_class.signatures, self._tool_function, getattr(self._world, "workdir", None))

    def perform(self, attempt: Attempt, *, with_changes: bool = True) -> None:
        """Follow a script. As for a live agent, a step that raises is recorded; the script then goes on.

        Unless `with_changes`, its steps do not say what each of them changed, which saves a snapshot for each.
        """
        self._notes_changes = with_changes
        if attempt.edits_files:
            self._run(functools.partial(self._world.apply, attempt))
        for call in attempt.steps:
            with suppress(Exception):
                self._call(call.tool, (), call.args)

    def finish(self) -> None:
        """Take the last snapshot and close the world. Whatever breaks is left in `fault`."""
        self._awaited.wait()
        with self._lock:
            self._open = False
            self._call_if_defined("settle")
            if self.fault is None:
                with suppress(WorldBroke):
                    self._take_snapshot()
            self._call_if_defined("close")
            self._cleanup.close()
            if self._scratch:
                self._world_class.scratch.release(self._scratch)
            # The session may wait long for the garbage collector, and both of these can be large.
            self._world, self._latest = None, StateSnapshot(self.after)

    def _construct(self, fixture: Json) -> World:
        world_class = self._world_class
        construct: Callable[..., World] = world_class.kind
        if not world_class.parameters:
            return construct()
        optional = world_class.parameters[1:]
        folders = {}
        if "folder" in optional:
            folders["folder"] = world_class.folder
        if "scratch" in optional:
            folders["scratch"] = self._scratch = world_class.scratch.acquire()
        with built_at(world_class.site(self._cleanup)):
            return construct(fixture, **folders)

    def _call_if_defined(self, method: str) -> None:
        if hasattr(self._world, method):
            with suppress(WorldBroke), self._guard(f"{method}()"):
                self._run(getattr(self._world, method))

    def _tool_function(self, name: str) -> Callable[..., Json]:
        def call(*positional: Json, **named: Json) -> Json:
            return self._call(name, positional, named)

        tool = self._world_class.tools.get(name)
        return tool.for_agent(self._world, call, self._awaited) if tool else call

    def _call(self, name: str, positional: tuple[Json, ...], named: dict[str, Json]) -> Json:
        with self._lock:
            if not self._open:
                self.late_calls.note(name)
                raise RuntimeError("the trial is over")
            if len(self.steps) >= MOST_STEPS:
                raise RuntimeError(f"a trial may make at most {MOST_STEPS:,} tool calls")
            try:
                tool = self._tool(name)
                args = tool.by_name(positional, named)
            except BadCall as error:
                self._record(Step(plain(str(name)), error=describe(error), read_only=True))
                raise
            step = Step(name, args, read_only=tool.read_only)
            try:
                with calls_of(None):  # A model that the world asks is not the agent's.
                    step, converted = tool.prepare(step)
                    result = tool.call(self._world, args, converted, positional, named, self._run)
            except Exception as error:
                self.raised.append(error)
                self._record(msgspec.structs.replace(step, error=describe(error)))
                raise
            with self._guard(f"result of {name}()"):
                result = plain(result)
            self._record(msgspec.structs.replace(step, result=result))
            return plain(result)

    def _tool(self, name: str) -> WorldTool:
        tools = self._world_class.tools
        if name not in tools:
            raise BadCall(f"there is no tool {name!r}; the tools are: {', '.join(tools)}")
        return tools[name]

    def _record(self, step: Step) -> None:
        self.steps.append(step)
        self._on_event("called", step)
        if step.read_only:
            return
        if self._notes_changes:
            earlier = self.after
            self._take_snapshot()
            self.steps[-1] = msgspec.structs.replace(step, changes=tuple(diff(earlier, self.after)))
        else:
            with self._guard("state()"):
                self._run(self._world.state)  # The world must get the same calls as in a trial.
        self._on_event("observed", self.steps[-1].changes)

    def _take_snapshot(self) -> None:
        with self._guard("state()"):
            self._latest = take_snapshot(self._run(self._world.state), self._latest)

    @contextmanager
    def _guard(self, part: str) -> Iterator[None]:
        """Turn whatever this part of the world raises into `WorldBroke`. An outage is no fault."""
        try:
            with calls_of(None):
                yield
        except Unavailable as error:
            self.raised.append(error)
            raise WorldBroke from error
        except BaseException as error:
            self.fault = self.fault or f"the world's {part} broke: {describe(error)}"
            raise WorldBroke from error
