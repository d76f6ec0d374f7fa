"""Which trial the running code works for, also on threads, which inherit no context."""

import functools
import math
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextvars import ContextVar, copy_context
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

TRIAL_DEADLINE: ContextVar[float] = ContextVar("deadline", default=math.inf)
"""When the running trial runs out of time, on the clock of `time.monotonic`."""

_STARTED_FOR = "_sealed_started_for"
_FOLLOWED: list["TrialValue[Any]"] = []
"""The values that follow threads. It is global because the wrappers that read it are."""
_VARIABLES: list[ContextVar[Any]] = [TRIAL_DEADLINE]
_HAS_RUN = "_sealed_has_run"


class TrialValue(Generic[Value]):
    """Something that each trial has, such as its tools, as seen from any thread.

    Code goes by `variable`, which tasks inherit. Failing that, it goes by who started its thread, if `trusts_starter`
    says so of that value, and then by the only trial that is running.
    """

    def __init__(self, variable: ContextVar[Value | None], trusts_starter: Callable[[Value], bool]) -> None:
        self.variable, self._trusts_starter = variable, trusts_starter
        _VARIABLES.append(variable)
        self.running: set[Value] = set()
        """The values of the trials under way. Whoever runs one keeps this up to date."""

    def get(self) -> Value | None:
        """The value for the running code. None if it works for no trial, or if that cannot be told."""
        try:
            return self.variable.get()
        except LookupError:
            running = list(self.running)
        only = running[0] if len(running) == 1 else None
        starters: Value | None = getattr(threading.current_thread(), _STARTED_FOR, {}).get(self, only)
        return starters if starters is None or self._trusts_starter(starters) else only

    def follow_threads(self) -> None:
        """From now on, hand the value on to threads that are started and to work that is given to a thread pool."""
        if not _FOLLOWED:
            _wrap_threads()
        if self not in _FOLLOWED:
            _FOLLOWED.append(self)


def follow_runners(module: Any) -> None:
    """Patch `asyncio.runners`. A `Runner` keeps the context of its first run, and with it the first trial's values."""
    run = module.Runner.run

    @functools.wraps(run)
    def run_for_trial(runner: Any, coro: Any, **named: Any) -> Any:
        if getattr(runner, _HAS_RUN, False) and isinstance(coro, Coroutine):
            context = copy_context()
            coro = _await_with({each: context[each] for each in _VARIABLES if each in context}, coro)
        setattr(runner, _HAS_RUN, True)
        return run(runner, coro, **named)

    module.Runner.run = run_for_trial


async def _await_with(values: Mapping[ContextVar[Any], Any], coroutine: Coroutine[Any, Any, Any]) -> Any:
    for variable, value in values.items():
        variable.set(value)
    return await coroutine


def _current_values() -> dict[TrialValue[Any], Any]:
    """There are none while an agent loads, so a thread that it starts then serves whichever trial is running."""
    context = copy_context()
    return {each: each.get() for each in _FOLLOWED if each.running or each.variable in context}


def _wrap_threads() -> None:
    from concurrent.futures import ThreadPoolExecutor

    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_for_trial(thread: threading.Thread) -> None:
        setattr(thread, _STARTED_FOR, _current_values())
        start(thread)

    @functools.wraps(submit)
    def submit_for_trial(executor: Any, function: Any, /, *positional: Any, **named: Any) -> Any:
        if values := _current_values():
            function = functools.partial(_run_with, values, function)
        return submit(executor, function, *positional, **named)

    threading.Thread.start = start_for_trial  # type: ignore[assignment]
    ThreadPoolExecutor.submit = submit_for_trial  # type: ignore[method-assign]


def _run_with(values: Mapping[TrialValue[Any], Any], function: Any, /, *positional: Any, **named: Any) -> Any:
    tokens = [each.variable.set(value) for each, value in values.items()]
    try:
        return function(*positional, **named)
    finally:
        for token in tokens:
            token.var.reset(token)
