"""Which variables hold credentials, in the environment and in a project's `.env` files."""

import binascii
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..env_files import env_variables, is_env_file
from .files import credential_settings, credentials_in_file
from .forms import SHORTEST
from .names import may_hold_credential
from .shapes import find_credentials, hinted, looks_random

_PASSWORD = re.compile(r"PASS|PW", re.I)
_SHORTEST_PASSWORD = 6
_WEBHOOK = re.compile(r"HOOK", re.I)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_URL_WORD = re.compile(r"[\w%-]{16,}")
_BASE64 = re.compile(r"[A-Za-z0-9+/\s]{40,}+=*")
_AFTER_HOST = re.compile(r"://[^/?\s]*+(\S*+)")
_COMMIT = re.compile(r"(?:/(?:commits?|compare|tree|blob|raw|archive)/|@|\.\.)[0-9a-f]{40}\b")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHANGE_OF_KIND = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])")
_FEWEST_CHANGES = 5
_LONGEST_MEAN_RUN = 5


def guess_secrets(name: str, value: str) -> Iterator[tuple[str, str]]:
    """What looks like a credential in a variable, each with a name. Of a key file, it is not the path but the key."""
    if found := _URL_PASSWORD.search(value):
        yield name, found[1]
    elif may_hold_credential(name) and not os.path.exists(value):
        yield name, value
    elif may_hold_credential(name):
        yield from ((name, secret) for _, secret in credentials_in_file(Path(value), is_key_file=True))
    yield from secret_parts(name, value)


def is_distinct(name: str, secret: str) -> bool:
    """Whether a guessed secret is unlikely to turn up by chance. A password may be short if it is no word or number."""
    is_mixed = not secret.isalpha() and any(map(str.isalpha, secret))
    is_password = is_mixed and _PASSWORD.search(name)
    return len(secret) >= (_SHORTEST_PASSWORD if is_password else SHORTEST)


def secret_parts(name: str, value: str) -> Iterator[tuple[str, str]]:
    """The credentials inside a value such as a URL or a connection string, which an error may quote alone."""
    parts = [value[start:end] for start, end in find_credentials(value, hinted(value))]
    if value.startswith("{"):
        parts += [secret for _, secret in credential_settings(value, ".json")]
    elif may_hold_credential(name) and "," in value:
        parts += [key for key in map(str.strip, value.split(",")) if _URL_WORD.fullmatch(key) and looks_random(key)]
    if name.upper().endswith("HEADERS"):
        parts += filter(_is_no_name, _URL_WORD.findall(value))
    if inside := _credentials_in_base64(value):
        parts += [value, *inside]
    parts += _keys_in_urls(value, is_webhook=bool(_WEBHOOK.search(name)))
    for number, part in enumerate(dict.fromkeys(parts), 1):
        yield (name if part == value else f"{name}:part{number}"), part


def _credentials_in_base64(value: str) -> list[str]:
    """A whole file, such as a service account's, is often handed to a job in this way."""
    if not _BASE64.fullmatch(value):
        return []
    with suppress(ValueError):
        text = binascii.a2b_base64(value).decode()
        by_shape = [text[start:end] for start, end in find_credentials(text, hinted(text))]
        return by_shape + [secret for _, secret in credential_settings(text, ".yaml")]
    return []


def _keys_in_urls(value: str, *, is_webhook: bool) -> Iterator[str]:
    """The random words of paths and queries. Other than in a webhook, they must not pass for a name or a commit."""
    for after_host in _AFTER_HOST.findall(value):
        words = _URL_WORD.findall(_COMMIT.sub("/", after_host))
        yield from filter(looks_random if is_webhook else _is_no_name, words)


def _is_no_name(word: str) -> bool:
    """Names such as `Text2SQLAssistant` and `gpt-4o-mini` seldom change between digits, capitals and small letters."""
    is_scrambled = len(_CHANGE_OF_KIND.findall(word)) >= max(_FEWEST_CHANGES, len(word) // _LONGEST_MEAN_RUN)
    return bool(_UUID.search(word)) or (is_scrambled and any(map(str.isdigit, word)))


def variables_in(path: Path) -> list[tuple[str, str]]:
    """The variables of a `.env` file, or the credentials in any other."""
    with suppress(OSError):
        if is_env_file(path.name) and path.is_file():
            return env_variables(path) + (credentials_in_file(path) if path.suffix == ".toml" else [])
    return credentials_in_file(path)
