"""The pipeline: seal, calibrate, audit, run, grade, gate."""

from collections.abc import Iterator
from contextlib import ExitStack

from msgspec.structs import replace

from .calibration.calibrate import qualify
from .core.errors import Invalid, UsageError
from .core.progress import Progress
from .opening import Opened, invalid, require_unedited
from .runs.recorder import Proceedings
from .runs.report import Report
from .runs.request import Request
from .runs.resolve import Entry
from .runs.rounds import Comparison
from .sealing import with_audit
from .suite.types import Suite
from .workers.grader import Instrument


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with a report that says how to go on."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def evaluate(opened: Opened, request: Request, progress: Progress) -> Report:
    """One suite's verdict. Only a request that cannot be carried out raises, with `UsageError`."""
    report, suite = opened.report, opened.suite
    if suite is None or report.verdict == "invalid":
        return report
    proceedings = Proceedings(suite, request)
    try:
        with ExitStack() as stack:
            for report in _stages(opened, suite, request, proceedings, progress, stack):
                if report.verdict == "invalid":
                    break
        return proceedings.close(report)
    except Invalid as error:
        return proceedings.close(invalid(report, error.problems))
    except UsageError as error:
        raise UsageError(*proceedings.secrets.hide(error.problems)) from None
    except OSError as error:
        return proceedings.unstored(report, error)
    except KeyboardInterrupt as interrupt:
        raise Interrupted(proceedings.unfinished(report, "The run was interrupted.")) from interrupt
    finally:
        progress.finish()


def _stages(
    opened: Opened, suite: Suite, request: Request, proceedings: Proceedings, progress: Progress, stack: ExitStack
) -> Iterator[Report]:
    """The report after each stage. No stage follows an invalid one, so no agent is imported before the audit."""
    instrument = stack.enter_context(Instrument(suite, request.concurrency, progress))
    entry = Entry(suite, instrument, request, stack)
    entrants = entry.entrants()  # Specs are only read, and a typo in one should not cost a judge's calls.
    qualification = qualify(suite, instrument, opened.lock, request.extensions, progress)
    yield (report := with_audit(opened.report, suite, qualification))

    comparison = Comparison(suite, qualification, instrument, entrants, request, progress)
    yield (report := proceedings.open(report, entrants, comparison))

    decision = comparison.decide(proceedings.run, entry.resumed, proceedings.secrets)
    yield (report := proceedings.conclude(replace(report, decision=decision), qualification))

    require_unedited(suite)
    if late_imports := instrument.unsealed_imports():
        raise Invalid(*late_imports)
    if "baseline" in entrants and request.selected is None:
        yield with_audit(report, suite, qualification, comparison.outcomes("baseline"))
