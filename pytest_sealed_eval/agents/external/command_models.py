"""In a worker: the key `models` of a command's agent file."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from urllib.parse import urlsplit

from ...core.errors import Problem, UsageError
from .templates import fill_text


def relay_for(models: Mapping[str, str]) -> Callable[[], AbstractContextManager[dict[str, str]]]:
    """What gives the variables for one trial. Raises `UsageError` for a value that is no address."""
    if not models:
        return lambda: nullcontext({})
    addresses = {name: _address(name, template) for name, template in models.items()}
    from ...llm.calls.relay import Relay

    relay = Relay()
    return lambda: relay.serving(addresses)


def _address(name: str, template: str) -> str:
    with suppress(ValueError, LookupError):
        address = urlsplit(fill_text(template, {}))
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return address.geturl()
    # The value is not repeated, since it may be a key that was put there by mistake.
    advice = "Give the model's address in full, such as https://api.openai.com/v1. Keys go under `env`."
    raise UsageError(Problem(f"under `models`, {name} is not an HTTP address", advice=advice))
