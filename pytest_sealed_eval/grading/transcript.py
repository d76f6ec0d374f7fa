"""The `transcript` that a check may ask for."""

from ..core.case import Case
from ..core.conversation import TranscriptMessage, as_chat, written_messages
from ..core.record import Record
from ..core.values import Json

SPEECH = frozenset(("answer", "transcript"))
"""The arguments of a check that hold what the agent said."""


def transcript_of(case: Case, record: Record) -> list[dict[str, Json]]:
    """Each message as `{role, content}`. It always ends with the answer, so a last word of the user's is left out.

    Where none were recorded, as for an attempt, the answer stands for everything that the agent said.
    """
    messages = list(record.transcript)
    if not messages:
        messages = [TranscriptMessage("user", each) for each in written_messages(case)]
        messages.append(TranscriptMessage("assistant", record.answer))
    elif messages[-1].role == "user":
        messages.pop()
    return as_chat(messages)


def earlier_replies(record: Record) -> list[Json]:
    """What the agent said in a conversation before its answer."""
    return [message.content for message in record.transcript if message.role == "assistant"][:-1]
