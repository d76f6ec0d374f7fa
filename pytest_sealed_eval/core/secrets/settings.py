"""The named texts in a file of settings or a module, as its language's own parser reads them."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from .names import as_variable, ends_in_credential, is_key_of_data, names_data

_NAME = r"[\w.-]{1,80}"
_NAME_FIELD = r"(?i)(?:name|key|header|var|variable|env)$"
_VALUE_FIELD = r"(?i)(?:value|default)$"
_WRAPPERS = ("SecretStr", "SecretBytes", "Secret", "Field")
"""Calls whose first argument is the value itself."""


class Setting(NamedTuple):
    """A text with its name, which the items of a list share. `section` is the name of the mapping that holds it.

    `owner` is the nearest name of a credential above or beside the text, unless a name such as `id` stands between.
    """

    section: str
    name: str
    text: str
    is_listed: bool = False
    owner: str = ""


class _Parts(list[Any]):
    """What an expression such as a call is made from. None of it need be its value."""


def parsed_settings(text: str, suffix: str) -> list[Setting]:
    """Empty if files with this suffix have no parser, or if it refuses the text."""
    if suffix not in _PARSERS:
        return []
    try:
        return list(_walk(_PARSERS[suffix](text), Setting("", "", ""), set()))
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return []


def settings_tree(text: str, suffix: str) -> Any:
    """The mappings and lists of a file of settings, or the text itself if it cannot be parsed."""
    try:
        return _PARSERS[suffix](text)
    except (KeyError, ValueError, SyntaxError, RecursionError, MemoryError):
        return text


def _walk(value: Any, place: Setting, seen: set[tuple[int, str, bool]]) -> Iterator[Setting]:
    if isinstance(value, str):
        yield place._replace(text=value)
        return
    visit = (id(value), place.name, bool(place.owner))
    if not isinstance(value, list | dict) or visit in seen:
        return
    seen.add(visit)  # YAML's aliases can repeat a part any number of times.
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, Setting(place.name, str(key), "", owner=_owner(str(key), place.owner)), seen)
        yield from _named_values(value)
        return
    place = Setting("", "", "", owner=place.owner) if isinstance(value, _Parts) else place._replace(is_listed=True)
    for previous, item in pairwise([None, *value]):
        beside = _as_credential_name(previous) if isinstance(item, str) else ""
        yield from _walk(item, place._replace(owner=beside or place.owner), seen)


def _named_values(fields: dict[Any, Any]) -> Iterator[Setting]:
    """The value of a pair such as `{name: API_KEY, value: ...}`."""
    values = [item for key, item in fields.items() if isinstance(item, str) and re.search(_VALUE_FIELD, str(key))]
    names = (item for key, item in fields.items() if re.search(_NAME_FIELD, str(key)))
    if values and (name := next(filter(None, map(_as_credential_name, names)), "")):
        yield from (Setting("", name, value, owner=name) for value in values)


def _owner(name: str, outer: str) -> str:
    return _as_credential_name(name) or ("" if outer and names_data(as_variable(name)) else outer)


def _as_credential_name(text: object) -> str:
    """The text as the name of a variable if it names a credential, or else empty."""
    if not isinstance(text, str) or not re.fullmatch(_NAME, text):
        return ""
    name = as_variable(text.lstrip("-"))
    return name if ends_in_credential(name) and not is_key_of_data(name) else ""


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
                named += [each for target in targets for each in _assigned(target, value)]
            case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
                named += _assigned(target, value)
            case ast.keyword(name, value):
                named.append({name: _literal(value)})
            case ast.Dict():
                named.append(_literal(node))
            case ast.arguments():
                positional = zip(reversed(node.posonlyargs + node.args), reversed(node.defaults), strict=False)
                defaults = [*positional, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]
                named += [{parameter.arg: _literal(default)} for parameter, default in defaults]
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if _as_credential_name(name):
                returned = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
                named.append({name: _Parts(map(_literal, returned))})
            case ast.Call(_, arguments, keywords):
                texts = [each.value for each in arguments if isinstance(each, ast.Constant)]
                named.append(_Parts(texts))
                if name := next(filter(None, map(_as_credential_name, texts)), ""):
                    named += [{name: _literal(value)} for value in _values_among(keywords)]
    return named


def _assigned(target: ast.expr, value: ast.expr | None) -> list[dict[str, Any]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return [{_name_of(name): _literal(each)} for name, each in zip(target.elts, value.elts, strict=False)]
    return [{_name_of(target): _literal(value)}]


def _values_among(keywords: list[ast.keyword]) -> list[ast.expr]:
    return [each.value for each in keywords if each.arg in ("default", "value")]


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
        case ast.Call(function, arguments, keywords):
            wrapped = arguments[:1] if _name_of(function) in _WRAPPERS else []
            values = [each for each in (*wrapped, *_values_among(keywords)) if isinstance(each, ast.Constant)]
            return [*map(_literal, values), _parts(node)]
    return _parts(node) if node else None


def _parts(expression: ast.expr) -> _Parts:
    """Found without recursion, since a chain of operators or methods may be of any length."""
    parts = _Parts()
    pending: list[ast.AST] = [expression]
    while pending:
        match node := pending.pop():
            case ast.Constant() | ast.Dict():
                parts.append(_literal(node))
            case ast.keyword(name, value):
                parts.append({name: _parts(value)})
            case ast.Subscript(value):  # An index, like what is compared, only chooses the value.
                pending.append(value)
            case ast.Compare():
                pass
            case _:
                pending += reversed(list(ast.iter_child_nodes(node)))
    return parts


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": json.loads,
    ".toml": _toml,
    ".py": _python,
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".ini", ".cfg", ".conf", ".cnf", ".properties"), _ini),
}
