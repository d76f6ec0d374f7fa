"""Who pays for a reply. The first trial to send a request locks it, and the other waits for what it leaves."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...core.file_locks import try_lock, unlock
from ...core.hosts import is_local, is_of_provider
from ...core.secrets.hiding import Secrets
from ...core.values import Json
from ..apis.keys import RequestKey, request_key, sharing_limit
from ..apis.types import ModelRequest
from ..calls.credentials import credentials_in
from ..calls.types import CallResult, HeaderPairs, RawReply, Recalled, StoredReply
from .entries import ReplyEntry, digest, holds_secret, read_entry, reply_texts, write_entry
from .rounds import RoundFolder
from .types import ReplySettings

_MOST_STARTS = 2
"""A trial that starts over gets its replies again, but only once, since they may be what leads it into the outage."""
_MOST_NOTED_REQUESTS = 30
_SHORTEST_CREDENTIAL = 12
"""A shorter one is a placeholder such as "ollama", which a reply may well hold."""
_KEPT_HEADERS = ("content-type", "x-should-retry")
"""The others name accounts and set cookies."""
_LAST_SECONDS = 0.1
_SPARE_SECONDS = 5


class TrialReplies:
    """The `Replies` of one trial. `seconds_left` tells how far off its time limit is."""

    def __init__(
        self, settings: ReplySettings, folder: RoundFolder, seed: int, seconds_left: Callable[[], float]
    ) -> None:
        self._settings, self._seed = settings, seed
        self.folder, self.seconds_left = folder, seconds_left
        self._lock = threading.Lock()
        self._starts = 0
        self._noted = 0
        self._names: set[str] = set()
        self._issued_ids: set[str] = set()

    @cached_property
    def secrets(self) -> Secrets:
        """What the variables of the agent's process hold."""
        return Secrets(self._settings.secrets, by_shape=False, environment=_environment())

    def reserve(self, request: ModelRequest, headers: HeaderPairs) -> "FileReservation | None":
        """None for a request that has to reach the model."""
        limit = sharing_limit(request)
        if limit and limit.scope == "never":
            self.decline(limit.reason)
            return None
        key = request_key(replace(request, body=_without_seed(request.body, self._seed)), headers, self._issued_ids)
        if key is None:
            return None
        with self._lock:
            try:
                self._starts = self._starts or self.folder.count_start(self._settings.caller)
                self._note(key)
            except OSError:
                return None
            if self._starts > _MOST_STARTS:
                return None
            # An agent that asks again, as for a vote, wants another sample.
            names = (f"{digest(key.digest, earlier)}.reply" for earlier in count())
            name = next(each for each in names if each not in self._names)
            self._names.add(name)
        blank = ReplyEntry(digest(key.address, request.model), 0, 0, lasting=limit is None)
        host = urlsplit(request.url).hostname or ""
        blank = replace(blank, is_local=is_local(host), is_of_provider=is_of_provider(host))
        credentials = credentials_in(request.url, headers, _SHORTEST_CREDENTIAL)
        return FileReservation(self, self.folder.path / name, blank, credentials)

    def decline(self, reason: str) -> None:
        """Note why a call is not shared."""
        if self.folder.round == 1:
            self.folder.note_unshared(reason)

    def note_end(self, name: str, result: CallResult | None) -> None:
        """Take in how a reservation ended. A request with no result counts as not sent, so its retry is shared."""
        if result is None:
            self._names.discard(name)
        elif result.reply:
            self._issued_ids.update(call.id for call in result.reply.tool_calls if call.id)

    def _note(self, key: RequestKey) -> None:
        is_compared = self._settings.notes_requests and self.folder.round == 1 and self._starts == 1
        if is_compared and self._noted < _MOST_NOTED_REQUESTS:
            self._noted += 1
            self.folder.note_request(self._settings.caller, replace(self.secrets.hide(key), digest=key.digest))


