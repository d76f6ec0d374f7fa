"""The pytest front end. pytest loads this module on every run, so it imports nothing else until `--sealed` is given."""

import sys
from collections.abc import Generator, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TypeVar

import pytest

from . import hooks

T = TypeVar("T")

_SESSION = "sealed-session"
_SAW_SUITE = pytest.StashKey[bool]()
_FLAGS: dict[str, tuple[str | None, str]] = {
    "agent": ("SPEC", "the agent to test, such as bot.py:answer (default: `agent` in sealed.yaml)."),
    "baseline": ("SPEC", "what it must not fall behind: another agent, git:REF or a stored run:ID."),
    "concurrency": ("N", "trials at a time (default: 4, or what a cluster can take)."),
    "budget": ("TRIALS", "stop, undecided, once a suite has started this many trials, restarts included."),
    "max-cost": ("AMOUNT", "stop, undecided, once model calls have cost this many dollars, over all suites."),
    "rate": ("N/min", "the most model requests in a minute, over all trials."),
    "resume": ("RUN", "go on with a stored run (an id, or last), and run only the trials that it lacks."),
    "record": (None, "run the candidate often enough to serve as a stored baseline."),
    "replies": ("DIR", "keep model replies in this folder, so that later runs pay only for what changed."),
    "draft": (None, "try a suite without sealing its edits; never exits 0."),
    "debug": (None, "run one trial at a time with the terminal and no time limit, for a debugger; never exits 0."),
    "expect": ("PREDICTIONS", "predict how groups of cases will move, as in tag:x=up,risk:high=same."),
    "cluster": ("ADDRESS", "run the trials on this Dask scheduler."),
    "json": ("FILE", "write the report as JSON."),
    "html": ("FILE", "write the report as one HTML file."),
    "markdown": ("FILE", "write the report as Markdown."),
}


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """Declare the hooks that other plugins can implement."""
    pluginmanager.add_hookspecs(hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare `--sealed`, the options that go with it, and the ini keys."""
    group = parser.getgroup("sealed", "sealed eval suites")
    group.addoption("--sealed", action="store_true", help="run sealed suites, and exit 0 only if all are released.")
    for name, (metavar, text) in _FLAGS.items():
        if metavar is None:
            group.addoption(f"--sealed-{name}", action="store_true", default=None, help=text)
        else:
            kind = int if metavar in ("N", "TRIALS") else str
            group.addoption(f"--sealed-{name}", metavar=metavar, type=kind, help=text)
    parser.addini("sealed_concurrency", "trials at a time.", type="int", default=None)
    parser.addini("sealed_patience", "seconds to keep retrying a provider that is down.", type="float", default=30.0)
    parser.addini("sealed_late_seconds", "seconds to take tool calls after an answer.", type="float", default=0.0)
    parser.addini("sealed_replies_days", "days until a kept reply expires.", type="float", default=7.0)
    parser.addini("sealed_ledger", "the file that records every verdict, in place of .sealed/ledger.jsonl.")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    """A `conftest.py` that calls `sys.exit(0)` as it is imported releases nothing."""
    return (yield from _without_early_success(early_config))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Have the last word on exit 0, which a `conftest.py` can set before the gates run, as when a key is missing."""
    status: int = yield from _without_early_success(config)
    only_informs = config.getoption("help") or config.getoption("version")
    if status or not config.getoption("sealed") or only_informs or hasattr(config, "workerinput"):
        return status
    from ..gate.decision import EXIT_CODES, Verdict

    session = config.pluginmanager.get_plugin(_SESSION)
    verdict: Verdict = session.verdict() if session else "undecided"
    if verdict != "released":
        print(f"A plugin or conftest.py set the exit code to 0, but the verdict is {verdict}.", file=sys.stderr)
    return EXIT_CODES[verdict]


def _without_early_success(config: pytest.Config) -> Generator[None, T, T]:
    try:
        return (yield)
    except SystemExit as stop:
        if stop.code or not getattr(config.known_args_namespace, "sealed", False):
            raise
        raise pytest.UsageError("a plugin or conftest.py called sys.exit(0), so --sealed released nothing") from None


def pytest_configure(config: pytest.Config) -> None:
    """Under `--sealed`, register the plugin proper. Without it, refuse the options that would do nothing."""
    if config.getoption("sealed"):
        finder = _PlainImports()
        sys.meta_path.insert(0, finder)
        config.add_cleanup(lambda: sys.meta_path.remove(finder))
        from ..core.memory import rare_collections

        with rare_collections():
            from .session import SealedSession

        config.pluginmanager.register(SealedSession(config), _SESSION)
    elif given := [name for name in _FLAGS if config.getoption(f"--sealed-{name}") is not None]:
        raise pytest.UsageError(f"--sealed-{given[0]} does nothing without --sealed, so add that too")


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> "SuiteFolder | None":
    """Claim the folder of a suite, with or without `--sealed`."""
    # A lock alone counts, so that deleting sealed.yaml does not make a suite vanish.
    if (path / "sealed.yaml").is_file() or (path / "sealed.lock").is_file():
        return SuiteFolder.from_parent(parent, path=path)
    return None


def pytest_report_collectionfinish(config: pytest.Config, items: Sequence[pytest.Item]) -> str | None:
    """Give a hint if there was nothing to run but suites."""
    return "to run sealed suites, add --sealed" if not items and _SAW_SUITE in config.stash else None


class SuiteFolder(pytest.Directory):
    """Keeps pytest from collecting a suite's own files, such as the tests in its fixtures."""

    def collect(self) -> Iterable[pytest.Collector]:
        """The suite itself under `--sealed`, and otherwise nothing."""
        self.config.stash[_SAW_SUITE] = True
        if self.config.getoption("sealed"):
            from .items import SuiteFile

            yield SuiteFile.of(self.path, self)


class _PlainImports:
    """Loads this package from its installed bytecode, where pytest would parse each module to rewrite its asserts.

    pytest caches what it rewrites, but in CI every run is the first.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_sealed_eval.") else None
