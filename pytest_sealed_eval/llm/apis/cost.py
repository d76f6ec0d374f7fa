"""What a call cost."""

import re
from contextlib import suppress
from typing import Protocol

from .types import ModelReply, TokenCounts

# Behind an unknown address, such as a gateway's, these can only come from their makers. Others may be run for free.
_CLOSED_MODEL = re.compile(r"gpt-(?!oss)|o\d|claude-|gemini-|text-embedding-")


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

    `url` is where the request went. The table is the one that is installed, and its first use takes about half a
    second, so keep this out of a trial's time.
    """
    if reply.cost is not None:
        return reply.cost
    tokens = reply.tokens
    if tokens.input is None or tokens.output is None:
        return None
    if prices is not None:
        cached = min(tokens.cached or 0, tokens.input)
        cached_price = prices.input if prices.cached_input is None else prices.cached_input
        return ((tokens.input - cached) * prices.input + cached * cached_price + tokens.output * prices.output) / 1e6
    # A gateway may answer with another model than was asked for, and then the asked one's price would be wrong.
    model = reply.model or asked_model
    return _listed_cost(tokens, model, url, reply.service_tier) if model else None


def _listed_cost(tokens: TokenCounts, model: str, url: str | None, service_tier: str | None) -> float | None:
    try:
        import genai_prices
    except ImportError:
        return None  # It runs on the agent's own pydantic, which at an old git ref may be too old for it.

    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cached or None,
        cache_write_tokens=tokens.cache_writes or None,
        cache_write_1h_tokens=tokens.hour_cache_writes or None,
    )
    context = {"service_tier": service_tier} if service_tier else None
    provider_urls = (url, None) if _CLOSED_MODEL.match(model) else (url,)
    for provider_url in provider_urls:
        # It raises `ValueError` for counts that contradict each other.
        with suppress(LookupError, ValueError):
            price = genai_prices.calc_price(usage, model, provider_api_url=provider_url, price_context=context)
            return float(price.total_price)
    return None


def listed_price(model: str) -> float | None:
    """The public price of a thousand tokens in and a thousand out, by which to compare models. None if unknown."""
    return _listed_cost(TokenCounts(input=1000, output=1000), model, None, None)


def load_listed_prices() -> None:
    """Do now what makes the first use of the table slow."""
    _listed_cost(TokenCounts(input=1, output=1), "gpt-4o", "https://api.openai.com/v1", None)
