"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

import msgspec

from ...core.errors import Invalid, Problem
from ...core.text import one_line
from ...core.values import Json, JsonPath, as_text, is_deeper_than, plain
from .limits import ENOUGH_PROBLEMS, FLATTEN, MAX_DEPTH, TOO_DEEP
from .parsed_file import ParsedFile, value_at

_decode = msgspec.json.Decoder().decode
_read_value = json.JSONDecoder().raw_decode
ROW_ON_EACH_LINE = re.compile(r"\s*\{.*\}[ \t]*\n\s*\{")
"""How JSON Lines start, and no JSON document does."""


class JsonFile(ParsedFile):
    """One JSON document. With `checked`, the text is known to have been read without a problem before."""

    def __init__(self, name: str, text: str, checked: bool = False) -> None:
        super().__init__(name, _parse(name, text, 0, checked) if text.strip() else None)
        self._text = text
        self._children: dict[int, dict[str | int, tuple[int, int]]] = {}

    def lines(self, path: JsonPath) -> Sequence[int]:
        """The line of each item of the list at `path`."""
        children = self._child_positions(*self._position(path))
        return [line for _, line in children.values()]

    def line(self, path: JsonPath) -> int:
        """The line of the value at `path`, or of the nearest value around it."""
        _, line = self._position(path)
        return line

    def typed(self, path: JsonPath) -> str:
        """The scalar at `path` as it was written."""
        return as_text(value_at(self._verbatim, path))

    @cached_property
    def _verbatim(self) -> Json:
        return json.loads(self._text, parse_float=str)

    def _position(self, path: JsonPath) -> tuple[int, int]:
        """The offset and the line of the value at `path`, or of the nearest value around it."""
        start = self._skip_separators(0)
        place = start, self._text.count("\n", 0, start) + 1
        for key in path:
            if key not in (children := self._child_positions(*place)):
                break
            place = children[key]
        return place

    def _child_positions(self, start: int, line: int) -> dict[str | int, tuple[int, int]]:
        """The offset and the line of each item of the value that starts at offset `start`, on `line`."""
        if start in self._children:
            return self._children[start]
        text = self._text
        children = self._children[start] = {}
        if text[start : start + 1] not in ("[", "{"):
            return children
        counted_to, at = start, self._skip_separators(start + 1)
        while text[at] not in "]}":
            key: str | int = len(children)
            if text[start] == "{":
                key, end = _read_value(text, at)
                at = self._skip_separators(end)
            line += text.count("\n", counted_to, at)
            children[key] = at, line
            _, end = _read_value(text, at)
            counted_to, at = at, self._skip_separators(end)
        return children

    def _skip_separators(self, at: int) -> int:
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
                if len(self.problems) >= ENOUGH_PROBLEMS:
                    raise Invalid(*self.problems) from None

    def typed(self, path: JsonPath) -> str:
        """The scalar at `path` as it was written."""
        row = json.loads(self._texts[self.line(path) - 1], parse_float=str)
        return as_text(value_at(row, path[1:]))


def parse_cell(text: str) -> Json:
    """The JSON in a table's cell. Raises `ValueError`."""
    try:
        return _parse("", text, 0, False)
    except Invalid as error:
        raise ValueError(error.problems[0].message) from None


def _parse(name: str, text: str, line: int, checked: bool) -> Json:
    """The value in `text`, which is line `line` of the file, or with 0 all of it. Raises `Invalid`."""
    if checked:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            pass  # A lone surrogate, which only the slower reader below accepts.
    try:
        return _parse_strictly(text)
    except json.JSONDecodeError as error:
        message = f"this is not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"
        advice = "JSON needs double quotes, and allows no comment and no comma after the last item."
        if error.msg == "Extra data" and not line:
            advice = "Put the rows between [ and ] with commas between them, or each on a line of its own."
        line = line or error.lineno
    except RecursionError:
        message, advice = TOO_DEEP, FLATTEN
    except _Refused as error:
        message, advice = error.args
        line = line or _refused_line(text)
    except ValueError:
        message, advice = "a number is too large", "If it is meant as text, put it in quotes."
    raise Invalid(Problem(message, name, line, advice))


def _parse_strictly(text: str) -> Json:
    """Python's decoder finds the mistakes. msgspec's gives the value, as it will once the file is sealed."""
    value = _strict(text)
    may_be_deep = text.count("[") + text.count("{") > MAX_DEPTH
    if may_be_deep and is_deeper_than(value, MAX_DEPTH):
        raise RecursionError
    try:
        return _decode(text)
    except msgspec.DecodeError:
        return plain(value)


class _Refused(Exception):
    """Python would read it and should not: a message and advice."""


def _without_repeated_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise _Refused(f"the key {one_line(key)!r} appears twice", "Keep one of them.")
    return mapping


def _refuse_constant(word: str) -> NoReturn:
    raise _Refused(f"{word} is not a number that JSON can hold", "Write null, or put it in quotes.")


_strict = json.JSONDecoder(object_pairs_hook=_without_repeated_keys, parse_constant=_refuse_constant).decode


def _refused_line(text: str) -> int:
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
