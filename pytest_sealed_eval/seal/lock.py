"""Reading and writing `sealed.lock`."""

import re
from codecs import BOM_UTF8
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..model.errors import Invalid, Problem
from ..model.files import write_atomically
from ..model.lock import Lock
from ..model.suite import LOCK
from ..model.text import one_line
from ..model.values import Frozen, canonical, encode

FORMAT = 1

_RESTORE = f"Restore it from version control (git restore {LOCK}). Deleting it and sealing starts a new history."


class _Format(Frozen):
    format: int


def read_lock(folder: Path) -> Lock | None:
    """The suite's lock, or None if it was never sealed. Raises `Invalid` as `parse_lock` does."""
    data = _read(folder)
    return None if data is None else parse_lock(data)


def parse_lock(data: bytes) -> Lock:
    """Raises `Invalid` if the lock is corrupt, edited by hand, of a newer format or in a merge conflict."""
    if b"\n<<<<<<<" in data:
        advice = 'Resolve the other files, leave this one as it is, and run: sealed seal SUITE -m "merge"'
        raise Invalid(Problem("is in a merge conflict: two branches sealed this suite", LOCK, advice=advice))
    stored = _decode(data)
    lock = replace(stored, checksum="")
    if stored.checksum != _checksum(lock):
        raise Invalid(Problem("does not match its checksum, so it was edited or merged by hand", LOCK, 0, _RESTORE))
    return lock


def read_parents(folder: Path) -> tuple[Lock, ...]:
    """No lock, the lock, or both sides of one that is in a merge conflict."""
    data = _read(folder)
    if data is None:
        return ()
    if not (sides := _sides(data)):
        return (parse_lock(data),)
    # Git has merged the lines on which the branches agree into both sides, so neither can match its checksum.
    return tuple(replace(_decode(side), checksum="") for side in sides)


def write_lock(folder: Path, lock: Lock) -> None:
    """Replace the lock in one step, unless it already says the same."""
    # Decoding settles what has two spellings, such as 1 and 1.0, so that a reader arrives at the same checksum.
    settled = _decode(encode(lock))
    data = _render(replace(settled, checksum=_checksum(settled)))
    if data != _read(folder):
        try:
            write_atomically(folder / LOCK, data, durable=True)
        except OSError as error:
            raise Invalid(Problem(f"cannot be written, and is as it was: {error.strerror}", LOCK)) from None


def _read(folder: Path) -> bytes | None:
    try:
        return (folder / LOCK).read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Invalid(Problem(f"cannot be read: {error.strerror}", LOCK)) from None


def _sides(data: bytes) -> tuple[bytes, ...]:
    ours, theirs = [], []
    part, size = "both", 0
    for line in data.splitlines(keepends=True):
        # In the diff3 style the common ancestor may hold conflicts of its own, with longer markers.
        marker = re.match(rb"([<|=>])\1{6,}", line)
        if marker and (part == "both" or len(marker[0]) == size):
            part, size = {b"<": "ours", b"|": "base", b"=": "theirs", b">": "both"}[marker[1]], len(marker[0])
            continue
        if part in ("both", "ours"):
            ours.append(line)
        if part in ("both", "theirs"):
            theirs.append(line)
    return (b"".join(ours), b"".join(theirs)) if ours != theirs else ()


def _decode(data: bytes) -> Lock:
    data = data.removeprefix(BOM_UTF8)
    try:
        try:
            lock = msgspec.json.decode(data, type=Lock)
        except msgspec.ValidationError:
            _require_format(msgspec.json.decode(data, type=_Format).format)
            raise
        _require_format(lock.format)
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){2}", lock.version):
            raise ValueError(f"{lock.version!r} is not a version")
    except (ValueError, RecursionError) as error:
        raise Invalid(Problem(f"is damaged: {one_line(str(error), 200)}", LOCK, advice=_RESTORE)) from None
    return lock


def _require_format(found: int) -> None:
    if found > FORMAT:
        message = f"has format {found}, and this release reads format {FORMAT}"
        raise Invalid(Problem(message, LOCK, advice="Upgrade: pip install --upgrade pytest-sealed-eval"))


def _checksum(lock: Lock) -> str:
    # Taken over values, so that a formatter or a change of line endings does no harm.
    return sha256(canonical(lock)).hexdigest()


def _render(lock: Lock) -> bytes:
    """One line for each file, case, setting and version."""
    values = msgspec.to_builtins(msgspec.structs.asdict(lock))
    first, last = ("format", "version", "digest", "checksum"), ("files", "cases", "history")
    sections = []
    for name in (*first, *(name for name in values if name not in first + last), *last):
        value = values[name]
        if isinstance(value, dict):
            text = _block(b"{%s}", [b"%s: %s" % (encode(key), _line(each)) for key, each in value.items()])
        else:
            text = _block(b"[%s]", list(map(_line, value))) if name == "history" else _line(value)
        sections.append(b"  %s: %s" % (encode(name), text))
    return b"{\n%s\n}\n" % b",\n".join(sections)


def _block(brackets: bytes, lines: list[bytes]) -> bytes:
    return brackets % (b"\n    %s\n  " % b",\n    ".join(lines) if lines else b"")


def _line(value: object) -> bytes:
    return msgspec.json.format(encode(value), indent=0)
