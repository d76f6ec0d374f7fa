"""When two requests may get one reply: the request's part of a shared reply's key, and the limits on sharing."""

import hashlib
import re
from collections.abc import Container, Iterable, Mapping
from urllib.parse import parse_qsl, urlencode, urlsplit

from ...core.secrets.names import is_credential_header
from ...core.values import Frozen, Json, JsonPath, encode
from .fields import text_at
from .table import APIS
from .types import JsonObject, ModelRequest, SharingLimit

HASHED = "sha256-"
"""Begins what stands in a key for a value that may be secret."""

_PLAIN_FIELDS = ("alt", "api-version", "beta", "anthropic-version", "anthropic-beta", "openai-beta")
# Any other header may tell a gateway which model, prompt or guardrail to use.
_IGNORED_HEADER = re.compile(
    r"accept-encoding|connection|content-(length|encoding)|cookie|(x-amz-)?date|user-agent|idempotency-key"
    r"|x-stainless-.*|x-goog-api-client|x-server-timeout|amz-sdk-.*|x-amz-(content-sha256|security-token)"
    r"|traceparent|tracestate|baggage|newrelic|b3|x-b3-.*|x-datadog-.*|x-cloud-trace-context"
    r"|.*-trace|.*(request|correlation|trace|span)-id"
)
# Each process gets its own: a JWT, a token of Google's, a signature or token of AWS.
_SHORT_LIVED = re.compile(r"Bearer (eyJ|ya29\.|bedrock-api-key-)|AWS4-")
_CREDENTIAL_DIGITS = 4
"""Enough to tell a wrong key from the right one, and too few to confirm a guess."""

_UUID4 = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
# Those of pydantic-ai, of the OpenAI Agents SDK, and of LangChain and Google's ADK. All are random, and say nothing.
_CLIENT_ID = re.compile(rf"(pyd_ai_|agents-sdk:[a-z]+:)[0-9a-f]{{32}}|(lc_|adk-)?{_UUID4}")
# Each such id holds one of these. They begin with fixed text, which is quick to search for.
_CLIENT_ID_MARKERS = tuple(map(re.compile, (b"_ai_", b"-sdk:", b"-4[0-9a-f]{3}-")))


class RequestKey(Frozen):
    """All of a request that can change its reply. Requests are alike when their digests are equal.

    `address` and `headers` hold no credential. `body` holds the prompts, and whatever secrets the agent put in them.
    """

    digest: str
    address: str
    headers: dict[str, str]
    body: JsonObject


def request_key(
    request: ModelRequest, headers: Iterable[tuple[str, str]], issued_ids: Container[str] = ()
) -> RequestKey | None:
    """The key, or None if the request is nested too deeply to have one.

    An id is replaced by a number, in order of appearance, if it stands where the API has the id of a tool call or a
    `prompt_cache_key`, has the form that a known framework makes at random, is not quoted anywhere else in the body,
    and is not among `issued_ids`, those of the tool calls in this trial's replies.

    Only the order of the outermost fields is ignored. Further in, as in a schema, a model sees the order.
    """
    elsewhere = {"url-secret": urlsplit(request.url).password, "body-key": text_at(request.body, "api_key")}
    credentials = [(name, value) for name, value in elsewhere.items() if value]
    address, kept_headers = _address(request.url), _kept_headers([*headers, *credentials])
    body = {field: request.body[field] for field in sorted(request.body) if field != "api_key"}
    found = ((path, text_at(body, *path)) for path in APIS[request.api].id_paths(body))
    ids = {path: text for path, text in found if text and _CLIENT_ID.fullmatch(text) and text not in issued_ids}
    try:
        numbered = _numbered(body, ids)
        data = encode(numbered)
        if quoted := _quoted(set(ids.values()), data):
            numbered = _numbered(body, {path: text for path, text in ids.items() if text not in quoted})
            data = encode(numbered)
    except RecursionError:
        return None
    digest = hashlib.sha256(ascii((address, kept_headers)).encode() + data).hexdigest()
    return RequestKey(digest, address, kept_headers, numbered)


def sharing_limit(request: ModelRequest) -> SharingLimit | None:
    """The strictest limit on sharing this request's reply. None if it may be shared and kept."""
    limits = APIS[request.api].sharing_limits(request.body)
    return min(limits, key=lambda limit: limit.scope != "never", default=None)


def _address(url: str) -> str:
    parts = urlsplit(url)
    parameters = [
        (name, _stand_in(name.lower(), value))
        for name, value in parse_qsl(parts.query, keep_blank_values=True, errors="surrogateescape")
    ]
    query = urlencode(sorted(parameters, key=lambda parameter: parameter[0]), errors="backslashreplace")
    host = parts.netloc.rpartition("@")[2].lower()
    return parts._replace(netloc=host, query=query, fragment="").geturl()


def _kept_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    kept: dict[str, list[str]] = {}
    for written_name, value in headers:
        name = written_name.lower()
        if not _IGNORED_HEADER.fullmatch(name):
            kept.setdefault(name, []).append(_stand_in(name, value))
    return {name: ", ".join(kept[name]) for name in sorted(kept)}


def _stand_in(name: str, value: str) -> str:
    """What a key has for a header or a parameter. One that is not known may change the reply, or be a secret."""
    if name in _PLAIN_FIELDS:
        return value
    if _SHORT_LIVED.match(value):
        return "a short-lived token"
    digest = hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()
    return HASHED + (digest[:_CREDENTIAL_DIGITS] if is_credential_header(name) else digest)


def _quoted(ids: set[str], data: bytes) -> set[str]:
    """The ids that stand in `data`. Searching once for each would take too long in a long conversation."""
    if not ids or not any(marker.search(data) for marker in _CLIENT_ID_MARKERS):
        return set()
    return {text for text in ids if text.encode() in data}


def _numbered(body: JsonObject, ids: Mapping[JsonPath, str]) -> JsonObject:
    numbers: dict[str, int] = {}
    for path, text in ids.items():
        # Not text, so that it cannot equal an id that was left as it is.
        body = _with_value(body, path, {"client id": numbers.setdefault(text, len(numbers))})
    return body


def _with_value(container: Json, path: JsonPath, value: Json) -> Json:
    copy = container.copy()
    copy[path[0]] = _with_value(container[path[0]], path[1:], value) if path[1:] else value
    return copy
