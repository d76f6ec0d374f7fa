"""What a model needs to know of a tool, from its signature and docstring."""

import inspect
from collections.abc import Callable, Mapping
from math import isfinite
from typing import Annotated, Any, get_args, get_origin

import msgspec

from ..core.signatures import signature
from ..core.text import one_line
from ..core.values import Json, plain

_PARAMETER_KEYS = ("parameters", "input_schema", "inputSchema")


def read_schema(given: Mapping[str, Json]) -> dict[str, Json]:
    """`parameters`, and `name` and `description` if it has them, from a JSON Schema or a tool's definition.

    Raises `ValueError` if it is neither.
    """
    written = plain(given)
    if isinstance(written, dict):
        written = written.get("function", written)
    if isinstance(written, dict):
        if written.get("type") == "object" or "properties" in written:
            parameters, labels = written, ["description"]
        else:
            absent: Json = {"type": "object", "properties": {}} if "name" in written else None
            parameters = next((written[key] for key in _PARAMETER_KEYS if key in written), absent)
            labels = ["name", "description"]
        if isinstance(parameters, dict):
            return {key: written[key] for key in labels if written.get(key)} | {
                "parameters": {"type": "object"} | parameters
            }
    raise ValueError(
        'a schema is {"type": "object", "properties": ...}, or a definition with "name" and "parameters"; '
        f"found {one_line(repr(given), 80)}"
    )


def type_schema(annotation: Any) -> dict[str, Json]:
    """The JSON Schema of one type."""
    definitions: dict[str, Json] = {}
    schema = _annotation_schema(annotation, {}, definitions)
    if "$ref" in schema and len(definitions) == 1:
        return dict(*definitions.values())
    return schema | {"$defs": definitions} if definitions else schema


def tool_schema(function: Callable[..., Any]) -> dict[str, Json]:
    """Return `name`, `description` and `parameters` (a JSON Schema).

    Parameters are described by a Google, NumPy or Sphinx docstring, or by `Annotated[T, "text"]`. One whose annotation
    has no JSON form, or that has none, takes any value. What the function's `given_schema` says comes first.
    """
    from docstring_parser import parse

    docstring = parse(inspect.getdoc(function) or "")
    described = {parameter.arg_name: parameter.description for parameter in docstring.params}
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    definitions: dict[str, Json] = {}
    schema: dict[str, Json] = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    for name, parameter in signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            schema["additionalProperties"] = True
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            schema["properties"][name] = field = _annotation_schema(parameter.annotation, namespace, definitions)
            if described.get(name):
                field["description"] = described[name]
            if (default := parameter.default) is parameter.empty:
                schema["required"].append(name)
            elif isinstance(default, str | int) or (isinstance(default, float) and isfinite(default)):
                field["default"] = plain(default)
    if definitions:
        schema["$defs"] = definitions
    description = (docstring.description or "").strip()
    if docstring.returns and docstring.returns.description:
        description = f"{description}\n\nReturns: {docstring.returns.description}".strip()
    derived = {"name": function.__name__, "description": description, "parameters": _with_items(schema)}
    return derived | dict(plain(getattr(function, "given_schema", None) or {}))


def _with_items(schema: Json) -> Json:
    """OpenAI refuses an array with no schema for its items, which is what a bare `list` or a tuple gives."""
    if isinstance(schema, list):
        return list(map(_with_items, schema))
    if not isinstance(schema, dict):
        return schema
    completed = {key: _with_items(value) for key, value in schema.items()}
    if schema.get("type") == "array" and not schema.get("items"):
        completed["items"] = {}
    return completed


def _annotation_schema(annotation: Any, namespace: dict[str, Any], definitions: dict[str, Json]) -> dict[str, Json]:
    """References start at the root of the tool's schema, so what they point to is moved to `definitions`."""

    def hoisted(schema: dict[str, Json]) -> dict[str, Json]:
        definitions.update(schema.pop("$defs", {}))
        return schema

    def of_pydantic(model: Any) -> dict[str, Json]:
        return hoisted(model.model_json_schema())

    try:
        if isinstance(annotation, str):
            annotation = eval(annotation, namespace)
        schema = hoisted(msgspec.json.schema(annotation, schema_hook=of_pydantic))
    except (NameError, AttributeError, SyntaxError, TypeError):
        return {}
    if get_origin(annotation) is Annotated:
        for note in get_args(annotation)[1:]:
            if isinstance(note, str):
                schema["description"] = note
    return schema
