"""Copies of a world's state that share their unchanged parts. Nothing may change such a copy in place."""

from contextlib import suppress

import msgspec
from msgspec import Raw

from ..values import Frozen, Json, encode, plain

_SMALLEST_SPLIT = 2048
"""A part of fewer bytes is quicker to decode whole than to search for what has changed."""

_split_mapping = msgspec.json.Decoder(dict[str, Raw]).decode
_split_list = msgspec.json.Decoder(list[Raw]).decode


class StateSnapshot(Frozen):
    """A state as a JSON value, and the same `encoded`."""

    value: Json = None
    encoded: bytes = b"null"


def take_snapshot(state: object, earlier: StateSnapshot) -> StateSnapshot:
    """What `plain` makes of `state`, with the very objects of `earlier` where the bytes are the same.

    Raises `ValueError` as `plain` does.
    """
    with suppress(TypeError, ValueError, RecursionError, msgspec.MsgspecError):
        # Whatever needs converting or refusing does not come back equal.
        if (snapshot := _following(earlier, encode(state))).value == state:
            return snapshot
    return _following(earlier, encode(plain(state)))


def _following(earlier: StateSnapshot, encoded: bytes) -> StateSnapshot:
    return StateSnapshot(_decode_sharing(Raw(encoded), earlier.value, Raw(earlier.encoded)), encoded)


def _decode_sharing(new: Raw, old_value: Json, old: Raw) -> Json:
    if new == old:
        return old_value
    if len(new) >= _SMALLEST_SPLIT:
        opening = bytes(memoryview(new)[:1])
        if opening == b"{" and isinstance(old_value, dict):
            old_parts = _split_mapping(old)
            return {
                key: _decode_sharing(part, old_value[key], old_parts[key])
                if key in old_parts
                else msgspec.json.decode(part)
                for key, part in _split_mapping(new).items()
            }
        if opening == b"[" and isinstance(old_value, list):
            return _decode_entries(_split_list(new), old_value, _split_list(old))
    return msgspec.json.decode(new)


def _decode_entries(new: list[Raw], old_values: list[Json], old: list[Raw]) -> list[Json]:
    """If the length has changed, entries have moved, and are looked for by their bytes."""
    if len(new) == len(old):
        return list(map(_decode_sharing, new, old_values, old))
    known = dict(zip(map(bytes, old), old_values, strict=True))
    return [known[entry] if entry in known else msgspec.json.decode(entry) for entry in map(bytes, new)]
