"""A chat model that plays the user of a conversation."""

from collections.abc import Callable, Sequence
from functools import cache

import msgspec

from ..core.conversation import TranscriptMessage, UserSettings
from ..core.errors import NoUser, Problem, SealedError, Unavailable, UsageError, describe
from ..core.secrets.hiding import Secrets
from ..core.text import one_line
from ..core.values import as_text, encode
from .calls.log import CallLog, calls_of
from .chat import Chat, Message, Reply, suite_chat
from .failures import Rejected

_GREETING = "Hello. How can I help you?"
"""Many servers want a message to answer before the model's first. The agent has not said it, and never sees it."""
_SILENCE = "(no reply)"
_TRIES = 3


class SimulatedUser:
    """The user of one trial. Its calls go into `log`, and `secrets` gives those that it must not be told."""

    def __init__(self, settings: UserSettings, instructions: str, log: CallLog, secrets: Callable[[], Secrets]) -> None:
        self._settings, self._instructions, self._log, self._secrets = settings, instructions, log, secrets

    def is_farewell(self, message: str) -> bool:
        """Whether a message ends the conversation. Models mostly put the stop word after a last sentence."""
        return self._settings.stop in message

    def next_message(self, transcript: Sequence[TranscriptMessage]) -> str:
        """What the user says next. Raises `UsageError` for a mistake in the set-up, and `NoUser` for all else."""
        secrets = self._secrets()
        messages: list[Message] = [
            {"role": "system", "content": self._instructions},
            {"role": "user", "content": _GREETING},
            *(self._from_the_other_side(message, secrets) for message in transcript),
        ]
        for _ in range(_TRIES):
            reply = self._ask(messages)
            flaw = self._flaw(reply, is_opening=not transcript)
            if flaw is None:
                return reply.conclusion.strip()
        raise NoUser(f"the simulated user, {self._settings.model}, {flaw}, in {_TRIES} tries")

    def _from_the_other_side(self, message: TranscriptMessage, secrets: Secrets) -> Message:
        text = "" if message.content is None else as_text(message.content)
        if message.role == "user":
            return {"role": "assistant", "content": text}
        return {"role": "user", "content": secrets.hide(text) if text.strip() else _SILENCE}

    def _ask(self, messages: Sequence[Message]) -> Reply:
        try:
            with calls_of(self._log):
                return _chat(encode(self._settings)).ask(messages)
        except Rejected as refusal:
            raise NoUser(f"the simulated user would not read the conversation: {refusal}") from None
        except Unavailable as error:
            outage = self._log.outage or error
            message = f"the simulated user: {outage}"
            raise NoUser(message, Unavailable(message, outage.retry_after, outage.waited)) from None
        except UsageError as error:
            hint = "It is set up by `conversation.user` in sealed.yaml, SEALED_USER_BASE_URL and SEALED_USER_API_KEY."
            problems = (
                Problem(f"the simulated user: {each.message}", advice=f"{each.advice} {hint}".strip())
                for each in error.problems
            )
            raise UsageError(*problems) from None
        except SealedError:
            raise
        except Exception as error:
            raise NoUser(f"asking the simulated user raised {describe(error)}") from None

    def _flaw(self, reply: Reply, *, is_opening: bool) -> str | None:
        text = reply.conclusion.strip()
        if self.is_farewell(text) and not is_opening:
            return None
        if self.is_farewell(text):
            return f'ended the conversation before it began: "{one_line(text, 120)}"'
        if reply.ending:
            ended = "refused" if reply.ending == "refusal" else f"was cut short ({reply.ending})"
            return f'{ended}: "{one_line(text, 120)}"'
        return None if text else "said nothing"


@cache
def _chat(encoded_settings: bytes) -> Chat:
    """One client for all trials. The temperature is the provider's own, so that trials meet different wordings."""
    user = msgspec.json.decode(encoded_settings, type=UserSettings)
    return suite_chat("USER", user.model, {"temperature": None, **user.settings}, user.timeout)
