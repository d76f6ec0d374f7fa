"""The JSON Schema of a file that users write, made from the structs that describe it.

Descriptions and limits come from `msgspec.Meta`. Three rules differ from msgspec's own schemas:

- a struct refuses unknown keys;
- `X | None = None` is a key that may be left out, but not be null. With any other default, null is accepted;
- a struct's docstring is for readers of the code, and is left out.
"""

from pathlib import Path

import msgspec

from ..core.values import Json

SCHEMAS = Path(__file__).with_name("schemas")
"""The folder of the published schemas."""

Schema = dict[str, Json]

_NULL = {"type": "null"}
_EMPTY_DEFAULTS: tuple[Json, ...] = (None, "", (), [], {})


def json_schema(shape: object) -> Schema:
    """The schema of a type that does not refer to itself. It has no `$ref`, so it stands alone."""
    (root,), structs = msgspec.json.schema_components([shape], ref_template="{name}")
    return _rewrite(root, structs)


def _rewrite(schema: Schema, structs: dict[str, Schema]) -> Schema:
    schema = dict(schema)
    is_optional = schema.get("default", ...) is None
    if schema.get("default") in _EMPTY_DEFAULTS:
        schema.pop("default", None)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            schema[keyword] = _rewrite(schema[keyword], structs)
    if len(schema.get("enum", ())) == 1:
        (schema["const"],) = schema.pop("enum")
    if name := schema.pop("$ref", None):
        return _struct(structs[name], structs) | schema
    if options := schema.pop("anyOf", None):
        kept = [_rewrite(option, structs) for option in options if not (is_optional and option == _NULL)]
        return _union(kept) | schema
    return schema


def _struct(struct: Schema, structs: dict[str, Schema]) -> Schema:
    properties = {key: _rewrite(field, structs) for key, field in struct["properties"].items()}
    required = {"required": struct["required"]} if struct["required"] else {}
    return {"type": "object", "properties": properties, "additionalProperties": False, **required}


def _union(options: list[Schema]) -> Schema:
    """Options of different JSON types become one schema, since each of their keywords bears on one type only."""
    if {"type": "number"} in options:
        options = [option for option in options if option.get("type") != "integer"]
    if len(options) == 1:
        return options[0]
    types = [option.get("type") for option in options]
    if not all(isinstance(each, str) for each in types) or {"integer", "number"} <= set(types):
        return {"anyOf": options}
    keywords = {keyword: rule for option in options for keyword, rule in option.items()}
    return keywords | {"type": types}
