"""What a tool gets as an argument, as JSON again."""

import dataclasses
from typing import Any

import msgspec

from ..core.values import Json, encode, plain


def as_received(value: Any, *, with_defaults: bool) -> Json:
    """A converted argument, with the keys by which an agent would send it, and a set in order.

    Unless `with_defaults`, a model's fields that have their default are left out. Raises `ValueError` if it is no JSON.
    """

    def inner(part: Any) -> Json:
        return as_received(part, with_defaults=with_defaults)

    if hasattr(value, "model_dump"):
        omits = not with_defaults
        return plain(
            value.model_dump(mode="json", by_alias=True, exclude_unset=omits, exclude_defaults=omits, warnings=False)
        )
    if isinstance(value, msgspec.Struct) or dataclasses.is_dataclass(value):
        fields = msgspec.structs.fields(value) if isinstance(value, msgspec.Struct) else dataclasses.fields(value)
        return {
            getattr(field, "encode_name", field.name): inner(getattr(value, field.name))
            for field in fields
            if with_defaults or not _is_default(field, getattr(value, field.name))
        }
    if isinstance(value, dict):
        return plain({plain(key): inner(item) for key, item in value.items()})
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=lambda item: (item if type(item) in (int, float) else 0, encode(item)))
    return list(map(inner, value)) if isinstance(value, list | tuple) else plain(value)


def _is_default(field: Any, value: Any) -> bool:
    return bool(value == field.default or (field.default_factory in (list, dict, set) and not value))
