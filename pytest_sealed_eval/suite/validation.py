"""Checking a value against the shape of its file, in words that a user can act on."""

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from ..core.errors import Invalid, did_you_mean, shown
from ..core.text import one_line
from ..core.values import Json, JsonPath
from .formats.documents import parse_document
from .formats.limits import capped
from .json_schema import Schema, json_schema

if TYPE_CHECKING:
    from jsonschema import ValidationError


_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
}
_BOUNDS = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above", "exclusiveMaximum": "below"}
LEFTOVER = "port_or_delete"
"""The key by which an import stops a suite from being sealed while a part of its source is missing."""
_SYNONYMS = {"question": "input", "prompt": "input", "target": "expected", "answer": "expected", "name": "id"}


class Fault(NamedTuple):
    """What is wrong at `path` inside a value."""

    path: JsonPath
    message: str
    advice: str = ""


class Validator:
    """Checks values against `shape`, a struct or another type that `json_schema` takes.

    Making one imports jsonschema, which is slow, so sealed bytes are read without one.
    """

    def __init__(self, shape: object) -> None:
        from jsonschema import Draft202012Validator, FormatChecker

        formats = FormatChecker(())
        formats.checks("date", raises=msgspec.ValidationError)(_check_date)
        self._validator = Draft202012Validator(json_schema(shape), format_checker=formats)

    def faults(self, value: Json) -> list[Fault]:
        """Everything that is wrong with `value`. The list is empty if it fits."""
        return [fault for error in self._validator.iter_errors(value) for fault in _explain(error)]


def read_document(name: str, data: bytes, shape: object = None) -> Json:
    """The value in a YAML or JSON file. Raises `Invalid`, with lines, if it is malformed or does not fit `shape`."""
    try:
        source = parse_document(name, data)
    except Invalid as error:
        raise capped(list(error.problems)) from None
    if shape is not None and (faults := Validator(shape).faults(source.value)):
        raise capped([source.problem(*fault) for fault in faults])
    return source.value


def _check_date(value: object) -> bool:
    # What is not text is reported for its type.
    if isinstance(value, str):
        msgspec.convert(value, date)
    return True


def _explain(error: "ValidationError") -> Iterator[Fault]:
    path = tuple(error.absolute_path)
    found: Json = error.instance
    schema: Json = error.schema
    if error.validator == "additionalProperties":
        yield from _unknown_keys(path, found, schema)
    elif error.validator == "required":
        yield from _missing_keys(path, found, schema)
    elif error.validator == "format":
        yield Fault(path, f"`{path[-1]}` must be a date, not {shown(found)}", "Write it as year-month-day: 2027-03-01.")
    elif error.validator == "anyOf" and (errors := _errors_of_intended_option(error)):
        for each in errors:
            yield from _explain(each)
    else:
        complaint, advice = _complaint(error, found, schema)
        yield Fault(path, f"{_subject(path)} {complaint}", advice)


def _complaint(error: "ValidationError", found: Json, schema: Schema) -> tuple[str, str]:
    """The rest of a sentence about a value that breaks one rule, and advice."""
    rule: Json = error.validator_value
    description = schema.get("description", "")
    match str(error.validator):
        case "type":
            allowed = [rule] if isinstance(rule, str) else rule
            names = [name for kind, name in _TYPE_NAMES.items() if kind in allowed]
            needs_quotes = "string" in allowed and isinstance(found, int | float)
            advice = f"Put it in quotes. {description}" if needs_quotes else description
            return f"must be {' or '.join(names)}, not {shown(found)}", advice
        case "enum":
            words = [word for word in rule if isinstance(word, str)]
            advice = did_you_mean(found, words) if isinstance(found, str) else ""
            return f"must be one of {', '.join(words)}, not {shown(found)}", advice or description
        case bound if bound in _BOUNDS:
            return f"must be {_BOUNDS[bound]} {rule}, not {shown(found)}", description
        case "minLength" | "minItems" | "minProperties" if not found:
            return "is empty", description
        case "anyOf" | "pattern" | "const":
            return f"cannot be {shown(found)}", description
    return f"is not valid: {one_line(error.message, 200)}", description


def _unknown_keys(path: JsonPath, found: dict[str, Json], schema: Schema) -> Iterator[Fault]:
    known = schema["properties"]
    for key, value in found.items():
        if key == LEFTOVER:
            advice = "Write what it describes as an assertion or a check, or do without. Then delete it."
            yield Fault((*path, key), f"an import left `{LEFTOVER}` here, for what it could not carry over", advice)
        elif key not in known:
            advice = _key_advice(key, known)
            if value is None:
                advice += " Between braces, text that holds a comma needs quotes."
            yield Fault((*path, key), f"unknown key {shown(key)}{_within(path)}", advice)


def _key_advice(key: str, known: dict[str, Schema]) -> str:
    synonym = _SYNONYMS.get(key, key)
    parents = [f"`{name}`" for name, inner in known.items() if key in inner.get("properties", ())]
    if parents and synonym not in known:
        return f"Indent it under {' or '.join(parents)}."
    return did_you_mean(synonym, known) or f"The keys are: {', '.join(known)}."


def _missing_keys(path: JsonPath, found: dict[str, Json], schema: Schema) -> Iterator[Fault]:
    known = schema["properties"]
    unknown = [key for key in found if key not in known]
    for key in schema["required"]:
        # A misspelt key is reported once, as unknown.
        if key not in found and not did_you_mean(key, unknown):
            advice = f"Add it. {known[key].get('description', '')}".strip()
            yield Fault(path, f"`{key}` is missing{_within(path)}", advice)


def _errors_of_intended_option(error: "ValidationError") -> list["ValidationError"]:
    """The errors of the only option of an `anyOf` that is about this kind of value, if there is one."""
    by_option: dict[str | int, list[ValidationError]] = {}
    for each in error.context or ():
        by_option.setdefault(each.relative_schema_path[0], []).append(each)
    fitting = [errors for errors in by_option.values() if not any(map(_is_about_another_kind, errors))]
    return fitting[0] if len(fitting) == 1 else []


def _is_about_another_kind(error: "ValidationError") -> bool:
    return error.validator in ("type", "const") and not error.relative_path


def _dotted_keys(path: JsonPath) -> str:
    return one_line(".".join(key for key in path if isinstance(key, str)))


def _subject(path: JsonPath) -> str:
    if not (keys := _dotted_keys(path)):
        return "this"
    return f"an item of `{keys}`" if isinstance(path[-1], int) else f"`{keys}`"


def _within(path: JsonPath) -> str:
    keys = _dotted_keys(path)
    return f" in `{keys}`" if keys else ""
