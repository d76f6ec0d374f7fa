"""The defaults that a request's schemas give a tool's arguments."""

from collections.abc import Callable, Iterator

from ...core.values import Json
from .fields import at, object_at, objects_at, text_at
from .types import JsonObject

_SCHEMA_FIELDS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
_GROUP_FIELDS = ("tools", "functions", "functionDeclarations", "function_declarations")
_DEEPEST = 30


def schema_of(holder: Json, name: str) -> JsonObject:
    """That of the parameters of the tool `name`, in a request's body. Empty if there is none."""
    for tool in (each for field in _GROUP_FIELDS for each in objects_at(holder, field)):
        declared = object_at(tool, "function") or tool
        if declared.get("name") == name:
            return next(filter(None, (object_at(declared, field) for field in _SCHEMA_FIELDS)), {})
        if found := schema_of(tool, name):
            return found
    return {}


def with_defaults(arguments: JsonObject, schema: JsonObject) -> JsonObject:
    """The arguments with each default other than null that was left out, at any depth."""
    return _rewritten(arguments, schema, lambda sent, defaults: defaults | sent)


def without_defaults(arguments: JsonObject, schema: JsonObject) -> JsonObject:
    """The arguments without the fields that have such a default, at any depth."""
    return _rewritten(
        arguments, schema, lambda sent, defaults: dict(field for field in sent.items() if field not in defaults.items())
    )


def _rewritten(
    arguments: JsonObject, root: JsonObject, rewrite: Callable[[JsonObject, JsonObject], JsonObject]
) -> JsonObject:
    """`rewrite` is given each object, and the defaults of its fields."""

    def visit(value: Json, schemas: list[JsonObject], depth: int) -> Json:
        if not isinstance(value, dict | list) or not schemas or depth > _DEEPEST:
            return value
        seen: set[int] = set()
        parts = [part for schema in schemas for part in _parts(schema, value, root, seen)]
        if isinstance(value, list):
            return [visit(item, [object_at(part, "items") for part in parts], depth + 1) for item in value]
        fields = [field for part in parts for field in object_at(part, "properties").items()]
        defaults = {key: default for key, schema in fields if (default := at(schema, "default")) is not None}
        return rewrite({key: visit(item, _of_field(parts, key), depth + 1) for key, item in value.items()}, defaults)

    return object_at(visit(arguments, [root], 0))


def _of_field(parts: list[JsonObject], key: str) -> list[JsonObject]:
    found = (object_at(part, "properties", key) or object_at(part, "additionalProperties") for part in parts)
    return list(filter(None, found))


def _parts(schema: JsonObject, value: Json, root: JsonObject, seen: set[int]) -> Iterator[JsonObject]:
    """A schema and those that it refers to or is made of, but for the members of a union that `value` is not."""
    if not schema or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    members = (each for field in ("anyOf", "oneOf") for each in objects_at(schema, field))
    fitting = [each for each in members if _may_be(value, _target(each, root) or each)]
    for part in (_target(schema, root), *objects_at(schema, "allOf"), *fitting):
        yield from _parts(part, value, root, seen)


def _target(schema: JsonObject, root: JsonObject) -> JsonObject:
    reference = text_at(schema, "$ref")
    return object_at(root, *reference.split("/")[1:]) if reference else {}


def _may_be(value: Json, member: JsonObject) -> bool:
    sent = object_at(value)
    tags = {key: field["const"] for key, field in object_at(member, "properties").items() if at(field, "const")}
    required = member.get("required")
    has_required = not isinstance(required, list) or all(str(key) in sent for key in required)
    return has_required and all(sent.get(key, tag) == tag for key, tag in tags.items())
