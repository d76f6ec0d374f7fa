"""Telling where a watched HTTP client's requests go. On a kept connection, nothing else would show that."""

import re
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..apis.table import api_at
from .log import calls_of
from .own_code import stays_in_process

REQUEST_EVENT = "sealed_eval.request"
"""The audit event for a request to a service, with its host and port."""
MODEL_EVENT = "sealed_eval.model_call"
"""The like for a model call, whether or not it is then sent."""
OFFER_EVENT = "sealed_eval.offered_tools"
"""The audit event for the tools that a model call offers, as `tools_in` gives them."""

_BESIDE_MODEL_CALLS = re.compile(r"/v1(beta)?/(models(/[^/]+)?|moderations|traces/ingest|messages/count_tokens)/?$")
"""What a model's API answers without any data that its user has stored there."""


def announce(event: str, client: Any, request: Any) -> None:
    """Raise one of the two events, unless the client needs no connection."""
    if not stays_in_process(client, request):
        url = request.url
        sys.audit(event, url.host, url.port or (443 if url.scheme == "https" else 80))


def other_request(client: Any, request: Any) -> AbstractContextManager[None]:
    """The block in which to send what is no seen call. A connection to a model's API is then not the agent's own."""
    url = request.url
    if _BESIDE_MODEL_CALLS.search(url.path) or api_at(request.method, str(url)):
        return nullcontext() if stays_in_process(client, request) else calls_of(None)
    announce(REQUEST_EVENT, client, request)
    return nullcontext()
