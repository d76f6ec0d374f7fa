"""A suite as pytest nodes: one item for each case, and one for the gate."""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from ..core.case import item_name
from ..core.errors import UsageError
from ..core.files import MARKER, relative
from ..pipeline import Interrupted, LoadedSuite, open_suite
from ..runs.report import Report
from .evaluating import evaluate_suite

GATE = "gate"
GATE_SUFFIX = f"{MARKER}::{GATE}"

SUITES = pytest.StashKey[dict[Path, "SuiteFile"]]()
"""The suites that were collected, by folder."""


class SuiteFile(pytest.Module):
    """One suite. It is a `Module`, so that autouse fixtures of every scope have a node to live on."""

    loaded: LoadedSuite
    gate: "GateItem"
    cases: list["CaseItem"]

    @classmethod
    def of(cls, folder: Path, parent: pytest.Collector) -> "SuiteFile":
        """The node for the suite in `folder`."""
        # pytest would give all suites outside the rootdir one and the same id.
        return cls.from_parent(parent, path=folder / MARKER, nodeid=relative(folder / MARKER, parent.config.rootpath))

    def _getobj(self) -> ModuleType:
        return ModuleType(self.path.parent.name)

    def collect(self) -> Iterator[pytest.Item]:
        """The cases, then the gate. A suite that is reached twice is read once, and gives the same items."""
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
        cases = self.loaded.suite.cases if self.loaded.suite else ()
        selects_by_keyword = self.config.getoption("keyword")
        for case in cases:
            item = CaseItem.from_parent(self, name=item_name(case.id))
            item.case = case.id
            if selects_by_keyword:
                item.extra_keyword_matches.update(case.tags)
            yield item
        if self.loaded.report.verdict == "invalid":
            # A case named on the command line must be found, or pytest would stop before the reason is shown.
            named = {argument.partition(f"{MARKER}::")[2] for argument in self.config.args} - {"", GATE}
            named -= {item_name(case.id) for case in cases}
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
        """Skip. It is only reached if another plugin runs the item by itself."""
        pytest.skip("a case only runs as part of its suite's gate")

    def reportinfo(self) -> tuple[Path, int, str]:
        """The place that pytest shows for the case."""
        return self.path, 0, self.name

    def is_skipped(self) -> bool:
        """Whether a hook has marked it `skip`, or `skipif` with a condition that is True."""
        for mark in self.own_markers:
            condition_holds = any(condition is True for condition in mark.args)
            if mark.name == "skip" or (mark.name == "skipif" and condition_holds):
                return True
        return False


class GateItem(pytest.Function):
    """Runs the evaluation, inside the autouse fixtures that apply to the suite's folder."""

    parent: SuiteFile
    selected: list[CaseItem]
    report: Report | None = None
    misuse: str | None = None

    def runtest(self) -> None:
        """Set `report`, or else `misuse` to what was wrong with the command. The verdict itself raises nothing."""
        selected = frozenset(item.case for item in self.selected if not item.is_skipped())
        among_others = len(self.config.stash[SUITES]) > 1
        try:
            self.report = evaluate_suite(self, self.parent.loaded, selected, among_others=among_others)
        except UsageError as error:
            self.misuse = str(error)
        except Interrupted as interrupt:
            self.report = interrupt.report
            raise KeyboardInterrupt from None

    def reportinfo(self) -> tuple[Path, int, str]:
        """The place that pytest shows for the gate."""
        return self.path, 0, GATE

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        """A short traceback, untrimmed: pytest would cut it to the frames of a test function, and there is none."""
        return self._repr_failure_py(excinfo, style="short")
