"""Git's index, without what `git status` rewrites in it. The format is in git's `gitformat-index` manual page."""

import struct
from collections.abc import Iterator
from hashlib import sha1
from typing import NamedTuple

_HEADER = struct.Struct(">4sII")
_ENTRY = struct.Struct(">24xI12x20sH")
"""Mode, object and flags. The gaps hold the times, inode, owner and size of the file as git last saw it."""
_EXTENSION = struct.Struct(">4sI")
_EXTENDED = 0x4000
_CHECKSUM_BYTES = 20


class _Staged(NamedTuple):
    name: bytes
    mode: int
    object: bytes
    flags: int
    more_flags: bytes


def is_index(path: str) -> bool:
    """Whether a path with forward slashes is the index of a repository."""
    return f"/{path}".endswith("/.git/index")


def stable_index(data: bytes) -> bytes:
    """An index that stages the same, and holds no cached times. Whatever cannot be read comes back as it is."""
    try:
        entries = list(_entries(data))
    except (ValueError, IndexError, struct.error):
        return data
    body = bytearray(_HEADER.pack(b"DIRC", 3 if any(each.more_flags for each in entries) else 2, len(entries)))
    for each in entries:
        entry = _ENTRY.pack(each.mode, each.object, each.flags) + each.more_flags + each.name
        body += entry.ljust(_padded(len(entry)), b"\0")
    return bytes(body) + sha1(body, usedforsecurity=False).digest()


def staged_modes(data: bytes) -> dict[str, int]:
    """The mode of each path in an index, or of none if it cannot be read."""
    try:
        return {each.name.decode(): each.mode for each in _entries(data)}
    except (ValueError, IndexError, struct.error):
        return {}


def _entries(data: bytes) -> Iterator[_Staged]:
    body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    signature, version, count = _HEADER.unpack_from(body)
    checksums = (sha1(body, usedforsecurity=False).digest(), bytes(_CHECKSUM_BYTES))  # Git may leave it blank.
    if signature != b"DIRC" or version not in (2, 3, 4) or checksum not in checksums:
        raise ValueError("not an index of a known kind")
    at, name = _HEADER.size, b""
    for _ in range(count):
        start = at
        mode, object_name, flags = _ENTRY.unpack_from(body, at)
        at += _ENTRY.size
        more_flags = body[at : at + 2] if flags & _EXTENDED else b""
        at += len(more_flags)
        shared = b""
        if version == 4:  # Each name says how much of the end of the one before it to replace.
            dropped, at = _number(body, at)
            shared = name[: len(name) - dropped]
        end = body.index(b"\0", at)
        name = shared + body[at:end]
        at = end + 1 if version == 4 else start + _padded(end - start)
        yield _Staged(name, mode, object_name, flags, more_flags)
    while at < len(body):
        extension, size = _EXTENSION.unpack_from(body, at)
        if not extension[:1].isupper():
            raise ValueError("an extension that cannot be left out")
        at += _EXTENSION.size + size


def _number(data: bytes, at: int) -> tuple[int, int]:
    """Git's integer of variable length at a position, and the position after it."""
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1


def _padded(length: int) -> int:
    return length + 8 - length % 8
