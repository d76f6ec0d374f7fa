"""A request in any API as one plain conversation, for the scripts of model_server.py."""

import json
import re
from dataclasses import dataclass

_PATHS = {
    "chat": "/chat/completions$",
    "responses": "/responses$",
    "anthropic": "/messages$",
    "gemini": ":(streamG|g)enerateContent$",
    "embeddings": "(/embeddings|:embedContent|:batchEmbedContents)$",
}


@dataclass(frozen=True)
class Turn:
    """`role` is system, user, assistant or tool. `calls` are (name, arguments)."""

    role: str
    text: str = ""
    calls: tuple = ()


@dataclass(frozen=True)
class Conversation:
    """One request. `target` is its path and query, `data` its bytes, and `headers` have names in lower case."""

    api: str
    target: str
    headers: dict
    data: bytes
    body: dict
    turns: list

    @property
    def model(self):
        in_path = re.search("/(?:models|deployments)/([^/:]+)", self.target)
        return in_path[1] if in_path else self.body.get("model")

    @property
    def streams(self):
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.target

    @property
    def tools(self):
        """The names of the tools on offer."""
        offered = [each for tool in self.body.get("tools") or () for each in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool).get("name") for tool in offered]

    def said_by(self, role):
        return [turn.text for turn in self.turns if turn.role == role]


def api_of(target):
    path = target.partition("?")[0]
    return next((api for api, pattern in _PATHS.items() if re.search(pattern, path)), None)


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _role(name):
    return {"developer": "system", "model": "assistant", None: "user"}.get(name, name)


def _call(function):
    return function["name"], json.loads(function["arguments"] or "{}")


def _chat(body):
    for message in body["messages"]:
        calls = tuple(_call(call["function"]) for call in message.get("tool_calls") or ())
        yield Turn(_role(message["role"]), _text(message.get("content")), calls)


def _responses(body):
    if body.get("instructions"):
        yield Turn("system", body["instructions"])
    items = body.get("input", [])
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if item.get("type") == "function_call":
            yield Turn("assistant", calls=(_call(item),))
        elif item.get("type") == "function_call_output":
            yield Turn("tool", _text(item["output"]))
        elif "role" in item:
            yield Turn(_role(item["role"]), _text(item["content"]))


def _anthropic(body):
    if body.get("system"):
        yield Turn("system", _text(body["system"]))
    for message in body["messages"]:
        blocks = [] if isinstance(message["content"], str) else message["content"]
        yield from (Turn("tool", _text(block.get("content"))) for block in blocks if block["type"] == "tool_result")
        calls = tuple((block["name"], block["input"]) for block in blocks if block["type"] == "tool_use")
        if (text := _text(message["content"])) or calls:
            yield Turn(message["role"], text, calls)


def _gemini(body):
    if body.get("systemInstruction"):
        yield Turn("system", _text(body["systemInstruction"]["parts"]))
    for content in body["contents"]:
        parts = content["parts"]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        yield from (Turn("tool", json.dumps(result)) for result in results)
        asked = [part["functionCall"] for part in parts if "functionCall" in part]
        if (text := _text(parts)) or asked:
            yield Turn(_role(content.get("role")), text, tuple((call["name"], call.get("args", {})) for call in asked))


def turns_of(api, body):
    readers = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    return list(readers[api](body)) if api in readers else []
