"""Agents on real frameworks, with nothing of the plugin in their source, through `pytest --sealed`.

Each test needs its framework installed. For Node, NODE_PATH must lead to the `openai` package.
"""

import json
import shutil
import subprocess
from importlib.util import find_spec

import pytest

from support.model_replies import Counts
from support.model_server import Says, serving_models
from support.project import doubles

pytestmark = pytest.mark.slow

TOOL = '''
def double(number: int) -> str:
    """Double a number."""
    return str(2 * number)
'''

PYDANTIC_AI = """
from pydantic_ai import Agent

bot = Agent("%s:small", tools=[double])

async def agent(input):
    return (await bot.run(str(input))).output
"""

OPENAI_AGENTS = """
from agents import Agent, Runner, function_tool

bot = Agent(name="doubler", model="small", tools=[function_tool(double)])

async def agent(input):
    return (await Runner.run(bot, str(input))).final_output
"""

LANGGRAPH = """
import os
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

model = %s.bind_tools([double])

%s

graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([double]))
graph = graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
bot = graph.compile()

async def agent(input):
    return (await bot.ainvoke({"messages": [("user", str(input))]}))["messages"][-1].text
"""
NODE_IN_A_THREAD = 'def think(state): return {"messages": model.invoke(state["messages"])}'
ASYNC_NODE = 'async def think(state): return {"messages": await model.ainvoke(state["messages"])}'
GEMINI = 'ChatGoogleGenerativeAI(model="small", base_url=os.environ["GOOGLE_GEMINI_BASE_URL"])'

GOOGLE_GENAI = """
from google import genai

client = genai.Client()

async def agent(input):
    chat = client.aio.chats.create(model="small", config={"tools": [double]})
    if input % 2:
        return (await chat.send_message(str(input))).text
    return "".join([chunk.text or "" async for chunk in await chat.send_message_stream(str(input))])
"""

OLDER_HTTPX = """
import asyncio, json, os, httpx

client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"])

def ask(messages):
    response = client.post("/chat/completions", json={"model": "small", "messages": messages})
    return response.json()["choices"][0]["message"]

async def agent(input):
    loop = asyncio.get_running_loop()
    messages = [{"role": "user", "content": str(input)}]
    messages.append(await loop.run_in_executor(None, ask, messages))
    messages.append({"role": "tool", "tool_call_id": messages[1]["tool_calls"][0]["id"], "content": double(input)})
    return (await loop.run_in_executor(None, ask, messages))["content"]
"""

NODE = """
const OpenAI = require("openai");
const { input } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const double = ({ number }) => String(2 * number);
const parameters = { type: "object", properties: { number: { type: "integer" } } };
new OpenAI().chat.completions
  .runTools({
    model: "small",
    messages: [{ role: "user", content: String(input) }],
    tools: [{ type: "function", function: { function: double, parse: JSON.parse, parameters } }],
    ...(input % 2 ? { stream: true, stream_options: { include_usage: true } } : {}),
  })
  .finalContent()
  .then(console.log);
"""


def script(conversation):
    number = int(conversation.said_by("user")[0])
    counted = {"counts": Counts(number, 1), "delay": 0.2}
    if conversation.said_by("tool"):
        return Says(str(2 * number), **counted)
    return Says(calls=[("double", {"number": number})], **counted)


def assert_each_trial_has_its_own_calls(project, result, arm="candidate"):
    assert result.code == 0, result
    assert result.report["agents"][arm]["outages"] == 0
    records = project.records(result.report["run"], arm)
    assert records
    header = json.loads((project.root / ".sealed/runs" / result.report["run"] / "run.json").read_text())
    assert not header["agents"][arm].get("services")
    assert not header["agents"][arm].get("unseen")
    for record in records:
        number, (step,) = record["input"], record["steps"]
        assert (step["tool"], step["args"]) == ("double", {"number": number})
        assert str(2 * number) in str(step["result"])
        assert (record["usage"]["input_tokens"], record["usage"]["output_tokens"]) == (2 * number, 2)
    return records


@pytest.mark.parametrize(
    ("package", "source"),
    [
        pytest.param("pydantic_ai", PYDANTIC_AI % "openai-chat", id="pydantic-ai-chat"),
        pytest.param("pydantic_ai", PYDANTIC_AI % "anthropic", id="pydantic-ai-anthropic"),
        pytest.param("pydantic_ai", PYDANTIC_AI % "google", id="pydantic-ai-gemini"),
        pytest.param("agents", OPENAI_AGENTS, id="openai-agents"),
        pytest.param(
            "langchain_google_genai",
            LANGGRAPH % ('ChatOpenAI(model="small")', NODE_IN_A_THREAD),
            id="langgraph-threads",
        ),
        pytest.param("langchain_google_genai", LANGGRAPH % (GEMINI, ASYNC_NODE), id="langgraph-gemini"),
        pytest.param("aiohttp", GOOGLE_GENAI, id="google-genai-beside-aiohttp"),
        pytest.param("httpx", OLDER_HTTPX, id="httpx-threads"),
    ],
)
def test_32_async_trials_at_once(project, package, source):
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")
    project.suite(doubles(32), agent=TOOL + source, timeout=120)
    with serving_models(script, most_at_once=8) as server:
        result = project.pytest("--sealed-concurrency=32", env=server.environment)
    records = assert_each_trial_has_its_own_calls(project, result)
    assert server.totals["answered"] == 2 * len(records)
    assert server.peak > 1


def test_a_python_agent_and_its_git_baseline(project):
    pytest.importorskip("pydantic_ai")
    source = TOOL + PYDANTIC_AI % "openai-chat"
    project.suite(agent=source, timeout=120)
    project.commit()
    project.write({"agent.py": source.replace(":small", ":gpt-4o")})
    with serving_models(script) as server:
        result = project.pytest("--sealed-baseline=git:HEAD", env=server.environment)
    for arm, is_priced in (("candidate", True), ("baseline", False)):
        records = assert_each_trial_has_its_own_calls(project, result, arm)
        assert {"cost" in record["usage"] for record in records} == {is_priced}


def test_a_node_command_and_its_git_baseline(project):
    if not shutil.which("node") or subprocess.run(["node", "-e", "require('openai')"], capture_output=True).returncode:
        pytest.skip("install Node and its openai package, and set NODE_PATH")
    project.suite(timeout=120)
    with serving_models(script, most_at_once=2) as server:
        options = {"command": "node agent.js", "models": {"OPENAI_BASE_URL": server.url}}
        project.write({"agent.js": NODE, "agent.yaml": options})
        project.commit()
        project.write({"agent.js": NODE.replace('"small"', '"large"')})
        result = project.pytest("--sealed-agent=agent.yaml", "--sealed-baseline=git:HEAD", env=server.environment)
    for arm, model in (("candidate", "large"), ("baseline", "small")):
        records = assert_each_trial_has_its_own_calls(project, result, arm)
        assert {record["usage"]["model"] for record in records} == {model}
