"""The calls to Linux that Python has no function for."""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_CAPBSET_DROP = 24
_CAPABILITIES_VERSION = 0x20080522
_SEEING_THROUGH = (2, 19, 21, 38)
"""DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN and PERFMON, which open files by handle, unmount, and look into processes."""


def call(function: str, *arguments: object) -> int:
    """Call a function of the C library, with texts as paths and numbers at full width. Raises `OSError`."""
    encoded = [os.fsencode(each) if type(each) is str else each for each in arguments]
    result = _function(function, len(encoded))(*encoded)
    if result < 0:
        code = ctypes.get_errno()
        paths = [argument for argument in arguments if isinstance(argument, str)]
        raise OSError(code, f"{' '.join([function, *paths])}: {os.strerror(code)}")
    return result


@cache
def _function(name: str, count: int) -> Callable[..., int]:
    function = _LIBC[name]
    function.argtypes = [ctypes.c_void_p] * count  # It takes a number, bytes, an array or None.
    return function


def drop_capabilities() -> None:
    """Leave root without the capabilities that see through confinement, and any other user with none."""
    kept = 0
    if os.geteuid() == 0:
        kept = ~sum(1 << capability for capability in _SEEING_THROUGH)
        for capability in _SEEING_THROUGH:
            with suppress(OSError):  # An older kernel does not know it, or a container has already taken the right.
                call("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
    header = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()  # The low halves of the three sets, then their high halves.
    call("capget", header, sets)
    for position in range(6):
        sets[position] &= kept if position < 3 else kept >> 32
    call("capset", header, sets)
