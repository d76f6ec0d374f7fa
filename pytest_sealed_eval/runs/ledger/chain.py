"""The ledger: append-only JSON Lines, in which each entry holds the hash of the one before."""

import mmap
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import msgspec

from ...core.errors import Invalid, Problem, require_format
from ...core.record import Arm
from ...core.values import canonical, encode
from ..header import AgentIdentity
from ..report import Report
from ..store import Store
from .file import last_line, locked
from .types import AgentDigest, GateVerdict, LedgerEntry, LedgerLine

FORMAT = 1
START = "0" * 64

_OPENING = b'{"format":'
_FORMAT = re.compile(rb'\{"format":([1-9][0-9]{0,7}),')
_CLOSING = len(f',"hash":"{START}"}}')
_MOST_PROBLEMS = 20
_RESTORE = "Restore the ledger from a copy, or move it aside to start a new one."


def default_path(store: Store) -> Path:
    """The ledger of a project whose configuration names none."""
    return store.folder / "ledger.jsonl"


def record_decision(path: Path, report: Report, agents: Mapping[Arm, AgentIdentity]) -> None:
    """Append a report's verdict, if it has one."""
    if report.verdict is None:
        return
    digests = {arm: AgentDigest(each.spec, _digest(each)) for arm, each in agents.items()}
    reason = report.reasons[0] if report.reasons else ""
    entry = GateVerdict(report.name, report.verdict, report.version, report.digest, report.run, reason, digests)
    append(path, [entry])


def _digest(agent: AgentIdentity) -> str:
    """Without the fingerprints of variables: each run salts them anew, so every run would be another candidate."""
    lasting = AgentIdentity(agent.spec, agent.files, agent.default, agent.commit, service_files=agent.service_files)
    return sha256(canonical(lasting)).hexdigest()


def append(path: Path, entries: Sequence[LedgerEntry]) -> None:
    """Add entries, in time that does not depend on the ledger's length. Once this returns they are on disk."""
    with locked(path, write=True) as file:
        _append(path, file, entries)


def amend(path: Path, ids: Collection[str], decide: Callable[[list[LedgerEntry]], Sequence[LedgerEntry]]) -> int:
    """Show `decide` the entries about these ids, and add those that it returns, with no other writer in between.

    It may be shown other entries too. Returns how many were added.
    """
    with locked(path, write=True) as file:
        lines: Iterable[LedgerLine] = ()
        if len(ids) == 1:
            lines = _lines_about(path, file, *ids)
        elif ids:
            lines = _verified_lines(path, file)
        entries = decide([line.entry for line in lines])
        _append(path, file, entries)
    return len(entries)


def read(path: Path) -> Iterator[LedgerLine]:
    """Every line, oldest first. Raises `Invalid`, at the end, if any was edited, removed or moved.

    Writers wait until the iterator is used up. A ledger that does not exist is empty.
    """
    if path.exists():
        with locked(path) as file:
            yield from _verified_lines(path, file)


def _append(path: Path, file: BinaryIO, entries: Sequence[LedgerEntry]) -> None:
    keep = _end_of_whole_lines(file)
    text = _last_text(file, keep)
    try:
        last = _parse(path, text) if text else None
    except ValueError as error:
        raise Invalid(Problem(f"nothing can be added: the last line {error}", str(path), advice=_RESTORE)) from None
    number, previous = (last.n, last.hash) if last else (0, START)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    data = [b"\n"] if text and not text.endswith(b"\n") else []
    for n, entry in enumerate(entries, number + 1):
        body = encode(LedgerLine(FORMAT, n, now, previous, entry))[:-1]
        previous = sha256(body).hexdigest()
        data.append(b'%s,"hash":"%s"}\n' % (body, previous.encode()))
    if keep < file.seek(0, os.SEEK_END):
        file.truncate(keep)
    # Past the buffer, which after an error or Ctrl-C would be written out when the lock is no longer held.
    rest = memoryview(b"".join(data))
    while rest:
        rest = rest[os.write(file.fileno(), rest) :]


def _end_of_whole_lines(file: BinaryIO) -> int:
    end = file.seek(0, os.SEEK_END)
    text = last_line(file, end)
    return end - len(text) if _is_torn(text) else end


def _last_text(file: BinaryIO, end: int) -> bytes:
    """The last line before offset `end` that is not blank, or nothing."""
    while (text := last_line(file, end)).isspace():
        end -= len(text)
    return text


def _is_torn(text: bytes) -> bool:
    """Whether this is what a writer left when it died, before it could tell anyone that the entry is there."""
    if text.endswith(b"\n"):
        return False
    opening = text.rstrip(b"\0")[: len(_OPENING)]  # After a power cut, a file may end in zeros.
    if not _OPENING.startswith(opening):
        return False
    try:
        msgspec.json.decode(text)
    except ValueError:
        return True
    return False


_decode = msgspec.json.Decoder(LedgerLine).decode


def _parse(path: Path, text: bytes) -> LedgerLine:
    """Raises `ValueError`, with the end of a sentence about the line."""
    text = text.rstrip()
    if not (found := _FORMAT.match(text)):
        raise ValueError("is not a ledger entry")
    require_format(int(found[1]), FORMAT, str(path))
    try:
        line = _decode(text)
    except (ValueError, RecursionError):
        raise ValueError("is damaged") from None
    if sha256(text[:-_CLOSING]).hexdigest() != line.hash:
        raise ValueError("was edited: it does not match its hash")
    return line


def _verified_lines(path: Path, file: BinaryIO) -> Iterator[LedgerLine]:
    problems: list[Problem] = []
    number, previous = 0, START
    file.seek(0)
    for place, text in enumerate(file, 1):
        if text.isspace() or _is_torn(text):
            continue
        try:
            line = _parse(path, text)
        except ValueError as error:
            problems.append(Problem(f"this line {error}", str(path), place))
            number, previous = number + 1, ""
        else:
            if previous and (line.n, line.previous) != (number + 1, previous):
                problems.append(Problem(_why_unlinked(number, line.n), str(path), place))
            number, previous = line.n, line.hash
            yield line
        if len(problems) == _MOST_PROBLEMS:
            break
    if problems:
        raise Invalid(*problems[:-1], msgspec.structs.replace(problems[-1], advice=_RESTORE))


def _why_unlinked(before: int, found: int) -> str:
    if found == before + 1:
        return f"entry {found} does not hold the hash of the line before it, so one of them was rewritten"
    return f"found entry {found} where entry {before + 1} belongs: entries were removed, moved or repeated"


def _lines_about(path: Path, file: BinaryIO, name: str) -> Iterator[LedgerLine]:
    """The lines with this id, found by searching the bytes. That is four times as fast as searching line by line."""
    if not file.seek(0, os.SEEK_END):
        return
    wanted = b',"id":%s,' % encode(name)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = 0
        while (found := data.find(wanted, end)) >= 0:
            end = data.find(b"\n", found) + 1 or len(data)
            start = data.rfind(b"\n", 0, found) + 1
            text = data[start:end]
            try:
                if not _is_torn(text):
                    yield _parse(path, text)
            except ValueError as error:
                raise Invalid(Problem(f"a line about {name!r} {error}", str(path), advice=_RESTORE)) from None
