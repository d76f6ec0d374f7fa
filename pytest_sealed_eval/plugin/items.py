"""A suite as pytest nodes: one item for each case, and one for the gate."""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from ..core.case import item_name
from ..core.files import MARKER, relative
from ..pipeline import LoadedSuite, open_suite
from ..runs.report import Report

GATE = "gate"
GATE_SUFFIX = f"{MARKER}::{GATE}"

SUITES = pytest.StashKey[dict[Path, "SuiteFile"]]()
"""The suites that were collected, by folder."""


class SuiteFile(pytest.Module):
    """A `Module`, so that autouse fixtures of every scope have a node to live on."""

    loaded: LoadedSuite
    gate: "GateItem"
    cases: list["CaseItem"]

    @classmethod
    def of(cls, folder: Path, parent: pytest.Collector) -> "SuiteFile":
        # pytest would give all suites outside the rootdir one and the same id.
        return cls.from_parent(parent, path=folder / MARKER, nodeid=relative(folder / MARKER, parent.config.rootpath))

    def _getobj(self) -> ModuleType:
        return ModuleType(self.path.parent.name)

    def collect(self) -> Iterator[pytest.Item]:
        folder = self.path.parent
        known = self.config.stash[SUITES].setdefault(folder.resolve(), self)
        if not hasattr(known, "loaded"):
            self.loaded = open_suite(folder, draft=bool(self.config.getoption("sealed_draft")))
            self.gate = GateItem.from_parent(self, name=GATE, callobj=lambda: None)
            if self.config.pluginmanager.has_plugin("timeout"):
                self.gate.add_marker(pytest.mark.timeout(0))  # A limit meant for one test does not fit a whole suite.
            self.cases = list(self._cases())
        yield from known.cases
        yield known.gate

    def _cases(self) -> Iterator["CaseItem"]:
        suite, matching = self.loaded.suite, self.config.getoption("keyword")
        for case in suite.cases if suite else ():
            item = CaseItem.from_parent(self, name=item_name(case.id))
            item.case = case.id
            if matching:
                item.extra_keyword_matches.update(case.tags)
            yield item
        if self.loaded.report.verdict == "invalid":
            # A case named on the command line must be found, or pytest would stop before the reason is shown.
            named = {argument.partition(f"{MARKER}::")[2] for argument in self.config.args} - {"", GATE}
            named -= {item_name(case.id) for case in suite.cases} if suite else set()
            yield from (CaseItem.from_parent(self, name=name) for name in sorted(named))


class CaseItem(pytest.Item):
    """Stands for a case in selections and reports. The gate runs its trials."""

    case = ""
    fixturenames = ()

    @property
    def module(self) -> object:
        """As on a test function, for hooks that take every item to be one."""
        return getattr(self.parent, "obj", None)

    def runtest(self) -> None:
        pytest.skip("a case only runs as part of its suite's gate")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def is_skipped(self) -> bool:
        return any(
            mark.name == "skip" or (mark.name == "skipif" and any(each is True for each in mark.args))
            for mark in self.own_markers
        )


class GateItem(pytest.Function):
    """Runs the evaluation, inside the autouse fixtures that apply to the suite's folder."""

    parent: SuiteFile
    selected: list[CaseItem]
    report: Report | None = None
    misuse: str | None = None

    def runtest(self) -> None:
        from .evaluating import evaluate_suite

        evaluate_suite(self)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, GATE

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return self._repr_failure_py(excinfo, style="short")
