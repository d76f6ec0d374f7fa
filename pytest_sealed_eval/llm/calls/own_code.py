"""Code of the agent's own inside an HTTP client. It may change a request or a reply where no key would show it."""

import sys
from typing import Any

_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_IN_PROCESS_TRANSPORTS = ("MockTransport", "ASGITransport", "WSGITransport")


def why_unshared(client: Any, request: Any, auth: Any) -> str | None:
    """Why the replies that an httpx client gets for a request cannot be shared, or None if they can."""
    transport = type(client._transport_for_url(request.url))
    if stays_in_process(client, request) or not _is_installed(transport):
        return f"the agent's HTTP client has a transport of its own ({transport.__name__})"
    if not all(_is_installed(hook) for hooks in client.event_hooks.values() for hook in hooks):
        return "the agent's HTTP client has event hooks of its own"
    if not _is_installed(getattr(auth, "_func", type(auth))):
        return "the agent's HTTP client signs requests with code of its own"
    return None


def stays_in_process(client: Any, request: Any) -> bool:
    """Whether an httpx client answers a request without a connection."""
    return type(client._transport_for_url(request.url)).__name__ in _IN_PROCESS_TRANSPORTS


def _is_installed(code: Any) -> bool:
    file = getattr(sys.modules.get(getattr(code, "__module__", "")), "__file__", None) or ""
    return any(folder in file for folder in _LIBRARY_FOLDERS)
