"""What a run says about model calls, a reply as bytes, and the seam for replies that are kept."""

from collections.abc import Sequence
from typing import Annotated, Protocol

from msgspec import Meta

from ...core.record import ModelCall
from ...core.values import Frozen
from ..apis.types import ModelReply, ModelRequest

DEFAULT_PATIENCE = 30

_Price = Annotated[float, Meta(ge=0)]

HeaderPairs = Sequence[tuple[str, str]]
"""Names are in lower case."""


class Prices(Frozen):
    """The price of a million tokens."""

    input: Annotated[_Price, Meta(description="Tokens sent.")]
    output: Annotated[_Price, Meta(description="Tokens received.")]
    cached_input: Annotated[
        _Price | None, Meta(description="Tokens sent that the provider had cached. Default: as input.")
    ] = None


PricesField = Annotated[
    Prices | None,
    Meta(description="The price of a million tokens, for every model call. Default: the model's public price."),
]
"""The key `prices` of an agent file."""


class CallSettings(Frozen):
    """What holds for all calls of a run. `rate` is the most requests in a minute.

    Processes that are given the same `folder` share their pauses, the rate and the count towards `max_cost`.
    """

    folder: str
    patience: float
    rate: float | None = None
    max_cost: float | None = None
    silence_is_outage: bool = False
    """Whether a request that times out or gets no answer is sent again. An agent's is not: it chose its limit."""


class RawReply(Frozen):
    """A reply as an HTTP client is handed it. `body` is decompressed, and `headers` say nothing of its encoding."""

    status: int
    headers: HeaderPairs
    body: bytes


class StoredReply(Frozen):
    """A reply with the record of the call that paid for it. A stream went on for the last `streamed` of its seconds."""

    raw: RawReply
    call: ModelCall
    streamed: float = 0.0
    longest_pause: float = 0.0
    """The longest wait for a piece of the stream."""


class Recalled(Frozen):
    """What an earlier call got for the same request, and the `seconds` that it waited, also if no reply came.

    For the first `silence` of them, the server sent nothing.
    """

    stored: StoredReply | None = None
    seconds: float = 0.0
    silence: float = 0.0


class CallResult(Frozen):
    """What a model made of a request: an answer, an error that the agent has to bear, or only `silence` for so long."""

    stored: StoredReply | None = None
    reply: ModelReply | None = None
    silence: float = 0.0


class Reservation(Protocol):
    """One call's business with the kept replies."""

    def recall(self) -> Recalled | None:
        """None while another call is fetching the reply. Ask again until it is not, and no more after that."""

    def settle(self, result: CallResult | None) -> None:
        """Called once, as the call ends. None if it was cut short, or met an outage or a mistake in the set-up."""


class Replies(Protocol):
    """Kept replies, as one trial or other caller sees them."""

    def reserve(self, request: ModelRequest, headers: HeaderPairs) -> Reservation | None:
        """None for a call that has nothing to do with them. Both arguments hold credentials."""

    def decline(self, reason: str) -> None:
        """In place of `reserve`, for a call that must not be shared. `reason` follows the word "since"."""
