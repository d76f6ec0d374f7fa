"""What a run stores of the services that an agent reaches, and of the ways by which it may reach more."""

import json
import sys

import pytest

from support.loopback import LoopbackServer, QuietHandler
from support.model_server import serving_models

WORLD = """
    import os, subprocess, sys, urllib.request
    from pytest_sealed_eval import tool

    def use_service():
        urllib.request.urlopen(os.environ["OF_WORLD"]).close()

    use_service()

    class World:
        def state(self):
            use_service()
            return {}

        @tool
        def look(self):
            subprocess.run(["true"])
            use_service()
"""

AGENT = """
    import asyncio, os, platform, socket, sys, types, urllib.request
    import httpx2

    urllib.request.urlopen(os.environ["AT_IMPORT"]).close()
    sys.modules["duckdb"] = types.ModuleType("duckdb")

    async def agent(input, tools):
        platform.processor()
        tools.look()
        os.system("LANG=C sort /dev/null")
        _, writer = await asyncio.open_connection("localhost", int(os.environ["BY_NAME"]))
        writer.close()
        with socket.socket(socket.AF_UNIX) as unix:
            unix.connect_ex("index.sock")
        body = {"model": "small", "messages": [{"role": "user", "content": "Hello"}]}
        async with httpx2.AsyncClient() as client:
            await client.post(os.environ["MODEL"] + "/chat/completions", json=body)
            await client.post(os.environ["GATEWAY"] + "/chat/completions", json=body)
            await client.post(os.environ["GATEWAY"] + "/search", json=body)
        return str(2 * input)
"""


class Answering(QuietHandler):
    def do_GET(self):
        self.reply({})

    def do_POST(self):
        self.read_body()
        self.reply({})


def serving():
    return LoopbackServer(Answering).running()


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")
@pytest.mark.extended
def test_a_run_stores_the_agents_own_services_and_unseen_helpers(project):
    with (
        serving_models(lambda _: "Hi") as model,
        serving() as of_world,
        serving() as at_import,
        serving() as by_name,
        serving() as gateway,
    ):
        project.env |= {"OF_WORLD": of_world.root, "AT_IMPORT": at_import.root, "BY_NAME": str(by_name.server_port)}
        project.env |= {"MODEL": model.url, "GATEWAY": f"{gateway.root}/v1", "no_proxy": "127.0.0.1"}
        project.suite(agent=AGENT, files={"world.py": WORLD}, world="world.py:World", grade_answer=True)
        result = project.pytest()
    assert result.code == 0, result
    header = json.loads((project.root / ".sealed/runs" / result.report["run"] / "run.json").read_text())
    stored = header["agents"]["candidate"]
    assert set(stored["services"]) == {
        f"127.0.0.1:{at_import.server_port}",
        f"localhost:{by_name.server_port}",
        f"127.0.0.1:{gateway.server_port}",
        str(project.root / "index.sock"),
    }
    assert set(stored["local_models"]) == {f"127.0.0.1:{each.server_port}" for each in (model, gateway)}
    assert stored["unseen"] == ["duckdb", "sort"]
