"""Who speaks next in a trial, and the transcript so far."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING

from ...core.conversation import ConversationSettings, Speaker, TranscriptMessage, UserPlan
from ...core.errors import Invalid, Problem, did_you_mean
from ...core.files import MARKER
from ...core.record import Step
from ...core.text import count
from ...core.values import Json, plain

if TYPE_CHECKING:
    from ...llm.simulated_user import SimulatedUser

SAID_EVENT = "said"
"""A message of a conversation, as a `TranscriptMessage`."""
_EXIT_SECONDS = 0.2


def require_stop_tools(settings: ConversationSettings | None, tools: Collection[str]) -> None:
    """Raise `Invalid` unless each of the `stop_tools` is among the world's `tools`."""
    for name in settings.stop_tools if settings else ():
        if name not in tools:
            advice = did_you_mean(name, tools) or f"Its tools are: {', '.join(tools)}."
            raise Invalid(Problem(f"the world has no tool {name!r}, which `stop_tools` lists", MARKER, advice=advice))


class UserThread(threading.Thread):
    """Asks the simulated user, while the trial keeps telling the pool that this time is not the agent's."""

    def __init__(self, ask: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._ask, self._trial_context = ask, copy_context()
        self._error: BaseException | None = None

    def run(self) -> None:
        """Ask, and keep what that raises."""
        try:
            self._trial_context.run(self._ask)
        except BaseException as error:
            self._error = error

    def raise_error(self) -> None:
        """Once it has ended: raise what asking raised, if anything."""
        # The system's thread outlives Python's for a moment, in which the agent's processes would not be traced.
        deadline = time.monotonic() + _EXIT_SECONDS
        while os.path.exists(f"/proc/self/task/{self.native_id}") and time.monotonic() < deadline:
            time.sleep(0.0005)
        if self._error:
            raise self._error


class Conversation:
    """The messages of one trial. With no `plan` it is the input and one reply, and keeps no transcript.

    `steps` gives the trial's tool calls so far. `report` is told each message, so that a killed trial keeps them.
    """

    def __init__(
        self,
        input: Json,
        plan: UserPlan | None,
        user: "SimulatedUser | None",
        steps: Callable[[], Sequence[Step]],
        report: Callable[[str, Json], None],
    ) -> None:
        self._user, self._steps, self._report = user, steps, report
        self._settings = plan.settings if plan and plan.settings else ConversationSettings()
        turns = plan.turns if plan else ()
        self._pending: deque[Json] = deque([] if user and input is None else [input, *turns])
        self._replies = 0
        self._is_over = False
        self.keeps_transcript = bool(turns or (plan and plan.instructions))
        self.transcript: list[TranscriptMessage] = []
        self.error: str | None = None
        """How the agent failed to bring it to an end, worded to follow "it"."""

    def ask_user(self) -> UserThread | None:
        """If the simulated user speaks next, start asking it."""
        if self._pending or self._is_over or self._user is None:
            return None
        thread = UserThread(partial(self._hear, self._user))
        thread.start()
        return thread

    @property
    def has_message(self) -> bool:
        """Whether the agent has another message to answer."""
        return bool(self._pending) and not self._is_over

    def take_message(self) -> Json:
        """The user's next message."""
        message = self._pending.popleft()
        self._add("user", message)
        return message

    def add_reply(self, reply: Json, *, is_last: bool) -> None:
        """End the agent's turn."""
        self._add("assistant", reply)
        self._replies += 1
        stop_tools = self._settings.stop_tools
        self._is_over = is_last or any(step.tool in stop_tools and not step.error for step in self._steps())

    def _hear(self, user: "SimulatedUser") -> None:
        message = user.next_message(self.transcript)
        if user.is_farewell(message):
            self._end_with(message)
        elif self._replies >= self._settings.max_turns:
            self._end_with(message)
            self.error = f"ran out of turns: the user was not done after {count(self._replies, 'turn')} (max_turns)"
        else:
            self._pending.append(message)

    def _end_with(self, unanswered: str) -> None:
        self._add("user", unanswered)
        self._is_over = True

    def _add(self, role: Speaker, content: Json) -> None:
        if self.keeps_transcript:
            message = TranscriptMessage(role, plain(content), len(self._steps()))
            self.transcript.append(message)
            self._report(SAID_EVENT, message)
