"""Keeping credentials out of whatever is stored or shown."""

import os
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from .values import Json, encode, plain

T = TypeVar("T")

_CREDENTIAL = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(^|_)(PAT|PASS|AUTH))S?($|_)", re.I)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_SHORTEST_GUESS = 8


class Secrets:
    """The values of the `named` environment variables, and of those that look like credentials.

    A guessed value that `is_public` finds in the suite is left alone. It is committed to the repository, and hiding it
    could change a verdict, as when a test database's password is `postgres` and so is a case's answer.
    """

    def __init__(self, named: Iterable[str] = (), is_public: Callable[[bytes], bool] = lambda value: False) -> None:
        guessed = {}
        for name, value in os.environ.items():
            if found := _URL_PASSWORD.search(value):
                guessed[plain(found[1])] = name
            elif _CREDENTIAL.search(name) and not os.path.exists(value):
                guessed[plain(value.strip())] = name
        names = {
            value: name
            for value, name in guessed.items()
            if len(value) >= _SHORTEST_GUESS and not is_public(_as_stored(value))
        }
        names |= {plain(value): name for name in named if (value := os.environ.get(name, "").strip())}
        self._names = names
        self.stored = [_as_stored(value) for value in names]

    def occur_in(self, stored: bytes) -> bool:
        """Whether some JSON may hold a secret."""
        return any(value in stored for value in self.stored)

    def hide(self, value: T) -> T:
        """A copy of text, a JSON value or frozen data, with each secret replaced by its variable's name."""
        if not self._names or not self.occur_in(encode(value)):
            return value
        pattern = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))))

        def walk(part: Json) -> Json:
            match part:
                case str():
                    return pattern.sub(lambda found: f"[${self._names[found[0]]}]", part)
                case list() | tuple():
                    return type(part)(map(walk, part))
                case dict():
                    return {walk(key): walk(item) for key, item in part.items()}
                case msgspec.Struct():
                    return type(part)(**{name: walk(item) for name, item in msgspec.structs.asdict(part).items()})
            return part

        hidden: T = walk(value)
        return hidden


def _as_stored(value: str) -> bytes:
    return encode(value)[1:-1]
