import asyncio
import json
import shutil
import sqlite3
import sys
import urllib.request
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from pytest_sealed_eval.core.errors import UsageError
from pytest_sealed_eval.runs.store import Store
from pytest_sealed_eval.worlds.schemas import tool_schema
from support.agent_calls import call
from support.agent_service import service
from support.manual import blocks_in


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def fetch(url, body=None, method="POST", **options):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc)) as connection:
        connection.request(method, parts.path, body, **options)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def with_tools(folder, client, tools=(add,)):
    """What `client` returns when an HTTP agent gives it the trial's tools_url."""
    with service(lambda request: request.reply({"answer": client(request.json["tools_url"])})) as server:
        return call(folder, server.url, tools=tools)


def test_tools_are_listed_and_called_as_plain_json(tmp_path):
    def client(url):
        return [
            fetch(url, method="GET"),
            fetch(f"{url}/add", '{"a": 2, "b": 3}'),
            fetch(f"{url}/add", iter([b'{"a"', b": 2}"])),
            fetch(f"{url}/add", '{"a": "2"}'),
            fetch(f"{url}/add", "[2]"),
            fetch(f"{url}/add", method="GET"),
            fetch(url, '{"tool": "add"}'),
            fetch(f"{url}/add", " " * 17 * 2**20),
        ]

    listed, added, chunked, *errors = with_tools(tmp_path, client)
    assert listed == [200, {"tools": [tool_schema(add)]}]
    assert (added, chunked) == ([200, {"result": 5}], [200, {"result": 3}])
    assert [status for status, _ in errors] == [422, 400, 405, 400, 413]
    assert errors[0][1]["error"].startswith("TypeError: can only concatenate")


def test_the_address_needs_its_token_and_ends_with_the_trial(tmp_path):
    calls, kept = [], []

    def count():
        calls.append(1)

    def first(url):
        kept.append(HTTPConnection(urlsplit(url).netloc))
        kept[0].request("POST", f"{urlsplit(url).path}/count")
        kept[0].getresponse().read()
        return url

    old = urlsplit(with_tools(tmp_path, first, [count]))
    assert old.hostname == "127.0.0.1"
    with closing(kept[0]):
        kept[0].request("POST", f"{old.path}/count")
        assert b"the trial is over" in kept[0].getresponse().read()
    for path, expected in ((old.path, 422), ("/guess", 404)):
        status, _ = with_tools(tmp_path, lambda url, path=path: fetch(f"http://{old.netloc}{path}/count"), [count])
        assert (status, calls) == (expected, [1])


def test_tools_run_on_the_worlds_thread_and_outside_any_event_loop(tmp_path):
    with closing(sqlite3.connect(":memory:")) as database:

        def query():
            return asyncio.run(asyncio.sleep(0, database.execute("SELECT 4").fetchone()[0]))

        assert with_tools(tmp_path, lambda url: fetch(f"{url}/query"), [query]) == [200, {"result": 4}]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_mcp_client_lists_and_calls_tools(tmp_path, mode):
    mcp = pytest.importorskip("mcp")

    async def client(url):
        async with mcp.Client(url, mode=mode) as session:
            (listed,) = (await session.list_tools()).tools
            good, bad = await asyncio.gather(*(session.call_tool("add", {"a": a}) for a in (2, "2")))
        return [listed.name, listed.input_schema, good.content[0].text, good.is_error, bad.is_error]

    found = with_tools(tmp_path, lambda url: asyncio.run(client(url)))
    assert found == ["add", tool_schema(add)["parameters"], "3", False, True]


def test_mcp_without_the_extra_stops_the_run_instead_of_failing_trials(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.server.streamable_http_manager", None)
    with pytest.raises(UsageError, match=r"pytest-sealed-eval\[mcp\]"):
        with_tools(tmp_path, lambda url: fetch(url, '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'))


WORLD = '''
    from pytest_sealed_eval import tool

    class Till:
        def __init__(self, fixture):
            self.owed, self.paid = fixture, []

        @tool(read_only=True)
        def balance(self) -> int:
            """What is owed."""
            return self.owed

        @tool
        def pay(self, amount: int) -> None:
            if amount > 50:
                raise ValueError("over the limit")
            self.paid.append(amount)

        def state(self):
            return self.paid
'''
# Each agent pays what is owed, at once. That is wrong where nothing is owed, and over the limit.
AGENTS = {
    "agent.py": """
        def agent(input, tools):
            try:
                tools.pay(amount=tools.balance())
            except ValueError:
                return "refused"
            return "paid"
    """,
    "agent.mjs": next(body for language, *_, body in blocks_in("reference/agents.md") if language == "js"),
}


def pay_over_json(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/balance", b"") as response:
        amount = json.load(response)["result"]
    return "paid" if fetch(f"{url}/pay", json.dumps({"amount": amount}))[0] == 200 else "refused"


async def pay_over_mcp(url):
    from mcp import Client

    async with Client(url) as client:
        amount = (await client.call_tool("balance")).structured_content["result"]
        return "refused" if (await client.call_tool("pay", {"amount": amount})).is_error else "paid"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.extended
def test_one_suite_gives_the_same_records_and_verdicts_for_every_kind_of_agent(project):
    pytest.importorskip("mcp")
    cases = [
        {"id": name, "input": "Settle up.", "fixture": sum(paid), "expected": paid}
        | {"reference": {"steps": [{"pay": {"amount": amount}} for amount in paid]}}
        for name, paid in {"small": [20], "settled": [], "large": [50, 30]}.items()
    ]
    verifier = "def check_paid(case, after):\n    assert after == case.expected\n"
    files = {"world.py": WORLD, "verifier.py": verifier}
    project.suite(cases, [{"case": "small", "steps": []}], files=files, world="world.py:Till", verifier="verifier.py")
    project.write(AGENTS)

    def behave(request):
        url = request.json["tools_url"]
        request.reply({"answer": asyncio.run(pay_over_mcp(url)) if "mcp" in request.path else pay_over_json(url)})

    seen = []
    with service(behave) as server:
        for spec in ("agent.py:agent", "cmd:node agent.mjs", server.url, f"{server.url}/mcp"):
            result = project.pytest("suite", f"--sealed-agent={spec}", "--sealed-concurrency=1")
            assert result.code == 10, result
            verdicts = {name: case["candidate"] for name, case in result.report["cases"].items()}
            assert verdicts == {"small": [True], "settled": [False], "large": [False]}
            records = Store(project.root).find(result.report["run"], "suite").records("candidate")
            seen.append({each.case: (each.answer, each.steps, each.after, each.error) for each in records})
    assert seen[0]["large"][0] == "refused"
    assert seen == [seen[0]] * 4
