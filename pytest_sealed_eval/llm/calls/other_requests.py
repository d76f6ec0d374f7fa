"""The requests of a watched HTTP client that are no model calls."""

import re
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..apis.table import api_at
from .log import calls_of
from .own_code import stays_in_process

REQUEST_EVENT = "sealed_eval.request"
"""The audit event for a request to a service, with its host and port. On a kept connection, nothing else shows it."""

_BESIDE_MODEL_CALLS = re.compile(r"/v1(beta)?/(models(/[^/]+)?|moderations|traces/ingest|messages/count_tokens)/?$")
"""What a model's API answers without any data that its user has stored there."""


def other_request(client: Any, request: Any) -> AbstractContextManager[None]:
    """The block in which to send it. As in a model call, what it connects to for a model's API is not the agent's."""
    url = request.url
    if stays_in_process(client, request):
        return nullcontext()
    if _BESIDE_MODEL_CALLS.search(url.path) or api_at(request.method, str(url)):
        return calls_of(None)
    sys.audit(REQUEST_EVENT, url.host, url.port or (443 if url.scheme == "https" else 80))
    return nullcontext()
