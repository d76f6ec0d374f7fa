"""Whether an async client outlives its event loop. A connection that it keeps is then of no use to the next call."""

import sys
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import Any

_IS_OF_MODULE = "_sealed_is_of_module"
_FIRST_LOOP = "_sealed_first_loop"


def remember_origins(client_type: Any, is_in_trial: Callable[[], object]) -> None:
    """Patch a type of async client, so that those which are made as the agent is imported can be told."""
    initialise = client_type.__init__

    @wraps(initialise)
    def remembering_initialise(client: Any, *positional: Any, **named: Any) -> None:
        initialise(client, *positional, **named)
        setattr(client, _IS_OF_MODULE, not is_in_trial())

    client_type.__init__ = remembering_initialise


def outlives_its_loop(client: Any) -> bool:
    """Whether its first call's loop is closed, or will be since `asyncio.run` made it. Call it for each model call.

    The second is known from the start. That matters, since only a call that is really sent leaves a connection.
    """
    asyncio = sys.modules.get("asyncio")
    if not hasattr(client, _IS_OF_MODULE) or asyncio is None or (loop := asyncio._get_running_loop()) is None:
        return False
    first_loop = vars(client).setdefault(_FIRST_LOOP, loop)
    return bool(first_loop.is_closed() or (getattr(client, _IS_OF_MODULE) and _is_called_by(asyncio.runners.run)))


def _is_called_by(function: Callable[..., Any]) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not function.__code__:
        frame = frame.f_back
    return frame is not None
