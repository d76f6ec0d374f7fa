"""An async client may outlive its event loop. A connection that it keeps is then of no use to the next call."""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from itertools import dropwhile
from typing import Any

_ORIGIN = "_sealed_origin"
_FIRST_LOOP = "_sealed_first_loop"
_OF_LOOPS = "asyncio.base_events"
_OF_LASTING_LOOPS = ("pytest_sealed_eval.", "threading")


def remember_origins(client_type: Any, is_in_trial: Callable[[], object]) -> None:
    """Patch a type of async client, so that those which are made before their loop can be told."""
    initialise = client_type.__init__

    @wraps(initialise)
    def remembering_initialise(client: Any, *positional: Any, **named: Any) -> None:
        initialise(client, *positional, **named)
        in_trial = "" if _running_loop() else "made in the trial"
        setattr(client, _ORIGIN, in_trial if is_in_trial() else "made on import")

    client_type.__init__ = remembering_initialise


def loop_risks(client: Any) -> Iterator[str]:
    """What must be alike in two clients for neither to meet that trouble alone. Call it for each model call.

    Only a call that is really sent leaves a connection. So it is not enough to wait until a loop has been closed.
    """
    if (origin := getattr(client, _ORIGIN, None)) is None or (loop := _running_loop()) is None:
        return
    if vars(client).setdefault(_FIRST_LOOP, loop).is_closed():
        yield "its first loop is closed"
    if origin and not (runner := _loop_runner()).startswith(_OF_LASTING_LOOPS):
        yield f"{origin}, and run by {runner}"


def _running_loop() -> Any:
    asyncio = sys.modules.get("asyncio")
    return asyncio and asyncio._get_running_loop()


def _loop_runner() -> str:
    """The library's module that started the running loop, such as `asyncio.runners`, or else "the agent"."""
    from traceback import walk_stack  # Every worker imports this module, and most have no loop.

    modules = (frame.f_globals for frame, _ in walk_stack(sys._getframe()))
    callers = dropwhile(lambda module: module.get("__name__") != _OF_LOOPS, modules)
    runner = next((module for module in callers if module.get("__name__") != _OF_LOOPS), {})
    name, file = str(runner.get("__name__")), str(runner.get("__file__"))
    is_library = name.partition(".")[0] in (*sys.stdlib_module_names, "pytest_sealed_eval") or "-packages" in file
    return name if is_library else "the agent"
