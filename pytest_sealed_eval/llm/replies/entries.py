"""A kept reply as a file."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path

import msgspec

from ...core.files import write_atomically
from ...core.secrets.hiding import Secrets
from ...core.values import Frozen, Json
from ..apis.events import EventParser
from ..calls.types import StoredReply

ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.reply")
_CHECKSUM_BYTES = 32


class ReplyEntry(Frozen):
    """What came of one request in one round. Without a `reply`, its caller ran out of time after waiting `seconds`.

    `silence` is as in `Recalled`. `asked` is a digest of the address and the model's name, and `made` a Unix time.
    An entry that is not `lasting` rests on something outside its request, and holds for one run only.
    `is_local` says that the server is on this machine or a private network, and `is_of_provider` that it is
    nothing that a user can set up.
    """

    asked: str
    made: float
    seconds: float
    reply: StoredReply | None = None
    lasting: bool = True
    silence: float = 0.0
    is_local: bool = False
    is_of_provider: bool = False

    @property
    def is_answer(self) -> bool:
        """Whether it has a reply that is no error. Only that shows which model is behind a name."""
        return self.reply is not None and self.reply.call.error is None

    @property
    def model(self) -> str | None:
        """The model that answered, as it named itself."""
        return self.reply.call.model if self.reply else None


_decode = msgspec.msgpack.Decoder(ReplyEntry).decode


def digest(*parts: object) -> str:
    """A file's name for some texts and numbers."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def write_entry(path: Path, entry: ReplyEntry) -> None:
    """Readers see the whole entry or none. Raises `OSError`."""
    data = msgspec.msgpack.encode(entry)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _checksum(path, data) + data)


def read_entry(path: Path) -> ReplyEntry | None:
    """None if the file is missing or damaged, or was written for another request or round."""
    try:
        stored = path.read_bytes()
        checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return _decode(data) if checksum == _checksum(path, data) else None
    except (OSError, ValueError):
        return None


def entry_files(folder: Path) -> list[Path]:
    """The files of a round's folder that are named as entries."""
    return [path for path in folder.glob("*.reply") if ENTRY_NAME.fullmatch(path.name)]


def holds_secret(entry: ReplyEntry, secrets: Secrets) -> bool:
    """Whether a secret stands in the reply, even one that a stream sent in pieces."""
    texts = reply_texts(entry.reply.raw.body) if entry.reply else []
    return secrets.hide(texts) != texts


def reply_texts(body: bytes) -> list[str]:
    """The body as it was sent, and for each field's name all that such fields hold, joined."""
    pieces: dict[str, list[str]] = defaultdict(list)
    for document in [event.data.encode() for event in EventParser().feed(body, final=True)] or [body]:
        try:
            _gather(msgspec.json.decode(document), "", pieces)
        except (ValueError, RecursionError):
            continue
    return [body.decode(errors="replace"), *map("".join, pieces.values())]


def _gather(value: Json, field: str, pieces: dict[str, list[str]]) -> None:
    if isinstance(value, str):
        pieces[field].append(value)
    elif isinstance(value, dict):
        for name, item in value.items():
            _gather(item, name, pieces)
    elif isinstance(value, list):
        for item in value:
            _gather(item, field, pieces)


def _checksum(path: Path, data: bytes) -> bytes:
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + data).digest()
