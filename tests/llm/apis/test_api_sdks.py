"""The makers' SDKs accept the test server's replies, and the readers find in them what the SDKs do."""

import gc
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from pytest_sealed_eval.core.record import Step
from pytest_sealed_eval.llm.apis.steps import steps_of
from pytest_sealed_eval.llm.apis.table import read_reply, read_request
from support.model_replies import Counts, vector
from support.model_server import Fails, Says, serving_models

TEXT = "Un moment, s'il vous plaît \u2028 🙂"
CALLS = [("lookup", {"order": 17, "note": "é"}), ("clock", {})]
USER = [{"role": "user", "content": "Where is it?"}]
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def script(conversation):
    if conversation.said_by("tool"):
        return "Shipped."
    return Says(TEXT, CALLS, Counts(100, 30, cached=40, cache_writes=10, thinking=7), model="small-0613")


class Watched:
    """A server, and a client that reads each call that an SDK makes through it."""

    def __init__(self, server):
        self.server = server
        self.calls = []
        self.http = httpx2.Client(event_hooks={"response": [self._read]}, trust_env=False)

    def _read(self, response):
        request = read_request(response.request.method, str(response.request.url), response.request.content)
        self.calls.append((request, read_reply(request, response.status_code, response.read())))

    def openai(self):
        import openai

        return openai.OpenAI(base_url=self.server.url, api_key="dummy", http_client=self.http, max_retries=0)

    def anthropic(self):
        import anthropic

        return anthropic.Anthropic(base_url=self.server.root, api_key="dummy", http_client=self.http, max_retries=0)

    def google(self):
        from google import genai

        options = {"base_url": self.server.root, "httpx_client": self.http}
        self._kept_open = genai.Client(api_key="dummy", vertexai=False, http_options=options)
        return self._kept_open

    def agrees(self, api, stream, model, text, calls, tokens, results=("found", "noon")):
        (request, reply), (_, last) = self.calls
        assert (request.api, request.model, request.streams) == (api, "small", stream)
        assert (reply.complete, last.complete, last.text) == (True, True, "Shipped.")
        assert (reply.model, reply.text) == (model, text) == ("small-0613", TEXT)
        assert [(call.id, call.name, call.arguments) for call in reply.tool_calls] == calls
        assert (reply.tokens.input, reply.tokens.output, reply.tokens.cached, reply.tokens.thinking) == tokens
        assert tokens == (100, 30, 40, 7)
        assert reply.tokens.cache_writes == (None if api == "gemini" else 10)
        assert steps_of(self.calls) == tuple(Step(*call, result) for call, result in zip(CALLS, results, strict=True))
        totals = self.server.totals
        assert (totals["input"], totals["output"]) == (100 + last.tokens.input, 30 + last.tokens.output)
        assert totals["connections"] == 1


