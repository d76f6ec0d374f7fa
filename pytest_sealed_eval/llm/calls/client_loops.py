"""Whether an async client outlives its event loop. A connection that it keeps is then of no use to the next call."""

import sys
from functools import wraps
from types import FrameType
from typing import Any
from weakref import ref

_FIRST_LOOP = "_sealed_loop"


def remember_loops(client_type: Any) -> None:
    """Patch a type of async client, whose instances do not tell in which loop they were made."""
    initialise = client_type.__init__

    @wraps(initialise)
    def remembering_initialise(client: Any, *positional: Any, **named: Any) -> None:
        initialise(client, *positional, **named)
        loop = _running_loop()
        setattr(client, _FIRST_LOOP, loop and ref(loop))

    client_type.__init__ = remembering_initialise


def outlives_its_loop(client: Any) -> bool:
    """Whether a client is used under an `asyncio.run` in which it was not made."""
    if not hasattr(client, _FIRST_LOOP) or (loop := _running_loop()) is None:
        return False
    first = getattr(client, _FIRST_LOOP)
    return (first is None or first() is not loop) and _is_under_run()


def _running_loop() -> Any:
    asyncio = sys.modules.get("asyncio")
    return asyncio and asyncio._get_running_loop()


def _is_under_run() -> bool:
    run = sys.modules["asyncio"].runners.run.__code__
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not run:
        frame = frame.f_back
    return frame is not None
