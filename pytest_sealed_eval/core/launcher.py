"""The one place where a child process is started: a worker, a command agent, code under test, or git."""

import os
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from threading import Thread
from typing import IO

from .confinement.mechanisms import prepare
from .confinement.types import Confinement, ConfinementError
from .processes import end_group, end_tree
from .values import Frozen

Command = str | Sequence[str]
"""A program and its arguments, or one text for the shell."""

_CHUNK_BYTES = 2**16
_LINGER_SECONDS = 1.0
_QUIET_SECONDS = 3.0
_POLL_SECONDS = 0.05


class ProcessLimits(Frozen):
    """Bounds on a command that may hang, flood its output or leave children behind.

    `log_bytes` is how much of the end of standard error is kept. A command that writes more than `output_bytes` to
    standard output is killed; with None, standard output goes into the log as well. A command with a limit of
    `seconds` gets a process group of its own, which ends with it.

    A command that succeeds may leave a child to write its output, or a daemon that only holds the pipe. So output is
    read until the pipe closes or falls quiet, and its beginning is awaited, for at most `late_seconds` from the start.
    """

    log_bytes: int
    output_bytes: int | None = None
    seconds: float | None = None
    late_seconds: float = 0.0


class Exited(Frozen):
    """A command's exit code, standard output and standard error. `output` exceeds its limit if the command did."""

    code: int
    output: bytes
    log: bytes


def start(
    command: Command,
    folder: Path | None,
    environment: Mapping[str, str],
    *,
    stdin: int = PIPE,
    stderr: int | None = PIPE,
    own_group: bool = False,
    pass_fds: Sequence[int] = (),
    confinement: Confinement | None = None,
) -> Popen[bytes]:
    """Start a process with a pipe from its standard output. Raises `OSError` if it cannot be started.

    With `own_group`, Ctrl-C in the terminal does not reach it, and `end_group` ends it and its children. With a
    `confinement`, `folder` and the program are paths as the process sees them, and `ConfinementError` may be raised.
    """
    with _confining(confinement, folder) as before_program:
        return Popen(
            command,
            shell=isinstance(command, str),
            cwd=None if before_program else folder,
            env=environment,
            stdin=stdin,
            stdout=PIPE,
            stderr=stderr,
            pass_fds=pass_fds,
            preexec_fn=before_program,
            start_new_session=own_group,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) if own_group else 0,
        )


@contextmanager
def _confining(confinement: Confinement | None, folder: Path | None) -> Iterator[Callable[[], None] | None]:
    """What the child calls before it becomes the program, if anything. `Popen` alone would not say why that failed."""
    if confinement is None or (confinement.mechanism == "none" and not confinement.mounts):
        yield None
        return
    apply = prepare(confinement)
    reading, writing = os.pipe()

    def in_child() -> None:
        try:
            apply(folder)
        except Exception as error:
            os.write(writing, os.fsencode(str(error)))
            raise

    try:
        yield in_child
    except subprocess.SubprocessError:
        os.write(writing, b"\n")  # The read must not wait, even if the child said nothing.
        raise ConfinementError(os.fsdecode(os.read(reading, _CHUNK_BYTES)).strip()) from None
    finally:
        os.close(reading)
        os.close(writing)


def run(
    command: Command,
    folder: Path,
    environment: Mapping[str, str],
    input: bytes = b"",
    limits: ProcessLimits | None = None,
    confinement: Confinement | None = None,
) -> Exited:
    """Run a command to its end. Without `limits` it is trusted to end, and all that it writes is kept.

    Raises `TimeoutError` if it outlasts `limits.seconds`, and otherwise as `start` does.
    """
    if limits:
        return _run_within(limits, command, folder, environment, input, confinement)
    with start(command, folder, environment, confinement=confinement) as process:
        try:
            output, log = process.communicate(input)
        finally:
            process.kill()  # Only an interrupt finds it still running.
    return Exited(process.returncode, output, log)


def _run_within(
    limits: ProcessLimits,
    command: Command,
    folder: Path,
    environment: Mapping[str, str],
    input: bytes,
    confinement: Confinement | None,
) -> Exited:
    own_group = limits.seconds is not None
    read_until = time.monotonic() + limits.late_seconds
    stdin = PIPE if input else DEVNULL
    stderr = STDOUT if limits.output_bytes is None else PIPE
    process = start(
        command, folder, environment, stdin=stdin, stderr=stderr, own_group=own_group, confinement=confinement
    )

    output = bytearray()
    log: deque[bytes] = deque()
    if input:
        _in_thread(_write, process.stdin, input)
    readers = [_in_thread(_keep_end, process.stderr or process.stdout, log, limits.log_bytes)]
    if limits.output_bytes is not None:
        readers.append(_in_thread(_keep_start, process, output, limits.output_bytes))

    try:
        code = process.wait(limits.seconds)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"timed out after {limits.seconds:.3g} seconds") from None
    finally:
        if process.returncode is None:
            end_tree(process.pid)
            process.wait()
        elif own_group:
            end_group(process.pid)
    if code == 0:
        _await_late_output(readers[-1], output, read_until)
    for reader in readers:
        # A child left in the background may hold the pipe open for ever.
        reader.join(_LINGER_SECONDS / len(readers))
    return Exited(code, bytes(output), b"".join(log.copy())[-limits.log_bytes :])


def _await_late_output(reader: Thread, output: bytearray, until: float) -> None:
    size, grew_at = 0, time.monotonic()
    while reader.is_alive() and (now := time.monotonic()) < until - _LINGER_SECONDS:
        if len(output) > size:
            size, grew_at = len(output), now
        elif now - grew_at > _QUIET_SECONDS and output.strip():
            return
        reader.join(_POLL_SECONDS)


def _in_thread(function: Callable[..., None], *arguments: object) -> Thread:
    thread = Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _write(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # A command need not read its input.
        pipe.write(data)


def _keep_start(process: Popen[bytes], kept: bytearray, limit: int) -> None:
    assert process.stdout is not None
    with process.stdout as pipe:
        while len(kept) <= limit and (chunk := os.read(pipe.fileno(), _CHUNK_BYTES)):
            kept += chunk
        if len(kept) > limit and process.returncode is None:
            end_tree(process.pid)


def _keep_end(pipe: IO[bytes], chunks: deque[bytes], limit: int) -> None:
    size = 0
    with pipe:
        while chunk := os.read(pipe.fileno(), _CHUNK_BYTES):
            chunks.append(chunk)
            size += len(chunk)
            while size - len(chunks[0]) >= limit:
                size -= len(chunks.popleft())
