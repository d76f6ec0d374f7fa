"""How a known secret can turn up in text: encoded, or cut short."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from os.path import commonprefix
from urllib.parse import quote, quote_plus, unquote

from .shapes import find_credentials, hinted, looks_random

SHORTEST = 8
"""Shorter text turns up by chance, so it is neither guessed to be a secret nor taken for a form or a piece of one."""

_SHORTEST_LINE = 16
_SHORTEST_UNMARKED_PIECE = 12
_LONG_WORD = re.compile(rf"(?:\\[nrt]|\x1b\[[\d;]*+m)?([\w+/=.-]{{{_SHORTEST_LINE},}}+)", re.ASCII)
_ELLIPSES = ("...", " ...", "... ", "…", "*")


def plain_forms(secret: str) -> Iterator[tuple[str, str]]:
    """The secret itself, its lines and its decoded form, each after the suffix that it adds to the secret's name."""
    yield "", secret
    for number, line in enumerate(map(str.strip, secret.splitlines()), 1):
        if len(line) >= _SHORTEST_LINE and line != secret:
            yield f":{number}", line
    if (decoded := unquote(secret)) != secret and len(decoded) >= SHORTEST:
        yield ":decoded", decoded


def escaped_forms(secret: str) -> dict[str, str]:
    """The secret as URLs, JSON, Python and HTML write it, by suffix."""
    in_url, in_json = quote(secret, safe=""), json.dumps(secret)[1:-1]
    return {
        ":url": in_url,
        ":url-lower": re.sub("%..", lambda escape: escape[0].lower(), in_url),
        ":path": quote(secret),
        ":form": quote_plus(secret),
        ":json": in_json,
        ":json-utf8": json.dumps(secret, ensure_ascii=False)[1:-1],
        ":json-slashes": in_json.replace("/", "\\/"),
        ":repr": repr(secret)[1:-1],
        ":repr-quoted": repr(secret + '"')[1:-2],
        ":bytes": repr(secret.encode())[2:-1],
        ":html": secret.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
    }


def base64_forms(secret: str) -> dict[str, str]:
    """The letters of base64 that the secret alone decides, whatever stands before it, such as `user:`, by suffix."""
    forms = {}
    for suffix, encoding in (("", "utf-8"), ("-utf16", "utf-16-le")):
        for offset in range(3):
            data = bytes(offset) + secret.encode(encoding).removesuffix(b"\0")
            first, end = (0, 2, 3)[offset], len(data) * 8 // 6
            forms[f":base64{suffix}-{offset}"] = b64encode(data).decode()[first:end]
    return forms


def find_in_base64(text: str) -> Iterator[tuple[int, int, str]]:
    """Where a file's bytes in base64 hold a credential of a known shape, and that credential."""
    for run in re.finditer(r"[A-Za-z0-9+/]{12,}", text):
        # After a marker, it is not known where a group of four letters starts.
        for start in range(run.start(), run.start() + (4 if run.start() else 1)):
            letters = text[start : run.end()]
            content = b64decode(letters + "A" * (-len(letters) % 4)).decode("latin-1")
            for first, end in find_credentials(content, hinted(content)):
                yield start + first * 8 // 6, min(start + end * 8 // 6 + 1, run.end()), content[first:end]


def _find_heads(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Where text holds the start of a secret that was cut off, and how long that piece is, from left to right."""
    start = text.find(secret[:SHORTEST])
    while start >= 0:
        length = len(commonprefix([secret, text[start : start + len(secret)]]))  # noqa: RUF071 (they are no paths)
        following = text[start + length : start + length + 4]
        is_marked = not following or following.startswith(_ELLIPSES)
        # A word that goes on differently is another key of the same issuer.
        if not following[:1].isalnum() and (is_marked or length >= _SHORTEST_UNMARKED_PIECE):
            yield start, length
        start = text.find(secret[:SHORTEST], start + length)


def find_pieces(secret: str, text: str) -> Iterator[tuple[int, int, int]]:
    """Each piece of a secret in text: its position there, and where in the secret it starts and ends.

    That is its start, its end, or a long word from its middle, as when it is wrapped over lines.
    """
    pieces = [(at, 0, length) for at, length in _find_heads(secret, text)]
    words = ((found.start(1), found[1]) for found in _LONG_WORD.finditer(text))
    pieces += [(at, start, start + len(word)) for at, word in words if (start := secret.find(word)) > 0]
    if secret[-SHORTEST:] in text:
        tails = _find_heads(secret[::-1], text[::-1])
        pieces += [(len(text) - at - length, len(secret) - length, len(secret)) for at, length in tails]
    return ((at, start, end) for at, start, end in pieces if looks_random(secret[start:end]))
