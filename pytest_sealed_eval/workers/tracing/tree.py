"""What the system calls of one command and its descendants say of the files and services that they use."""

import errno
import os
import re
import socket
import struct
import sys
from contextlib import suppress

from ...agents.git.redirect import TRACED_OPEN
from ...agents.mentions import SCRIPT
from ..uses import OwnFiles, Uses, in_project
from .seccomp import SystemCall

_CURRENT_FOLDER = -100
_OF_THE_SYSTEM = re.compile(
    r"/(proc|sys|dev|etc|run|nix|snap|s?bin|lib(32|64)?"
    r"|usr/(local/)?(s?bin|lib\w*|share|include)|var/(lib/dpkg|cache/ldconfig))/"
)
_MAY_BE_DATA = re.compile(r"/(etc|usr/(local/)?share|(usr/)?lib(64)?)/(?!(.*/)?node_modules/)")
_OF_A_RUNTIME = re.compile(
    r"/(\.(pyenv|nvm|rbenv|rvm|gem|asdf|volta|rustup|cargo|sdkman|npm|m2|gradle|bun|deno|dotnet|nuget|terminfo)"
    r"|\.cache/(go-build|node|deno|uv|pip)|\.local/share/(mise|uv|pnpm|fnm)|go/(pkg|src)|\.config/go|lib/python3[\d.]*t?"
    r"|node-compile-cache|tsx-\w+|hsperfdata_\w+|go-build\d+)/"
    r"|/(pyvenv\.cfg|\.npmrc|\.yarnrc(\.yml)?|\.tool-versions|\.config/(uv|pip|git)/[^/]+)$|\.so(\.\d+)*$"
)
_LIBRARY = re.compile(r".*/(?:(?:site|dist)-packages/(?:__pycache__/)?(\w+)[./].*pyc?$|(node_modules/[@\w][\w.-]*)/)")
_COMPILED = re.compile(r"/__pycache__/([^/.]+)\.[^/]+\.pyc$")
_JOURNAL = re.compile(r"-(journal|wal|shm)$")
_INSTALLED_WITH_A_PROGRAM = ("lib", "lib64", "libexec", "share", "include", "etc", "ssl", "conf")
_ELF_32_BITS = b"\x7fELF\x01"
_RING_OF_LIBUV = 256
_POLLS_BY_ITSELF = 2


