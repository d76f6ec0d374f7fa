"""JSON values: the only form in which anything is stored, sent or graded."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, TypeAlias, dataclass_transform

import msgspec
import xxhash

Json: TypeAlias = Any
JsonPath = tuple[str | int, ...]
"""The keys and positions that lead to a part of a JSON value."""
NonEmptyStr = Annotated[str, msgspec.Meta(extra_json_schema={"minLength": 1})]
"""Text that a user may not leave empty. Only validation enforces it, so code can still use "" for "not given"."""

encode = msgspec.json.Encoder().encode
canonical = msgspec.json.Encoder(order="sorted").encode
"""As `encode`, with sorted keys, so that the order of keys does not change the bytes."""

_MOST_BYTES = 16 * 2**20
_DEEPEST = 100
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Frozen(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Base of all shared data. None of it is cyclic, so the garbage collector need not walk it."""


def plain(value: object) -> Json:
    """Return a JSON copy of `value`, or raise `ValueError`.

    Dataclasses, pydantic models, dates and decimals take their usual JSON form. A lone surrogate, which UTF-8 cannot
    hold, becomes the text of its escape.
    """
    if value is None or (type(value) is str and value.isascii()):
        return value
    with suppress(TypeError, ValueError, RecursionError, msgspec.MsgspecError):
        # Several times quicker. Whatever needs converting or refusing does not come back equal.
        if (copy := msgspec.json.decode(encode(value))) == value:
            return copy
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, default=_builtin)
        return msgspec.json.decode(_SURROGATE.sub(lambda found: f"\\\\u{ord(found[0]):x}", text))
    except (TypeError, RecursionError, msgspec.DecodeError) as error:
        raise ValueError(str(error)) from None


def bounded(value: object) -> Json:
    """As `plain`, for what an agent makes: it must also be small and shallow enough to store and read back."""
    is_long_text = isinstance(value, str) and len(value) > _MOST_BYTES
    copy = value if is_long_text else plain(value)
    size = len(copy) if isinstance(copy, str) else len(encode(copy))
    if size > _MOST_BYTES:
        raise ValueError(f"it is larger than {_MOST_BYTES // 2**20} MiB")
    if not isinstance(copy, str) and is_deeper_than(copy, _DEEPEST):
        raise ValueError(f"it is nested more than {_DEEPEST} deep")
    return copy


def is_deeper_than(value: Json, levels: int) -> bool:
    """Whether lists and mappings are nested more than `levels` deep. It does not recurse, so any depth is safe."""
    level = [value]
    for _ in range(levels + 1):
        containers = [each for each in level if isinstance(each, list | dict)]
        if not containers:
            return False
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    return True


def _builtin(value: Any) -> Json:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, bytes | bytearray | set | frozenset):
        raise TypeError(f"JSON has no {type(value).__name__}")
    return msgspec.to_builtins(value)


def as_text(value: Json) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_blank(value: Json) -> bool:
    """Whether a value is null, empty or only white space."""
    return value is None or (isinstance(value, str) and not value.strip())


def listed(value: Json) -> list[Json]:
    """A list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def fingerprint(value: object) -> str:
    """Tell values apart, whatever their key order. It detects accidents and proves nothing."""
    return xxhash.xxh3_64_hexdigest(canonical(value))
