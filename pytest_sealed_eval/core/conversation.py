"""The settings of conversations, and what is said in one."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from msgspec import Meta

from .case import Case
from .values import Frozen, Json, NonEmptyStr

Speaker = Literal["user", "assistant"]


class UserSettings(Frozen):
    """The model that plays each case's `persona`."""

    model: Annotated[NonEmptyStr, Meta(description="The model's name, as the server knows it.")]
    prompt: Annotated[
        NonEmptyStr | None,
        Meta(description="A text file in the suite with its instructions, which may hold {persona} and {stop}."),
    ] = None
    stop: Annotated[
        NonEmptyStr, Meta(description="A message that holds this ends the conversation. The default is ###STOP###.")
    ] = "###STOP###"
    settings: Annotated[dict[str, Json], Meta(description="More fields for each request, such as temperature.")] = {}
    timeout: Annotated[float, Meta(gt=0, description="Seconds that one request may stay silent.")] = 60


class ConversationSettings(Frozen):
    """The key `conversation` of `sealed.yaml`."""

    user: Annotated[UserSettings | None, Meta(description="The simulated user, for cases with a `persona`.")] = None
    max_turns: Annotated[
        int, Meta(ge=1, description="The most replies of the agent. A trial that needs more fails. The default is 30.")
    ] = 30
    stop_tools: Annotated[
        tuple[Annotated[NonEmptyStr, Meta(description="A tool's name.")], ...],
        Meta(description="Tools, such as a handover, after whose call the agent's reply ends the conversation."),
    ] = ()


class UserPlan(Frozen):
    """The user's side of one trial, after `input`: the scripted `turns`, and then a model with `instructions`."""

    turns: tuple[Json, ...] = ()
    settings: ConversationSettings | None = None
    instructions: str | None = None


class TranscriptMessage(Frozen):
    """One message of a conversation. `steps` is how many tool calls the trial had made before it."""

    role: Speaker
    content: Json
    steps: int = 0

    @property
    def speaker(self) -> str:
        """What reports call the one who said it."""
        return "user" if self.role == "user" else "agent"


def as_chat(transcript: Sequence[TranscriptMessage]) -> list[dict[str, Json]]:
    """The messages as agents and checks get them."""
    return [{"role": message.role, "content": message.content} for message in transcript]


def written_messages(case: Case) -> list[Json]:
    """The user's side as far as the case tells it. The persona stands for all that a simulated user would say."""
    return [each for each in (case.input, *case.turns, case.persona) if each is not None]


def in_order(transcript: Sequence[TranscriptMessage], steps: int) -> Iterator[TranscriptMessage | int]:
    """The messages, and between them the positions of the first `steps` tool calls, as they happened."""
    position = 0
    for message in transcript:
        yield from range(position, min(message.steps, steps))
        position = max(position, message.steps)
        yield message
    yield from range(position, steps)


def first_message(input: Json, transcript: Sequence[TranscriptMessage]) -> Json:
    """What the agent was asked first: the input, or else what a simulated user opened with."""
    return transcript[0].content if transcript else input
