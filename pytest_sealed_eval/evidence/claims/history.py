"""The stored runs of one agent on one suite, and what has changed since each."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import takewhile

from ...core.record import DEBUGGED
from ...core.values import Frozen
from ...runs.agent_files import AgentChanges
from ...runs.baseline_runs import is_same_agent
from ...runs.header import AgentIdentity, Header
from ...runs.store import Run, Store
from ...seal.types import Lock
from ...suite.types import AGENT, Suite


class SupportingTrial(Frozen):
    """What a claim needs of a stored trial. A resumed run holds equal copies of the trials that it kept."""

    number: int
    passed: bool
    faced: str
    seconds: float
    cost: float | None


class SupportingRun:
    """A run that may serve as evidence. `changed` has `AGENT` and the sealed files that differ from what it saw."""

    def __init__(self, run: Run, changed: frozenset[str]) -> None:
        self.run, self.changed = run, changed
        self.agent = run.header.agents["candidate"]

    @cached_property
    def trials(self) -> dict[str, list[SupportingTrial]]:
        """The graded trials of each case. An unfinished or invalid run has none."""
        report = self.run.report()
        if report is None or report.verdict == "invalid":
            return {}
        grades = self.run.grades().get("candidate", {})
        trials: dict[str, list[SupportingTrial]] = {}
        for record in self.run.records("candidate"):
            case_grades = grades.get(record.case, ())
            if record.faced == DEBUGGED or record.trial >= len(case_grades):
                continue
            cost = record.usage.cost if record.usage else None
            trial = SupportingTrial(record.trial, case_grades[record.trial].passed, record.faced, record.seconds, cost)
            trials.setdefault(record.case, []).append(trial)
        return trials


def supporting_runs(
    store: Store, suite: Suite, lock: Lock, agent: AgentIdentity, supposed: Collection[str]
) -> Iterator[SupportingRun]:
    """The agent's runs on sealed versions of the suite, newest first. What is `supposed` counts as changed."""
    changes = AgentChanges(store.root)
    folder = suite.folder.resolve()
    for run in store.runs(suite.config.name):
        header, candidate = run.header, run.header.agents.get("candidate")
        is_of_suite = header.version is not None and (store.root / header.path).resolve() == folder
        if not (is_of_suite and candidate and is_same_agent(candidate, agent, folder, store.root)):
            continue
        yield as_evidence(run, suite, lock, supposed, agent_changed=bool(changes.since(candidate)))


def as_evidence(
    run: Run, suite: Suite, lock: Lock, supposed: Collection[str] = (), *, agent_changed: bool
) -> SupportingRun:
    """A run on a sealed version of the suite, with all that has changed since."""
    changed = {*_changed_files(run.header, suite, lock), *supposed}
    if agent_changed:
        changed.add(AGENT)
    return SupportingRun(run, frozenset(changed))


def _changed_files(header: Header, suite: Suite, lock: Lock) -> list[str]:
    since = list(takewhile(lambda version: version.digest != header.digest, reversed(lock.history)))
    is_in_history = len(since) < len(lock.history)
    if is_in_history and all(version.bump == "patch" for version in since):
        return []  # A patch changes neither what an agent faces nor how it is graded.
    paths = (path for path in header.files.keys() | suite.files.keys() if suite.roles.get(path) != "notes")
    return [path for path in paths if header.files.get(path) != suite.files.get(path)]
