"""An agent behind an HTTP address. http_client.py talks to it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta

from ...core.errors import Problem, UsageError
from ...core.values import Json, as_text
from ..git.paths import CheckoutPaths
from ..spec import AgentAtRef, LiveSpec
from ..types import Agent, AgentFunction
from .exchange import AgentReply, AnswerPath, ExchangeOptions, Scalar, agent_function
from .http_stream import StreamOptions
from .templates import NAMES, check_templates, fill_text, require_variables, secret_variables


class HttpFile(ExchangeOptions, kw_only=True):
    """An HTTP service as an agent."""

    url: Annotated[str, Meta(description="The address that each request is posted to.")]
    headers: Annotated[
        dict[str, Scalar], Meta(description="With url: headers to send. Write a credential as ${VARIABLE}.")
    ] = {}
    answer: AnswerPath = "answer"
    stream: Annotated[
        str | StreamOptions | None,
        Meta(
            description="With url, for a reply of server-sent events: the path to the text in each event, such as "
            "choices.0.delta.content, or a mapping with `text`."
        ),
    ] = None


class HttpSpec(LiveSpec):
    """A URL or, with `options`, the path of an agent file with `url`."""

    options: HttpFile | None = None

    prefix = "(?i:https?://)"
    file_key = "url"
    file_noun = "a service"
    file_type = HttpFile

    def describe(self) -> Agent:
        """The agent. Raises `UsageError` for a misplaced placeholder, or a credential that is written out."""
        options = self.options or HttpFile(url=self.text)
        file = self.text if self.options else ""
        document = msgspec.to_builtins(options)
        query = parse_qsl(options.url.partition("?")[2])
        settings = [*options.headers.items(), *query]
        check_templates(document, settings, file)
        if re.match(r"\w+://[^/?#]*@", options.url):
            advice = 'Send them from an agent file, as in `headers: {Authorization: "Basic ${AGENT_LOGIN}"}`.'
            raise UsageError(Problem("the agent's address holds a user name or password", file, advice=advice))
        secrets = secret_variables(document, settings)
        return Agent(
            self.text, f"{__name__}:load", document, secrets=secrets, stateless=True, is_service=True, opens_files=False
        )

    def source_folder(self, suite_folder: Path) -> Path:
        """Raises `UsageError`: no repository holds a running service."""
        raise _no_checkout()

    def at_ref(self, paths: CheckoutPaths) -> AgentAtRef:
        """Raises `UsageError`, for an agent file that named a service at that ref."""
        raise _no_checkout()


def _no_checkout() -> UsageError:
    advice = "Start the older service beside the new one, and give its URL instead of git:."
    return UsageError(Problem("a service behind a URL cannot be checked out", advice=advice))


def load(document: Json) -> AgentFunction:
    """In a worker: the function that posts each request. Raises `UsageError` for a bad address or an unset variable."""
    from .http_client import ServiceClient, parse_address

    options = msgspec.convert(document, HttpFile)
    require_variables(document)
    parse_address(fill_text(options.url, dict.fromkeys(NAMES)))
    stream = StreamOptions(options.stream) if isinstance(options.stream, str) else options.stream
    client = ServiceClient(stream, options.usage)
    # A cache that both agents share would give one of them the other's answers.
    defaults = {"Cache-Control": "no-cache"} | ({"Accept": "text/event-stream"} if stream else {})

    def send(request: Json, values: Mapping[str, Json]) -> AgentReply:
        content_type = "text/plain; charset=utf-8" if isinstance(request, str) else "application/json"
        headers = {name: fill_text(value, values) for name, value in options.headers.items()}
        url = fill_text(options.url, values)
        return client.post(url, as_text(request).encode(), {"Content-Type": content_type, **defaults, **headers})

    return agent_function(options, send)
