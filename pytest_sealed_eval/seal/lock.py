"""Reading and writing `sealed.lock`."""

import re
from codecs import BOM_UTF8
from hashlib import sha256
from pathlib import Path

import msgspec

from ..core.errors import Invalid, Problem, require_format
from ..core.files import LOCK, write_atomically
from ..core.text import one_line
from ..core.values import Json, canonical, encode
from .types import Lock

FORMAT = 1
"""The format of the locks that this release writes, and the newest that it reads."""

_PART_AFTER_MARKER = {b"<": "ours", b"|": "base", b"=": "theirs", b">": "both"}
_RESTORE = f"Restore it from version control (git restore {LOCK}). Deleting it and sealing starts a new history."


def read_lock(folder: Path) -> Lock | None:
    """The suite's lock, or None if it was never sealed. Raises `Invalid` as `parse_lock` does."""
    data = _read(folder)
    return None if data is None else parse_lock(data)


def parse_lock(data: bytes) -> Lock:
    """Raises `Invalid` if the lock is corrupt, edited by hand, of a newer format or in a merge conflict."""
    if b"\n<<<<<<<" in data:
        advice = 'Resolve the other files, leave this one as it is, and run: sealed seal SUITE -m "merge"'
        raise Invalid(Problem("is in a merge conflict: two branches sealed this suite", LOCK, advice=advice))
    lock, values = _decode(data)
    if values.pop("checksum", None) != _checksum(values):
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
    return tuple(_decode(side)[0] for side in sides)


def write_lock(folder: Path, lock: Lock) -> None:
    """Replace the lock in one step, unless it already says the same."""
    values = _values(encode(msgspec.structs.asdict(lock)))
    data = _render(values | {"checksum": _checksum(values)})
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
    """Our and their version of a file in a merge conflict, or nothing if there is none."""
    ours, theirs = [], []
    part, size = "both", 0
    for line in data.splitlines(keepends=True):
        # In the diff3 style the common ancestor may hold conflicts of its own, with longer markers.
        marker = re.match(rb"([<|=>])\1{6,}", line)
        if marker and (part == "both" or len(marker[0]) == size):
            part, size = _PART_AFTER_MARKER[marker[1]], len(marker[0])
            continue
        if part in ("both", "ours"):
            ours.append(line)
        if part in ("both", "theirs"):
            theirs.append(line)
    return (b"".join(ours), b"".join(theirs)) if ours != theirs else ()


def _number(text: str) -> float:
    """Formatters turn 1.0 into 1, so both must have the same checksum."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


_values = msgspec.json.Decoder(dict[str, Json], float_hook=_number).decode


def _decode(data: bytes) -> tuple[Lock, dict[str, Json]]:
    """The lock, and all that is written in it."""
    try:
        values = _values(data.removeprefix(BOM_UTF8))
        require_format(msgspec.convert(values.get("format"), int), FORMAT, LOCK)
        lock = msgspec.convert(values, Lock)
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){2}", lock.version):
            raise ValueError(f"{lock.version!r} is not a version")
    except (ValueError, RecursionError) as error:
        raise Invalid(Problem(f"is damaged: {one_line(str(error), 200)}", LOCK, advice=_RESTORE)) from None
    return lock, values


def _checksum(values: dict[str, Json]) -> str:
    # Over the values as written, so that it survives a formatter, and covers keys that a later release has added.
    return sha256(canonical(values)).hexdigest()


def _render(values: dict[str, Json]) -> bytes:
    """One line for each file, case, setting and version."""
    first, last = ("format", "version", "digest", "checksum"), ("files", "cases", "history")
    middle = [name for name in values if name not in first + last]
    sections = []
    for name in (*first, *middle, *last):
        value = values[name]
        if isinstance(value, dict):
            text = _block(b"{%s}", [b"%s: %s" % (encode(key), _line(each)) for key, each in value.items()])
        elif name == "history":
            text = _block(b"[%s]", list(map(_line, value)))
        else:
            text = _line(value)
        sections.append(b"  %s: %s" % (encode(name), text))
    return b"{\n%s\n}\n" % b",\n".join(sections)


def _block(brackets: bytes, lines: list[bytes]) -> bytes:
    return brackets % (b"\n    %s\n  " % b",\n    ".join(lines) if lines else b"")


def _line(value: object) -> bytes:
    return msgspec.json.format(encode(value), indent=0)
