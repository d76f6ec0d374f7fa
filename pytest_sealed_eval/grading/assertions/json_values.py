"""Assertions on the JSON in an answer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from ...core.case import Assertion
from ...core.text import one_line
from ...core.values import Json, encode
from ..verifier import quoted, same
from .patterns import search
from .texts import as_verifier, searched, text_of
from .types import Observation, Undecided

_MOST_STARTS = 200
"""Reading from each of more opening braces than this, in vain, would take too long."""
_LONGEST_LENIENT = 100_000
_TEXT_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|(?<!\w)'[^'\n]*')|//""")


def _refuse(constant: str) -> None:
    raise ValueError(f"JSON has no {constant}")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def equals(assertion: Assertion, answer: Json) -> Observation:
    """The answer is the same JSON value. Compared verbatim, it may not stand in a code fence."""
    if "compare" not in assertion.options:
        return as_verifier(assertion, answer)
    return any(same(value, assertion.value) for value in _whole(answer)), ""


def is_json(assertion: Assertion, answer: Json) -> Observation:
    """The whole answer is JSON, and fits the schema if there is one."""
    return _any_fits(assertion.value, _whole(answer))


def contains_json(assertion: Assertion, answer: Json) -> Observation:
    """Some JSON object in the answer fits the schema, if there is one. Objects inside it are not looked at."""
    text = text_of(searched(assertion, answer))
    return _any_fits(assertion.value, _objects(text, assertion.options.get("lenient", False)))


def validate_schema(assertion: Assertion) -> None:
    """Raises `ValueError` unless the schema is well formed and can be checked in full, with nothing fetched."""
    if assertion.value is not None:
        _validator(encode(assertion.value))


def may_hang(assertion: Assertion) -> bool:
    """YAML can be slow to read, and jsonschema uses `re` for names of properties and under an inner `$schema`."""
    schema = assertion.value or {}
    inner = encode({key: value for key, value in schema.items() if key != "$schema"})
    return "lenient" in assertion.options or b'"patternProperties"' in inner or b'"$schema"' in inner


def _whole(answer: Json) -> Iterator[Json]:
    with suppress(ValueError, RecursionError):
        yield _DECODER.decode(text_of(answer))


def _objects(text: str, lenient: bool) -> Iterator[Json]:
    end, in_vain = 0, 0
    for start in re.finditer(r"\{" if lenient else r'\{(?=\s*["}])', text):
        if start.start() < end:
            continue
        try:
            value, end = (_decode_leniently if lenient else _DECODER.raw_decode)(text, start.start())
        except (ValueError, RecursionError):
            if (in_vain := in_vain + 1) > _MOST_STARTS:
                raise AssertionError(
                    f"over {_MOST_STARTS} braces in the answer open no JSON, so it was not read"
                ) from None
        else:
            yield value


def _decode_leniently(text: str, start: int) -> tuple[Json, int]:
    """Up to the matching brace, as YAML with `//` comments. Braces that are left open are closed."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            return {str(key): value for key, value in self.construct_pairs(node, deep)}

    piece, depth = text[start : start + _LONGEST_LENIENT], 0
    for brace in re.finditer("[{}]", piece):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            piece = piece[: brace.end()]
            break
    if piece == "{":
        raise ValueError("nothing follows the brace")
    closed = piece + "}" * depth
    with suppress(ValueError):
        return _DECODER.decode(closed), start + len(piece)
    try:
        value = yaml.load(_TEXT_OR_COMMENT.sub(lambda found: found[1] or "#", closed).replace("\t", " "), Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None
    return value, start + len(piece)


def _any_fits(schema: Json, values: Iterator[Json]) -> Observation:
    found = ""
    for value in values:
        try:
            error = next(_validator(encode(schema)).iter_errors(value), None) if schema else None
        except RecursionError:
            raise Undecided("the answer is nested too deeply for its schema, or the schema refers to itself") from None
        if error is None:
            return True, ""
        found = f"at {error.json_path}, {one_line(error.message, 200)}"
    return False, found


@lru_cache(maxsize=256)
def _validator(encoded: bytes) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    def pattern(validator: Any, wanted: str, value: Json, schema: Json) -> Iterator[ValidationError]:
        if isinstance(value, str) and not search(wanted, value, "json_schema"):
            yield ValidationError(f"{quoted(value)} does not match {quoted(wanted)}")

    schema = msgspec.json.decode(encoded)
    draft: Any = validators.validator_for(schema, Draft202012Validator)
    try:
        draft.check_schema(schema, format_checker=None)
    except SchemaError as error:
        raise ValueError(f"its schema is malformed at {error.json_path}: {one_line(error.message, 200)}") from None
    # The latest draft knows the most formats.
    formats = Draft202012Validator.FORMAT_CHECKER
    root = Resource.from_contents(schema, DRAFT202012)
    # An empty registry fetches nothing, where the default one would.
    registry: Any = Registry()
    _require_checkable(root, registry.resolver_with_root(root), formats.checkers)
    # With `$schema`, a reference to the root would go back to the draft's own way of matching patterns.
    unmarked = {key: value for key, value in schema.items() if key != "$schema"}
    timed: Any = validators.extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]
    return timed(unmarked, registry=registry, format_checker=formats)


def _require_checkable(resource: Any, resolver: Any, formats: Any) -> None:
    from referencing.exceptions import Unresolvable

    schema = resource.contents if isinstance(resource.contents, dict) else {}
    try:
        resolver.lookup(schema.get("$ref", "#"))
    except Unresolvable:
        raise ValueError(f"its schema does not hold the `$ref` {quoted(schema['$ref'])}, and none is fetched") from None
    if "format" in schema and schema["format"] not in formats:
        advice = "For the standard ones, pip install 'jsonschema[format-nongpl]'"
        raise ValueError(f"nothing checks the format {quoted(schema['format'])}. {advice}")
    search(schema.get("pattern", ""), "", "json_schema")
    for inner in resource.subresources():
        _require_checkable(inner, resolver.in_subresource(inner), formats)
