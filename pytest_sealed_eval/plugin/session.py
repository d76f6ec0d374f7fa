"""The plugin proper, which exists only under `--sealed`."""

import gc
import sys
from collections.abc import Collection, Generator
from pathlib import Path

import msgspec
import pluggy
import pytest
from _pytest.runner import runtestprotocol

from ..core.files import MARKER, relative
from ..core.memory import rare_collections
from ..gate.decision import EXIT_CODES, Verdict, worst
from ..runs.report import Report
from ..suite.discovery import find_suites
from .evaluating import make_request
from .items import GATE_SUFFIX, SUITES, CaseItem, GateItem, SuiteFile
from .outcomes import GateOutcome, case_reports, settle_gate, unreached_gate
from .paths import path_of, set_aside_missing_suites
from .summary import clear_files, print_summary, write_files

_MOST_DOTS = 500
_NO_SUITE = "found no suite (a folder with sealed.yaml) in the paths given. Name one, or start one: sealed init DIR"


class SealedSession:
    """Every suite that was collected gets its gate, whatever was selected, and every gate must report a release.

    Under xdist a suite is its gate item alone, and this object on the controller only gathers the outcomes.
    """

    def __init__(self, config: pytest.Config) -> None:
        make_request(config)  # Bad options should stop pytest before it collects anything.
        self._config = config
        self._is_xdist_worker = hasattr(config, "workerinput")
        self._gates: list[str] = []
        self._outcomes: dict[str, GateOutcome] = {}
        self._froze_objects = False
        config.add_cleanup(self._unfreeze_objects)
        config.stash[SUITES] = {}
        if not self._is_xdist_worker:
            clear_files(config)
        self._missing = set_aside_missing_suites(config)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        """Keep the garbage collector from walking the cases again and again while they are read."""
        with rare_collections():
            return (yield)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
        """Collect a suite that is named by its `sealed.yaml`."""
        return SuiteFile.of(file_path.parent, parent) if file_path.name == MARKER else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Take the gates out of reach of selections. Asking for a gate alone asks for all its cases."""
        gates = [item for item in items if isinstance(item, GateItem)]
        with_cases = {item.parent for item in items if isinstance(item, CaseItem)}
        items[:] = [item for item in items if not isinstance(item, GateItem)]
        items += [case for gate in gates if gate.parent not in with_cases for case in gate.parent.cases]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        """Put each suite last, as its selected cases and then its gate, whatever other plugins did to the items."""
        self._collect_overlooked(session)
        chosen = set(session.items)
        session.items[:] = [item for item in session.items if not isinstance(item, CaseItem | GateItem)]
        for _, suite in sorted(self._config.stash[SUITES].items()):
            if hasattr(suite, "gate"):
                suite.gate.selected = [case for case in suite.cases if case in chosen]
                if not self._is_xdist_worker:
                    session.items += suite.gate.selected
                session.items.append(suite.gate)
                self._gates.append(suite.gate.nodeid)
        return (yield)

    def _collect_overlooked(self, session: pytest.Session) -> None:
        """`--lf`, `--ignore`, `norecursedirs` or a skip can keep pytest from a suite in the paths. It runs no case."""
        paths = [path_of(self._config, argument) for argument in self._config.args]
        for folder in find_suites([path for path in paths if path.exists()]):
            if folder.resolve() not in self._config.stash[SUITES]:
                list(SuiteFile.of(folder, session).collect())

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        """Learn which gates must report, since the controller collects nothing itself."""
        self._gates = [nodeid for nodeid in ids if nodeid.endswith(GATE_SUFFIX)]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """Cases are reported by their gate, which spares each of them pytest's protocol."""
        items = session.items
        session.items = [item for item in items if not isinstance(item, CaseItem)]
        try:
            return (yield)
        finally:
            session.items = items
            if not self._is_xdist_worker and not self._config.getoption("collectonly"):
                self._fail_unreached_gates(session)

    def _fail_unreached_gates(self, session: pytest.Session) -> None:
        """An exit code alone would leave the JUnit XML green."""
        log = self._config.hook.pytest_runtest_logreport
        lost = self._lost_suites()
        for nodeid, report in lost.items():
            session.testscollected += 1
            log(report=unreached_gate(nodeid, report.reasons[0]))
        if not self._gates and not lost:
            session.testscollected += 1
            log(report=unreached_gate("sealed::gate", _NO_SUITE))
        for nodeid in self._gates:
            if nodeid not in self._outcomes:
                log(report=unreached_gate(nodeid, "The gate did not run, so nothing is released."))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """Run a gate exactly once. A plugin that reran it would turn the verdict into the best of several."""
        if not isinstance(item, GateItem):
            return None
        with rare_collections():
            self._run_gate(item, nextitem)
        return True

    def _run_gate(self, item: GateItem, nextitem: pytest.Item | None) -> None:
        phases = runtestprotocol(item, log=False, nextitem=nextitem)
        settle_gate(item, phases)
        if not self._is_xdist_worker:
            self._log_cases(item)
        _log_item(item.ihook, phases)

    def _log_cases(self, gate: GateItem) -> None:
        hook = gate.ihook
        if len(gate.selected) <= _MOST_DOTS or self._config.get_verbosity() > 0:
            for report in case_reports(gate, dots=True):
                _log_item(hook, [report])
        else:
            gate.session.testscollected -= len(gate.selected)  # pytest's percentage counts only what it has shown.
            log = hook.pytest_runtest_logreport
            for report in case_reports(gate, dots=False):
                log(report=report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """Count the cases of a large suite without filling the screen with dots."""
        if getattr(report, "sealed_dot", True):
            return None
        category = "xfailed" if hasattr(report, "wasxfail") else report.outcome
        return category, "", ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Keep each gate's outcome. If one reports twice, as under `--dist each`, the worse one stands."""
        if text := getattr(report, "sealed_outcome", None):
            outcome = msgspec.json.decode(text, type=GateOutcome)
            earlier = self._outcomes.get(report.nodeid)
            if earlier is None or worst([earlier.verdict, outcome.verdict]) != earlier.verdict:
                self._outcomes[report.nodeid] = outcome

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Set the exit code from the verdicts, and write the report files."""
        if self._is_xdist_worker:
            return
        for suite in self._config.stash[SUITES].values():
            if hasattr(suite, "gate") and (report := suite.gate.report or suite.loaded.report).verdict:
                self._outcomes.setdefault(suite.gate.nodeid, GateOutcome(report))
        outcomes = self._all_outcomes()
        session.exitstatus = _exit_status(session.exitstatus, outcomes.values())
        self._freeze_objects(session)
        if not write_files(self._config, outcomes):
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def _freeze_objects(self, session: pytest.Session) -> None:
        """pytest ends with several full collections, to surface warnings of ordinary tests. Spare it if none ran.

        Unfreezing is all or nothing, so this is left out if the program has frozen objects of its own.
        """
        only_suites = all(isinstance(item, CaseItem | GateItem) for item in getattr(session, "items", ()))
        if only_suites and gc.get_freeze_count() == 0:
            gc.freeze()
            self._froze_objects = True

    def _unfreeze_objects(self) -> None:
        # Python collects again as it exits, so a process that ends with this run is better left frozen.
        if self._froze_objects and not _is_whole_program(self._config):
            gc.unfreeze()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """The verdicts come last, and stand in for pytest's own listing of failed cases, which could be thousands."""
        failed = terminalreporter.stats.get("failed", [])
        everything = failed[:]
        failed[:] = [report for report in failed if not getattr(report, "sealed_summarised", False)]
        try:
            return (yield)
        finally:
            failed[:] = everything
            if not self._is_xdist_worker:
                print_summary(terminalreporter, self._all_outcomes())

    def verdict(self) -> Verdict:
        """The verdict on all suites together, as far as their gates have reported."""
        return worst(outcome.verdict for outcome in self._all_outcomes().values())

    def _all_outcomes(self) -> dict[str, GateOutcome]:
        outcomes = {nodeid: self._outcome(nodeid) for nodeid in self._gates}
        outcomes |= {nodeid: GateOutcome(report) for nodeid, report in self._lost_suites().items()}
        retired = "".join(f"\nThe suite {relative(each.folder)} was retired." for each in self._missing if each.retired)
        return outcomes or {"": GateOutcome(misuse=_NO_SUITE + retired)}

    def _outcome(self, nodeid: str) -> GateOutcome:
        """What a gate reported, with the suites that have moved or were retired since the baseline."""
        outcome = self._outcomes.get(nodeid, GateOutcome())
        if not (report := outcome.report):
            return outcome
        for missing in self._missing:
            report = missing.mentioned_in(report, self._config.invocation_params.dir / report.path)
        return GateOutcome(report, outcome.misuse)

    def _lost_suites(self) -> dict[str, Report]:
        """An invalid report for each suite of the baseline that nothing accounts for, by the id that its gate had."""
        root = self._config.rootpath
        return {relative(each.folder / GATE_SUFFIX, root): each.report() for each in self._missing if each.is_lost}


def _is_whole_program(config: pytest.Config) -> bool:
    """Whether this run is the `pytest` command itself, and not a call of `pytest.main` by a program or a test."""
    program = Path(sys.argv[0] if sys.argv else "")
    is_pytest = program.stem == "pytest" or program.parts[-2:] == ("pytest", "__main__.py")
    return is_pytest and list(config.invocation_params.args) == sys.argv[1:]


def _log_item(hook: pluggy.HookRelay, reports: list[pytest.TestReport]) -> None:
    """Tell the other plugins about one item, as pytest does when it runs one."""
    nodeid, location = reports[0].nodeid, reports[0].location
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    for report in reports:
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)


def _exit_status(status: int, outcomes: Collection[GateOutcome]) -> int:
    """pytest's own `status`, unless the gates have something more telling to say."""
    verdict = worst(outcome.verdict for outcome in outcomes)
    if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        if any(outcome.misuse for outcome in outcomes):
            return pytest.ExitCode.USAGE_ERROR
        if verdict != "released":
            return EXIT_CODES[verdict]
    elif status == pytest.ExitCode.INTERRUPTED and verdict in ("invalid", "refused"):
        return EXIT_CODES[verdict]
    return status
