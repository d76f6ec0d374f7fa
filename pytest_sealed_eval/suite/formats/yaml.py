"""YAML, read by the 1.2 core schema into JSON values.

PyYAML's loaders follow YAML 1.1, where `no` is false and `010` is 8, keep the last of two equal keys, and recurse on
nesting. Only its parser is used here.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import yaml

from ...core.errors import Invalid, Problem
from ...core.text import one_line
from ...core.values import Json, JsonPath, listed
from .limits import FLATTEN, MAX_ALIASED, MAX_DEPTH, MIB, TOO_DEEP, VALUE_SIZE
from .parsed_file import ParsedFile, value_at

_WORDS = {"": None, "~": None} | {
    spell(word): value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spell in (str.lower, str.title, str.upper)
}
NUMBER = re.compile(
    r"(?P<int>[-+]?(?:0|[1-9][0-9]*))"
    r"|(?P<float>[-+]?(?:\.[0-9]+|(?:0|[1-9][0-9]*)(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_QUOTE = "If it is meant as text, put it in quotes."
_MERGE: Any = object()
"""Stands for the key `<<`, which merges other mappings into its own."""
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class YamlFile(ParsedFile):
    """One YAML document. Keys are always text, and an alias is a copy."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        # Keyed by the identity of a list or mapping, which each entry of `_places` keeps alive.
        self._places: dict[int, tuple[Json, list[int]]] = {}
        self._spellings: dict[tuple[int, str | int], str] = {}
        self._anchors: dict[str, Json] = {}
        self._measures: dict[int, tuple[int, int]] = {}
        self._aliased = 0
        try:
            documents = self._parse(_Parser(text))
        except yaml.MarkedYAMLError as error:
            raise Invalid(_syntax_problem(name, error)) from None
        except yaml.reader.ReaderError as error:
            offset = max(0, text.find(chr(int(error.character))))
            line = text.count("\n", 0, offset) + 1
            message = f"YAML does not allow the character U+{error.character:04X}"
            raise Invalid(Problem(message, name, line, "Remove it, or escape it inside double quotes.")) from None
        _, starts = self._places[id(documents)]
        filled = [(value, line) for value, line in zip(documents, starts, strict=True) if value is not None]
        if len(filled) > 1:
            advice = "Remove the `---` between them. Rows are the items of one list, each starting with `- `."
            _, line = filled[1]
            raise Invalid(Problem("a second YAML document starts here", name, line, advice))
        if self.problems:
            raise Invalid(*self.problems)
        self.value, self._first_line = filled[0] if filled else (None, 1)
        if self._aliased:
            _copy_aliases(self.value, set())

    def lines(self, path: JsonPath) -> Sequence[int]:
        """The line of each item of the list at `path`. The items of an alias are all on the alias's line."""
        items = value_at(self.value, path)
        if id(items) not in self._places:
            return [self.line(path)] * len(items)
        _, lines = self._places[id(items)]
        return lines

    def line(self, path: JsonPath) -> int:
        """The line of the value at `path`, or of the nearest value around it."""
        line, holder = self._first_line, self.value
        for key in path:
            try:
                position = list(holder).index(key) if isinstance(holder, dict) else int(key)
                _, lines = self._places[id(holder)]
                line, holder = lines[position], holder[key]
            except (LookupError, TypeError, ValueError):
                break
        return line

    def typed(self, path: JsonPath) -> str:
        """The scalar at `path` as it was written."""
        holder = value_at(self.value, path[:-1])
        return self._spellings.get((id(holder), path[-1])) or super().typed(path)

    def _parse(self, parser: Any) -> list[Json]:
        """The documents of the stream. This is the hot loop of a large suite, hence one function and few calls.

        `holder` is the list or mapping being filled, and `lines` has the line of each of its items. In a mapping, `key`
        waits for its value, and `merged` is what `<<` gave. `stack` keeps all that for each holder around this one.
        """
        documents: list[Json] = []
        holder: Json = documents
        lines: list[int] = []
        key: str | None = None
        merged: Json = None
        anchor: str | None = None
        stack: list[tuple[Json, list[int], str | None, Json, str | None, int]] = []
        self._places[id(holder)] = holder, lines
        value: Json
        for event in iter(parser.get_event, None):
            kind, line = type(event), event.start_mark.line + 1
            if kind is yaml.ScalarEvent:
                value = event.value
                if event.tag:
                    raise self._tag_error(event.tag, line)
                if key is None and type(holder) is dict:
                    key = _MERGE if value == "<<" and not event.style else value
                    if key in holder or (key is _MERGE and merged):
                        self._add_problem(
                            f"the key {one_line(value)!r} appears twice", line, _repeated_key_advice(stack)
                        )
                    elif key is not _MERGE:
                        lines.append(line)
                    continue
                if not event.style and (value in _WORDS or value[0] in "0123456789-+."):
                    value = self._resolve(value, line)
                    if value is not None and type(value) is not str:
                        self._spellings[id(holder), len(holder) if key is None else key] = event.value
                if event.anchor:
                    self._anchors[event.anchor] = value
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if event.tag:
                    raise self._tag_error(event.tag, line)
                if len(stack) == MAX_DEPTH:
                    raise Invalid(Problem(TOO_DEEP, self.name, line, FLATTEN))
                stack.append((holder, lines, key, merged, anchor, line))
                holder = {} if kind is yaml.MappingStartEvent else []
                lines, key, merged, anchor = [], None, None, event.anchor
                self._places[id(holder)] = holder, lines
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value = holder
                for defaults in merged or ():
                    value.update({name: each for name, each in defaults.items() if name not in value})
                if anchor:
                    self._anchors[anchor] = value
                holder, lines, key, merged, anchor, line = stack.pop()
            elif kind is yaml.AliasEvent:
                value = self._alias(event.anchor, line, len(stack))
            else:
                continue
            if type(holder) is list:
                holder.append(value)
                lines.append(line)
            elif key is None:
                raise Invalid(Problem("a key must be plain text", self.name, line, "Put text with braces in quotes."))
            elif key is _MERGE:
                merged, key = self._mappings_to_merge(value, line), None
            else:
                holder[key], key = value, None
        return documents

    def _mappings_to_merge(self, value: Json, line: int) -> list[dict[str, Json]]:
        mappings = listed(value)
        if not all(isinstance(each, dict) for each in mappings):
            raise Invalid(Problem("`<<` takes a mapping or a list of them", self.name, line, "Try `<<: *name`."))
        return mappings

    def _resolve(self, text: str, line: int) -> Json:
        """The value of a scalar that has no quotes."""
        if text in _WORDS:
            return _WORDS[text]
        if not (found := NUMBER.fullmatch(text)):
            return text
        try:
            if found["int"]:
                return int(text)
            if math.isfinite(number := float(text)):
                return number
        except ValueError:
            pass
        if found["int"] or found["float"]:
            # Too large for a number, so it is a code such as the short hash 1234e567.
            return text
        self._add_problem(f"{text} is not a number that JSON can hold", line, _QUOTE)
        return text

    def _alias(self, anchor: str, line: int, depth: int) -> Json:
        if anchor not in self._anchors:
            raise Invalid(Problem(f"*{one_line(anchor)} refers to no complete value above it", self.name, line, _QUOTE))
        size, height = self._measure(self._anchors[anchor])
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            message = f"aliases expand to more than {MAX_ALIASED // MIB} MiB"
            raise Invalid(Problem(message, self.name, line, "Keep shared data in a file that `fixture` names."))
        if depth + height > MAX_DEPTH:
            raise Invalid(Problem(TOO_DEEP, self.name, line, FLATTEN))
        return self._anchors[anchor]

    def _measure(self, value: Json) -> tuple[int, int]:
        """The size and the depth that a value will have once its aliases are copied."""
        if not isinstance(value, dict | list):
            return VALUE_SIZE + (len(value) if isinstance(value, str) else 0), 0
        if id(value) not in self._measures:
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            measures = [self._measure(part) for part in parts]
            size = sum(size for size, _ in measures)
            height = max((height for _, height in measures), default=0)
            self._measures[id(value)] = VALUE_SIZE + size, height + 1
        return self._measures[id(value)]

    def _add_problem(self, message: str, line: int, advice: str) -> None:
        self.problems.append(Problem(message, self.name, line, advice))

    def _tag_error(self, tag: str, line: int) -> Invalid:
        shown = one_line(tag.replace("tag:yaml.org,2002:", "!!"))
        return Invalid(Problem(f"YAML tags such as {shown} are not read", self.name, line, _QUOTE))


def _repeated_key_advice(stack: Sequence[tuple[Json, ...]]) -> str:
    in_list = len(stack) > 1 and isinstance(stack[-1][0], list)
    return "Keep one of them." + (" If a new row starts here, begin it with `- `." if in_list else "")


def _copy_aliases(holder: Json, seen: set[int]) -> None:
    """Replace each list or mapping that was met before by a copy, so that changing one case cannot change another."""
    if not isinstance(holder, dict | list):
        return
    items = holder.items() if isinstance(holder, dict) else enumerate(holder)
    for key, value in items:
        if isinstance(value, dict | list):
            if id(value) in seen:
                value = holder[key] = value.copy()
            seen.add(id(value))
            _copy_aliases(value, seen)


def _syntax_problem(name: str, error: yaml.MarkedYAMLError) -> Problem:
    line = error.problem_mark.line + 1 if error.problem_mark else 0
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and can meet its own limit before we meet ours.
        return Problem(TOO_DEEP, name, line, FLATTEN)
    start = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context}, from line {start})" if error.context and start != line else ""
    advice = "Indent with spaces, and put text in quotes if it holds `: ` or starts with a sign such as * @ % { [."
    return Problem(f"this is not valid YAML: {error.problem}{context}", name, line, advice)
