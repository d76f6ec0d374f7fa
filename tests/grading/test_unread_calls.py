"""A reply that is fetched later, or that comes through another client, lets no `not-calls` or limit pass."""

from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import pytest

from support.loopback import LoopbackServer, QuietHandler, openai_environment

USAGE = {"prompt_tokens": 3, "completion_tokens": 2}


class Provider(QuietHandler):
    def do_POST(self):
        if b"background" in self.read_body():
            self.reply({"id": "r1", "status": "queued", "output": []})
        else:
            self.reply({"choices": [{"message": {"content": "No."}}], "usage": USAGE})


@pytest.fixture
def run(project):
    def run(*lines, has_world=False, env=None, **settings):
        agent = "\n    ".join(
            [
                "import asyncio, json, os, urllib.request, httpx2\ndef agent(input):",
                "url, client = os.environ['OPENAI_BASE_URL'], httpx2.Client(verify=False)",
                "chat = {'model': 'm', 'messages': [{'role': 'user', 'content': 'Hi'}]}",
                "with_tools = chat | {'tools': [{'function': {'name': 'refund'}}]}",
                "client.post(url + '/chat/completions', json=chat)",
                *lines,
                "return input.upper()",
            ]
        )
        cases = [{"id": id, "input": id, "expected": id.upper(), "assert": [{"not-calls": "refund"}]} for id in "ab"]
        world = {"world": "world.py:Empty", "grade_answer": True} if has_world else {}
        files = {"world.py": "class Empty:\n    def state(self): return {}"} if has_world else {}
        project.suite(cases, [{"case": "a", "answer": "x"}], agent=agent, files=files, **world, **settings)
        with LoopbackServer(Provider).running() as server:
            return project.pytest(env=openai_environment(f"{server.root}/v1") | (env or {}))

    return run


@pytest.mark.extended
@pytest.mark.parametrize("has_world", [False, True])
def test_a_background_reply_may_have_called_anything(run, has_world):
    start = "client.post(url + '/responses', json={'model': 'm', 'input': 'Hi', 'background': True})"
    result = run(start, has_world=has_world)
    assert (result.code, "background" in result.out) == (11, True), result


URLLIB = "urllib.request.urlopen(url + '/{}', json.dumps({}).encode())"
BEDROCK = """import botocore.session
    keys = {'aws_access_key_id': 'a', 'aws_secret_access_key': 'b', 'region_name': 'us-east-1'}
    bedrock = botocore.session.Session().create_client('bedrock-runtime', endpoint_url=url, **keys)
    tools = {'tools': [{'toolSpec': {'name': 'refund', 'inputSchema': {'json': {}}}}]}
    bedrock.converse(modelId='m', messages=[{'role': 'user', 'content': [{'text': 'Hi'}]}], toolConfig=tools)"""
AIOHTTP = """import aiohttp
    async def ask():
        async with aiohttp.ClientSession() as session:
            await session.post(url + '/chat/completions', json=with_tools)
    asyncio.run(ask())"""
FURTHER_CALLS = {
    "urllib": (URLLIB.format("chat/completions", "with_tools"), 11),
    "requests": ("import requests; requests.post(url + '/chat/completions', json=with_tools)", 11),
    "botocore": (BEDROCK, 11),
    "aiohttp": (AIOHTTP, 11),
    "another API": ("client.post(url + '/api/chat', json=with_tools)", 11),
    "no tools": (URLLIB.format("chat/completions", "chat"), 0),
    "a trace": (URLLIB.format("traces", "{'runs': [with_tools]}"), 0),
    "a count": ("client.post(url + '/messages/count_tokens', json=with_tools)", 0),
}


@pytest.mark.extended
@pytest.mark.parametrize(("line", "code"), FURTHER_CALLS.values(), ids=FURTHER_CALLS)
def test_a_request_that_offers_tools_and_is_not_read_leaves_the_steps_unknown(run, line, code):
    result = run(line)
    assert (result.code, "is not read" in " ".join(result.out.split())) == (code, code == 11), result


