"""A model call in terms that every API shares, and the seam for adding an API."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Literal, Protocol

from ...core.values import Frozen, Json, JsonPath

JsonObject = dict[str, Json]


class ModelRequest(Frozen):
    """A request that was recognised. `api` is a key of `APIS`. `url` and `body` are as sent, credentials included."""

    api: str
    url: str
    model: str | None
    streams: bool
    body: JsonObject


class TokenCounts(Frozen):
    """What one call consumed. None means that the server did not say.

    `input` includes `cached` and `cache_writes`, which in turn includes `hour_cache_writes`. `output` includes
    `thinking`. `total` may be known when its parts are not.
    """

    input: int | None = None
    output: int | None = None
    total: int | None = None
    cached: int | None = None
    cache_writes: int | None = None
    hour_cache_writes: int | None = None
    thinking: int | None = None


class RequestedTool(Frozen):
    """A call that a model asks for. `arguments` stays text where the model wrote no JSON."""

    name: str
    arguments: Json
    id: str | None = None
    hosted: bool = False
    """The provider runs it, and not the agent."""
    by_mcp: bool = False
    """The provider passes it on to an MCP server, which chose its name."""

    @property
    def named_arguments(self) -> JsonObject:
        """Arguments that are no JSON object stand under `input`."""
        return self.arguments if isinstance(self.arguments, dict) else {"input": self.arguments}


def choices_differ(choices: Iterable[Iterable[RequestedTool]]) -> bool:
    """Given each choice's calls, whether a further choice asks for one that the first does not."""
    asked = [[(call.name, call.arguments) for call in calls] for calls in choices]
    return any(call not in asked[0] for further in asked[1:] for call in further)


class SentResult(Frozen):
    """What the model was told of a call. `name` and `arguments` are None if they are not given."""

    content: Json
    id: str | None = None
    name: str | None = None
    arguments: Json = None
    is_error: bool = False


class ModelReply(Frozen):
    """A reply, or as much as arrived. `text` leaves out thinking. Of several choices, the first is read.

    `complete` says that the server ended it, with no error. A reply that reached its limit of tokens is complete.
    `cost` is the provider's own figure, in dollars.
    """

    complete: bool
    model: str | None = None
    text: str = ""
    tool_calls: tuple[RequestedTool, ...] = ()
    tokens: TokenCounts = TokenCounts()
    cost: float | None = None
    service_tier: str | None = None
    speed: str | None = None
    hosted_results: tuple[SentResult, ...] = ()
    """Of hosted calls, which an earlier reply may have begun."""
    lacks_only_end: bool = False
    """It is not complete, but the model had said why it stopped."""
    is_pending: bool = False
    """The model goes on in the background, and the rest is fetched by a request that is not read."""
    choices_differ: bool = False
    """A further choice asks for a call that the first does not."""

    @property
    def is_finished(self) -> bool:
        """Whether it holds all that the model wrote."""
        return self.complete or self.lacks_only_end


class SharingLimit(Frozen):
    """Why a reply may not be shared freely.

    With `never`, each request must reach the model. With `within_run`, it rests on something outside the request that
    may change or expire, so its reply must not be kept for another run.
    """

    scope: Literal["never", "within_run"]
    reason: str


class ModelApi(Protocol):
    """One wire format. Its methods take any JSON without raising, and change nothing that they are given."""

    has_last_event: ClassVar[bool] = True
    """Whether a stream marks its end. If not, only the end of the body shows that nothing is missing."""
    only_embeds: ClassVar[bool] = False
    """Whether it turns text into numbers, the same each time, and writes nothing."""

    def serves(self, path: str) -> bool:
        """Whether a POST to this path may be a call, under any prefix."""

    def accepts(self, body: JsonObject) -> bool:
        """Whether the body is a call too, and not meant for another service with a path like it."""

    def model(self, path: str, body: JsonObject) -> str | None:
        """The model that is asked for."""

    def streams(self, path: str, body: JsonObject) -> bool:
        """Whether a stream is asked for."""
        return body.get("stream") is True

    def tool_history(self, body: JsonObject) -> Iterator[RequestedTool | SentResult]:
        """The agent's own earlier tool calls and results that a request holds, in order."""

    def id_paths(self, body: JsonObject) -> Iterator[JsonPath]:
        """The places where an id only ties parts of a request together. A path may lead to nothing."""

    def sharing_limits(self, body: JsonObject) -> Iterator[SharingLimit]:
        """What the reply depends on, or brings about, outside the request."""

    def read(self, reply: JsonObject) -> ModelReply | None:
        """A whole reply. None if it is not one of this API."""

    def read_stream(self, events: Sequence[Json]) -> ModelReply | None:
        """A stream, from the data of its events. None if it is not one of this API."""
