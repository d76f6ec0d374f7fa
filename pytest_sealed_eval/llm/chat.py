"""The one client for chat models: any OpenAI-compatible endpoint, through the official SDK."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from ..core.errors import Problem, Unavailable, UsageError, describe, import_extra
from ..core.network import CONNECT_SECONDS
from ..core.reasoning import without_reasoning
from ..core.text import one_line, shorten
from ..core.values import Frozen, Json, encode
from .failures import Blame, Callee, find_row
from .provider_reply import ProviderReply

Message = dict[str, Json]

RESERVED = ("model", "messages", "tools", "stream", "n")
"""Request fields that settings must leave alone."""


_OPENAI = "https://api.openai.com/v1"
_PATH = "/chat/completions"
_NO_KEY = "none"


class TimedOut(Unavailable):
    """A model stayed silent for longer than a request may."""


class Endpoint(Frozen):
    """Where a model is served. `url` None is OpenAI itself. `key_variable` None sends no key.

    `is_separate` says that it is not the environment's default, and so gets nothing that was meant for that one.
    """

    url: str | None
    key_variable: str | None
    is_separate: bool = False

    def problem(self) -> Problem | None:
        """What must be set before a request is worth sending."""
        if self.url is not None and not _is_http_address(self.url):
            advice = "Give it in full, such as http://localhost:8080/v1."
            return Problem(f"the model's address {one_line(self.url)!r} is not an HTTP address", advice=advice)
        if self.key_variable and not os.environ.get(self.key_variable, "").strip():
            advice = "Export it." if self.url else "Export it, or set OPENAI_BASE_URL to use another server."
            return Problem(f"the model's key is missing: {self.key_variable} is not set", advice=advice)
        return None


def _is_http_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://")) and bool(urlsplit(url).netloc)


def endpoint(url: str | None = None, key_variable: str | None = None) -> Endpoint:
    """The endpoint at `url`, or else the environment's. OPENAI_API_KEY goes to another `url` only when named."""
    if url:
        return Endpoint(url, key_variable, is_separate=True)
    url = os.environ.get("OPENAI_BASE_URL") or None
    if not key_variable and (url is None or os.environ.get("OPENAI_API_KEY")):
        key_variable = "OPENAI_API_KEY"
    return Endpoint(url, key_variable)


class _CalledFunction(Frozen):
    name: str
    arguments: Json = None


class ToolCall(Frozen):
    """A model's request to call a tool. Its arguments are as the model wrote them, and may be malformed."""

    function: _CalledFunction
    id: str | None = None


class _ContentPart(Frozen):
    text: str = ""


class _ReplyMessage(Frozen):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None

    @property
    def text(self) -> str | None:
        return "".join(part.text for part in self.content) if isinstance(self.content, list) else self.content


class _Choice(Frozen):
    message: Message
    finish_reason: str | None = None


class _Completion(Frozen):
    choices: tuple[_Choice, ...] | None = None
    model: str | None = None


class _Embedding(Frozen):
    embedding: list[float]


class _Embeddings(Frozen):
    data: tuple[_Embedding]


class Reply(Frozen):
    """One answer of a model. `message` is as it came, since some servers want their own fields sent back.

    `ending` is None for a reply that ended normally, and otherwise `length`, `content_filter` or `refusal`.
    """

    text: str
    calls: tuple[ToolCall, ...]
    ending: str | None
    model: str | None
    message: Message

    @property
    def conclusion(self) -> str:
        """The text without the reasoning that some local models put before it."""
        return without_reasoning(self.text, ("think",))


