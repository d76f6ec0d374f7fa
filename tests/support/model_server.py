"""A server on loopback for Chat Completions, Responses, Anthropic Messages, Gemini and embeddings. PYTEST_DONT_REWRITE

def script(conversation):
    return Says("Shipped.") if conversation.said_by("tool") else Says(calls=[("lookup", {"order": 17})])

with serving_models(script) as server: ...
"""

import json
import threading
from collections import Counter
from dataclasses import dataclass, field

from support.loopback import LoopbackServer, QuietHandler, openai_environment
from support.model_replies import STREAMED, WHOLE, Answer, Counts, error
from support.model_requests import Conversation, Turn, api_of, turns_of


@dataclass(frozen=True)
class Says:
    """A reply. `calls` are (name, arguments). By default a token is four characters, and the asked model answers.

    `delay` is the seconds before it begins. In a stream, `before_event(number)` is called before each event is sent,
    and with `cut_after` the connection is dropped after that many events.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    counts: Counts | None = None
    model: str | None = None
    cost: float | None = None
    delay: float = 0
    before_event: object = None
    cut_after: int | None = None


@dataclass(frozen=True)
class Fails:
    """An error, in the form that the API has for them."""

    status: int
    message: str = "failed"
    code: str | None = None
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass(frozen=True)
class Sends:
    """Exactly these bytes."""

    data: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


class ModelServer(LoopbackServer):
    """`script(conversation)` returns text, `Says`, `Fails`, `Sends`, or None to stay silent until the server closes.

    It is called in many threads at once. A request beyond `most_at_once` gets a 429 without reaching it. `requests`
    holds the conversations that did. `totals` counts `connections`, `refused`, `answered`, and the `input` and `output`
    tokens and the `cost` of those answered. `peak` is the most requests that were served at once.
    """

    def __init__(self, script, most_at_once=None):
        super().__init__(_Handler)
        self.url = f"{self.root}/v1"
        self.script = script
        self.most_at_once = most_at_once
        self.refusal = Fails(429, "Too many requests at once", headers={"retry-after-ms": "20"})
        self.totals = Counter()
        self.peak = 0
        self.lock = threading.Lock()
        self._active = 0
        self._responses = {}

    @property
    def environment(self):
        """Sends every SDK here with a dummy key, and turns tracing off."""
        addresses = {"ANTHROPIC_BASE_URL": self.root, "GOOGLE_GEMINI_BASE_URL": self.root}
        keys = {f"{name}_API_KEY": "dummy-key" for name in ("OPENAI", "ANTHROPIC", "GOOGLE")}
        quiet = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
        return openai_environment(self.url) | addresses | keys | quiet

    def conversation(self, api, target, headers, data):
        body = json.loads(data)
        earlier = self._responses.get(body.get("previous_response_id"), [])
        return Conversation(api, target, headers, data, body, earlier + turns_of(api, body))

    def admit(self, conversation):
        with self.lock:
            if self.most_at_once is not None and self._active >= self.most_at_once:
                self.totals["refused"] += 1
                return False
            self._active += 1
            self.peak = max(self.peak, self._active)
            self.requests.append(conversation)
            return True

    def release(self):
        with self.lock:
            self._active -= 1

    def answer(self, conversation, says):
        written = says.text + "".join(name + json.dumps(arguments) for name, arguments in says.calls)
        output = 0 if conversation.api == "embeddings" else len(written) // 4 + 1
        counts = says.counts or Counts(len(conversation.data) // 4, output)
        with self.lock:
            self.totals.update(answered=1, input=counts.input, output=counts.output, cost=says.cost or 0)
            number = self.totals["answered"]
        if conversation.api == "responses":
            said = Turn("assistant", says.text, tuple(says.calls))
            self._responses[f"resp_{number}"] = [*conversation.turns, said]
        calls = [(f"call_{number}_{index}", *call) for index, call in enumerate(says.calls)]
        return Answer(number, says.model or conversation.model, says.text, calls, counts, says.cost)


class _Handler(QuietHandler):
    def handle(self):
        with self.server.lock:
            self.server.totals["connections"] += 1
        super().handle()

    def do_POST(self):
        data = self.read_body()
        if not (api := api_of(self.path)):
            self.wfile.write(_failure(None, Fails(404, "Invalid URL")))
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        conversation = self.server.conversation(api, self.path, headers, data)
        if not self.server.admit(conversation):
            self.wfile.write(_failure(api, self.server.refusal))
            return
        # The place is freed before the last bytes go, or a client within the limit could be refused its next request.
        try:
            last_bytes = self._serve(conversation)
        finally:
            self.server.release()
        self.wfile.write(last_bytes)

    def _serve(self, conversation):
        reply = self.server.script(conversation)
        reply = Says(reply) if isinstance(reply, str) else reply
        if self.server.closing.wait(reply.delay if reply else None):
            self.close_connection = True
            return b""
        if isinstance(reply, Fails):
            return _failure(conversation.api, reply)
        if isinstance(reply, Sends):
            return _whole(reply.status, reply.data, reply.headers)
        answer = self.server.answer(conversation, reply)
        if conversation.streams:
            return self._stream(list(STREAMED[conversation.api](answer, conversation.body)), reply)
        return _whole(200, json.dumps(WHOLE[conversation.api](answer, conversation.body)).encode(), {})

    def _stream(self, events, says):
        unsent = _head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for number, event in enumerate(events[: says.cut_after]):
            if says.before_event:
                self.wfile.write(unsent)
                unsent = b""
                says.before_event(number)
            unsent += b"%x\r\n%s\r\n" % (len(event), event)
        if says.cut_after is None:
            return unsent + b"0\r\n\r\n"
        self.close_connection = True
        return unsent


def _head(status, headers):
    lines = [f"HTTP/1.1 {status} Status", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def _whole(status, data, headers):
    given = {name.lower(): value for name, value in headers.items()}
    return _head(status, {"content-type": "application/json", "content-length": len(data)} | given) + data


def _failure(api, fails):
    return _whole(fails.status, json.dumps(error(api, fails.status, fails.message, fails.code)).encode(), fails.headers)


def serving_models(script=lambda conversation: "Hello.", most_at_once=None):
    return ModelServer(script, most_at_once).running()