class ProcessTree:
    """Adds to `uses`. `own` has what these processes have made themselves, and `name` is the command's program."""

    def __init__(self, name: str, uses: Uses, own: OwnFiles) -> None:
        self._name, self._uses, self._own = name, uses, own
        self._threads: set[int] = set()
        """Those whose program is known."""
        self._installations: set[str] = set()

    def note_unseen(self) -> None:
        """Note that some of what they do is not seen."""
        self._uses.note("unseen", self._name)

    def look(self, call: SystemCall) -> None:
        """Note what a call is about to do. It raises nothing, since the call must go on."""
        try:
            self._look(call)
        except OSError as error:
            if error.errno not in (errno.EFAULT, errno.ENOENT, errno.ESRCH):  # The call fails too, or is never made.
                self.note_unseen()
        except Exception:
            self.note_unseen()

    def _look(self, call: SystemCall) -> None:
        match call.name, call.arguments:
            case "openat", [folder, path, flags, *_]:
                self._opens(call, _path(call, path, folder), flags)
            case "open", [path, flags, *_]:
                self._opens(call, _path(call, path), flags)
            case "creat", [path, *_]:
                self._opens(call, _path(call, path), os.O_WRONLY | os.O_TRUNC)
            case "openat2", [folder, path, how, *_]:
                self._opens(call, _path(call, path, folder), int.from_bytes(call.memory(how, 8), sys.byteorder))
            case "rename", [_, target, *_]:
                self._opens(call, _path(call, target), os.O_WRONLY | os.O_TRUNC)
            case "renameat" | "renameat2", [_, _, folder, target, *_]:
                self._opens(call, _path(call, target, folder), os.O_WRONLY | os.O_TRUNC)
            case "mkdir", [path, *_]:
                self._makes_folder(_path(call, path))
            case "mkdirat", [folder, path, *_]:
                self._makes_folder(_path(call, path, folder))
            case "execve", [path, *_]:
                self._runs(call, _path(call, path))
            case "execveat", [folder, path, *_]:
                self._runs(call, _path(call, path, folder))
            case "connect", [_, address, size, *_]:
                self._uses.note_service(_address(call, call.memory(address, size & 0xFFFF)), by_command=True)
            case "io_uring_setup", [entries, parameters, *_]:
                # Files can be opened through a ring, with no call. Node has one that only serves to wait for sockets.
                (flags,) = struct.unpack("8xI", call.memory(parameters, 12))
                if entries != _RING_OF_LIBUV or flags & _POLLS_BY_ITSELF:
                    self.note_unseen()

    def _opens(self, call: SystemCall, path: str, flags: int) -> None:
        if library := _LIBRARY.match(path):
            self._uses.note("libraries", library[1] or library[2])
            return
        if call.thread not in self._threads:
            self._threads.add(call.thread)
            self._note_installation(os.readlink(f"/proc/{call.thread}/exe"))
        if not flags & (os.O_WRONLY | os.O_RDWR):
            path = _COMPILED.sub(r"/\1.py", path)  # Python does not open a source that it has compiled before.
        if _MAY_BE_DATA.match(path) and in_project(path) and not _OF_A_RUNTIME.search(path) and os.path.isfile(path):
            self._uses.note("of_system", path)
        if self._is_noise(path) or os.path.isdir(path):
            return
        if _JOURNAL.search(path) and os.path.isfile(_JOURNAL.sub("", path)):
            self._uses.note("made", path)
        elif flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL):
            self._uses.note_database(path, self._own)
        else:
            sys.audit(TRACED_OPEN, path, None, flags)
            self._uses.note_open(path, flags, self._own)
            self._uses.note_data(path, flags, self._own)
            if SCRIPT.fullmatch(path):
                self._uses.note_path("started", path)
            elif not flags & os.O_WRONLY and os.path.dirname(path) + os.sep != self._uses.root:
                self._uses.note_path("listed", os.path.dirname(path))  # It may have been, which is not seen.

    def _makes_folder(self, path: str) -> None:
        if not self._is_noise(path) and not os.path.lexists(path):
            self._uses.note("made", path)
            self._own.folders.add(path)

    def _runs(self, call: SystemCall, program: str) -> None:
        self._threads.discard(call.thread)
        is_of_project = program.startswith(self._uses.root)
        if not os.path.isfile(program) or (is_of_project and self._is_noise(program)):
            return
        self._uses.note_path("read", program)
        with suppress(OSError), open(program, "rb") as file:
            if file.read(len(_ELF_32_BITS)) == _ELF_32_BITS:  # Its calls have other numbers.
                self.note_unseen()

    def _note_installation(self, program: str) -> None:
        """A program at PREFIX/bin has its own files beside that folder, unless the user's files are there too."""
        folder = os.path.dirname(program)
        prefix = os.path.dirname(folder)
        is_users = prefix in (os.path.expanduser("~"), os.path.expanduser("~/.local"))
        if os.path.basename(folder) == "bin" and not is_users and not self._uses.root.startswith(prefix + os.sep):
            self._installations.update(f"{prefix}/{name}/" for name in _INSTALLED_WITH_A_PROGRAM)

    def _is_noise(self, path: str) -> bool:
        if not in_project(path) or "/node_modules/" in path:
            return True
        if path.startswith(self._uses.root):
            environment = os.path.dirname(path).removesuffix("/bin")
            return os.path.exists(f"{environment}/pyvenv.cfg") and environment + os.sep != self._uses.root
        is_installed = path.startswith(tuple(self._installations))
        return is_installed or bool(_OF_THE_SYSTEM.match(path) or _OF_A_RUNTIME.search(path))


def _path(call: SystemCall, address: int, folder: int = _CURRENT_FOLDER) -> str:
    return _absolute(call, call.text(address), folder)


def _absolute(call: SystemCall, path: str, folder: int = _CURRENT_FOLDER) -> str:
    if not path.startswith("/"):
        descriptor = folder & 0xFFFFFFFF
        link = "cwd" if descriptor == _CURRENT_FOLDER & 0xFFFFFFFF else f"fd/{descriptor}"
        path = os.path.join(os.readlink(f"/proc/{call.thread}/{link}"), path)
    return os.path.normpath(path)


def _address(call: SystemCall, data: bytes) -> tuple[str, int] | str | None:
    """A `sockaddr` in the form that Python's sockets take."""
    family, port = int.from_bytes(data[:2], sys.byteorder), int.from_bytes(data[2:4])
    if family == socket.AF_INET:
        return socket.inet_ntop(family, data[4:8]), port
    if family == socket.AF_INET6:
        return socket.inet_ntop(family, data[8:24]).removeprefix("::ffff:"), port
    if family != socket.AF_UNIX:
        return None
    name = os.fsdecode(data[2:])
    return name.rstrip("\0") if name.startswith("\0") else _absolute(call, name.partition("\0")[0])
