"""What an agent said, in an answer that also holds its sources or a model's reasoning."""

import json
import re
from contextlib import suppress

from ..core.reasoning import without_reasoning
from ..core.values import Json

_REPLY_FIELDS = ("answer", "final_answer", "reply", "response", "result", "output")
_SOURCES = re.compile(
    r"(\w+_)?(sources|documents|docs|contexts?|citations|chunks|passages|references|nodes)|reasoning_(content|details)"
)
_SURELY_SOURCES = ("sources", "citations", "source_documents")
_REASONING_BLOCKS = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")


def without_sources(answer: Json) -> Json:
    """The reply in a mapping or else all but its sources, and the text of a message's blocks. A text stays a text."""
    if isinstance(answer, str):
        return _text_without_sources(answer)
    if not isinstance(answer, dict):
        return _without_reasoning_blocks(answer)
    values = (_without_reasoning_blocks(answer[name]) for name in _REPLY_FIELDS if name in answer)
    if replies := [value for value in values if isinstance(value, str | None)]:
        return replies[0] or ""
    return {name: _without_reasoning_blocks(value) for name, value in _but_sources(answer).items()}


def texts_within(answer: Json) -> list[str]:
    """The reply and a mapping's other texts, unless the answer is nothing but a text."""
    if isinstance(answer, str):
        found = _json_with_sources(answer)
        return texts_within(found[1]) if found else []
    parts = [*(answer.values() if isinstance(answer, dict) else ()), without_sources(answer)]
    return list(dict.fromkeys(part for part in parts if isinstance(part, str)))


def _but_sources(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if not _SOURCES.fullmatch(name)}


def _text_without_sources(text: str) -> str:
    if not (found := _json_with_sources(text)):
        return text
    written, fields = found
    separators = (", ", ": ") if '": ' in written else (",", ":")
    said = {name: value for name, value in _but_sources(fields).items() if name != "reasoning"}
    return text.replace(written, json.dumps(said, ensure_ascii=False, separators=separators))


def _json_with_sources(text: str) -> tuple[str, dict[str, Json]] | None:
    """The object in a text, as it is written and as a value, if it has sources. Reasoning before it may have braces."""
    for part in (text, without_reasoning(text)) if "{" in text else ():
        written = part[part.find("{") : part.rfind("}") + 1]
        with suppress(ValueError, RecursionError):
            fields = json.loads(written)
            is_beside_reply = not fields.keys().isdisjoint(_REPLY_FIELDS) and any(map(_SOURCES.fullmatch, fields))
            return (written, fields) if is_beside_reply or not fields.keys().isdisjoint(_SURELY_SOURCES) else None
    return None


def _without_reasoning_blocks(value: Json) -> Json:
    """A message is a list of blocks in LangChain and the SDKs. Beside reasoning, or alone, its texts are joined."""
    if not isinstance(value, list):
        return value
    kept = [block for block in value if not _is_reasoning(block)]
    texts = [text for text in map(_text_of, kept) if isinstance(text, str)]
    had_reasoning = len(kept) < len(value)
    is_all_text = len(texts) == len(kept) and any(isinstance(block, dict) and "type" in block for block in value)
    return "".join(texts) if is_all_text or (had_reasoning and texts) else kept


def _is_reasoning(block: Json) -> bool:
    """Gemini and Bedrock have no `type`."""
    if not isinstance(block, dict):
        return False
    return block.get("type") in _REASONING_BLOCKS or block.get("thought") is True or "reasoningContent" in block


def _text_of(block: Json) -> Json:
    match block:
        case {"type": "message", "content": content}:
            return _without_reasoning_blocks(content)
        case {"text": text} if block.get("type", "text") in ("text", "output_text"):
            return text
    return block