@pytest.fixture(scope="module", autouse=True)
def without_garbage_collection():
    """The SDKs define thousands of classes, and collecting meanwhile makes that much slower."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def watched():
    with serving_models(script) as server:
        watched = Watched(server)
        with watched.http:
            yield watched


@both_ways
def test_chat_completions(watched, stream):
    completions = watched.openai().chat.completions

    def ask(messages):
        if not stream:
            return completions.create(model="small", messages=messages)
        with completions.stream(model="small", messages=messages, stream_options={"include_usage": True}) as events:
            return events.get_final_completion()

    said = ask(USER)
    message, usage = said.choices[0].message, said.usage
    results = zip(message.tool_calls, ("found", "noon"), strict=True)
    ask([*USER, message, *({"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results)])
    calls = [(call.id, call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls]
    details = usage.prompt_tokens_details.cached_tokens, usage.completion_tokens_details.reasoning_tokens
    tokens = usage.prompt_tokens, usage.completion_tokens, *details
    watched.agrees("chat", stream, said.model, message.content, calls, tokens)


@both_ways
def test_responses(watched, stream):
    responses = watched.openai().responses

    def ask(**fields):
        if not stream:
            return responses.create(model="small", **fields)
        with responses.stream(model="small", **fields) as events:
            return events.get_final_response()

    said = ask(input="Where is it?")
    calls = [(call.call_id, call.name, json.loads(call.arguments)) for call in said.output[1:]]
    results = zip(calls, ("found", "noon"), strict=True)
    outputs = [{"type": "function_call_output", "call_id": call[0], "output": text} for call, text in results]
    ask(input=outputs, previous_response_id=said.id)
    usage = said.usage
    details = usage.input_tokens_details.cached_tokens, usage.output_tokens_details.reasoning_tokens
    tokens = usage.input_tokens, usage.output_tokens, *details
    watched.agrees("responses", stream, said.model, said.output_text, calls, tokens)
    assert watched.server.requests[1].said_by("user") == ["Where is it?"]


@both_ways
@pytest.mark.extended
def test_anthropic_messages(watched, stream):
    client = watched.anthropic()

    def ask(messages):
        if not stream:
            return client.messages.create(model="small", max_tokens=99, messages=messages)
        with client.messages.stream(model="small", max_tokens=99, messages=messages) as events:
            return events.get_final_message()

    said = ask(USER)
    calls = [(call.id, call.name, call.input) for call in said.content[1:]]
    results = zip(calls, ("found", [{"type": "text", "text": "noon"}]), strict=True)
    blocks = [{"type": "tool_result", "tool_use_id": call[0], "content": content} for call, content in results]
    ask([*USER, {"role": "assistant", "content": said.content}, {"role": "user", "content": blocks}])
    usage = said.usage
    sent = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    tokens = sent, usage.output_tokens, usage.cache_read_input_tokens, usage.output_tokens_details.thinking_tokens
    watched.agrees("anthropic", stream, said.model, said.content[0].text, calls, tokens)


@both_ways
@pytest.mark.extended
def test_gemini(watched, stream):
    chat = watched.google().chats.create(model="small")

    def ask(message):
        return list(chat.send_message_stream(message)) if stream else [chat.send_message(message)]

    from google.genai.types import Part

    chunks = ask("Where is it?")
    results = {"result": "found"}, {"result": "noon"}
    ask([Part.from_function_response(name=call[0], response=each) for call, each in zip(CALLS, results, strict=True)])
    text = "".join(part.text or "" for chunk in chunks for part in chunk.parts)
    calls = [(call.id, call.name, call.args) for call in chunks[-1].function_calls]
    usage = chunks[-1].usage_metadata
    received = usage.candidates_token_count + usage.thoughts_token_count
    tokens = usage.prompt_token_count, received, usage.cached_content_token_count, usage.thoughts_token_count
    watched.agrees("gemini", stream, chunks[-1].model_version, text, calls, tokens, results)


@pytest.mark.extended
def test_embeddings(watched):
    watched.server.script = lambda conversation: Says(counts=Counts(5, 0))
    from_openai = watched.openai().embeddings.create(model="small", input=["a", "b"])
    from_google = watched.google().models.embed_content(model="small", contents="a")
    assert [each.embedding for each in from_openai.data] == [vector("a"), vector("b")]
    assert from_google.embeddings[0].values == vector("a")
    read = [(asked.api, asked.model, reply.complete, reply.tokens.input) for asked, reply in watched.calls]
    assert read == [("embeddings", "small", True, from_openai.usage.prompt_tokens)] * 2


@pytest.mark.extended
def test_each_sdk_understands_an_error_and_none_is_read_as_a_reply(watched):
    watched.server.script = lambda conversation: Fails(429, "Slow down")
    for ask in (
        lambda: watched.openai().responses.create(model="small", input="a"),
        lambda: watched.anthropic().messages.create(model="small", max_tokens=9, messages=USER),
        lambda: watched.google().models.generate_content(model="small", contents="a"),
    ):
        with pytest.raises(Exception, match=r"429.*Slow down"):
            ask()
    assert [reply for _, reply in watched.calls] == [None] * 3


def test_the_server_refuses_what_exceeds_its_limit_and_can_cut_a_stream():
    arrived, proceed = threading.Event(), threading.Event()

    def slow(conversation):
        arrived.set()
        proceed.wait()
        return Says("Hello.", cut_after=2)

    with serving_models(slow, 1) as server, httpx2.Client(trust_env=False) as http, ThreadPoolExecutor() as pool:

        def post(**fields):
            return http.post(f"{server.url}/chat/completions", json={"model": "small", "messages": USER} | fields)

        first = pool.submit(post)
        arrived.wait()
        second = post()
        proceed.set()
        assert [first.result().status_code, second.status_code, post().status_code] == [200, 429, 200]
        assert (server.peak, server.totals["refused"], server.totals["answered"]) == (1, 1, 2)
        with pytest.raises(httpx2.RemoteProtocolError):
            post(stream=True)
