"""JSON and JSON Lines."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

import msgspec

from ...core.errors import Invalid, Problem
from ...core.state import Path
from ...core.text import one_line
from ...core.values import Json, as_text, plain
from .limits import GIVE_UP, MAX_DEPTH, TOO_DEEP
from .source import ParsedFile, follow

_decode = msgspec.json.Decoder().decode
_skip = json.JSONDecoder().raw_decode


class JsonFile(ParsedFile):
    """One JSON document. With `checked`, the text is known to have been read without a problem before."""

    def __init__(self, name: str, text: str, checked: bool = False) -> None:
        super().__init__(name, _parse(name, text, 0, checked) if text.strip() else None)
        self._text = text
        self._children: dict[int, dict[str | int, tuple[int, int]]] = {}

    def lines(self, path: Path) -> Sequence[int]:
        return [line for _, line in self._inside(*self._find(path)).values()]

    def line(self, path: Path) -> int:
        return self._find(path)[1]

    def typed(self, path: Path) -> str:
        return as_text(follow(self._verbatim, path))

    @cached_property
    def _verbatim(self) -> Json:
        return json.loads(self._text, parse_float=str)

    def _find(self, path: Path) -> tuple[int, int]:
        """The offset and the line of the value at `path`, or of the nearest value around it."""
        start = self._next(0)
        place = start, self._text.count("\n", 0, start) + 1
        for key in path:
            if key not in (children := self._inside(*place)):
                break
            place = children[key]
        return place

    def _inside(self, start: int, line: int) -> dict[str | int, tuple[int, int]]:
        text = self._text
        if start not in self._children:
            children = self._children[start] = {}
            counted, at = start, self._next(start + 1)
            while text.startswith(("[", "{"), start) and text[at] not in "]}":
                key: str | int = len(children)
                if text[start] == "{":
                    key, end = _skip(text, at)
                    at = self._next(end)
                line += text.count("\n", counted, at)
                children[key] = at, line
                counted, at = at, self._next(_skip(text, at)[1])
        return self._children[start]

    def _next(self, at: int) -> int:
        while at < len(self._text) and self._text[at] in " \t\n,:":
            at += 1
        return at


class JsonLinesFile(ParsedFile):
    """One JSON value on each line that is not blank."""

    def __init__(self, name: str, text: str, checked: bool = False) -> None:
        self._texts = text.split("\n")
        numbers: list[int] = []
        super().__init__(name, [], numbers)
        for number, line in enumerate(self._texts, 1):
            if not line or line.isspace():
                continue
            try:
                self.value.append(_parse(name, line, number, checked))
                numbers.append(number)
            except Invalid as error:
                if not numbers and line.strip() in ("[", "{"):
                    advice = "Name the file .json if it is one document, or put each row on a line of its own."
                    raise Invalid(Problem("a value spans several lines", name, number, advice)) from None
                self.problems += error.problems
                if len(self.problems) >= GIVE_UP:
                    raise Invalid(*self.problems) from None

    def typed(self, path: Path) -> str:
        return as_text(follow(json.loads(self._texts[self.line(path) - 1], parse_float=str), path[1:]))


def parse_cell(text: str) -> Json:
    """The JSON in a table's cell. Raises `ValueError`."""
    try:
        return _parse("", text, 0, False)
    except Invalid as error:
        raise ValueError(error.problems[0].message) from None


def _parse(name: str, text: str, line: int, checked: bool) -> Json:
    if checked:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            pass  # A lone surrogate, which only the slower reader below accepts.
    try:
        value = _strict(text)
        if text.count("[") + text.count("{") > MAX_DEPTH and _too_deep(value):
            raise RecursionError
        try:
            return _decode(text)
        except msgspec.DecodeError:
            return plain(value)
    except json.JSONDecodeError as error:
        message = f"this is not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
        advice = "JSON needs double quotes, and allows no comment and no comma after the last item."
        if error.msg == "Extra data" and not line:
            advice = "If the file has one row on each line, name it .jsonl."
        line = line or error.lineno
    except RecursionError:
        message, advice = TOO_DEEP, "Flatten the value."
    except _Refused as error:
        message, advice = error.args
        line = line or _suspect_line(text)
    except ValueError:
        message, advice = "a number is too large", "If it is meant as text, put it in quotes."
    raise Invalid(Problem(message, name, line, advice))


class _Refused(Exception):
    """Python would read it and should not: a message and advice."""


def _unique(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise _Refused(f"the key {one_line(key)!r} appears twice", "Keep one of them.")
    return mapping


def _constant(word: str) -> NoReturn:
    raise _Refused(f"{word} is not a number that JSON can hold", "Write null, or put it in quotes.")


_strict = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_constant).decode


def _suspect_line(text: str) -> int:
    """The first line by whose end `text` has been refused. The decoder's hooks are not told where they are."""
    low, high = 0, len(text)
    while low < high:
        middle = (low + high) // 2
        try:
            _strict(text[:middle])
        except _Refused:
            high = middle
            continue
        except ValueError:
            pass
        low = middle + 1
    return text.count("\n", 0, low) + 1


def _too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        groups = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    return bool(level)
