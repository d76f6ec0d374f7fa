"""What a call cost."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from .fields import at
from .types import ModelReply, RequestedTool, TokenCounts

# Behind an unknown address, such as a gateway's, these can only come from their makers. Others may be run for free.
_CLOSED_MODEL = re.compile(r"gpt-(?!oss)|o\d|claude-|gemini-|text-embedding-")
_FEE_UNITS = {
    "web_search": "web_searches",
    "google_search": "web_searches",
    "file_search": "storage_searches",
    "x_search": "social_searches",
    "code_execution": "code_executions",
}
"""What genai-prices calls the uses of each hosted tool."""
_USUAL_TIERS = ("default", "standard", "auto", "on_demand")
_FREE_TOOLS = ("web_fetch", "url_context", "tool_search")
"""How the names start of hosted tools that cost only their tokens."""


class TokenPrices(Protocol):
    """The price of a million tokens, as a user gives it."""

    @property
    def input(self) -> float:
        """Tokens sent."""

    @property
    def output(self) -> float:
        """Tokens received."""

    @property
    def cached_input(self) -> float | None:
        """Tokens sent that the provider had cached. None if they cost as much as others."""


def cost_of(reply: ModelReply, url: str, asked_model: str | None, prices: TokenPrices | None = None) -> float | None:
    """The provider's own figure, or else that from `prices`, or else from genai-prices. None if it is unknown.

    The fees of hosted tools come from genai-prices, also with `prices`.

    `url` is where the request went. The table is the one that is installed, and its first use takes about half a
    second, so keep this out of a trial's time.
    """
    if reply.cost is not None:
        return reply.cost
    # A gateway may answer with another model than was asked for, and then the asked one's price would be wrong.
    model = reply.model or asked_model or ""
    of_tokens, fees = _token_cost(reply, url, model, prices), _fees(reply, url, model)
    return None if of_tokens is None or fees is None else of_tokens + fees


def cache_discount(reply: ModelReply, url: str, asked_model: str | None, prices: TokenPrices | None) -> float:
    """What a call would have cost more with no cache at the provider. Writing to one can make it negative."""
    if not (reply.tokens.cached or reply.tokens.cache_writes):
        return 0
    uncached = replace(reply, tokens=replace(reply.tokens, cached=None, cache_writes=None, hour_cache_writes=None))
    full, billed = (_token_cost(each, url, reply.model or asked_model or "", prices) for each in (uncached, reply))
    return 0 if full is None or billed is None else full - billed


def _token_cost(reply: ModelReply, url: str, model: str, prices: TokenPrices | None) -> float | None:
    tokens = reply.tokens
    if tokens.input is None or tokens.output is None:
        return None
    if prices is not None:
        cached = min(tokens.cached or 0, tokens.input)
        cached_price = prices.input if prices.cached_input is None else prices.cached_input
        return ((tokens.input - cached) * prices.input + cached * cached_price + tokens.output * prices.output) / 1e6
    return _listed_cost(tokens, model, url, _price_context(reply)) if model else None


def _price_context(reply: ModelReply) -> dict[str, str]:
    """What a model's price depends on, as genai-prices names it."""
    known = {"service_tier": reply.service_tier, "speed": reply.speed}
    return {name: value for name, value in known.items() if value}


def _fees(reply: ModelReply, url: str, model: str) -> float | None:
    uses: Counter[str] = Counter()
    for call in reply.tool_calls:
        if count := _paid_uses(call, model):
            if call.name not in _FEE_UNITS:
                return None
            uses[_FEE_UNITS[call.name]] += count
    total = 0.0
    for unit, count in uses.items():
        # The table gives zero for a fee that it does not list.
        if not (fee := _listed_amount({unit: count}, model, url, _price_context(reply))):
            return None
        total += fee
    return total


def _paid_uses(call: RequestedTool, model: str) -> int:
    if not call.hosted or call.by_mcp or call.name.startswith(_FREE_TOOLS):
        return 0
    if call.name == "web_search" and at(call.arguments, "type") in ("open_page", "find_in_page"):
        return 0
    if call.name == "code_execution" and "gemini-" in model:
        return 0
    # Before Gemini 3, a prompt paid once for all of its queries.
    if call.name == "google_search" and not re.search(r"gemini-[12]\.", model):
        queries = at(call.arguments, "queries")
        return len(queries) if queries and isinstance(queries, list) else 1
    return 1


def _listed_cost(tokens: TokenCounts, model: str, url: str | None, context: Mapping[str, str]) -> float | None:
    counts = {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_tokens": tokens.cached or None,
        "cache_write_tokens": tokens.cache_writes or None,
        "cache_write_1h_tokens": tokens.hour_cache_writes or None,
    }
    return _listed_amount(counts, model, url, context)


def _listed_amount(
    counts: Mapping[str, int | None], model: str, url: str | None, context: Mapping[str, str]
) -> float | None:
    try:
        import genai_prices
    except ImportError:
        return None  # It runs on the agent's own pydantic, which at an old git ref may be too old for it.

    usage = genai_prices.Usage(**counts)
    provider_urls = (url, None) if _CLOSED_MODEL.match(model) else (url,)
    for provider_url in provider_urls:
        # It raises `ValueError` for counts that contradict each other.
        with suppress(LookupError, ValueError):
            price = genai_prices.calc_price(usage, model, provider_api_url=provider_url, price_context=context or None)
            return float(price.total_price)
    return None


def unusual_tier(reply: ModelReply) -> str:
    """The speed or service tier, such as `fast` or `priority`, or "" for the usual one."""
    return next((each for each in (reply.speed, reply.service_tier) if each and each not in _USUAL_TIERS), "")


def listed_price(model: str, tier: str) -> float | None:
    """The public price of a thousand tokens in and a thousand out, by which to compare models. None if unknown."""
    context = {"service_tier": tier, "speed": tier} if tier else {}
    return _listed_cost(TokenCounts(input=1000, output=1000), model, None, context)


def load_listed_prices() -> None:
    """Do now what makes the first use of the table slow."""
    _listed_cost(TokenCounts(input=1, output=1), "gpt-4o", "https://api.openai.com/v1", {})
