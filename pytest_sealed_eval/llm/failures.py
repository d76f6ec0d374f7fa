"""Whose failure an error is: an outage, the agent's own, or a mistake in the set-up.

Only an outage is tried again, so only an outage can hide a worse agent. What is in doubt is therefore never one.
"""

import re
from collections.abc import Container
from enum import Enum, Flag, auto

from ..core.errors import Problem, Unavailable, UsageError
from ..core.values import Frozen
from .provider_reply import NO_REPLY, ProviderReply, ReplyError


class Rejected(Exception):
    """The endpoint works, but not on this conversation: it is too long, was filtered, or has a malformed tool call."""


class Blame(Enum):
    """An outage is tried again, the agent's failure is a failed trial, and a mistake in the set-up stops the run."""

    OUTAGE = auto()
    AGENT = auto()
    SET_UP = auto()


class Callee(Flag):
    """Who was called."""

    CHAT_MODEL = auto()
    """A model to which the plugin writes the requests: a chat agent, a judge or a simulated user."""
    AGENTS_MODEL = auto()
    """A model that an agent's own code calls."""
    SERVICE = auto()
    """The HTTP service that is the agent."""
    OTHER = auto()
    """Anything else that an agent's own code calls."""


class FailureRow(Frozen):
    """A row of the table. It fits an error from one of `callees`, with one of `statuses`, in which `words` occur."""

    callees: Callee
    statuses: Container[int]
    words: str
    blame: Blame
    advice: str = ""
    needs_retry_after: bool = False

    def exception(self, message: str, reply: ProviderReply) -> Exception:
        """What to raise for a reply that this row fits: `Unavailable`, `Rejected` or `UsageError`."""
        if self.blame is Blame.OUTAGE:
            return Unavailable(message, reply.retry_after())
        return Rejected(message) if self.blame is Blame.AGENT else UsageError(Problem(message, advice=self.advice))


_MODELS = Callee.CHAT_MODEL | Callee.AGENTS_MODEL
_ALL = _MODELS | Callee.SERVICE | Callee.OTHER
_4XX, _5XX, _ERRORS = range(400, 500), range(500, 600), range(300, 600)

_MALFORMED_CALL = (
    r"error parsing tool call|XML syntax error"  # Ollama
    r"|Failed to parse (tool call|input at pos)|output that does not match the expected"  # llama.cpp
    r"|MALFORMED_FUNCTION_CALL|function_call_filter|UNEXPECTED_TOOL_CALL"  # Gemini
    r"|tool_use_failed|json_validate_failed|output_parse_failed"  # Groq
    r"|invalid sequence as part of ToolUse"  # Bedrock
    r"|Invalid \W*messages\[\d+\]\.tool_calls"  # OpenAI, when the model's own call is sent back
)
# For most models, Ollama passes on what its parser said of a tool call, and nothing else. A `<` is a gateway's page.
_UNPARSED_CALL = (
    r"failed to parse (JSON|XML)|unexpected end of JSON input|invalid character (?!\W*<\W* looking for beginning)"
    r"|cannot unmarshal|expected element type|empty function name|mismatched arg_key|\btool \S+ not found"
    r"|(GLM|Laguna)( JSON)? tool call|Glimmer (function|call|recipient)|invalid tool call arguments"
    r"|Invalid diff: |Failed to parse messages"  # llama.cpp, within a stream and when a call is sent back
)
_CREDIT_SPENT = (
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)|billing_hard_limit"
    r"|credit balance is too low|reached your specified .{0,20}usage limits|credits are depleted|budget_exceeded"
)
_BAD_SETTING = (
    r"Invalid \W*(tools|functions|stop|metadata|response_format)\b|max_tokens is too large"
    r"|requires --jinja|Failed to parse tools|JSON schema conversion failed"  # llama.cpp
    r"|(image|audio) input is not supported|not_supported_error"  # llama.cpp, with a 500 or a 501
)
# llama.cpp fails every request under way once they fill its context together, whichever of them ran too long.
_SHARED_CONTEXT_FULL = r"Context size has been exceeded"
_BAD_KEY = r"API_KEY_INVALID|API key not valid|Incorrect API key"
_OVER_CONTEXT = r"context[ _](length|limit|size|window)"
_TOO_LONG = (
    rf"{_OVER_CONTEXT}|too[ _](long|large)|max_length|too many tokens|`inputs` tokens"
    r"|maximum (number of tokens|prompt length)"
)
_FILTERED = r"content[ _](filter|policy)|invalid_prompt|Content Exists Risk"

# By the names of classes, because the plugin imports nothing from an agent's HTTP client.
_NOT_CONNECTED = (
    r"\b(ConnectionRefusedError|ConnectError|ConnectTimeout(Error)?|EndpointConnectionError|ClientConnectorError)\b"
)
_TIMED_OUT = r"\b(APITimeoutError|(Read|Write|Pool)Timeout(Error)?)\b"
_DROPPED = r"\b((Remote)?ProtocolError|ReadError|WriteError|ConnectionClosedError|ServerDisconnectedError)\b"
_CANNOT_SEND = r"\b(UnsupportedProtocol|LocalProtocolError|NoCredentialsError)\b"
_UNTRUSTED = r"\bSSLCertVerificationError\b"