class Chat:
    """A model with its settings. `timeout` is the seconds that one request may stay silent.

    A request raises `Unavailable` for an outage, `Rejected` for a conversation that the endpoint will not take, and
    `UsageError` when no request can succeed as things are set up. `ask` also sends the `preferred` settings, until the
    model refuses them.
    """

    def __init__(
        self,
        model: str,
        where: Endpoint,
        settings: Mapping[str, Json],
        timeout: float,
        preferred: Mapping[str, Json] | None = None,
    ) -> None:
        if problem := where.problem():
            raise UsageError(problem)
        self._openai = import_extra("openai", "chat")
        self._model = model
        self._timeout = timeout
        self._settings = {name: value for name, value in settings.items() if value is not None}
        self._preferred = {name: value for name, value in (preferred or {}).items() if name not in settings}
        # The SDK insists on a key, and would fall back on OPENAI_API_KEY. Its retries would hide outages.
        self._key = os.environ[where.key_variable].strip() if where.key_variable else _NO_KEY
        # The SDK would take an empty OPENAI_BASE_URL, as CI makes of an unset variable, for an address.
        address, _, query = (where.url or _OPENAI).partition("?")
        self._options = {
            "base_url": address,
            "default_query": dict(parse_qsl(query, keep_blank_values=True)),
            "api_key": self._key,
            "max_retries": 0,
            "timeout": self._openai.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            "default_headers": self._own_headers() if where.is_separate else None,
        }

    def _own_headers(self) -> dict[str, object]:
        """Leave out what the SDK would add from the environment, such as a gateway's credentials."""
        custom = re.findall(r"(?m)^\s*([\w-]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
        omitted = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], self._openai.Omit())
        return {**omitted, "Authorization": f"Bearer {self._key}"}

    @cached_property
    def _client(self) -> Any:
        return self._openai.OpenAI(**self._options)

    @cached_property
    def _async_client(self) -> Any:
        return self._openai.AsyncOpenAI(**self._options)

    async def request(self, messages: Sequence[Message], tools: Sequence[Json] = ()) -> Reply:
        """Send one request. `tools` are schemas with a name, a description and parameters."""
        with self._translating_errors():
            data = await self._async_client.post(_PATH, cast_to=bytes, body=self._body(messages, tools))
        return self._read(data)

    def ask(self, messages: Sequence[Message]) -> Reply:
        """Send one request with no tools, and wait for the reply."""
        preferred = self._preferred
        try:
            with self._translating_errors():
                data = self._client.post(_PATH, cast_to=bytes, body=self._body(messages, ()) | preferred)
            return self._read(data)
        except UsageError as error:
            if not any(name in str(error).lower() for name in preferred):
                raise
        self._preferred = {}
        return self.ask(messages)

    def embed(self, text: str) -> list[float]:
        """The embedding of a text, from a model that makes them."""
        with self._translating_errors():
            data = self._client.post("/embeddings", cast_to=bytes, body={"model": self._model, "input": text})
        reply = ProviderReply.parse(200, {}, data)
        self._raise_error(reply)
        try:
            return msgspec.convert(reply.body, _Embeddings).data[0].embedding
        except ValueError:
            raise UsageError(f"{self._model} did not send an embedding: {self._quote(reply.body)}") from None

    def _body(self, messages: Sequence[Message], tools: Sequence[Json]) -> Json:
        body = {**self._settings, "model": self._model, "messages": messages}
        if tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools]
        return body

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except self._openai.APIConnectionError as error:
            raise self._explain_silence(error) from None
        except self._openai.APIStatusError as error:
            self._raise_error(ProviderReply.parse(error.status_code, error.response.headers, error.response.content))
            raise

    def _explain_silence(self, error: Any) -> Exception:
        from .raised import reply_behind

        reply = reply_behind(error)
        row = find_row(reply, Callee.CHAT_MODEL)
        if row is None or row.blame is Blame.AGENT:
            return TimedOut(f"{self._model} gave no reply in {self._timeout:g} s")
        place = f"{self._model} at {error.request.url.netloc.decode()}"
        return row.exception(f"no connection to {place} ({self._quote(describe(error.__cause__ or error))})", reply)

    def _raise_error(self, reply: ProviderReply) -> None:
        if (row := find_row(reply, Callee.CHAT_MODEL)) and (error := reply.error()):
            said = self._quote(error.message or "no reason given")
            raise row.exception(f"{self._model} answered with HTTP {reply.status}: {said}", reply) from None

    def _read(self, data: bytes) -> Reply:
        reply = ProviderReply.parse(200, {}, data)
        self._raise_error(reply)
        try:
            completion = msgspec.convert(reply.body, _Completion)
            if not completion.choices:
                raise Unavailable(f"{self._model} sent no answer: {self._quote(reply.body)}")
            choice = completion.choices[0]
            message = msgspec.convert(choice.message, _ReplyMessage)
        except ValueError:
            found = f"{self._model} did not send a chat completion: {self._quote(reply.body)}"
            raise UsageError(Problem(found, advice="Check the model's address. It usually ends in /v1.")) from None
        cut_short = choice.finish_reason if choice.finish_reason in ("length", "content_filter") else None
        return Reply(
            text=message.text or message.refusal or "",
            calls=message.tool_calls or (),
            ending="refusal" if message.refusal else cut_short,
            model=completion.model,
            message=choice.message,
        )

    def _quote(self, said: Json) -> str:
        # The key goes before the text is cut, or a piece of it could stay behind where nothing would recognise it.
        text = said if isinstance(said, str) else encode(said).decode()
        if self._key != _NO_KEY:
            text = text.replace(self._key, "[key]")
        return one_line(shorten(text, 300), 400)


def suite_chat(role: str, model: str, settings: Mapping[str, Json], timeout: float) -> Chat:
    """A model that is part of a suite, at SEALED_<role>_BASE_URL with SEALED_<role>_API_KEY if those are set."""
    key_variable = f"SEALED_{role}_API_KEY"
    url = os.environ.get(f"SEALED_{role}_BASE_URL")
    where = endpoint(url, key_variable if os.environ.get(key_variable) else None)
    return Chat(model, where, settings, timeout, preferred={"temperature": 0})


def fence(label: str, text: str) -> str:
    """Untrusted text between tags that it cannot close, because they hold its own hash."""
    tag = f"{label}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
    return f"<{tag}>\n{text}\n</{tag}>"
