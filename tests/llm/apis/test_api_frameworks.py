"""Two runs of an agent on a real framework get the same keys. Each test needs its framework installed."""

import asyncio
from itertools import starmap

import httpx2
import pytest

from pytest_sealed_eval.llm.apis.difference import first_difference
from pytest_sealed_eval.llm.apis.keys import request_key, sharing_limit
from pytest_sealed_eval.llm.apis.steps import steps_of
from pytest_sealed_eval.llm.apis.table import read_reply, read_request
from support.model_server import Says, serving_models

pytestmark = pytest.mark.slow


def lookup(order: int) -> str:
    """Say where an order is."""
    return f"order {order} has left"


def script(conversation):
    done = len(conversation.said_by("tool"))
    return Says(calls=[("lookup", {"order": 17 + done})]) if done < 2 else "Shipped."


@pytest.fixture
def server(monkeypatch):
    with serving_models(script) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def run_twice(server, monkeypatch):
    """Checks two runs of an agent, and returns whether they sent the same bytes."""
    replies = []
    send, send_async = httpx2.Client.send, httpx2.AsyncClient.send

    def watch(*arguments, **options):
        response = send(*arguments, **options)
        replies.append(response.read())
        return response

    async def watch_async(*arguments, **options):
        response = await send_async(*arguments, **options)
        replies.append(await response.aread())
        return response

    monkeypatch.setattr(httpx2.Client, "send", watch)
    monkeypatch.setattr(httpx2.AsyncClient, "send", watch_async)

    def run_once(agent):
        # The server then makes the same ids again, as when its replies are shared.
        for each in (server.totals, server.requests, replies):
            each.clear()
        assert agent() == "Shipped."
        requests = [read_request("POST", server.root + sent.target, sent.data) for sent in server.requests]
        calls = [(request, read_reply(request, 200, data)) for request, data in zip(requests, replies, strict=True)]
        assert [(reply.complete, sharing_limit(request)) for request, reply in calls] == [(True, None)] * 3
        steps = steps_of(calls)
        assert [(step.tool, step.args) for step in steps] == [("lookup", {"order": 17}), ("lookup", {"order": 18})]
        assert all(lookup(**step.args) in str(step.result) for step in steps)
        keys = map(request_key, requests, (sent.headers.items() for sent in server.requests))
        return list(keys), [sent.data for sent in server.requests]

    def run_twice(agent):
        (keys, data), (other_keys, other_data) = run_once(agent), run_once(agent)
        assert list(starmap(first_difference, zip(keys, other_keys, strict=True))) == [None] * 3
        return data == other_data

    return run_twice


@pytest.mark.parametrize("provider", ["openai-chat", "openai-responses", "anthropic", "google"])
def test_pydantic_ai(run_twice, provider):
    pydantic_ai = pytest.importorskip("pydantic_ai")

    async def agent():
        async with pydantic_ai.Agent(f"{provider}:small", tools=[lookup]) as running:
            return (await running.run("Where is it?")).output

    assert run_twice(lambda: asyncio.run(agent())) == (provider != "google")


@pytest.mark.parametrize("model_class", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
def test_openai_agents_as_it_speaks_to_openai_itself(run_twice, server, model_class):
    """Only there does it add a `prompt_cache_key`, which is new in each run."""
    agents, openai = pytest.importorskip("agents"), pytest.importorskip("openai")
    agents.set_tracing_disabled(True)

    class ToLoopback(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            request.url = httpx2.URL(server.root + request.url.path)
            return await super().handle_async_request(request)

    async def agent():
        async with httpx2.AsyncClient(transport=ToLoopback(), trust_env=False) as http:
            client = openai.AsyncOpenAI(base_url="https://api.openai.com/v1", http_client=http)
            model = getattr(agents, model_class)("small", client)
            running = agents.Agent(name="support", model=model, tools=[agents.function_tool(lookup)])
            return (await agents.Runner.run(running, "Where is it?")).final_output

    assert not run_twice(lambda: asyncio.run(agent()))


@pytest.mark.parametrize(
    ("package", "model_class", "options"),
    [
        ("langchain_openai", "ChatOpenAI", {}),
        ("langchain_openai", "ChatOpenAI", {"use_responses_api": True}),
        ("langchain_anthropic", "ChatAnthropic", {}),
        ("langchain_google_genai", "ChatGoogleGenerativeAI", {}),
    ],
)
def test_langgraph(run_twice, server, package, model_class, options):
    address = server.url if package == "langchain_openai" else server.root
    model = getattr(pytest.importorskip(package), model_class)(model="small", base_url=address, **options)
    graph = pytest.importorskip("langchain.agents").create_agent(model, [lookup])
    run_twice(lambda: graph.invoke({"messages": [("user", "Where is it?")]})["messages"][-1].text)
