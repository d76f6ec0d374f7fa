"""Values in promptfoo's files: references to other files, and templates. None is ever evaluated."""

import re
from collections.abc import Callable
from contextlib import suppress
from glob import glob
from pathlib import Path

from ....core.dotted import find
from ....core.errors import SealedError
from ....core.values import Json, as_text, listed
from ....suite.formats.documents import DOCUMENT_SUFFIXES, parse_document
from ....suite.formats.limits import decode
from ....suite.formats.rows import read_file
from .types import NotCarried

FILE = "file://"
SCRIPT = re.compile(r"\.(py|[cm]?[jt]s)(:[\w.]+)?$|^package:")
_VARIABLE = re.compile(r"\{\{\s*((?!env\b|(?:true|false|none|null)\b)[A-Za-z_]\w*(?:\.\w+)*)\s*\}\}")
_TEMPLATE = re.compile(r"\{[{%#]")


def items_of(value: Json) -> list[Json]:
    """A list as it is, null as an empty one, and any other value as a list of one."""
    return [] if value is None else listed(value)


def is_file(value: Json) -> bool:
    """Whether the value stands for a file's content."""
    return isinstance(value, str) and value.startswith(FILE)


def files(reference: str, folder: Path) -> list[Path]:
    """The data files that a name or a glob matches. Raises `NotCarried` if there is none."""
    name = reference.removeprefix(FILE)
    if "://" in name:
        raise NotCarried(f"{name} is not fetched: save it as a file")
    if SCRIPT.search(name):
        raise NotCarried(f"{name} is code, which an import does not run")
    paths = [folder / match for match in sorted(glob(name, root_dir=folder, recursive=True))]
    if not (paths := [path for path in paths if path.is_file()]):
        raise NotCarried(f"there is no file {name}")
    return paths


def read_text(path: Path) -> str:
    """Raises `NotCarried` for a file that is no text."""
    try:
        if path.suffix.lower() != ".pdf":
            return decode(path.name, read_file(path))
    except SealedError:
        pass
    raise NotCarried(f"{path.name} cannot be read as text")


def read_data(path: Path) -> Json:
    """A YAML or JSON file, with its `$ref`s followed. Raises `NotCarried`."""
    document = _parse(path)
    return _followed(document, document, path, ())


def read_value(reference: str, folder: Path) -> Json:
    """What one file holds: data, or text without the white space around it."""
    path, *more = files(reference, folder)
    if more:
        raise NotCarried(f"{reference} matches several files")
    return _parse(path) if path.suffix in DOCUMENT_SUFFIXES else read_text(path).strip()


def _parse(path: Path) -> Json:
    try:
        return parse_document(path.name, read_file(path)).value
    except SealedError as error:
        raise NotCarried(str(error)) from None


def _followed(value: Json, document: Json, path: Path, trail: tuple[str, ...]) -> Json:
    """A `$ref` that leads nowhere or in a circle stays. It may be a schema's own, and is refused elsewhere."""
    if isinstance(value, list):
        return [_followed(each, document, path, trail) for each in value]
    if not isinstance(value, dict):
        return value
    mapping = {key: _followed(each, document, path, trail) for key, each in value.items()}
    if isinstance(reference := value.get("$ref"), str) and reference not in trail:
        name, _, pointer = reference.partition("#")
        with suppress(NotCarried, LookupError, TypeError, ValueError):
            path = files(name, path.parent)[0] if name else path
            target = document = _parse(path) if name else document
            for key in pointer.split("/")[1:]:
                target = target[int(key) if isinstance(target, list) else key.replace("~1", "/").replace("~0", "~")]
            target = _followed(target, document, path, (*trail, reference))
            del mapping["$ref"]
            return target | mapping if mapping and isinstance(target, dict) else target
    return mapping


def as_javascript(value: Json) -> str:
    """The text that JavaScript makes of a value."""
    if isinstance(value, list):
        return ",".join("" if each is None else as_javascript(each) for each in value)
    if isinstance(value, dict):
        raise NotCarried("a mapping stands where text is needed")
    if isinstance(value, float) and "e" in repr(value):
        raise NotCarried(f"JavaScript spells {value} in its own way: write it as text")
    return repr(value).removesuffix(".0") if isinstance(value, float) else as_text(value)


def substitute(template: str, value_of: Callable[[str], str], plain: Callable[[str], str] = str) -> str:
    """Replace each `{{name}}` and `{{name.field}}`. Raises `NotCarried` if the template does anything more."""
    parts = _VARIABLE.split(template)
    if any(map(_TEMPLATE.search, parts[::2])):
        raise NotCarried("a template does more than name a variable")
    return "".join(value_of(part) if position % 2 else plain(part) for position, part in enumerate(parts))


def render(template: str, variables: dict[str, Json]) -> str:
    """The template with its variables filled in. One that the test does not have is empty, as it is there."""

    def value_of(name: str) -> str:
        found = find(variables, name)
        if not found and "." in name:
            raise NotCarried(f"a template names {name}, which is no field of a variable")
        return "" if not found or found[1] is None else as_javascript(found[1])

    return substitute(template, value_of)
