"""The request that a command or a service is sent, and the place of the answer in its reply."""

import json
import math
import os
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl

from ..core.dotted import follow, keys
from ..core.errors import NoAnswer, Problem, UsageError, did_you_mean
from ..core.text import some
from ..core.values import Json, as_text
from .types import AgentFunction

_REQUEST = {"input": "{{input}}", "seed": "{{seed}}", "tools_url": "{{tools_url}}", "workdir": "{{workdir}}"}
MAX_REPLY = 16 * 2**20
TOO_LONG = f"the reply is longer than the limit of {MAX_REPLY // 2**20} MiB"

NAMES = ("input", "seed", "session", "tools_url", "workdir")
_SLOT = re.compile(
    rf"""\$\{{(?P<variable>[A-Z_][A-Z0-9_]*)\}}
    | \{{\{{\s*(?P<path>[A-Za-z][^{{}}]*?)\s*\}}\}}
    | (?<!\$)\{{(?P<path_as_in_prompts>(?:{"|".join(NAMES)})(?:\.[^{{}}]+)?)\}}""",
    re.VERBOSE,
)
_CREDENTIAL = re.compile(r"(^key|(api|access|subscription).?key|authorization|cookie|token|secret|password)$", re.I)
_SHORTEST_SECRET = 8
_USAGE = {"input_tokens": int, "output_tokens": int, "cost": int | float, "model": str}


def secret_variables(options: Mapping[str, Json]) -> tuple[str, ...]:
    """The variables whose values must be hidden: all that `options` name, except short ones such as a port.

    Hiding `1` or `8080` would change answers, and so verdicts. A credential is hidden however short it is.
    """
    credentials = _variables([value for name, value in _settings(options) if _CREDENTIAL.search(name)])
    return tuple(
        name
        for name in _variables(options)
        if name in credentials or _CREDENTIAL.search(name) or not 0 < len(os.environ.get(name, "")) < _SHORTEST_SECRET
    )


def check_options(options: Mapping[str, Json], file: str = "") -> None:
    """Refuse unknown placeholders, case text outside the request, and credentials that nothing could hide."""
    problems = []
    for key, value in _settings(options):
        if _CREDENTIAL.search(key) and len(as_text(value)) >= _SHORTEST_SECRET and not any(_slots(value)):
            advice = 'Name a variable in an agent file, as in `headers: {Authorization: "Bearer ${AGENT_TOKEN}"}`.'
            problems.append(Problem(f"`{key}` holds a credential as plain text", file, advice=advice))
    for key, template in options.items():
        for slot in _slots(template):
            name = _name(slot)
            if name and name not in NAMES:
                advice = did_you_mean(name, NAMES) or f"The placeholders are {', '.join(NAMES)}."
                problems.append(Problem(f"nothing fills {slot[0]} in `{key}`", file, advice=advice))
            elif name == "input" and key != "request":
                advice = "Put it in `request`, which goes to standard input or into the body of the POST."
                problems.append(Problem(f"{slot[0]} would splice case text into `{key}`", file, advice=advice))
    if "input" not in map(_name, _slots(options.get("request", _REQUEST))):
        advice = 'Add "{{input}}" to it, with the quotes.'
        problems.append(
            Problem("`request` has no {{input}}, so the agent would never see the case", file, advice=advice)
        )
    if problems:
        raise UsageError(*problems)


def require_variables(template: Json) -> None:
    if unset := [name for name in _variables(template) if not os.environ.get(name)]:
        advice = "Export each one, or set it in an autouse fixture."
        raise UsageError(Problem(f"the agent needs variables that are unset or empty: {some(unset)}", advice=advice))


def converse(options: Json, send: Callable[[Json, Mapping[str, Json]], bytes], answer: str | None) -> AgentFunction:
    """An agent that gives `send` each request, with the placeholders' values, and reads the reply that it returns.

    `answer` is the path to use if `options` give none.
    """

    def agent(input: Json, tools: Any, trial: Any) -> Json:
        def exchange(tools_url: str | None) -> bytes:
            given = (input, trial.seed, secrets.token_hex(16), tools_url, tools.workdir and str(tools.workdir))
            values = dict(zip(NAMES, given, strict=True))
            return send(fill(options.get("request", _REQUEST), values), values)

        if list(tools):
            from .tool_server import serve

            reply = serve(tools, exchange)
        else:
            reply = exchange(None)
        return _read_answer(reply, options.get("answer", answer), options.get("usage", {}), trial)

    return agent


def fill(template: Json, values: Mapping[str, Json]) -> Json:
    """Replace placeholders and variables in one pass, so that what they bring in is never expanded.

    A text that is nothing but a placeholder takes the value's own type.
    """
    if isinstance(template, dict):
        return {key: fill(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(value, values) for value in template]
    if not isinstance(template, str):
        return template
    whole = _SLOT.fullmatch(template)
    return _value(whole, values) if whole else fill_text(template, values)


def fill_text(template: Json, values: Mapping[str, Json]) -> str:
    """Like `fill`, where only text can go. Null is left out."""
    return _SLOT.sub(lambda slot: "" if (value := _value(slot, values)) is None else as_text(value), as_text(template))


def _read_answer(reply: bytes, path: str | None, usage: Mapping[str, str], trial: Any) -> Json:
    """The value at `path` in a JSON reply or, with no path, its text. Usage found in it is reported to `trial`."""
    text = reply.decode("utf-8-sig", "replace")
    if path is None:
        return text.removesuffix("\n").removesuffix("\r")
    try:
        # Unlike msgspec, it takes the NaN that Python writes, and the half surrogate pairs that JavaScript does.
        document = json.loads(text)
    except (ValueError, RecursionError):
        print(text)
        raise NoAnswer("the reply is not JSON (it is kept as the trial's output)") from None
    used = {}
    for name, kind in _USAGE.items():
        try:
            value = follow(document, usage.get(name, f"usage.{name}"))
        except LookupError:
            continue
        if isinstance(value, kind) and (isinstance(value, str) or 0 <= value < math.inf):
            used[name] = value
    if used:
        trial.usage(**used)
    try:
        return follow(document, path)
    except LookupError as error:
        print(text)
        raise NoAnswer(f"the reply has no answer at `{path}`: {error}") from None


def _settings(options: Mapping[str, Json]) -> list[tuple[str, Json]]:
    query = parse_qsl(options.get("url", "").partition("?")[2])
    return [*options.get("headers", {}).items(), *options.get("env", {}).items(), *query]


def _variables(template: Json) -> list[str]:
    return sorted({slot["variable"] for slot in _slots(template) if slot["variable"]})


def _slots(template: Json) -> Iterator[re.Match[str]]:
    if isinstance(template, str):
        yield from _SLOT.finditer(template)
    elif isinstance(template, dict | list):
        for value in template.values() if isinstance(template, dict) else template:
            yield from _slots(value)


def _name(slot: re.Match[str]) -> str | None:
    return None if slot["variable"] else keys(slot[0].strip("{} \t\n"))[0]


def _value(slot: re.Match[str], values: Mapping[str, Json]) -> Json:
    if slot["variable"]:
        return os.environ[slot["variable"]].strip()
    try:
        return follow(values, slot["path"] or slot["path_as_in_prompts"])
    except LookupError as error:
        advice = "Give every case that field, or change the agent file."
        raise UsageError(Problem(f"nothing fills {slot[0]}: {error}", advice=advice)) from None
