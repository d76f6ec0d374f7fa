"""One suite's `Report` as pytest's reports of its items."""

from collections.abc import Iterator
from typing import Any

import pytest

from ..core.text import printable
from ..core.values import Frozen, encode
from ..gate.decision import Verdict
from ..reports import terminal
from ..runs.report import Report
from .items import GateItem


class GateOutcome(Frozen):
    """What a gate item tells the main process. With neither field, it did not get to a verdict."""

    report: Report | None = None
    misuse: str | None = None

    @property
    def verdict(self) -> Verdict:
        return (self.report and self.report.verdict) or "undecided"


def case_reports(gate: GateItem, *, dots: bool) -> Iterator[pytest.TestReport]:
    """A case that caused the refusal is failed, and any other failing case is xfailed."""
    report = gate.report
    results = report.summary.cases if report and report.summary and report.verdict != "invalid" else {}
    blamed = frozenset(report.decision.blamed if report and report.decision else ())
    file = gate.location[0]
    for item in gate.selected:
        result = results.get(item.case)
        extra: dict[str, Any] = {"sealed_summarised": True, "sealed_dot": dots}
        longrepr: Any = None
        if result is None or not result.candidate:
            outcome, longrepr = "skipped", (str(item.path), 0, "Skipped: the case did not run")
        elif item.case in blamed:
            outcome, longrepr = "failed", result.reason or "it fell behind the baseline"
        elif all(result.candidate):
            outcome = "passed"
        else:
            outcome, longrepr, extra["wasxfail"] = "skipped", result.reason, result.reason
        yield pytest.TestReport(item.nodeid, (file, 0, item.name), {}, outcome, longrepr, "call", **extra)  # type: ignore[arg-type]


def settle_gate(gate: GateItem, phases: list[pytest.TestReport]) -> None:
    """Make the gate's own reports red unless the suite was released, whatever marks or fixtures made of them."""
    outcome = GateOutcome(gate.report, gate.misuse)
    main = phases[-2]
    vars(main).update(sealed_outcome=encode(outcome).decode())
    if gate.report or gate.misuse:
        text = terminal.render(gate.report) if gate.report else printable(gate.misuse or "")
        released = outcome.verdict == "released"
        main.outcome, main.longrepr = ("passed", None) if released else ("failed", text)
        vars(main).update(sealed_summarised=True)
    elif not main.failed:
        main.outcome, main.longrepr = "failed", "The gate was skipped, so nothing is released."
    vars(main).pop("wasxfail", None)


def unreached_gate(nodeid: str, reason: str) -> pytest.TestReport:
    location = (nodeid.partition("::")[0], 0, "gate")
    return pytest.TestReport(nodeid, location, {}, "failed", reason, "call", sealed_summarised=True)
