"""How a known secret can turn up in text: encoded, or cut short."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from os.path import commonprefix
from urllib.parse import quote, quote_plus, unquote

from .shapes import looks_random

SHORTEST = 8
"""Shorter text turns up by chance, so it is neither guessed to be a secret nor taken for a form or a piece of one."""

_SHORTEST_LINE = 16
_SHORTEST_UNMARKED_PIECE = 12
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
    for offset in range(3):
        data = bytes(offset) + secret.encode()
        first, end = (0, 2, 3)[offset], len(data) * 8 // 6
        forms[f":base64-{offset}"] = b64encode(data).decode()[first:end]
    return forms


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
    """Each start or end of a secret in text: its position there, and where in the secret it starts and ends."""
    pieces = [(at, 0, length) for at, length in _find_heads(secret, text)]
    if secret[-SHORTEST:] in text:
        tails = _find_heads(secret[::-1], text[::-1])
        pieces += [(len(text) - at - length, len(secret) - length, len(secret)) for at, length in tails]
    return ((at, start, end) for at, start, end in pieces if looks_random(secret[start:end]))
