"""The JSON value that a reply gives as its answer."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial

import msgspec

from ...core.reasoning import without_reasoning
from ...core.values import Json
from ..verifier import same, spelled
from .statements import ALTERNATIVE, UNCLEAR, Statement, Unclear, final_answer, is_alternative, is_denied, refuses

_BRACKET = re.compile(r"[\[{]")
_TOKEN = re.compile(r'"(?:\\.|[^"\\]++)*+"?|(?P<opening>[\[{])|(?P<closing>[\]}])', re.DOTALL)
_RIGHT, _WRONG = "\ue000", "\ue001"
"""Each stands in for one list or mapping, so that the text inside it is not taken for the reply's own words."""
_STAND_IN = re.compile(f"[{_RIGHT}{_WRONG}]")
_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)
_OFFERED = re.compile(rf"\w|, ?[-\d\"]|[\s`.,]{{0,12}}+(?:or\b|{ALTERNATIVE}(?:json\s)?{_WRONG})")


def states_value(reply: str, wanted: Json) -> bool:
    """Whether the reply commits to this value: in its mark, else in its code fences, else among its words."""
    text = _STAND_IN.sub("?", without_reasoning(reply))
    if same(spelled(text), wanted):
        return True
    if isinstance(wanted, list | dict):
        text = "".join(part if isinstance(part, str) else _stand_in(part, wanted) for part in _parts(text))
    return final_answer(text, partial(_read, wanted)) is True


def _stand_in(value: Json, wanted: Json) -> str:
    return _RIGHT if same(value, wanted) else _WRONG


@lru_cache(maxsize=8)  # A degenerate agent gives the same long reply to every case.
def _parts(text: str) -> tuple[Json, ...]:
    return tuple(_split(text))


def _split(text: str) -> Iterator[Json]:
    """Words, lists and mappings. Only outermost brackets count, so a part of a broken value is not taken for it."""
    position = 0
    while opening := _BRACKET.search(text, position):
        yield text[position : opening.start()]
        position = _closing(text, opening.start())
        bracketed = text[opening.start() : position]
        try:
            yield msgspec.json.decode(bracketed)
        except (ValueError, RecursionError, msgspec.DecodeError):
            yield _WRONG if '"' in bracketed else " "
    yield text[position:]


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += bool(token["opening"]) - bool(token["closing"])
        if not depth:
            return token.end()
    return len(text)


def _read(wanted: Json, statement: Statement) -> bool | Unclear | None:
    text = statement.text
    fenced = _FENCE.findall(text)
    if not isinstance(wanted, list | dict):
        return all(same(spelled(each), wanted) for each in fenced or [text]) if text.strip() else None
    values = set(_STAND_IN.findall("".join(fenced)) or _STAND_IN.findall(text))
    if values != {_RIGHT}:
        return False if values or statement.form == "enclosed" else None
    before, _, after = (text + statement.after).partition(_RIGHT)
    before = before.rstrip().removesuffix("json").rstrip("` \n")
    is_doubted = is_denied(before, after) or is_alternative(before) or _OFFERED.match(after) or refuses(text)
    return UNCLEAR if is_doubted else True
