"""One suite's `Report` as pytest's reports of its items."""

from collections.abc import Iterator
from typing import Any

import pytest

from ..core.text import printable
from ..core.values import Frozen, encode
from ..gate.decision import Verdict
from ..reports import terminal
from ..reports.sections import scores
from ..runs.report import Report
from .items import GateItem


class GateOutcome(Frozen):
    """What a gate item tells the main process. With neither field, it did not get to a verdict."""

    report: Report | None = None
    misuse: str | None = None

    @property
    def verdict(self) -> Verdict:
        """The report's verdict, or undecided if there is none."""
        if self.report and self.report.verdict:
            return self.report.verdict
        return "undecided"


def case_reports(gate: GateItem, *, dots: bool) -> Iterator[pytest.TestReport]:
    """A report for each selected case. One that caused the refusal is failed, and any other failing one is xfailed.

    Without `dots`, the terminal counts them and prints no mark for each.
    """
    report = gate.report
    summary = report.summary if report and report.verdict != "invalid" else None
    results = summary.cases if summary else {}
    blamed = frozenset(report.decision.blamed if report and report.decision else ())
    file = gate.location[0]
    for item in gate.selected:
        result = results.get(item.case)
        extra: dict[str, Any] = {"sealed_summarised": True, "sealed_dot": dots}
        longrepr: Any = None
        if result is None or not result.candidate:
            outcome, longrepr = "skipped", (str(item.path), 0, "Skipped: the case did not run")
        elif item.case in blamed:
            outcome, longrepr = "failed", result.reason or scores.of_case(result) or "it fell behind the baseline"
        elif all(result.candidate):
            outcome = "passed"
        else:
            outcome, longrepr = "skipped", result.reason
            extra["wasxfail"] = result.reason
        yield pytest.TestReport(item.nodeid, (file, 0, item.name), {}, outcome, longrepr, "call", **extra)  # type: ignore[arg-type]


def settle_gate(gate: GateItem, phases: list[pytest.TestReport]) -> None:
    """Make the gate's own reports red unless the suite was released, whatever marks or fixtures made of them."""
    outcome = GateOutcome(gate.report, gate.misuse)
    main = phases[-2]  # The call, or the set-up if that failed. The last is always the teardown.
    vars(main).update(sealed_outcome=encode(outcome).decode())
    if gate.report and gate.report.summary:
        # JUnit XML takes a test's properties from its teardown.
        phases[-1].user_properties += [
            (f"{name}.{arm}", mean)
            for name, score in gate.report.summary.scores.items()
            for arm, mean in score.slices["all"].items()
        ]
    if gate.report or gate.misuse:
        if outcome.verdict == "released":
            main.outcome, main.longrepr = "passed", None
        else:
            text = terminal.render(gate.report) if gate.report else printable(gate.misuse or "")
            main.outcome, main.longrepr = "failed", text
        vars(main).update(sealed_summarised=True)
    elif not main.failed:
        main.outcome, main.longrepr = "failed", "The gate was skipped, so nothing is released."
    vars(main).pop("wasxfail", None)


def unreached_gate(nodeid: str, reason: str) -> pytest.TestReport:
    """A failed report for a gate that never ran."""
    location = (nodeid.partition("::")[0], 0, "gate")
    return pytest.TestReport(nodeid, location, {}, "failed", reason, "call", sealed_summarised=True)
