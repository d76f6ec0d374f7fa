"""Hiding secrets in packed records, without a search of the same starting state for every trial."""

from functools import lru_cache

import msgspec
from msgspec.structs import replace

from ..record import Record
from ..states.folder import StateFolder
from ..values import Frozen, encode
from .hiding import Secrets

_MOST_REMEMBERED = 4096
_decode_record = msgspec.json.Decoder(Record).decode


class _HiddenStart(Frozen):
    """A starting state without its secrets. `texts` are the secrets and markers that were swapped, as in JSON."""

    digest: str
    hidden: tuple[str, ...]
    digests: dict[str, str]
    texts: tuple[bytes, ...]


class RecordHider:
    """Takes the `secrets` out of records that are packed for `source`, and packs them for `target`."""

    def __init__(self, secrets: Secrets, source: StateFolder, target: StateFolder) -> None:
        self._secrets, self._source, self._target = secrets, source, target
        self._hidden_start = lru_cache(_MOST_REMEMBERED)(self._hide_start)

    def hide(self, records: list[bytes]) -> list[bytes]:
        """The encoded records without their secrets. The starting states that they need are then in `target`."""
        if not self._source.folder.exists() and not self._secrets.occur_in(b"\n".join(records)):
            return records
        known = len(self._secrets.stored)
        return [encode(self._hide(_decode_record(each), each, known)) for each in records]

    def _hide(self, record: Record, encoded: bytes, known: int) -> Record:
        hidden = self._secrets.hide(record)
        if not record.start:
            return hidden
        if hidden == record:
            start = self._hidden_start(record.start.digest, record.hidden, known)
            if not any(text in encoded for text in start.texts):
                packed = replace(record.start, digest=start.digest)
                return replace(record, start=packed, hidden=start.hidden, digests=record.digests | start.digests)
        # A secret that gives itself away in one place is also hidden in the others, so this takes the whole record.
        return self._target.pack(self._secrets.hide(self._source.unpack(record)))

    def _hide_start(self, digest: str, already_hidden: tuple[str, ...], known: int) -> _HiddenStart:
        """`known` counts the secrets, so that the state is searched again once there are more."""
        state = msgspec.json.decode(self._source.read(digest))
        hidden = self._secrets.hide(Record("", before=state, hidden=already_hidden))
        newly_hidden = tuple(name for name in hidden.hidden if name not in already_hidden)
        swapped = self._secrets.behind(replace(hidden, hidden=newly_hidden))
        texts = tuple(encode(text)[1:-1] for pair in swapped.items() for text in pair)
        return _HiddenStart(self._target.write(encode(hidden.before)), hidden.hidden, hidden.digests, texts)
