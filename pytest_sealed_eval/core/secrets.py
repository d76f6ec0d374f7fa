"""Keeping credentials out of whatever is stored or shown."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from .errors import Invalid, Problem
from .record import Record
from .text import one_line
from .values import Json, encode, plain

T = TypeVar("T")

_CREDENTIAL = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(^|_)(PAT|PASS|AUTH))S?($|_)", re.I)
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_SHORTEST_GUESS = 8
_SHORTEST_LINE = 16
_GRADED = ("answer", "steps", "before", "after")
_OUR_WORDS = ("candidate", "baseline", "released", "undecided", "judgment", "evidence")
"""Reports are made of these, so a variable such as CACHE_KEY=baseline must not hide them."""


class Secrets:
    """The values of the `named` environment variables, and of those that look like credentials.

    A guessed value that `is_public` finds in the suite is left alone, since it is committed to the repository.
    """

    def __init__(self, named: Iterable[str] = (), is_public: Callable[[bytes], bool] = lambda value: False) -> None:
        self._named, self._is_public = frozenset(named), is_public
        self._names: dict[str, str] = {}
        self.stored: list[bytes] = []
        """Each secret as it would appear inside JSON text."""
        self.learn(os.environ.items())

    def learn(self, variables: Iterable[tuple[str, str]]) -> None:
        """Take in more variables, such as those that an agent loaded from a `.env` file."""
        for name, value in variables:
            if name in self._named:
                secret = plain(value.strip())
            else:
                secret = _guess(name, value)
                if len(secret) < _SHORTEST_GUESS or self._is_public(_as_stored(secret)):
                    continue
            if secret and secret not in _OUR_WORDS:
                self._names[secret] = name
            # Printed through `repr`, a key of several lines no longer has its line ends.
            for number, line in enumerate(map(str.strip, secret.splitlines()), 1):
                if len(line) >= _SHORTEST_LINE and line != secret:
                    self._names[line] = f"{name}:{number}"
        self.stored = [_as_stored(value) for value in self._names]

    def occur_in(self, stored: bytes) -> bool:
        """Whether some JSON may hold a secret."""
        return any(value in stored for value in self.stored)

    def hide(self, value: T) -> T:
        """A copy of text, a JSON value or frozen data, with each secret replaced by its variable's name."""
        if not self._names or not self.occur_in(encode(value)):
            return value
        hidden = _substitute(value, {secret: f"[${name}]" for secret, name in self._names.items()})
        if isinstance(value, Record) and isinstance(hidden, Record):
            graded = encode([getattr(value, part) for part in _GRADED])
            names = {name for secret, name in self._names.items() if _as_stored(secret) in graded}
            hidden = replace(hidden, hidden=tuple(sorted(names.union(value.hidden))))
        return hidden

    def behind(self, record: Record) -> dict[str, str]:
        """The secrets that were taken out of a record, by their markers. Raises `Invalid` if one is unknown here."""
        values = {name: secret for secret, name in self._names.items()}
        if unknown := [name for name in record.hidden if name not in values]:
            message = f"the stored trial of {one_line(record.case)} holds the secret {unknown[0]}, which is not set"
            raise Invalid(Problem(message, advice="Set that variable, so that the trial is graded as it happened."))
        return {f"[${name}]": values[name] for name in record.hidden}

    def can_reveal(self, record: Record) -> bool:
        """Whether every secret that was taken out of a record is known here."""
        return not record.hidden or set(self._names.values()).issuperset(record.hidden)


def reveal(record: Record, secrets: Mapping[str, str]) -> Record:
    """The record as it happened, given what is `behind` it."""
    return replace(record, **{part: _substitute(getattr(record, part), secrets) for part in _GRADED})


def _guess(name: str, value: str) -> str:
    """The part of a variable that looks like a credential, or nothing. The path of a key file is no secret."""
    if found := _URL_PASSWORD.search(value):
        return str(plain(found[1]))
    is_credential = _CREDENTIAL.search(name) and not os.path.exists(value)
    return str(plain(value.strip())) if is_credential else ""


def _substitute(value: T, table: Mapping[str, str]) -> T:
    longest_first = sorted(table, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)))

    def walk(part: Json) -> Json:
        match part:
            case str():
                return pattern.sub(lambda found: table[found[0]], part)
            case list() | tuple():
                return type(part)(map(walk, part))
            case dict():
                return {walk(key): walk(item) for key, item in part.items()}
            case msgspec.Struct():
                return type(part)(**{name: walk(item) for name, item in msgspec.structs.asdict(part).items()})
        return part

    result: T = walk(value)
    return result


def _as_stored(value: str) -> bytes:
    return encode(value)[1:-1]
