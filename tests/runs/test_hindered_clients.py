"""A stored reply does not get a client past what would stop its own call."""

import time

import pytest

from support.model_server import Says, serving_models
from support.project import doubles

pytestmark = pytest.mark.extended

AGENT = """
import asyncio, os, httpx2
URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
kept, kept_async = httpx2.Client(verify=False), httpx2.AsyncClient(verify=False)

def plain(body):
    return kept.post(URL, json=body)

def closing(body):
    try:
        return plain(body)
    finally:
        kept.close()

def in_one_connection(body):
    return httpx2.Client(verify=False, limits=httpx2.Limits(max_connections=1)).post(URL, json=body)

def with_a_client_for_each_loop(body):
    async def post():
        async with httpx2.AsyncClient(verify=False) as client:
            return await client.post(URL, json=body)
    return asyncio.run(post())

def with_one_client_for_all_loops(body):
    return asyncio.run(kept_async.post(URL, json=body))

def with_loops_of_its_own(body):
    with asyncio.Runner() as runner:
        return runner.run(kept_async.post(URL, json=body))

def with_two_loops_for_a_new_client(body):
    client = httpx2.AsyncClient(verify=False)
    return [asyncio.run(client.post(URL, json=body)) for _ in range(2)]

def streaming(body):
    return kept.post(URL, json=body | {"stream": True}, timeout=float(os.environ["TIMEOUT"]))

def agent(input):
    for _ in range(2):
        globals()[os.environ["WAY"]]({"model": "small", "messages": [{"role": "user", "content": "Hi"}]})
    return str(2 * input)
"""


def paid_run(project, server, **env):
    """Its exit code, and whether a request reached the model."""
    server.requests.clear()
    result = project.pytest("--sealed-replies=kept", env=server.environment | env)
    return result.code, bool(server.requests)


@pytest.mark.parametrize(
    ("way", "code", "is_paid"),
    [
        ("closing", 10, False),
        ("with_one_client_for_all_loops", 10, True),
        ("with_loops_of_its_own", 10, True),
        ("with_two_loops_for_a_new_client", 10, True),
        ("with_a_client_for_each_loop", 0, False),
        ("in_one_connection", 0, True),
    ],
)
def test_a_client_that_may_fail_or_wait_makes_its_own_calls(project, way, code, is_paid):
    project.suite(doubles(2), agent=AGENT, gate={"trials": 1, "floors": {"all": 1}})
    with serving_models(lambda _: "Hello") as server:
        assert paid_run(project, server, WAY="plain") == (0, True)
        assert paid_run(project, server, WAY=way) == (code, is_paid)


def test_a_stored_stream_times_out_where_the_model_paused(project):
    project.suite(doubles(2), agent=AGENT, gate={"trials": 1, "floors": {"all": 1}})
    pausing = Says("Hello", before_event=lambda number: time.sleep(0.5 * (number == 1)))
    with serving_models(lambda _: pausing) as server:
        runs = [paid_run(project, server, WAY="streaming", TIMEOUT=seconds) for seconds in ("60", "0.01", "50")]
    assert runs == [(0, True), (10, False), (0, False)]
