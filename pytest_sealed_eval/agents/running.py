"""In a worker: which trial the running code belongs to, so that it can reach that trial's tools."""

import os
import sys
import threading
from collections.abc import Callable
from contextvars import Context, ContextVar
from typing import Any
from weakref import WeakKeyDictionary, ref

from ..core.errors import Problem, UsageError
from ..core.trial_value import TrialValue
from ..worlds.event_loop import is_on_event_loop
from ..worlds.tools import Tools


class _ProcessState:
    """What holds for a whole process. It is global because a thread that the agent starts inherits no context."""

    def __init__(self) -> None:
        self.process_id: int | None = None
        # A thread that one trial started may serve them all, and a guess would change the wrong world.
        self.tools: TrialValue[Tools] = TrialValue(ContextVar("tools"), trusts_starter=lambda tools: False)
        self.mistakes: list[Problem] = []
        self.was_asked = False
        self.callers: WeakKeyDictionary[Any, Tools] = WeakKeyDictionary()
        """The tasks that have asked for a trial's tools, themselves or through a task or a thread."""
        self.parents: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self.thread = threading.local()


_PROCESS = _ProcessState()
_OWNER: ContextVar[Callable[[], Any]] = ContextVar("owner")
"""A weak reference to the task that a context was made for. It shows whose context a copy is of."""


def current_tools() -> Tools:
    """The tools of the trial that the calling code runs for: what its agent would get as `tools`.

    It follows a trial into tasks, `asyncio.to_thread` and thread pools, and for a sync agent into any thread.
    Raises `LookupError` outside a trial. Where the trial cannot be told, it stops the run with a usage error.
    """
    if _PROCESS.process_id is None:
        raise LookupError("no trial is running, so there are no tools")
    if _PROCESS.process_id != os.getpid():
        raise LookupError("a process that the agent forks cannot reach the trial's world; use a thread")
    tools = _PROCESS.tools.get()
    if tools is None:
        message = "a tool was called from a thread that belongs to no trial, while async trials share the process"
        raise refuse(Problem(message, advice="Use asyncio.to_thread or a ThreadPoolExecutor, or name a sync agent."))
    _PROCESS.was_asked = True
    task = _running_task()
    while task is not None:
        _PROCESS.callers[task] = tools
        task = _PROCESS.parents.get(task)
    return tools


def _running_task() -> Any:
    """On another thread, it is the task whose context is in use, or else the one that sent the work there."""
    if (asyncio := sys.modules.get("asyncio")) and is_on_event_loop():
        return asyncio.current_task()
    owner = _OWNER.get(None)
    return owner() if owner else getattr(_PROCESS.thread, "task", None)


def note_started(task: Any, context: Context, *, is_given: bool) -> None:
    """Note whose trial a new task inherits: the running task's or, if its context `is_given`, the owner's of that."""
    if is_given:
        parent = context[_OWNER]() if _OWNER in context else None
    else:
        parent = _running_task()
        context.run(_OWNER.set, ref(task))
    if parent is not None:
        _PROCESS.parents[task] = parent


def for_running_task(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function that the running task gives to a thread."""
    task = _running_task()

    def run(*arguments: Any) -> Any:
        _PROCESS.thread.task = task
        try:
            return function(*arguments)
        finally:
            _PROCESS.thread.task = None

    return run


def finds_tools_by_context() -> bool:
    """Whether `current_tools` has been used in this process."""
    return _PROCESS.was_asked


def tasks_that_asked_for(tools: Tools) -> list[Any]:
    """Those that `current_tools` has given these tools, and that still exist."""
    return [task for task, given in list(_PROCESS.callers.items()) if given is tools]


def enter_trial(tools: Tools, *, is_alone: bool) -> None:
    """Give this context a trial's tools. `is_alone` says that no other trial runs in the process meanwhile."""
    _PROCESS.tools.variable.set(tools)
    _PROCESS.process_id = os.getpid()
    if is_alone:
        _PROCESS.tools.running = {tools}
    else:
        _PROCESS.tools.follow_threads()


def refuse(problem: Problem) -> UsageError:
    """The error to raise for a mistake in the set-up. It is also kept, since frameworks swallow what a tool raises."""
    if problem not in _PROCESS.mistakes:
        _PROCESS.mistakes.append(problem)
    return UsageError(problem)


def raise_mistakes() -> None:
    """Raise `UsageError` if `refuse` has been called in this process."""
    if _PROCESS.mistakes:
        raise UsageError(*_PROCESS.mistakes)
