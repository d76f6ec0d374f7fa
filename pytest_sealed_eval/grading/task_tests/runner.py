"""Where code under test runs: in a fresh copy, confined, with the workspace's mount and variables."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from msgspec.structs import replace

from ...core import launcher
from ...core.confinement.mechanisms import best_mechanism
from ...core.confinement.types import Confinement, Mount
from ...core.processes import WORKER_MARK
from ...core.values import Frozen
from ...core.workspace_settings import WorkspaceSettings
from ...worlds.files.copies import Copy
from ...worlds.files.trees import Tree
from ...worlds.folders import inside
from .forks import CAN_FORK, PytestForks, ServerLostError
from .guarded import START_UP_FILES, named_like
from .installed_copies import hide_node_copies, hide_python_copies
from .types import KEPT_OUTPUT_BYTES, Duration, Finished, PytestRequest, TimeLimit

_UNSEALED_SETTINGS = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_CURRENT_TEST", "PYTHONOPTIMIZE", "PYTHONWARNINGS")
_NO_AUTOLOAD = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


class CleanCopy(Frozen):
    """`tree`, laid out in `root`. `home` is the folder around it, which the code under test may also write to."""

    home: Path
    root: Path
    tree: Tree
    mounts: tuple[Mount, ...]
    variables: dict[str, str]
    hider: Path | None
    """The folder of the `sitecustomize` that hides installed copies, if one is needed."""


class CodeRunner:
    """Runs code under test for one worker. All workers of a run share `scratch`."""

    def __init__(self, scratch: Path, settings: WorkspaceSettings, confinement: Confinement) -> None:
        self.scratch, self._settings, self._confinement = scratch, settings, confinement
        self._forks: PytestForks | None = None

    @contextmanager
    def copy(self, fixture: Tree, tree: Tree, mounts: Mapping[str, str], expected: Tree) -> Iterator[CleanCopy]:
        """A copy of `tree` that lasts for the block. `mounts` maps absolute paths to folders of the copy.

        No installed module stands in for one of the `expected` files.
        """
        with TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            home = Path(folder).resolve()
            (home / "tmp").mkdir()
            root = home / "workspace"
            with Copy(root, fixture, self.scratch, tree):
                mounted = [Mount(str(root), self._settings.mount)] if self._settings.mount else []
                for target, name in mounts.items():
                    if not target.startswith("/"):
                        raise ValueError(f"`mounts` maps absolute paths to folders of the copy, but has {target!r}")
                    with suppress(FileExistsError):
                        inside(root, name).mkdir(parents=True)
                    mounted.append(Mount(str(inside(root, name)), target))
                variables = self.variables() | self._settings.environment(root)
                hide_node_copies(expected, tree, home)
                if hider := hide_python_copies(expected, tree, home, root, mounted):
                    variables["PYTHONPATH"] = os.pathsep.join(filter(None, (str(hider), variables.get("PYTHONPATH"))))
                yield CleanCopy(home, root, tree, tuple(mounted), variables, hider)

    def variables(self) -> dict[str, str]:
        """The variables that all runs have in common, whichever worker makes them."""
        inherited = {name: value for name, value in os.environ.items() if name not in _UNSEALED_SETTINGS}
        inherited.pop(WORKER_MARK, None)
        return inherited | {"PYTHONHASHSEED": "0"} | self._settings.filled_in()

    def execute(
        self, words: Sequence[str], copy: CleanCopy, limit: TimeLimit, variables: Mapping[str, str] | None = None
    ) -> tuple[Finished, Duration]:
        """Run a command. Raises `TimeoutError` at the limit, and another `OSError` if it cannot be started."""
        limits = launcher.ProcessLimits(KEPT_OUTPUT_BYTES, seconds=limit.seconds)
        environment = self._environment(copy) | dict(variables or {})
        started = monotonic()
        exited = launcher.run(words, self._folder(copy), environment, limits=limits, confinement=self._confined(copy))
        seconds = monotonic() - started
        return Finished(exited.code, exited.log.decode(errors="replace")), Duration(seconds, seconds)

    def prepare_pytest(self, python: str, copy: CleanCopy) -> None:
        """Let the process that `pytest` will fork start up in the background."""
        if _can_fork(python, copy):
            self._current_forks()

    def pytest(self, python: str, arguments: list[str], copy: CleanCopy, limit: TimeLimit) -> tuple[Finished, Duration]:
        """Run `result_collector.py` with these arguments, as `execute` runs a command."""
        words = [install_script("result_collector.py", copy), *arguments]
        if _can_fork(python, copy):
            environment = self._environment(copy) | _NO_AUTOLOAD
            folder, confinement = str(self._folder(copy)), self._confined(copy)
            hider = str(copy.hider) if copy.hider else None
            request = PytestRequest(words, folder, environment, confinement, limit.processor_seconds, hider)
            started = monotonic()
            try:
                finished, processor_seconds = self._current_forks().run(request, limit.seconds)
                return finished, Duration(monotonic() - started, processor_seconds)
            except ServerLostError:
                self.close()  # If it could not even start, a new process will show why.
        return self.execute([python, *words], copy, limit, _NO_AUTOLOAD)

    def close(self) -> None:
        """End the process that is kept for pytest, if there is one."""
        if self._forks:
            self._forks.close()
            self._forks = None

    def _current_forks(self) -> PytestForks:
        """Python reads some variables only as it starts, so the server must have had the same."""
        environment = self.variables() | _NO_AUTOLOAD | _worker_mark()
        # Relative entries lead into a copy, and the server must import nothing from one.
        search_path = filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
        if not self._forks or self._forks.environment != environment:
            self.close()
            self._forks = PytestForks(environment, self.scratch)
        return self._forks

    def _folder(self, copy: CleanCopy) -> Path:
        return Path(self._settings.mount or copy.root)

    def _environment(self, copy: CleanCopy) -> dict[str, str]:
        places = {"PWD": str(self._folder(copy)), "TMPDIR": str(copy.home / "tmp")}
        own = {name: value for name, value in places.items() if name not in self._settings.env}
        return copy.variables | _worker_mark() | own

    def _confined(self, copy: CleanCopy) -> Confinement:
        confinement = replace(self._confinement, writable=(*self._confinement.writable, str(copy.home)))
        return replace(confinement, mechanism=best_mechanism(), mounts=copy.mounts) if copy.mounts else confinement


def install_script(name: str, copy: CleanCopy) -> str:
    """Put a script of this folder beside the copy, where none of our modules can shadow one of the task's."""
    script = copy.home / name
    script.write_bytes(Path(__file__).with_name(name).read_bytes())
    return str(script)


def _can_fork(python: str, copy: CleanCopy) -> bool:
    return CAN_FORK and python == sys.executable and not named_like(copy.tree, START_UP_FILES)


def _worker_mark() -> dict[str, str]:
    return {WORKER_MARK: os.environ[WORKER_MARK]} if WORKER_MARK in os.environ else {}
