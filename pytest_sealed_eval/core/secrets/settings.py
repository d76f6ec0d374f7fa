"""The named texts in a file of settings or a module, as its language's own parser reads them."""

import ast
import json
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Setting(NamedTuple):
    """A text with its name, which the items of a list share. `section` is the name of the mapping that holds it."""

    section: str
    name: str
    text: str
    is_listed: bool = False


def parsed_settings(text: str, suffix: str) -> list[Setting]:
    """Empty if files with this suffix have no parser, or if it refuses the text."""
    if suffix not in _PARSERS:
        return []
    try:
        return list(_walk(_PARSERS[suffix](text), "", "", set()))
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return []


def _walk(
    value: Any, section: str, name: str, seen: set[tuple[int, str]], is_listed: bool = False
) -> Iterator[Setting]:
    if isinstance(value, str):
        yield Setting(section, name, value, is_listed)
    elif isinstance(value, list | dict) and (id(value), name) not in seen:
        seen.add((id(value), name))  # YAML's aliases can repeat a part any number of times.
        if isinstance(value, list):
            for item in value:
                yield from _walk(item, section, name, seen, is_listed=True)
        else:
            for key, item in value.items():
                yield from _walk(item, name, str(key), seen)


def _yaml(text: str) -> Any:
    import yaml

    try:
        return list(yaml.load_all(text, yaml.BaseLoader))  # It takes any tag, and builds only text, lists and mappings.
    except yaml.YAMLError as error:
        raise ValueError from error


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _ini(text: str) -> Any:
    import configparser

    parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(f"[DEFAULT]\n{text}")
    except (configparser.Error, AttributeError) as error:  # The latter if a name with no value has a second line.
        raise ValueError from error
    return {name: dict(section) for name, section in parser.items()}


def _python(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    named: list[Any] = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                named += [{_name_of(target): _literal(value)} for target in targets]
            case ast.AnnAssign(target, _, value):
                named.append({_name_of(target): _literal(value)})
            case ast.keyword(name, value):
                named.append({name: _literal(value)})
            case ast.Dict():
                named.append(_literal(node))
    return named


def _name_of(target: ast.expr) -> str:
    match target:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return name
    return ""


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(bytes(value)):
            return repr(value)[2:-1]
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return list(map(_literal, items))
        case ast.Dict(keys, values):
            return {str(_literal(key)): _literal(value) for key, value in zip(keys, values, strict=True)}
    return None


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": json.loads,
    ".toml": _toml,
    ".py": _python,
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".ini", ".cfg", ".conf", ".cnf", ".properties"), _ini),
}
