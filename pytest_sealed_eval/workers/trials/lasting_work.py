"""An agent's own thread or task that outlasts a trial. `current_tools` would give it the world of the wrong one."""

import sys
import threading
import traceback

from ...agents.running import finds_tools_by_context, refuse, tasks_that_asked_for
from ...core.errors import Problem
from ...worlds.tools import Tools
from ..uses import in_project


def has_lasting_thread() -> bool:
    """Whether one may act for a trial that has ended, in the world of the next."""
    if not finds_tools_by_context():
        return False
    stacks = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
    return any(_is_own(frame.f_code.co_filename) for top in stacks for frame, _ in traceback.walk_stack(top))


def refuse_lasting_tasks(tools: Tools) -> None:
    """As an async trial ends. Such a task may have done other trials' work in this one's world."""
    import asyncio

    for task in tasks_that_asked_for(tools):
        code = getattr(task.get_coro(), "cr_code", None)
        if (
            code
            and _is_own(code.co_filename)
            and not (task.done() or task.cancelling() or task is asyncio.current_task())
        ):
            message = f"the task {code.co_name} called a tool and outlasts its trial, so it may act in the wrong world"
            advice = "Start such a task in each trial and end it there, or name a sync agent that calls asyncio.run."
            refuse(Problem(message, code.co_filename, code.co_firstlineno, advice))


def _is_own(file: str) -> bool:
    return in_project(file) and not file.startswith("<")