_ADD_CREDIT = "Add credit to the account, or raise its spending limit."
_CHECK_KEY = "Check the model's key."
_CHECK_SETTINGS = "Check the model's settings and tools."
_SEPARATE_CONTEXTS = (
    "Requests that ran at once filled the context that they share. Give each its own (llama-server --parallel N "
    "--no-kv-unified), or run with --sealed-concurrency=1."
)
_CHECK_PROXY = "Put the proxy's user name and password in HTTPS_PROXY or HTTP_PROXY, or list the host in NO_PROXY."
_CHECK_SERVICE = "The request did not reach the agent. Check the address and the credentials."
_CHECK_CERTIFICATE = "To trust a private authority, set SSL_CERT_FILE."

TABLE = (
    # What the conversation caused, whatever status the server chose for it, unless several caused it together.
    FailureRow(_ALL, _ERRORS, _MALFORMED_CALL, Blame.AGENT),
    FailureRow(_MODELS, (500,), _SHARED_CONTEXT_FULL, Blame.SET_UP, _SEPARATE_CONTEXTS),
    FailureRow(_MODELS, (500,), f"{_UNPARSED_CALL}|{_OVER_CONTEXT}", Blame.AGENT),
    FailureRow(_ALL, (429,), "Request too large", Blame.AGENT),  # One request is over the limit for a whole minute.
    # What no wait can mend.
    FailureRow(_MODELS, _4XX, _CREDIT_SPENT, Blame.SET_UP, _ADD_CREDIT),
    FailureRow(_ALL, (429,), _CREDIT_SPENT, Blame.SET_UP, _ADD_CREDIT),
    FailureRow(_MODELS, _ERRORS, _BAD_SETTING, Blame.SET_UP, _CHECK_SETTINGS),
    FailureRow(_MODELS, (400,), _BAD_KEY, Blame.SET_UP, _CHECK_KEY),
    # Outages. 529 is Anthropic's status for overload, and AWS throttles with a 400 outside Bedrock.
    FailureRow(_ALL, (429, 502, 503, 504, 529), "", Blame.OUTAGE),
    FailureRow(
        Callee.AGENTS_MODEL | Callee.OTHER, (400,), "Throttl(ing|ed)|ThroughputExceeded|ServiceQuota", Blame.OUTAGE
    ),
    FailureRow(_MODELS, (408, *_5XX), "", Blame.OUTAGE),
    FailureRow(_MODELS, (402,), "", Blame.OUTAGE, needs_retry_after=True),  # OpenRouter, while other requests settle.
    # A model will not take this conversation.
    FailureRow(_MODELS, (413,), "", Blame.AGENT),
    FailureRow(_MODELS, (400, 422), _TOO_LONG, Blame.AGENT),
    FailureRow(_MODELS, (400, 422), _FILTERED, Blame.AGENT),
    FailureRow(_MODELS, (400, 403), "was flagged|flagged_input", Blame.AGENT),
    # No request can succeed.
    FailureRow(_ALL, (407,), "", Blame.SET_UP, _CHECK_PROXY),
    FailureRow(_MODELS, (401, 403), "", Blame.SET_UP, _CHECK_KEY),
    FailureRow(_MODELS, (402,), "", Blame.SET_UP, _ADD_CREDIT),
    FailureRow(_MODELS, (404, 405), "", Blame.SET_UP, "Check the model's name and address."),
    FailureRow(Callee.CHAT_MODEL, _ERRORS, "", Blame.SET_UP, _CHECK_SETTINGS),
    FailureRow(Callee.SERVICE, (401, 403, 404, 405), "", Blame.SET_UP, _CHECK_SERVICE),
    # No reply came.
    FailureRow(_ALL, (NO_REPLY,), "proxy said 407", Blame.SET_UP, _CHECK_PROXY),
    FailureRow(_MODELS | Callee.SERVICE, (NO_REPLY,), "proxy said 40[135]", Blame.SET_UP, _CHECK_PROXY),
    FailureRow(_MODELS | Callee.SERVICE, (NO_REPLY,), _UNTRUSTED, Blame.SET_UP, _CHECK_CERTIFICATE),
    FailureRow(Callee.OTHER, (NO_REPLY,), _UNTRUSTED, Blame.AGENT),
    FailureRow(_MODELS, (NO_REPLY,), _CANNOT_SEND, Blame.SET_UP, "Check the model's address and key."),
    FailureRow(_ALL, (NO_REPLY,), "missing key", Blame.SET_UP, "Export the model's key."),
    FailureRow(_ALL, (NO_REPLY,), _NOT_CONNECTED, Blame.OUTAGE),
    FailureRow(_ALL, (NO_REPLY,), _TIMED_OUT, Blame.AGENT),  # The agent chose the limit, and what it asked for.
    FailureRow(_MODELS, (NO_REPLY,), _DROPPED, Blame.OUTAGE),
    FailureRow(_ALL, (NO_REPLY,), _DROPPED, Blame.AGENT),
    FailureRow(_ALL, (NO_REPLY,), r"\b(API)?ConnectionError\b", Blame.OUTAGE),
)
"""The first row that fits decides. An error that fits none is the agent's."""

_OTHERWISE = FailureRow(_ALL, (), "", Blame.AGENT)


def find_row(reply: ProviderReply, callee: Callee) -> FailureRow | None:
    """The row that decides whose failure a reply, or an event of a stream, is. None if it holds no error."""
    error = reply.error()
    if error is None:
        return None
    return next((row for row in TABLE if callee in row.callees and _fits(row, reply, error)), _OTHERWISE)


def _fits(row: FailureRow, reply: ProviderReply, error: ReplyError) -> bool:
    if error.status not in row.statuses or not re.search(row.words, error.text, re.IGNORECASE):
        return False
    return not row.needs_retry_after or reply.retry_after() is not None
