"""The tools that a request offers to a model, in whichever API."""

from collections.abc import Iterator

from ...core.values import Json
from .fields import object_at

_TOOL_FIELDS = ("tools", "functions", "toolConfig")
_SCHEMA_FIELDS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")


def tools_in(body: dict[str, Json]) -> dict[str, list[str]]:
    """The names of each tool's parameters, by its own."""
    return dict(_tools([body.get(name) for name in _TOOL_FIELDS]))


def _tools(offered: Json) -> Iterator[tuple[str, list[str]]]:
    """Each API nests its tools in its own way. One that a provider runs may have only a type."""
    if isinstance(offered, list):
        for each in offered:
            yield from _tools(each)
    elif isinstance(offered, dict) and isinstance(name := offered.get("name"), str):
        yield name, [parameter for field in _SCHEMA_FIELDS for parameter in object_at(offered, field, "properties")]
    elif isinstance(offered, dict) and offered:
        yield from list(_tools(list(offered.values()))) or [(str(offered.get("type") or next(iter(offered))), [])]
