"""Whether copies of a process that has loaded an agent would behave like processes that each loaded it. Linux only."""

import gc
import os
import random
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, Self

from ..uses import in_project
from .hash_order import uses_hash_order

_OWN_THREADS = 2  # The main one, and the one that reads from the pool.
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen")
_SHAREABLE_DEVICES = (os.devnull, "/dev/urandom", "/dev/random")
_NATIVE_RANDOMNESS = ("torch", "tensorflow")
_LEAST_DRAWN_ENTROPY = 2**64  # numpy draws 128 bits where it is given no seed, and people write shorter ones.


class LoadWatcher:
    """Watches what is loaded inside its `with` block. After that, ask `can_fork`, and call `reseed` in each copy."""

    def __enter__(self) -> Self:
        self._descriptors = set(_open_files())
        self._global_state = random.getstate()
        self._unseeded: dict[random.Random, object] = {}
        """Each generator that was given no seed, and the state that it began in."""
        self._project_drew = False
        self._temporary_paths: list[str] = []
        self._executed: set[str] = set()
        self._watching = True
        sys.addaudithook(self._on_audit_event)
        self._replaced = [
            _replace(os, "urandom", self._noting_draws),
            _replace(random, "_urandom", self._noting_draws),
            _replace(random, "getrandbits", self._excusing_libraries),
            _replace(random.Random, "seed", self._noting_seeds),
        ]
        return self

    def __exit__(self, *exception: object) -> None:
        self._watching = False
        for owner, name, original, replacement in self._replaced:
            if getattr(owner, name) is replacement:
                setattr(owner, name, original)

    def can_fork(self) -> bool:
        """False if copies would share a resource, lack a thread, or repeat each other's random choices."""
        return not (self._holds_resources() or self._repeats_randomness() or _has_other_threads())

    def reseed(self) -> None:
        """Give each generator that had no seed a new one. Python does that for the `random` module's own."""
        for generator in self._unseeded:
            generator.seed()
        if (numpy_random := sys.modules.get("numpy.random")) and _numpy_global(numpy_random).seed_seq is not None:
            numpy_random.seed()

    def _holds_resources(self) -> bool:
        opened = [number for number in _open_files() if number not in self._descriptors]
        return (
            not all(map(_is_shareable, opened))
            or any(map(os.path.exists, self._temporary_paths))  # The first copy to exit would remove them.
            or b" rw-s " in Path("/proc/self/maps").read_bytes()
            or _has_children()
        )

    def _repeats_randomness(self) -> bool:
        return (
            self._project_drew
            or random.getstate() != self._global_state
            or any(generator.getstate() != first for generator, first in self._unseeded.items())
            or any(name in sys.modules for name in _NATIVE_RANDOMNESS)
            or _numpy_would_repeat()
            or uses_hash_order(*map(Path, filter(in_project, self._executed)))
        )

    def _noting_draws(self, urandom: Callable[[int], bytes]) -> Callable[[int], bytes]:
        def noted(size: int) -> bytes:
            # An id that the agent makes up as it loads, as for a session, would be the same in every copy.
            self._project_drew |= self._watching and _is_project_code(sys._getframe(1))
            return urandom(size)

        return noted

    def _excusing_libraries(self, getrandbits: Callable[[int], int]) -> Callable[[int], int]:
        def excused(bits: int) -> int:
            # A library may draw an id of its own as it is imported. rich does, and agent frameworks import rich.
            caller = sys._getframe(1).f_code
            is_library_import = self._watching and caller.co_name == "<module>" and not in_project(caller.co_filename)
            is_excused = is_library_import and random.getstate() == self._global_state
            drawn = getrandbits(bits)
            if is_excused:
                self._global_state = random.getstate()
            return drawn

        return excused

    def _noting_seeds(self, seed: Callable[..., None]) -> Callable[..., None]:
        def noted(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed(generator, a, version)
            if a is None:
                self._unseeded[generator] = generator.getstate()
            else:
                self._unseeded.pop(generator, None)

        return noted

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._watching and event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
            self._temporary_paths.append(arguments[0])
        elif self._watching and event == "exec":
            self._executed.add(getattr(arguments[0], "co_filename", ""))


def fork() -> int:
    """`os.fork`, without its warning about the thread that reads from the pool, which holds nothing a copy needs."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return os.fork()


def _replace(owner: object, name: str, wrap: Callable[[Any], Any]) -> tuple[object, str, object, object]:
    original = getattr(owner, name)
    replacement = wrap(original)
    setattr(owner, name, replacement)
    return owner, name, original, replacement


def _is_project_code(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is the user's own code."""
    while frame:
        file = frame.f_code.co_filename
        if "site-packages" in file or not file.startswith(_STANDARD_LIBRARY):
            return in_project(file)
        frame = frame.f_back
    return False


def _open_files() -> list[str]:
    # The listing itself uses a descriptor, which is gone by the time it is looked at.
    return [number for number in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{number}")]


def _is_shareable(number: str) -> bool:
    """Whether a descriptor has no position or lock to share, as with a log that is only appended to."""
    link = f"/proc/self/fd/{number}"
    if os.readlink(link) in _SHAREABLE_DEVICES:
        return True
    info = dict(
        line.split(":", 1) for line in Path(f"/proc/self/fdinfo/{number}").read_text().splitlines() if ":" in line
    )
    flags = int(info["flags"], 8)
    appends_only = flags & os.O_APPEND and flags & os.O_WRONLY
    return bool(appends_only) and os.path.isfile(link) and "lock" not in info


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _has_other_threads() -> bool:
    if len(sys._current_frames()) > _OWN_THREADS:
        return True
    if len(os.listdir("/proc/self/task")) > _OWN_THREADS:
        # A library that is made for forking, such as numpy's OpenBLAS, ends its threads before each fork.
        if (pid := fork()) == 0:
            os._exit(0)
        os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) > _OWN_THREADS


def _numpy_global(numpy_random: Any) -> Any:
    return numpy_random.mtrand._rand._bit_generator


def _numpy_would_repeat() -> bool:
    """Whether numpy has an unseeded generator that `reseed` does not reach, or has drawn from its global one."""
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random is None:
        return False
    shared = _numpy_global(numpy_random)
    if not hasattr(shared, "seed_seq"):
        return True  # Before numpy 1.25, it cannot be told whether a generator was seeded.
    if shared.seed_seq is not None and repr(type(shared)(shared.seed_seq).state) != repr(shared.state):
        return True
    kinds = set(numpy_random.BitGenerator.__subclasses__())
    others: list[Any] = [each for each in gc.get_objects() if type(each) in kinds and each is not shared]
    entropies = [getattr(generator.seed_seq, "entropy", None) for generator in others]
    return any(isinstance(entropy, int) and entropy >= _LEAST_DRAWN_ENTROPY for entropy in entropies)
