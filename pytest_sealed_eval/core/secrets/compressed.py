"""The text inside compressed files, in which a secret has none of its known forms."""

import bz2
import lzma
import re
import struct
import zlib
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_MOST_BYTES = 50_000_000
_CHUNK = 1024
_ZIP_MEMBER = b"PK\x03\x04"
_ZIP_HEADER = struct.Struct("<26xHH")
"""It ends with the lengths of the name and of the extra field, which stand between it and the data."""
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    _ZIP_MEMBER: lambda: zlib.decompressobj(-zlib.MAX_WBITS),
    b"\x1f\x8b\x08": lambda: zlib.decompressobj(zlib.MAX_WBITS | 16),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ\0": lzma.LZMADecompressor,
    **dict.fromkeys((b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"), zlib.decompressobj),
}
"""By how a stream starts. Streams are sought anywhere in a file, so git's packs and PDFs need no reader."""
_START = re.compile(b"|".join(map(re.escape, _DECOMPRESSORS)))
_UNREADABLE = re.compile(rb"\x28\xb5\x2f\xfd|7z\xbc\xaf\x27\x1c|\x04\x22\x4d\x18|Rar!\x1a\x07")
"""How Zstandard, 7-Zip, LZ4 and RAR start."""
_BASE64 = re.compile(r"[A-Za-z0-9+/]{16,}+={0,2}")


def compressed_texts(encoded: str) -> list[str] | None:
    """What is compressed in a file that is given in base64, at any depth. None if it cannot be searched."""
    if len(encoded) % 4 or not _BASE64.fullmatch(encoded):
        return []
    contents, room = [b64decode(encoded)], _MOST_BYTES
    for data in contents:  # The list grows as it is read.
        if _UNREADABLE.search(data):
            return None
        for start in _START.finditer(data):
            if content := b"".join(_decompress(data, start, room)):
                contents.append(content)
                if (room := room - len(content)) <= 0:
                    return None
    texts = [content.decode(errors="replace") for content in contents[1:]]
    from_utf16 = [text.replace("\0", "") for text in texts if "\0" in text]
    return texts + from_utf16


def _decompress(data: bytes, start: re.Match[bytes], room: int) -> Iterator[bytes]:
    """As much of one stream as can be read, up to `room` bytes."""
    stream, position = _DECOMPRESSORS[start[0]](), start.start()
    with suppress(zlib.error, lzma.LZMAError, OSError, struct.error):
        if start[0] == _ZIP_MEMBER:
            position += _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack_from(data, position))
        while position < len(data) and room > 0 and not stream.eof:
            yield (part := stream.decompress(data[position : position + _CHUNK], room))
            position, room = position + _CHUNK, room - len(part)
