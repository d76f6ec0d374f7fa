"""From pytest's options to a request, and from the request to a report."""

import os
import re
import signal
import threading
from collections import ChainMap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import pytest
from msgspec.structs import replace

from ..calibration.types import Extensions
from ..core.errors import UsageError
from ..core.files import temporary_folder
from ..core.progress import Progress
from ..pipeline import LoadedSuite, evaluate
from ..reports.progress import TextProgress
from ..runs.ledger.location import configured_path
from ..runs.report import Report
from ..runs.request import Request
from ..runs.store import Store

_CALLS_FOLDER = pytest.StashKey[str]()
_PASSED_ON = ("agent", "baseline", "concurrency", "budget", "resume", "record", "draft", "debug", "expect", "cluster")
_LEAST_VALUES = {"concurrency": 1, "budget": 0}
_NUMBERS = "sealed_concurrency, sealed_patience and sealed_late_seconds"
_MOST_LATE_SECONDS = 600
_RUN_NOTHING = ("showfixtures", "show_fixtures_per_test", "markers", "cacheshow")


def make_request(config: pytest.Config) -> Request:
    """What the options ask of every suite. Raises `pytest.UsageError` if no suite could be run with them."""
    given = {name: value for name in _PASSED_ON if (value := config.getoption(f"sealed_{name}")) is not None}
    try:
        given.setdefault("concurrency", config.getini("sealed_concurrency"))
        given |= {name: config.getini(f"sealed_{name}") for name in ("patience", "late_seconds")}
    except (TypeError, ValueError) as error:
        raise pytest.UsageError(f"{_NUMBERS} are numbers: {error}") from None
    if not 0 <= given["late_seconds"] <= _MOST_LATE_SECONDS:
        raise pytest.UsageError(f"sealed_late_seconds is from 0 to {_MOST_LATE_SECONDS}")
    for name, value in given.items():
        too_small = name in _LEAST_VALUES and value is not None and value < _LEAST_VALUES[name]
        # An unset variable in a CI script must not quietly drop the baseline.
        if value == "" or too_small:
            raise pytest.UsageError(f"--sealed-{name} cannot be {value!r}")
    if any(config.getoption(name, None) for name in _RUN_NOTHING):
        raise pytest.UsageError("this option runs no suite and would exit 0, so leave out --sealed")
    if "debug" in given and ("cluster" in given or config.getoption("numprocesses", None)):
        raise pytest.UsageError("--sealed-debug needs this terminal, so leave out -n and --sealed-cluster")
    if (rate := config.getoption("sealed_rate")) is not None:
        given["rate"] = _requests_a_minute(rate)
        if "cluster" in given or config.getoption("numprocesses", None):
            raise pytest.UsageError("--sealed-rate holds for one run at a time, so leave out -n and --sealed-cluster")
    if (amount := config.getoption("sealed_max_cost")) is not None:
        given["max_cost"] = _dollars(amount)
        if config.getoption("numprocesses", None):
            raise pytest.UsageError("--sealed-max-cost holds for all suites together, so leave out -n")
    try:
        base = config.inipath.parent if config.inipath else config.rootpath
        ledger = configured_path(Store(config.rootpath), config.getini("sealed_ledger"), base)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    given |= _store_options(config)
    return Request(config.rootpath, start=config.invocation_params.dir, ledger=ledger, **given)


def _requests_a_minute(text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,9})/min", text)
    if not found or not int(found[1]):
        raise pytest.UsageError(f"--sealed-rate cannot be {text!r}: write it like --sealed-rate=500/min")
    return int(found[1])


def _dollars(text: str) -> float:
    found = re.fullmatch(r"\$?([0-9]{1,9}(\.[0-9]+)?|\.[0-9]+)", text)
    if not found or not float(found[1]):
        raise pytest.UsageError(
            f"--sealed-max-cost cannot be {text!r}: give dollars above 0, like --sealed-max-cost=5 or 0.50. "
            "A shell takes a $ for a variable unless it is in single quotes."
        )
    return float(found[1])


def _calls_folder(config: pytest.Config) -> str:
    if _CALLS_FOLDER not in config.stash:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        config.stash[_CALLS_FOLDER] = temporary_folder(stack)
    return config.stash[_CALLS_FOLDER]


def _store_options(config: pytest.Config) -> dict[str, object]:
    if (folder := config.getoption("sealed_replies")) is None:
        return {}
    if not folder:
        raise pytest.UsageError("--sealed-replies cannot be ''")
    try:
        days = config.getini("sealed_replies_days")
    except (TypeError, ValueError):
        days = 0
    if not days > 0:
        raise pytest.UsageError("sealed_replies_days must be a number above 0")
    return {"replies": config.invocation_params.dir / os.path.expanduser(folder), "replies_days": days}


def evaluate_suite(node: pytest.Item, loaded: LoadedSuite, selected: frozenset[str], *, among_others: bool) -> Report:
    """Evaluate the `selected` cases, with the hooks that apply to `node`. Raises as `evaluate` does."""
    config, hook = node.config, node.ihook
    runs_every_case = loaded.suite is not None and len(selected) == len(loaded.suite.cases)
    degenerates = dict(ChainMap(*hook.pytest_sealed_degenerates(config=config)))
    probes = dict(ChainMap(*hook.pytest_sealed_probes(config=config)))
    request = replace(
        make_request(config),
        selected=None if runs_every_case else selected,
        among_others=among_others,
        calls_folder=_calls_folder(config),
        extensions=Extensions(degenerates, probes),
        custom_agent=lambda spec: hook.pytest_sealed_agent(config=config, spec=spec),
    )
    capture = config.pluginmanager.get_plugin("capturemanager")
    uncaptured = capture.global_and_fixture_disabled() if capture else nullcontext()
    with _sigterm_interrupts(), uncaptured:
        return evaluate(loaded, request, _progress(config, loaded.report.name, request.debug))


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    """A cancelled CI job ends like Ctrl-C: workers are killed, and the report says how to resume."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def _progress(config: pytest.Config, name: str, debug: bool) -> Progress:
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or hasattr(config, "workerinput") or config.get_verbosity() < -1:
        return Progress()

    def write(text: str) -> None:
        terminal.ensure_newline()
        terminal.write(text, flush=True)

    return TextProgress(name, write, live=bool(terminal.isatty) and not debug)
