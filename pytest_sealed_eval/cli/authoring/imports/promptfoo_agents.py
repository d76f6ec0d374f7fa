"""promptfoo's prompts and providers as the files of chat agents."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from ....core.dotted import find
from ....core.text import one_line
from ....core.values import Json, as_text
from .promptfoo_values import files, is_file, items_of, read_data, read_text, render, substitute
from .types import NotCarried, with_plain_braces

_OPENAI = re.compile(r"openai:(?:chat:|embeddings?:)(.+)|openai:((?:ft:.+|[^:]+))")
_REASONING = re.compile(r"o\d|gpt-5")
_SETTINGS = (
    *("temperature", "max_tokens", "max_completion_tokens", "top_p", "seed", "stop", "reasoning_effort"),
    *("frequency_penalty", "presence_penalty"),
)
_ADDRESS_KEYS = {"apiBaseUrl": "base_url", "apiKeyEnvar": "api_key_env"}
_PROMPT_FILE = re.compile(r"\S+\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(:\w+)?|\w+://\S+|exec:.*")


def openai_model(provider: Json) -> tuple[str, dict[str, Json]]:
    """A provider's model and its `config`. Raises `NotCarried` unless it is one of OpenAI's plain APIs."""
    keys = provider if isinstance(provider, dict) else {"id": provider}
    name = as_text(keys.get("id") or next(iter(keys), ""))
    if not (found := _OPENAI.fullmatch(name)) or "id" not in keys or name == "openai:chat":
        # An address may hold a key after its host.
        shown = one_line(re.sub(r"^(https?|wss?)://.*", r"\1", name), 60)
        raise NotCarried(f"the provider {shown} is not one of OpenAI's plain APIs")
    if other := sorted(keys.keys() - {"id", "label", "config", "delay"}):
        raise NotCarried(f"the provider {name} has `{other[0]}`")
    if not isinstance(config := keys.get("config") or {}, dict):
        raise NotCarried(f"the `config` of {name} is not a mapping")
    return found[1] or found[2], config


def read_agents(config: dict[str, Json], folder: Path, inputs: Sequence[Json]) -> tuple[list[Json], list[str]]:
    """An agent for each pair of a prompt and a provider that can be carried, and the reasons for the others."""
    gaps: list[str] = []

    def carried(entries: Sequence[Json], read: Callable[[Json], list[Json]]) -> Iterator[Json]:
        for entry in entries:
            try:
                yield from read(entry)
            except NotCarried as why:
                gaps.append(str(why))

    written = config.get("prompts")
    texts = carried(
        list(written) if isinstance(written, dict) else items_of(written), lambda each: _texts(each, folder)
    )
    prompts = list(carried(list(texts), lambda text: [_prompt(text, inputs)]))
    providers = list(carried(items_of(config.get("providers", config.get("targets"))), lambda each: [_provider(each)]))
    return [provider | prompt for prompt, provider in product(prompts, providers)], list(dict.fromkeys(gaps))


def _provider(provider: Json) -> dict[str, Json]:
    model, config = openai_model(provider)
    if other := sorted(config.keys() - {*_SETTINGS, *_ADDRESS_KEYS}):
        raise NotCarried(f"the provider of {model} has the setting `{other[0]}`")
    if "{{" in as_text([model, config]):
        raise NotCarried(f"the provider of {model} has a template in it")
    settings = {"temperature": 0, "max_tokens": 1024} | {key: config[key] for key in _SETTINGS if key in config}
    if _REASONING.match(model):
        del settings["temperature"], settings["max_tokens"]
    address = {ours: config[theirs] for theirs, ours in _ADDRESS_KEYS.items() if theirs in config}
    return {"model": model, **address, "settings": settings}


def _texts(entry: Json, folder: Path) -> list[str]:
    if isinstance(entry, dict) and "config" not in entry:
        entry = entry.get("raw") or entry.get("id")
    if not isinstance(entry, str):
        raise NotCarried("a prompt is more than a text or a file")
    if not is_file(entry) and not _PROMPT_FILE.fullmatch(entry):
        return [entry]
    texts: list[str] = []
    for path in files(entry, folder):
        if path.suffix == ".txt":
            texts += filter(None, map(str.strip, re.split(r"(?m)^\s*---\s*$", read_text(path))))
        elif path.suffix in (".csv", ".jsonl"):
            raise NotCarried(f"{path.name} is a table of prompts")
        else:
            texts.append(json.dumps(read_data(path)) if path.suffix in (".yaml", ".yml") else read_text(path))
    return texts


def _prompt(text: str, inputs: Sequence[Json]) -> dict[str, str]:
    """`prompt` and `system`, from a text or from messages in JSON."""

    def placeholder(name: str) -> str:
        if not all((found := find(each, name)) and isinstance(found[1], str | int) for each in inputs):
            raise NotCarried(f"a prompt names `{name}`, which is not text in every test")
        if text.strip().endswith("}}") and any(render(text, each).lstrip().startswith("[") for each in inputs):
            raise NotCarried("a variable may hold messages")
        return f"{{{{input.{name}}}}}"

    messages: Json = [{"role": "user", "content": text}]
    if text.lstrip().startswith(("[", "- role:")):
        messages = None
        with suppress(ValueError):
            messages = json.loads(text)
    match messages:
        case [{"role": "user", "content": str(user)}]:
            keys = {}
        case [{"role": "system", "content": str(system)}, {"role": "user", "content": str(user)}]:
            if substitute(system, placeholder) != system:
                raise NotCarried("a prompt has variables in its system message")
            keys = {"system": system}
        case _:
            raise NotCarried("a prompt is more than a system message and a user's message")
    if "{{" not in user or "\\{{" in user:
        raise NotCarried("a prompt names no variable, or has a backslash before one")
    return keys | {"prompt": substitute(user, placeholder, with_plain_braces)}
