"""A seccomp filter under which some system calls wait until a listener has looked at them. None is ever denied."""

import ctypes
import errno
import fcntl
import mmap
import os
import select
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ...core.confinement.system import call


class _Processor(NamedTuple):
    audit_code: int
    seccomp: int
    watched: dict[int, str]


_WATCHED = [  # A call's name, and its numbers on x86-64 and on AArch64.
    ("open", 2, None),
    ("creat", 85, None),
    ("openat", 257, 56),
    ("openat2", 437, 437),
    ("rename", 82, None),
    ("renameat", 264, 38),
    ("renameat2", 316, 276),
    ("mkdir", 83, None),
    ("mkdirat", 258, 34),
    ("execve", 59, 221),
    ("execveat", 322, 281),
    ("connect", 42, 203),
    ("io_uring_setup", 425, 425),
]
_PROCESSORS = {
    "x86_64": _Processor(0xC000003E, 317, {number: name for name, number, _ in _WATCHED}),
    "aarch64": _Processor(0xC00000B7, 277, {number: name for name, _, number in _WATCHED if number}),
}
_POSITION_OF_FLAGS = {"open": 1, "openat": 2}

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_AT, _PROCESSOR_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
_KEEP_SPECULATION, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
"""The last needs Linux 5.19. With it, no signal handler interrupts a call that is being looked at."""
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_SAME_CORE = 1
_NOTIFICATION, _RESPONSE = struct.Struct("QI4xi12x6Q"), struct.Struct("Q12xI")
_LONGEST_PATH, _CHUNK_BYTES = 4096, 256
_Chunk = ctypes.c_char * _CHUNK_BYTES


class SystemCall(NamedTuple):
    """A call that a thread waits to make."""

    name: str
    thread: int
    arguments: list[int]

    def memory(self, address: int, size: int) -> bytes:
        """Up to `_CHUNK_BYTES` of the caller's. Raises `OSError`."""
        buffer, size = _Chunk(), min(size, _CHUNK_BYTES)
        here, there = struct.pack("PN", ctypes.addressof(buffer), size), struct.pack("PN", address, size)
        copied = call("process_vm_readv", self.thread, here, 1, there, 1, 0)
        return buffer.raw[:copied]

    def text(self, address: int) -> str:
        """A path in the caller's memory. Raises `OSError`."""
        found = b""
        while b"\0" not in found and len(found) < _LONGEST_PATH:
            start = address + len(found)
            found += self.memory(start, mmap.PAGESIZE - start % mmap.PAGESIZE)  # The next page may not be mapped.
        return os.fsdecode(found.partition(b"\0")[0])


def prepare_filter(*, may_drop_privileges: bool) -> Callable[[], int] | None:
    """What puts a process under the filter for good and returns the listener, or raises `OSError`.

    It imports nothing, so it is safe after a fork. Unless the process is root's and unconfined, it has to give up
    gaining privileges, as by `sudo`. None if the processor is of another kind.
    """
    processor = _PROCESSORS.get(os.uname().machine)
    if processor is None or struct.calcsize("P") != 8:
        return None
    steps = list(_steps(processor))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))

    def install() -> int:
        if may_drop_privileges:
            call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        flags = _KEEP_SPECULATION | _NEW_LISTENER | _WAIT_KILLABLE
        return call("syscall", processor.seccomp, _SET_FILTER, flags, program)

    return install


def _steps(processor: _Processor) -> Iterator[tuple[int, int, int, int]]:
    """The filter's instructions: an operation, how many to skip if true and if false, and a value."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    yield from [(_LOAD, 0, 0, _PROCESSOR_AT), (_JUMP_IF_EQUAL, 1, 0, processor.audit_code), allow]
    yield _LOAD, 0, 0, _NUMBER_AT
    for number, name in processor.watched.items():
        steps = [notify]
        if name in _POSITION_OF_FLAGS:
            # A signal can interrupt a call until the listener takes it. Shells then retry for a file, not for a folder.
            load_flags = (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * _POSITION_OF_FLAGS[name])
            steps = [load_flags, (_JUMP_IF_ANY_BIT, 0, 1, os.O_DIRECTORY | os.O_PATH), allow, notify]
        yield from [(_JUMP_IF_EQUAL, 0, len(steps), number), *steps]
    yield allow


def supervise(listener: int, look: Callable[[SystemCall], None]) -> None:
    """Show `look` each call before it is made, until no process is left under the filter."""
    names = _PROCESSORS[os.uname().machine].watched
    with suppress(OSError):  # It only saves time, and needs Linux 6.6.
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while not (events := waiting.poll()[0][1]) & (select.POLLHUP | select.POLLNVAL):
        notification = bytearray(_NOTIFICATION.size)
        if events & select.POLLIN and _control(listener, _RECEIVE, notification):
            identifier, thread, number, *arguments = _NOTIFICATION.unpack(notification)
            look(SystemCall(names[number], thread, arguments))
            _control(listener, _SEND, bytearray(_RESPONSE.pack(identifier, _CONTINUE)))


def _control(listener: int, request: int, data: bytearray) -> bool:
    """False if the caller has been interrupted or killed."""
    while True:
        try:
            fcntl.ioctl(listener, request, data)
        except OSError as error:
            if error.errno == errno.EINTR:
                continue
            return False
        return True
