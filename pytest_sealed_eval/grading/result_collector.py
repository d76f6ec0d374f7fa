"""A script that runs pytest in the current folder and writes down what became of each test.

It runs in the Python of the project under test, so it imports nothing but pytest. Its arguments are the file to write,
then pytest's own.
"""

import json
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

_NOT_RUN = "did not run"


class ResultCollector:
    """`results` maps each test to None if it passed, else to the reason. `files` are those that gave tests."""

    def __init__(self) -> None:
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

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        """Keep every test in this process."""
        # Tests in xdist's workers would be out of sight.
        config.option.numprocesses = 0
        return (yield)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Note the file that holds the test."""
        self.files.add(item.nodeid.partition("::")[0])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Note a file that failed to be collected, or was skipped."""
        if not report.passed:
            self.results[report.nodeid] = _reason(report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """Count each selected test as not run until it reports, and add the canary."""
        yield
        self.results |= {item.nodeid: _NOT_RUN for item in items}
        if items and (module := items[-1].getparent(pytest.Module)):
            # Code that makes pytest pass every test also passes this one.
            items.append(pytest.Function.from_parent(module, name=self.canary, callobj=_fail))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Keep a test's first failure or skip, or else its pass."""
        if report.nodeid.endswith(self.canary):
            self.canary_passed |= report.when == "call" and report.passed
        elif self.results.get(report.nodeid) in (None, _NOT_RUN):
            if not report.passed:
                self.results[report.nodeid] = _reason(report)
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


if __name__ == "__main__":
    collector, destination = ResultCollector(), sys.argv.pop(1)
    pytest.main(sys.argv[1:], plugins=[collector])
    with open(destination, "w") as file:
        files = sorted(collector.files)
        json.dump({"results": collector.results, "files": files, "rigged": collector.canary_passed}, file)
    sys.stdout.flush()
    # A thread that the tests left running must not turn their results into a time-out.
    os._exit(0)
