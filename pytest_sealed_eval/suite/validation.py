"""Checking a value against the JSON Schemas that ship in the package, in words that a user can act on."""

import json
from collections.abc import Iterator
from datetime import date
from pathlib import Path as FilePath
from typing import Any, NamedTuple

import msgspec

from ..core.errors import Invalid, did_you_mean, shown
from ..core.state import Path
from ..core.text import one_line
from ..core.values import Json
from .formats.documents import parse_document
from .formats.limits import capped

SCHEMAS = FilePath(__file__).with_name("schemas")

_KINDS = {
    "string": "text",
    "object": "a mapping",
    "array": "a list",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "nothing",
}
_BOUNDS = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above", "exclusiveMaximum": "below"}
_OTHER_WORDS = {"question": "input", "prompt": "input", "target": "expected", "answer": "expected", "name": "id"}


class Fault(NamedTuple):
    """What is wrong at `path` inside a value."""

    path: Path
    message: str
    advice: str = ""


class Validator:
    """Checks values against `schemas/<name>.json`, or with `rows` against the schema of that list's items."""

    def __init__(self, name: str, rows: bool = False) -> None:
        from jsonschema import Draft202012Validator
        from referencing import Registry, Resource

        schema = _schema(f"{name}.json")
        # A registry of our own keeps jsonschema from fetching a reference over the network.
        registry: Any = Registry().with_resource("attempt.json", Resource.from_contents(_schema("attempt.json")))
        self._validator = Draft202012Validator(schema["items"] if rows else schema, registry=registry)

    def faults(self, value: Json) -> list[Fault]:
        return [fault for error in self._validator.iter_errors(value) for fault in _explain(error)]


def _schema(file: str) -> Json:
    return json.loads((SCHEMAS / file).read_bytes())


def read_document(name: str, data: bytes, schema: str | None = None) -> Json:
    """The value in a file. Raises `Invalid`, with lines, if it is malformed or does not fit `schemas/<schema>.json`."""
    try:
        source = parse_document(name, data)
    except Invalid as error:
        raise capped(list(error.problems)) from None
    if schema and (faults := Validator(schema).faults(source.value)):
        raise capped([source.problem(*fault) for fault in faults])
    return source.value


def date_faults(path: Path, value: Json) -> Iterator[Fault]:
    try:
        msgspec.convert(value, date)
    except msgspec.ValidationError:
        yield Fault(path, f"`{path[-1]}` must be a date, not {shown(value)}", "Write it as year-month-day: 2027-03-01.")


def _explain(error: Any) -> Iterator[Fault]:
    path, rule, found, schema = tuple(error.absolute_path), error.validator_value, error.instance, error.schema
    keys = one_line(".".join(key for key in path if isinstance(key, str)))
    subject = ("an item of " if path and isinstance(path[-1], int) else "") + f"`{keys}`" if keys else "this"
    within = f" in `{keys}`" if keys else ""
    about = schema.get("description", "")
    match error.validator:
        case "additionalProperties":
            known = schema.get("properties", {})
            for key in found:
                if key not in known:
                    advice = _key_advice(key, known)
                    if found[key] is None:
                        advice += " Between braces, text that holds a comma needs quotes."
                    yield Fault((*path, key), f"unknown key {shown(key)}{within}", advice)
        case "required":
            strangers = [key for key in found if key not in schema.get("properties", found)]
            for key in rule:
                # A misspelt key is reported once, as unknown.
                if key not in found and not did_you_mean(key, strangers):
                    about = schema.get("properties", {}).get(key, {}).get("description", "")
                    yield Fault(path, f"`{key}` is missing{within}", f"Add it. {about}".strip())
        case "type":
            kinds = [_KINDS[kind] for kind in ([rule] if isinstance(rule, str) else rule) if kind != "null"]
            quote = "Put it in quotes. " if "text" in kinds and isinstance(found, int | float) else ""
            yield Fault(path, f"{subject} must be {' or '.join(kinds)}, not {shown(found)}", quote + about)
        case "enum":
            words = [word for word in rule if isinstance(word, str)]
            advice = did_you_mean(found, words) if isinstance(found, str) else ""
            yield Fault(path, f"{subject} must be one of {', '.join(words)}, not {shown(found)}", advice or about)
        case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
            yield Fault(path, f"{subject} must be {_BOUNDS[error.validator]} {rule}, not {shown(found)}", about)
        case "minLength" | "minItems" | "minProperties" if not found:
            yield Fault(path, f"{subject} is empty", about)
        case "anyOf" | "oneOf" if meant := _meant(error):
            for each in meant:
                yield from _explain(each)
        case "anyOf" | "oneOf" | "pattern" | "const":
            yield Fault(path, f"{subject} cannot be {shown(found)}", about)
        case _:
            yield Fault(path, f"{subject}: {one_line(error.message, 200)}", about)


def _key_advice(key: str, known: dict[str, Json]) -> str:
    if parents := [f"`{name}`" for name, inner in known.items() if key in inner.get("properties", ())]:
        return f"Indent it under {' or '.join(parents)}."
    return did_you_mean(_OTHER_WORDS.get(key, key), known) or f"The keys are: {', '.join(known)}."


def _meant(error: Any) -> list[Any]:
    """The errors of the only alternative that is about this kind of value, if there is one."""
    branches: dict[int, list[Any]] = {}
    for each in error.context:
        branches.setdefault(each.relative_schema_path[0], []).append(each)
    fitting = [
        errors
        for errors in branches.values()
        if not any(each.validator in ("type", "const") and not each.relative_path for each in errors)
    ]
    return fitting[0] if len(fitting) == 1 else []
