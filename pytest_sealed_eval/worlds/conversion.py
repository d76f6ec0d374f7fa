"""From JSON to the type that an annotation names."""

import typing
from collections.abc import Mapping
from typing import Any

import msgspec

from ..core.values import Json


def evaluated(annotation: Any, namespace: dict[str, Any]) -> Any:
    """The type that an annotation stands for. `Any` if only a type checker knows its names."""

    def holder() -> None: ...

    holder.__annotations__ = {"value": annotation}
    try:
        return typing.get_type_hints(holder, namespace, include_extras=True)["value"]
    except (NameError, AttributeError, SyntaxError, TypeError):
        return Any


def classes_in(annotation: Any) -> list[type]:
    """The classes in a type whose values are more than JSON, such as a model, an enum, a date or a tuple."""
    origin = typing.get_origin(annotation)
    if parts := typing.get_args(annotation):
        inner = [each for part in parts for each in classes_in(part)]
        return [origin, *inner] if origin in (tuple, set, frozenset) else inner
    if not isinstance(annotation, type) or annotation in (Any, object, str, int, float, bool, list, type(None)):
        return []
    return [] if issubclass(annotation, Mapping) else [annotation]


def convert(value: Json, annotation: Any, *, strict: bool = False) -> Any:
    """`value` as that type. Raises `ValueError` if it does not fit, and `TypeError` if no JSON could.

    Unless `strict`, a number or a truth value may be written as text.
    """
    if any(hasattr(each, "__pydantic_validator__") for each in classes_in(annotation)):
        return _by_pydantic(value, annotation)
    try:
        return msgspec.convert(value, annotation, strict=strict, dec_hook=_nested_model)
    except (NotImplementedError, NameError) as error:
        raise TypeError(str(error)) from None


def _by_pydantic(value: Json, annotation: Any) -> Any:
    import pydantic

    try:
        return pydantic.TypeAdapter(annotation).validate_json(msgspec.json.encode(value))
    except pydantic.PydanticUserError as error:
        raise TypeError(str(error)) from None
    except pydantic.ValidationError as error:
        faults = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()]
        raise ValueError("; ".join(f"{path}: {fault}" if path else fault for path, fault in faults)) from None


def _nested_model(kind: Any, value: Json) -> Any:
    if hasattr(kind, "__pydantic_validator__"):
        return _by_pydantic(value, kind)
    if isinstance(value, kind):
        return value
    raise NotImplementedError(f"a {kind.__name__} cannot be made from JSON")
