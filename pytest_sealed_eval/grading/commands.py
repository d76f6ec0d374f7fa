"""Running a command that holds an agent's code, which may hang, flood its output or leave children behind."""

import os
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Thread

from ..core.processes import end_group, end_tree
from ..core.values import Frozen

_CHUNK = 1 << 16
_KEPT = 1 << 20


class Finished(Frozen):
    """`output` is the last mebibyte of standard output and standard error together."""

    code: int
    output: str


def execute(command: Sequence[str], folder: Path, environment: Mapping[str, str], timeout: float) -> Finished:
    """Run a command and end all that it started. Raises `AssertionError`, which fails a check, if time runs out."""
    reader, writer = os.pipe()
    chunks: deque[bytes] = deque()
    drain = Thread(target=_keep_tail, args=(reader, chunks), daemon=True)
    drain.start()
    with open(writer, "wb") as pipe:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise AssertionError(f"timed out after {timeout:.3g} seconds") from None
    finally:
        (end_tree if process.returncode is None else end_group)(process.pid)
        process.wait()
    # A daemon that left the session may hold the pipe open for ever.
    drain.join(1)
    return Finished(code, b"".join(chunks.copy())[-_KEPT:].decode(errors="replace"))


def _keep_tail(descriptor: int, chunks: deque[bytes]) -> None:
    size = 0
    with open(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(_CHUNK):
            chunks.append(chunk)
            size += len(chunk)
            while size - len(chunks[0]) >= _KEPT:
                size -= len(chunks.popleft())