@pytest.mark.extended
@pytest.mark.parametrize(("call", "code"), [("no tools", 12), ("a trace", 0)])
def test_a_call_that_is_not_read_meets_no_limit_on_usage(run, call, code):
    line, _ = FURTHER_CALLS[call]
    result = run(line, gate={"floors": {"all": 1}, "trials": 1, "limits": {"tokens": {"mean": 10}}})
    assert result.code == code, result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("line", "code"),
    [
        FURTHER_CALLS["requests"],
        FURTHER_CALLS["botocore"],
        (URLLIB.format("chat/completions", "chat | {'tools': [{'function': {'name': 'search'}}]}"), 0),
    ],
    ids=["requests", "botocore", "another tool"],
)
def test_a_world_does_not_vouch_for_a_tool_that_it_lacks(run, line, code):
    result = run(line, has_world=True)
    assert (result.code, "was offered refund" in " ".join(result.out.split())) == (code, code == 11), result


XAI = """import asyncio, contextlib, grpc, xai_sdk
    from xai_sdk.chat import tool, user
    address = dict(api_key='k', api_host=os.environ['OTHER'], use_insecure_channel=True)
    request = dict(model='grok', messages=[user('Hi')], tools=[tool('refund', 'Pays.', {{}})])
    async def ask(): await xai_sdk.AsyncClient(**address).chat.create(**request).sample()
    with contextlib.suppress(grpc.RpcError): {}"""
REALTIME = """import openai
    sdk = openai.OpenAI(api_key='k', websocket_base_url='ws://' + os.environ['OTHER'])
    with sdk.realtime.connect(model='m') as session:
        session.session.update(session={'type': 'realtime', 'tools': [{'type': 'function', 'name': 'refund'}]})"""
OTHER_SOCKET = """from websockets.sync.client import connect
    with connect('ws://' + os.environ['OTHER']) as socket: socket.send(json.dumps({'type': 'subscribe', 'tools': 1}))"""


@pytest.mark.extended
@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("xai_sdk.Client(**address).chat.create(**request).sample()", 11),
        ("list(xai_sdk.Client(**address).chat.create(**request).stream())", 11),
        ("asyncio.run(ask())", 11),
        ("xai_sdk.Client(**address).models.list_language_models()", 0),
    ],
)
def test_a_call_through_grpc_is_noticed(run, call, code):
    import grpc

    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        result = run(XAI.format(call), has_world=True, env={"OTHER": f"127.0.0.1:{port}"})
    finally:
        server.stop(None).wait()
    assert (result.code, "was offered refund" in " ".join(result.out.split())) == (code, code == 11), result


@pytest.mark.extended
@pytest.mark.parametrize(("line", "code"), [(REALTIME, 11), (OTHER_SOCKET, 0)], ids=["realtime", "no model"])
def test_a_session_over_a_websocket_is_noticed(run, line, code):
    from websockets.sync.server import serve

    with serve(list, "127.0.0.1", 0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        result = run(line, env={"OTHER": f"127.0.0.1:{server.socket.getsockname()[1]}"})
    assert (result.code, "is not read" in " ".join(result.out.split())) == (code, code == 11), result


POOLS = """
    import multiprocessing, os, httpx2
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

    def ask(text):
        chat = {"model": "m", "messages": [{"role": "user", "content": text}]}
        httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=chat, verify=False)

    def pool_of(kind):
        return ProcessPoolExecutor(1, multiprocessing.get_context(kind)) if kind else ThreadPoolExecutor(1)

    def agent(input):
        ask(input)
        with pool_of(KIND) as pool:
            pool.submit(WORK, input).result()
        return input.upper()
"""


@pytest.mark.extended
@pytest.mark.parametrize(
    ("before", "now", "work", "code"),
    [("", "", "ask", 10), ("", "fork", "ask", 12), ("", "spawn", "str", 12), ("fork", "fork", "str", 0)],
)
def test_calls_that_move_into_a_pool_of_processes_meet_no_limit(project, before, now, work, code):
    cases = [{"id": id, "input": id, "expected": id.upper()} for id in "ab"]
    gate = {"trials": 1, "limits": {"tokens": {"ratio": 1.2}}}
    project.suite(
        cases, [{"case": "a", "answer": "x"}], POOLS.replace("KIND", repr(now)).replace("WORK", work), gate=gate
    )
    project.write({"old.py": POOLS.replace("KIND", repr(before)).replace("WORK", "str")})
    with LoopbackServer(Provider).running() as server:
        result = project.pytest("--sealed-baseline=old.py:agent", env=openai_environment(f"{server.root}/v1"))
    assert (result.code, "starts processes with multiprocessing" in result.out) == (code, code == 12), result
