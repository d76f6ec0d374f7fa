"""Settings of an httpx client that decide whether a request arrives, and that the request itself does not show."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any

from .client_loops import loop_risks
from .types import HeaderPairs

_SETTINGS = "client-settings"
_CERTIFICATE = "_sealed_certificate"
_USUAL_CONNECTIONS = 100
"""The default of httpx. The SDKs allow more."""


def remember_certificates(module: Any) -> None:
    """Patch `ssl`, whose contexts do not tell which certificate of their own they show to a server."""
    load = module.SSLContext.load_cert_chain

    @wraps(load)
    def remembering_load(context: Any, certfile: Any, *positional: Any, **named: Any) -> None:
        load(context, certfile, *positional, **named)
        certificates = re.findall(rb"(?s)BEGIN CERTIFICATE.*?END", Path(os.fsdecode(certfile)).read_bytes())
        setattr(context, _CERTIFICATE, _digest(certificates))

    module.SSLContext.load_cert_chain = remembering_load


def auth_of(client: Any, request: Any, options: dict[str, Any]) -> Any:
    """What will sign a request that is sent with these options."""
    return client._build_request_auth(request, *([options["auth"]] if "auth" in options else []))


def as_headers(client: Any, request: Any, options: dict[str, Any]) -> HeaderPairs:
    """Made-up headers for a reply's key, so that a client which cannot reach its model gets no other's reply."""
    auth = auth_of(client, request, options)
    pool = getattr(client._transport_for_url(request.url), "_pool", None)
    context = getattr(pool, "_ssl_context", None) if request.url.scheme == "https" else None
    own = getattr(getattr(context, "_ctx", context), _CERTIFICATE, None)  # truststore's context wraps another.
    certificate = [(_CERTIFICATE, own)] if own else []
    redirects = options.get("follow_redirects")
    settings = (
        type(auth).__name__,
        redirects if isinstance(redirects, bool) else client.follow_redirects,
        *(getattr(pool, name, None) for name in ("_proxy_url", "_uds")),
        _trust(context) if request.url.scheme == "https" else None,
    )
    of_proxy = [(name.decode(), value.decode("latin-1")) for name, value in getattr(pool, "_proxy_headers", ())]
    login = [("authorization", auth._auth_header)] if hasattr(auth, "_auth_header") else []
    return [(_SETTINGS, repr((*settings, *_hindrances(client, pool)))), *certificate, *of_proxy, *login]


def _hindrances(client: Any, pool: Any) -> Iterator[str]:
    """What would make a call fail or wait, although a stored reply would arrive."""
    if client.is_closed:
        yield "closed"
    yield from loop_risks(client)
    if (connections := getattr(pool, "_max_connections", _USUAL_CONNECTIONS)) < _USUAL_CONNECTIONS:
        yield f"{connections} connections"


@lru_cache(maxsize=32)
def _authorities(context: Any) -> tuple[int, str]:
    """As on first use, since a context may load more as it connects."""
    digest = _digest(sorted(context.get_ca_certs(binary_form=True)))
    return context.cert_store_stats()["x509"], digest


def _digest(certificates: list[bytes]) -> str:
    import hashlib  # Every worker imports this module, and most need no digest.

    return hashlib.sha256(b"".join(certificates)).hexdigest()


def _trust(context: Any) -> tuple[object, ...]:
    """Whether certificates are checked and, where that can be told, against which authorities."""
    mode = getattr(context, "verify_mode", None)
    with suppress(NotImplementedError, AttributeError):
        return mode, _authorities(context)
    return (mode,)
