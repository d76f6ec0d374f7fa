"""Running and grading every combination of agent, world and verifier."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from ...core.errors import Unavailable
from ...core.progress import Progress
from ...core.record import Arm, Grade, Record
from ...core.secrets.hiding import Secrets
from ...core.values import Frozen
from ...runs.request import Request
from ...runs.resolve import ResolvedAgent, live_agents, stored_agents
from ...runs.runner import Runner, WantedTrial
from ...runs.store import decode_record
from ...runs.stored_trials import TrialKey
from ...seal.lock import parse_lock
from ...workers.used_secrets import learn_secrets
from .versions import Part, SuiteVersion

Actor = Literal["candidate", "baseline", "reference", "near misses"]


class Cell(Frozen):
    """Who acted, and whether in the other world and under the other verifier."""

    actor: Actor
    world: bool = False
    verifier: bool = False


Results = dict[Cell, dict[TrialKey, Grade]]


class Swaps:
    """`trials` of each of `cases`, for each agent. A world that is the same in both versions is run only once."""

    def __init__(
        self,
        today: SuiteVersion,
        others: Mapping[Part, SuiteVersion],
        resolved_agents: Mapping[Arm, ResolvedAgent],
        cases: Sequence[str],
        trials: int,
    ) -> None:
        self.today, self.others, self.cases, self._trials = today, others, cases, trials
        self._live, self._stored = live_agents(resolved_agents), stored_agents(resolved_agents)
        world = others.get("world", today)
        self.moved = [case for case in cases if world.suite.faced[case] != today.suite.faced[case]]
        """The cases in which an agent faces something else in the other world."""
        self.records: dict[Cell, dict[TrialKey, Record]] = {}
        self.calls = len(self._live) * trials * (len(cases) + len(self.moved))
        self.judged = any(version.judges for version in (today, others.get("verifier", today)))
        self.is_live = not self._stored
        """Whether more trials could be had."""
        baseline_lock = resolved_agents["baseline"].lock if "baseline" in resolved_agents else None
        self.same_suite = baseline_lock is not None and parse_lock(baseline_lock).digest == today.suite.digest
        """Whether the baseline is a git ref that has this very suite, so that only the agent has changed since."""

    def run(self, request: Request, secrets: Secrets, progress: Progress, *, near_misses: bool) -> Results:
        """Grade the trials, the references and perhaps the near misses. Raises `Unavailable` after a lasting outage."""
        self._done, self._secrets = 0, secrets
        self._store(self._trials_today(request, progress), secrets, in_other_world=False)
        self._play_scripts(self.today, False, near_misses)
        if self.moved:
            self._store(self._trials_in_other_world(request, progress), secrets, in_other_world=True)
            self._play_scripts(self.others["world"], True, near_misses)
        return self._grade(secrets)

    def _trials_today(self, request: Request, progress: Progress) -> Iterator[tuple[Arm, Record]]:
        yield from self._live_trials(self.today, self.cases, request, progress)
        wanted = {(case, trial) for case in self.cases for trial in range(self._trials)}
        for arm, stored in self._stored.items():
            yield from ((arm, record) for record in stored.fetch(wanted))

    def _trials_in_other_world(self, request: Request, progress: Progress) -> Iterator[tuple[Arm, Record]]:
        """Only live agents can run there. A case that is the same in both worlds keeps today's trials."""
        yield from self._live_trials(self.others["world"], self.moved, request, progress)
        moved = set(self.moved)
        for arm in self._live:
            todays = self.records.get(Cell(arm), {}).values()
            yield from ((arm, record) for record in todays if record.case not in moved)

    def _store(self, trials: Iterable[tuple[Arm, Record]], secrets: Secrets, *, in_other_world: bool) -> None:
        for arm, record in list(trials):
            cell_records = self.records.setdefault(Cell(arm, in_other_world), {})
            cell_records[record.case, record.trial] = secrets.hide(record)

    def _grade(self, secrets: Secrets) -> Results:
        graders = [(False, self.today)]
        if "verifier" in self.others:
            graders.append((True, self.others["verifier"]))
        results: Results = {}
        for cell, records in self.records.items():
            for other, version in graders:
                grades = version.grader.grade(list(records.values()), secrets)
                results[Cell(cell.actor, cell.world, other)] = dict(zip(records, grades, strict=True))
        return results

    def _live_trials(
        self, version: SuiteVersion, cases: Sequence[str], request: Request, progress: Progress
    ) -> Iterator[tuple[Arm, Record]]:
        to_run: list[WantedTrial] = [
            (arm, version.cases[case], trial) for trial in range(self._trials) for case in cases for arm in self._live
        ]
        with Runner(version.suite, self._live, request, secrets=self._secrets) as runner:
            for records in runner.run(to_run):
                yield from ((arm, runner.executor.states.unpack(decode_record(record))) for arm, record in records)
                self._done += len(records)
                progress.count("trials", self._done, self.calls)
            for sources in map(runner.executor.sources, self._live):
                learn_secrets(self._secrets, sources)
        if runner.outage is not None:
            raise Unavailable(runner.outage)

    def _play_scripts(self, version: SuiteVersion, other: bool, near_misses: bool) -> None:
        cases, today = version.cases, self.today
        references = {(case, 0): attempt for case in self.cases if (attempt := cases[case].reference)}
        wrong = {}
        for position, each in enumerate(today.suite.near_misses if near_misses else ()):
            is_in_every_version = all(each.case in other_version.cases for other_version in self.others.values())
            if each.verdict == "fail" and is_in_every_version:
                wrong[each.case, position] = each.attempt
        for cell, scripts in ((Cell("reference", other), references), (Cell("near misses", other), wrong)):
            if scripts:
                records = version.grader.replay([(cases[case], attempt) for (case, _), attempt in scripts.items()])
                self.records[cell] = dict(zip(scripts, records, strict=True))
