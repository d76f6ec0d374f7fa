"""Where the trials of one case and one round meet: a private folder that lasts as long as the run."""

from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from ...core.record import Arm
from ...core.values import Frozen, encode
from ..apis.keys import RequestKey
from .entries import digest
from .types import ReplySettings

_decode_requests = msgspec.json.Decoder(RequestKey).decode_lines


class RoundFolder(Frozen):
    """The folder of one round of one case. It is made by whoever first writes to it."""

    key: str
    path: Path
    round: int

    @classmethod
    def of(cls, settings: ReplySettings, case: str, faced: str, round: int) -> Self:
        """The same in every process. Its `key` is the same in every run too."""
        # Two cases may face the same, and the gate still takes their trials to be independent.
        key = digest(settings.series, case, faced, round)
        return cls(key, Path(settings.folder, key), round)

    def count_start(self, caller: str) -> int:
        """Note that a caller has started, and return how often it has. Raises `OSError`."""
        self.path.mkdir(exist_ok=True)
        return self._append(f"{caller}.starts", b".")

    def note_request(self, caller: str, key: RequestKey) -> None:
        """Add to a caller's `requests`. Raises `OSError`."""
        self._append(f"{caller}.requests", encode(key) + b"\n")

    def requests(self, arm: Arm) -> list[RequestKey]:
        """The requests that were noted of an arm, in order."""
        try:
            return _decode_requests((self.path / f"{arm}.requests").read_bytes())
        except (OSError, ValueError):
            return []

    def note_unshared(self, reason: str) -> None:
        """Note why a request had to reach the model, in words that follow "since"."""
        with suppress(OSError):
            self.path.mkdir(exist_ok=True)
            (self.path / "unshared").write_bytes(encode(reason))

    def why_unshared(self) -> str | None:
        """The reason that was noted last, if any was."""
        try:
            return msgspec.json.decode((self.path / "unshared").read_bytes(), type=str)
        except (OSError, ValueError):
            return None

    def note_withheld(self) -> None:
        """Note that a reply of this round was not kept, for a secret in it."""
        with suppress(OSError):
            (self.path / "withheld").touch()

    def has_withheld(self) -> bool:
        """Whether `note_withheld` was called, in any process."""
        return (self.path / "withheld").exists()

    def _append(self, name: str, data: bytes) -> int:
        with (self.path / name).open("ab") as file:
            file.write(data)
            return file.tell()
