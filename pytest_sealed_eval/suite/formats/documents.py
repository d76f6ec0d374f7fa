"""One YAML or JSON file as one value."""

from .json import JsonFile
from .limits import decode
from .parsed_file import ParsedFile
from .yaml import YamlFile

DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")


def parse_document(name: str, data: bytes, checked: bool = False) -> ParsedFile:
    """Read a `.json` file as JSON and any other as YAML. Raises `Invalid`.

    With `checked`, the same bytes are known to have been read without a problem before.
    """
    text = decode(name, data)
    return JsonFile(name, text, checked) if name.lower().endswith(".json") else YamlFile(name, text)
