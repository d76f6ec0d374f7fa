"""An async client may outlive its event loop. A connection that it keeps is then of no use to the next call."""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from itertools import dropwhile
from typing import Any

_IS_OF_MODULE = "_sealed_is_of_module"
_FIRST_LOOP = "_sealed_first_loop"
_OF_LOOPS = "asyncio.base_events"
_OF_LASTING_LOOPS = ("pytest_sealed_eval.", "threading")


def remember_origins(client_type: Any, is_in_trial: Callable[[], object]) -> None:
    """Patch a type of async client, so that those which are made as the agent is imported can be told."""
    initialise = client_type.__init__

    @wraps(initialise)
    def remembering_initialise(client: Any, *positional: Any, **named: Any) -> None:
        initialise(client, *positional, **named)
        setattr(client, _IS_OF_MODULE, not is_in_trial())

    client_type.__init__ = remembering_initialise


def loop_risks(client: Any) -> Iterator[str]:
    """What must be alike in two clients for neither to meet that trouble alone. Call it for each model call.

    Only a call that is really sent leaves a connection. So it is not enough to wait until a loop has been closed.
    """
    asyncio = sys.modules.get("asyncio")
    if not hasattr(client, _IS_OF_MODULE) or asyncio is None or (loop := asyncio._get_running_loop()) is None:
        return
    if vars(client).setdefault(_FIRST_LOOP, loop).is_closed():
        yield "its first loop is closed"
    if getattr(client, _IS_OF_MODULE) and not (runner := _loop_runner()).startswith(_OF_LASTING_LOOPS):
        yield f"its loop is run by {runner}"


def _loop_runner() -> str:
    """The module that started the running loop, such as `asyncio.runners` for `asyncio.run`."""
    from traceback import walk_stack  # Every worker imports this module, and most have no loop.

    modules = (str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(sys._getframe()))
    callers = dropwhile(lambda module: module != _OF_LOOPS, modules)
    return next((module for module in callers if module != _OF_LOOPS), "")
