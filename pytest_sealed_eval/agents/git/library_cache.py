"""Installing a ref's libraries with uv, into folders that later runs reuse."""

import hashlib
import os
import shutil
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from uv import find_uv_bin

from ...core import launcher
from ...core.files import sha256_of
from ...core.text import excerpt

_UNFINISHED = "unfinished-"
_ABANDONED_SECONDS = 86_400


class BuildFailed(Exception):
    """What uv or the system said."""


class LibraryCache:
    """Builds for one interpreter. uv runs in `project`, whose settings may name an index. Raises `BuildFailed`."""

    def __init__(self, python: str, project: Path, indexes: Sequence[str]) -> None:
        self._python, self._project, self._indexes = python, project, indexes
        self._folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pytest-sealed-eval")

    def resolve(self, requirements: Iterable[str], constraints: Iterable[str], preferred: Iterable[str]) -> list[str]:
        """An exact requirement for each library that would be installed. `preferred` versions win where they fit."""
        files = {"in.txt": [*self._indexes, *sorted(requirements)], "pins.txt": sorted(constraints)}
        files["out.txt"] = sorted(preferred)
        entry = self._entry(files)
        if not entry.is_dir():
            with self._building(entry, files) as folder:
                places = [str(folder / "in.txt"), "-c", str(folder / "pins.txt"), "-o", str(folder / "out.txt")]
                self._uv("compile", *places, "--no-header", "--no-annotate")
                (folder / "in.txt").unlink()  # The address of an index may hold a password.
        return (entry / "out.txt").read_text("utf-8").splitlines()

    def install(self, pins: Iterable[str]) -> Path:
        """A folder for `sys.path` with exactly these libraries. Their programs are in its `bin`."""
        files = {"in.txt": [*self._indexes, *sorted(pins)]}
        entry = self._entry(files)
        if not entry.is_dir():
            with self._building(entry, files) as folder:
                self._uv(
                    "install", "--no-deps", "-r", str(folder / "in.txt"), "--target", str(folder / "site-packages")
                )
                (folder / "in.txt").unlink()
        return entry / "site-packages"

    def _entry(self, files: dict[str, list[str]]) -> Path:
        # The path is in the first line of each installed program.
        interpreter = (self._python, sha256_of(Path(self._python)), sys.version, sysconfig.get_platform())
        return self._folder / hashlib.sha256(repr((interpreter, files)).encode()).hexdigest()[:32]

    @contextmanager
    def _building(self, entry: Path, files: dict[str, list[str]]) -> Iterator[Path]:
        """A private folder that becomes `entry` in one step, so that no run ever sees half of one."""
        folder = None
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._remove_abandoned()
            folder = Path(mkdtemp(prefix=_UNFINISHED, dir=self._folder))
            for name, lines in files.items():
                (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
            yield folder
            folder.rename(entry)
        except OSError as error:
            if not entry.is_dir():  # Otherwise another run was quicker.
                raise BuildFailed(str(error)) from None
        finally:
            if folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _remove_abandoned(self) -> None:
        for folder in self._folder.glob(f"{_UNFINISHED}*"):
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(folder)

    def _uv(self, *arguments: str) -> None:
        command = [find_uv_bin(), "pip", *arguments, "--python", self._python, "--quiet", "--color=never"]
        pips_index = {"UV_INDEX_URL": index} if (index := os.environ.get("PIP_INDEX_URL")) else {}
        done = launcher.run(command, self._project, pips_index | dict(os.environ))
        if done.code:
            raise BuildFailed(excerpt(done.log.decode(errors="replace"), 600))
