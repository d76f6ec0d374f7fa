"""From an exception of any SDK or HTTP client to the reply behind it. None of them is imported."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..core.errors import Unavailable, describe
from ..core.machine import is_machine_trouble
from .failures import Blame, Callee, find_row
from .provider_reply import NO_REPLY, ProviderReply

_MOST_CAUSES = 10
_MODEL_SDK = re.compile(r"(openai|anthropic|google\.genai|groq|mistralai|cohere|ollama|litellm|together)\b")
_MODEL_PATH = re.compile(
    r"(/chat/completions|/v1/responses|/v1/embeddings|:\w*(generate|embed)Contents?"
    r"|/model/.+/(converse|invoke)[\w-]*)(\?|$)",
    re.IGNORECASE,
)
# These SDKs have no class for a missing key.
_MISSING_KEY = re.compile(
    r"OpenAIError: (Missing credentials|The api_key client option)|Could not resolve authentication method"
    r"|ValueError: No API key was provided"
)
_BEDROCK_OPERATIONS = ("Converse", "InvokeModel")

_Causes = Sequence[BaseException]


def find_excuse(error: BaseException | None, from_tools: Sequence[BaseException]) -> Exception | None:
    """The `Unavailable` or `UsageError` behind an agent's exception. None if the failure is the agent's own.

    Of what tools raised, only `Unavailable` and the machine's own trouble are excuses.
    """
    for raised in from_tools:
        if isinstance(raised, Unavailable):
            return raised
        if trouble := _machine_trouble(next(_chains(raised))):
            return trouble
    if error is None:
        return None
    excuses = [_excuse(causes, from_tools) for causes in _chains(error)]
    # An outage in one task does not excuse a bug in another.
    if None in excuses:
        return None
    return next((excuse for excuse in excuses if not isinstance(excuse, Unavailable)), excuses[0])


def reply_behind(error: BaseException) -> ProviderReply:
    """The reply that an exception reports. Its status is `NO_REPLY` if there was none."""
    return _innermost_reply(next(_chains(error)))[1]


def _excuse(causes: _Causes, from_tools: Sequence[BaseException]) -> Exception | None:
    if trouble := _machine_trouble(causes):
        return trouble
    if any(cause is raised for cause in causes for raised in from_tools):
        return None
    for cause in causes:
        # By name, so that an agent need import nothing from the plugin.
        if "Unavailable" in _class_names(cause):
            return Unavailable(describe(cause), _own_pause(cause))
    cause, reply = _innermost_reply(causes)
    row = find_row(reply, Callee.AGENTS_MODEL if any(map(_is_from_model, causes)) else Callee.OTHER)
    if row is None or row.blame is Blame.AGENT:
        return None
    if row.blame is Blame.OUTAGE:
        return Unavailable(describe(cause), _own_pause(cause) or reply.retry_after())
    return row.exception(f"the agent raised {describe(cause)}", reply)


def _machine_trouble(causes: _Causes) -> Unavailable | None:
    # Code that meets a full disk often raises its own error from the handler, and names no cause.
    suspects = [suspect for cause in causes for suspect in (cause, cause.__context__) if suspect is not None]
    return next((Unavailable(describe(suspect)) for suspect in suspects if is_machine_trouble(suspect)), None)


def _chains(error: BaseException, outer: _Causes = ()) -> Iterator[_Causes]:
    """An error and what it explicitly wraps, once for each member of a group. A bug in a handler is still a bug."""
    causes = (*outer, error)
    if isinstance(error, BaseExceptionGroup):
        wrapped = list(error.exceptions)
    else:
        candidates = (error.__cause__, _attribute(error, "reason"), *error.args[:1])
        wrapped = [each for each in candidates if isinstance(each, BaseException)][:1]
    if not wrapped or len(causes) == _MOST_CAUSES:
        yield causes
        return
    for inner in wrapped:
        yield from _chains(inner, causes)


def _innermost_reply(causes: _Causes) -> tuple[BaseException, ProviderReply]:
    """A framework's wrapper keeps less of a reply than the SDK's own exception does."""
    for cause in reversed(causes):
        if reply := _aws_reply(cause) or _http_reply(cause):
            return cause, reply
    return causes[0], _no_reply(causes)


def _aws_reply(error: BaseException) -> ProviderReply | None:
    match _attribute(error, "response"):
        case {"Error": dict(stated), **rest}:
            metadata: Any = rest.get("ResponseMetadata", {})
            body = {"error": {"code": stated.get("Code"), "message": stated.get("Message")}}
            # An error within a stream has no status of its own.
            return ProviderReply(metadata.get("HTTPStatusCode", 200), metadata.get("HTTPHeaders", {}), body)
    return None


def _http_reply(error: BaseException) -> ProviderReply | None:
    response = _attribute(error, "response")
    body = _attribute(error, "body") or _attribute(error, "details") or _attribute(response, "text")
    statuses = [_attribute(holder, name) for holder in (error, response) for name in ("status_code", "status")]
    if _is_from_model(error):
        statuses.insert(0, _attribute(error, "code"))
    status = next((each for each in statuses if isinstance(each, int) and 300 <= each < 600), None)
    headers = _attribute(response, "headers") or _attribute(error, "headers")
    if status:
        return ProviderReply(status, _lower_case(headers), body or describe(error))
    if isinstance(body, dict) and _is_from_model(error):
        # An error within a stream. Some SDKs keep the whole event, and some only its `error`.
        return ProviderReply(200, _lower_case(headers), body if "error" in body else {"error": body})
    return None


def _no_reply(causes: _Causes) -> ProviderReply:
    words = [name for cause in causes for name in _class_names(cause)]
    for cause in causes:
        refusal = re.search(r"(?:: |failed: )(4\d\d) ", describe(cause))
        if refusal and "ProxyError" in _class_names(cause):
            words.append(f"proxy said {refusal[1]}")
        if _MISSING_KEY.search(describe(cause)):
            words.append("missing key")
    return ProviderReply(NO_REPLY, body=" ".join(words))


def _class_names(error: BaseException) -> list[str]:
    own, *bases = (kind.__name__ for kind in type(error).__mro__)
    # A broken pipe is a ConnectionError too, and no sign that anything could not be reached.
    return [own, *(name for name in bases if name != "ConnectionError")]


def _is_from_model(error: BaseException) -> bool:
    if any(_MODEL_SDK.match(kind.__module__) or kind.__name__ == "ModelHTTPError" for kind in type(error).__mro__):
        return True
    if str(_attribute(error, "operation_name")).startswith(_BEDROCK_OPERATIONS):
        return True
    request = _attribute(error, "request") or _attribute(error, "request_info") or error
    # Anthropic's path, /v1/messages, is also that of services which send text messages.
    is_anthropic = "anthropic-version" in _lower_case(_attribute(request, "headers"))
    return is_anthropic or bool(_MODEL_PATH.search(str(_attribute(request, "url"))))


def _own_pause(error: BaseException) -> float | None:
    seconds = _attribute(error, "retry_after")
    return seconds if isinstance(seconds, int | float) else None


def _lower_case(headers: Any) -> Mapping[str, str]:
    items = _attribute(headers, "items")
    return {str(name).lower(): str(value) for name, value in items()} if items else {}


def _attribute(holder: object, name: str) -> Any:
    """None if it is absent, or is a property that raises, as the text of a stream that was never read does."""
    with suppress(Exception):
        return getattr(holder, name)
    return None
