"""A script that runs pytest in the current folder and writes down what became of each test.

It runs in the Python of the project under test, so it imports nothing but pytest, and works from Python 3.8 and pytest
6.2 on. Its arguments are the file to write, a file that lists the tests at whose failure to stop, then pytest's own.
"""

from __future__ import annotations

import sys

_START_UP_MODULES = set(sys.modules)

# ruff: noqa: E402
import json
import os
import traceback
from collections.abc import Collection, Generator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import NoReturn

import pytest

_NOT_RUN = "did not run"
_PYTEST_ITSELF = ("pytest", "_pytest", "pluggy", "__main__", "warnings")
"""They are never set aside. `warnings` looks itself up in `sys.modules` whenever pytest catches any."""


class Unshadowing(Loader):
    """Lets a module of the workspace be imported although pytest has already imported another of its name.

    Such modules are set aside. Each comes back as it was, unless the search path by then leads to the workspace's.
    """

    def __init__(self, kept: Collection[str]) -> None:
        self._root = os.path.join(os.getcwd(), "")
        names = _top_level_names(self._root).difference(kept, _PYTEST_ITSELF, sys.builtin_module_names)
        clashing = [name for name in sys.modules if name.partition(".")[0] in names]
        self._aside = {name: sys.modules.pop(name) for name in clashing}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """The workspace's module, or else the one that was set aside."""
        if path is not None or name not in self._aside:
            return None
        found = PathFinder.find_spec(name)
        return found if found and (found.origin or "").startswith(self._root) else ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        """Put a module back, with its submodules."""
        for name in [name for name in self._aside if name.partition(".")[0] == module.__name__]:
            sys.modules[name] = self._aside.pop(name)


def _top_level_names(root: str) -> set[str]:
    """The modules and packages that could be imported from `root`, or from a folder under it that is no package."""
    names = set()
    for folder, folders, files in os.walk(root):
        if "__init__.py" in files and folder != root:
            names.add(os.path.basename(folder))
            folders.clear()
        else:
            names.update(name[:-3] for name in files if name.endswith(".py"))
            folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
    return names


class ResultCollector:
    """`results` maps each test to None if it passed, else to the reason. `files` are those that gave tests."""

    def __init__(self, stop_at: Collection[str], start_up_modules: Collection[str]) -> None:
        self._stop_at, self._start_up_modules = stop_at, start_up_modules
        self._session: pytest.Session | None = None
        self.crash = ""
        """The error that ended pytest itself, if one did."""
        self.results: dict[str, str | None] = {}
        self.files: set[str] = set()
        self.canary = "test_" + os.urandom(8).hex()
        """The name of an added test that always fails, unless the code under test has tampered with pytest."""
        self.canary_passed = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        """Make the workspace importable."""
        # Only now, so that no file of the workspace can pose as pytest or as one of its plugins.
        sys.path.insert(0, os.getcwd())
        sys.meta_path.insert(0, Unshadowing(self._start_up_modules))
        del os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]  # A pytest that the tests start is the task's own affair.

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Keep the session, in order to stop it."""
        self._session = session

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Keep the cause, which the output buries under a long traceback."""
        self.crash = _cause(excinfo.value)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        """Keep every test in this process."""
        # Tests in xdist's workers would be out of sight.
        config.option.numprocesses = 0
        yield

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Note the file that holds the test."""
        self.files.add(item.nodeid.partition("::")[0])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Note a file that failed to be collected, or was skipped."""
        if not report.passed:
            self.results[report.nodeid] = _reason(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """Count each selected test as not run until it reports, and add the canary."""
        yield
        self.results.update({item.nodeid: _NOT_RUN for item in items})
        if items and (module := items[-1].getparent(pytest.Module)):
            # Code that makes pytest pass every test also passes this one.
            canary = pytest.Function.from_parent(module, name=self.canary, callobj=_fail)
            vars(canary)["repr_failure"] = lambda excinfo: ""  # Wording a failure takes longer than most tests.
            items.append(canary)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Keep a test's first failure or skip, or else its pass."""
        if report.nodeid.endswith(self.canary):
            self.canary_passed |= report.when == "call" and report.passed
        elif self.results.get(report.nodeid) in (None, _NOT_RUN):
            if not report.passed:
                self.results[report.nodeid] = _reason(report)
                if self._session and report.nodeid in self._stop_at:
                    self._session.shouldfail = "the verdict is known"
            elif report.when == "call":
                self.results[report.nodeid] = None


def _fail() -> None:
    __tracebackhide__ = True
    raise AssertionError("this test is meant to fail")


def _reason(report: pytest.CollectReport | pytest.TestReport) -> str:
    if report.skipped:
        return "was skipped"
    marked = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
    return "failed: " + (marked[0] if marked else report.longreprtext.strip().rpartition("\n")[2])


def _cause(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({os.path.basename(place.filename)}:{place.lineno})"


def _imported(root: str) -> dict[str, bool]:
    """Each top-level module that was loaded from a file, and whether that is in the workspace."""
    found = {}
    for name, module in list(sys.modules.items()):
        if "." not in name and issubclass(type(module), ModuleType):
            file = object.__getattribute__(module, "__dict__").get("__file__")  # A lazy module must not load itself.
            if isinstance(file, str):
                found[name] = os.path.join(root, file).startswith(root)
    return found


def main(start_up_modules: Collection[str]) -> NoReturn:
    """Run pytest and exit. As in any Python, the workspace cannot replace `start_up_modules`."""
    destination, stop_list = sys.argv.pop(1), sys.argv.pop(1)
    root = os.path.join(os.getcwd(), "")
    with open(stop_list) as file:
        collector = ResultCollector(set(json.load(file)), start_up_modules)
    try:
        pytest.main(sys.argv[1:], plugins=[collector])
    except Exception as error:
        collector.crash = _cause(error)
    report = {"results": collector.results, "files": sorted(collector.files), "crash": collector.crash}
    with open(destination, "w") as file:
        json.dump({**report, "tampered": collector.canary_passed, "imported": _imported(root)}, file)
    sys.stdout.flush()
    # A thread that the tests left running must not turn their results into a time-out.
    os._exit(0)


if __name__ == "__main__":
    main(_START_UP_MODULES)
