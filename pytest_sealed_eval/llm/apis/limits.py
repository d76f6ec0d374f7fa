"""The limits on sharing that several APIs have in common."""

from collections.abc import Iterator, Mapping

from ...core.text import one_line
from .types import JsonObject, SharingLimit

FETCHED_FILE = SharingLimit("within_run", "the provider fetches a file that may change")


def field_limits(body: JsonObject, limits: Mapping[str, SharingLimit]) -> Iterator[SharingLimit]:
    """The limits of those fields that the request sets."""
    return (limit for field, limit in limits.items() if body.get(field) not in (None, False, "", []))


def hosted_tool_limit(kind: str, only_reads: bool) -> SharingLimit:
    """The limit for a tool that the provider runs. One that is not known to only read is taken to change things."""
    if only_reads:
        return SharingLimit("within_run", f"the provider's {one_line(kind)} tool reads data that may change")
    return SharingLimit("never", f"the provider's {one_line(kind)} tool may change things")
