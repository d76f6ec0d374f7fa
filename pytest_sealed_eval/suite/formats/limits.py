"""How large a data file may be, and how many of its problems are shown."""

import io
import json
from typing import BinaryIO

from ...core.errors import Invalid, Problem

MIB = 2**20
MAX_FILE = 512 * MIB
MAX_LINE = 32 * MIB
MAX_DEPTH = 100
MAX_ALIASED = 512 * MIB
"""What the aliases of one YAML file may expand to, counting text by its length and each value as `VALUE_SIZE`."""
VALUE_SIZE = 200
MAX_PROBLEMS = 50
"""The most problems that one error shows."""
_MAX_REPEATS = 3
ENOUGH_PROBLEMS = 1000
"""Reading a file stops once it has this many problems."""

TOO_DEEP = f"lists and mappings are nested more than {MAX_DEPTH} levels deep"
FLATTEN = "Flatten the value."
_SPLIT = "Split it into several files."


def check_size(name: str, stream: BinaryIO) -> None:
    """Raise `Invalid` for a file or a line past its limit, holding no more than one line in memory."""
    size = stream.seek(0, io.SEEK_END)
    if size > MAX_FILE:
        message = f"the file is larger than {MAX_FILE // MIB} MiB"
        raise Invalid(Problem(message, name, advice=_SPLIT))
    # A JSON document is often written on one line, and a compressed file has no lines.
    if size > MAX_LINE and not name.lower().endswith((".json", ".xlsx", ".parquet")):
        stream.seek(0)
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), b""), 1):
            if len(line) > MAX_LINE:
                advice = "Keep a large value in a file of its own, and name that file in the case's `fixture`."
                raise Invalid(Problem(f"the line is longer than {MAX_LINE // MIB} MiB", name, number, advice))


def check_unpacked(name: str, size: int) -> None:
    """Raise `Invalid` if a compressed file holds more than a plain one may."""
    if size > MAX_FILE:
        raise Invalid(Problem(f"the file unpacks to more than {MAX_FILE // MIB} MiB", name, advice=_SPLIT))


def decode(name: str, data: bytes) -> str:
    """The text of a YAML or JSON file within the limits, with `\\n` as its only line ending. Raises `Invalid`."""
    check_size(name, io.BytesIO(data))
    try:
        return with_newlines(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(Problem("the file is not UTF-8 text", name, line, "Save it as UTF-8.")) from None


def with_newlines(text: str) -> str:
    """The text with `\\n` as its only line ending."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def capped(problems: list[Problem]) -> Invalid:
    """One error for all of `problems`, in file order. Repeats of a message fold into its first occurrences."""
    distinct = list(dict.fromkeys(problems))
    by_message: dict[tuple[str, str], list[Problem]] = {}
    for problem in distinct:
        by_message.setdefault((problem.file, problem.message), []).append(problem)
    kept = [problem for repeats in by_message.values() for problem in repeats[:_MAX_REPEATS]]
    files = list(dict.fromkeys(problem.file for problem in kept))
    kept.sort(key=lambda problem: (files.index(problem.file), problem.line))
    del kept[MAX_PROBLEMS:]
    if hidden := len(distinct) - len(kept):
        stopped_early = len(problems) >= ENOUGH_PROBLEMS
        more = f"and at least {hidden:,} more" if stopped_early else f"and {hidden:,} more"
        kept.append(Problem(more, advice="Fix the problems above, then run this again."))
    return Invalid(*kept)
