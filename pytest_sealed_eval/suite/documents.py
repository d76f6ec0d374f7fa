"""One YAML or JSON file as one value."""

from ..core.errors import Invalid
from ..core.values import Json
from .formats.json import JsonFile
from .formats.limits import capped, decode
from .formats.source import ParsedFile
from .formats.yaml import YamlFile
from .validation import Validator


def parse_document(name: str, data: bytes, checked: bool = False) -> ParsedFile:
    """Read a `.json` file as JSON and any other as YAML. Raises `Invalid`."""
    text = decode(name, data)
    return JsonFile(name, text, checked) if name.lower().endswith(".json") else YamlFile(name, text)


def read_document(name: str, data: bytes, schema: str | None = None) -> Json:
    """The value in a file. Raises `Invalid`, with lines, if it is malformed or does not fit `schemas/<schema>.json`."""
    try:
        source = parse_document(name, data)
    except Invalid as error:
        raise capped(list(error.problems)) from None
    if schema and (faults := Validator(schema).faults(source.value)):
        raise capped([source.problem(*fault) for fault in faults])
    return source.value
