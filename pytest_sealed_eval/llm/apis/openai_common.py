"""What OpenAI's APIs have in common, with what compatible servers add to their `usage`."""

from collections.abc import Iterable

from ...core.values import Json
from .fields import at, count_at, name_after, object_at, text_at
from .types import JsonObject, ModelReply, RequestedTool, TokenCounts

_TICKS_PER_DOLLAR = 10**10


def asked_model(path: str, body: JsonObject) -> str | None:
    """The model that a request names, or else its deployment at Azure."""
    return text_at(body, "model") or name_after("deployments", path)


def model_reply(
    reply: JsonObject, token_keys: tuple[str, str], text: str, calls: Iterable[RequestedTool], *, complete: bool
) -> ModelReply:
    """A reply with its model and usage. `token_keys` are what this API calls its input and output tokens."""
    usage = object_at(reply, "usage")
    return ModelReply(
        complete=complete,
        model=text_at(reply, "model"),
        text=text,
        tool_calls=tuple(calls),
        tokens=_token_counts(usage, *token_keys),
        cost=reported_cost(usage),
        service_tier=text_at(reply, "service_tier"),
    )


def _token_counts(usage: JsonObject, input_key: str, output_key: str) -> TokenCounts:
    sent, received, total = (count_at(usage, key) for key in (input_key, output_key, "total_tokens"))
    thinking = count_at(usage, f"{output_key}_details", "reasoning_tokens")
    if sent is not None and received is not None:
        # Gemini and xAI bill thinking as output, but count it only in the total.
        if total is not None and total > sent + received:
            thinking = thinking or total - sent - received
            received = total - sent
        total = sent + received
    elif sent is not None and total is not None and total >= sent:
        received = total - sent
    details = object_at(usage, f"{input_key}_details")
    cached = count_at(details, "cached_tokens")
    return TokenCounts(
        input=sent,
        output=received,
        total=total,
        cached=count_at(usage, "prompt_cache_hit_tokens") if cached is None else cached,
        cache_writes=count_at(details, "cache_write_tokens"),
        thinking=thinking,
    )


def reported_cost(usage: JsonObject) -> float | None:
    """The dollars that OpenRouter, Perplexity or xAI say that the call cost."""
    if (ticks := _amount(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / _TICKS_PER_DOLLAR
    cost = _amount(object_at(usage, "cost").get("total_cost", usage.get("cost")))
    if cost is not None and usage.get("is_byok"):
        # With the user's own key, `cost` is only the gateway's fee.
        upstream = _amount(at(usage, "cost_details", "upstream_inference_cost"))
        return None if upstream is None else cost + upstream
    return cost


def _amount(value: Json) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 2**63 else None