class FileReservation:
    """The `Reservation` of one call. Its lock is the system's own, which a killed process gives up."""

    def __init__(self, trial: TrialReplies, path: Path, blank: ReplyEntry, credentials: list[str]) -> None:
        self._trial, self._path, self._blank, self._credentials = trial, path, blank, credentials
        self._began = time.monotonic()
        self._lock: int | None = None
        self._waited_before = 0.0
        self._settled = threading.Event()
        self._writing = threading.Lock()

    def recall(self) -> Recalled | None:
        """What is known of the request, or None while another trial is waiting for its reply."""
        entry = read_entry(self._path)
        if entry is None or entry.reply is None:
            try:
                if not self._take_lock():
                    # The other trial may be holding a stream open, while it waits for one of ours.
                    longest_wait = self._trial.seconds_left() + _SPARE_SECONDS
                    return Recalled() if time.monotonic() - self._began > longest_wait else None
            except OSError:
                return Recalled()
            entry = read_entry(self._path)
        if entry and entry.reply:
            self._release()
            return Recalled(entry.reply, entry.seconds, entry.silence)
        if entry:
            self._waited_before, self._blank = entry.seconds, replace(self._blank, silence=entry.silence)
        if self._trial.seconds_left() < math.inf:
            threading.Thread(target=self._note_overrun, args=(self._trial.seconds_left(),), daemon=True).start()
        return Recalled(None, self._waited_before, self._blank.silence)

    def settle(self, result: CallResult | None) -> None:
        """Leave the result for the others, if this call was the one to fetch it, and let them go on."""
        self._settled.set()
        if result and (result.stored or result.silence) and self._lock is not None:
            self._keep(result.stored, result.silence)
        self._release()
        self._trial.note_end(self._path.name, result)

    def _keep(self, stored: StoredReply | None, silence: float) -> None:
        if stored:
            headers = [pair for pair in stored.raw.headers if pair[0] in _KEPT_HEADERS]
            stored = replace(stored, raw=RawReply(stored.raw.status, headers, stored.raw.body))
        seconds = self._waited_before + (stored.call.seconds if stored else silence)
        silence = max(silence, self._blank.silence)
        entry = replace(self._blank, made=time.time(), seconds=seconds, reply=stored, silence=silence)
        texts = reply_texts(stored.raw.body) if stored and self._credentials else []
        echoes_credential = any(credential in text for credential in self._credentials for text in texts)
        if echoes_credential or holds_secret(entry, self._trial.secrets):
            self._trial.folder.note_withheld()
            return
        with self._writing, suppress(OSError):
            write_entry(self._path, entry)

    def _note_overrun(self, seconds_at_start: float) -> None:
        """Just before the time limit ends the trial, leave word of how long it has waited.

        Otherwise only quick replies would be kept, and whoever came next would draw again in place of each slow one.
        """
        while (left := self._trial.seconds_left()) > _LAST_SECONDS:
            if self._settled.wait(min(left - _LAST_SECONDS, threading.TIMEOUT_MAX)):
                return
        entry = replace(self._blank, made=time.time(), seconds=max(seconds_at_start, self._waited_before))
        with self._writing, suppress(OSError):
            if not self._settled.is_set():
                write_entry(self._path, entry)

    def _take_lock(self) -> bool:
        descriptor = os.open(self._path.with_suffix(".lock"), os.O_RDWR | os.O_CREAT)
        try:
            if try_lock(descriptor):
                self._lock = descriptor
        finally:
            if self._lock is None:
                os.close(descriptor)
        return self._lock is not None

    def _release(self) -> None:
        descriptor, self._lock = self._lock, None
        if descriptor is not None:
            unlock(descriptor)  # Closing would not be enough, if the agent has forked.
            os.close(descriptor)


def _environment() -> dict[str, str]:
    """A worker would take a look through `os.environ` for the agent's, which would then depend on every variable."""
    if sys.platform == "win32":
        return dict(os.environ)
    return {os.fsdecode(name): os.fsdecode(value) for name, value in os.environb.items()}


def _without_seed(body: dict[str, Json], seed: int) -> dict[str, Json]:
    """Each arm has its own `trial.seed`. A reply that was drawn with the other's is just as good a sample."""
    if body.get("seed") == seed:
        return body | {"seed": "trial.seed"}
    if isinstance(settings := body.get("generationConfig"), dict):
        return body | {"generationConfig": _without_seed(settings, seed)}
    return body
