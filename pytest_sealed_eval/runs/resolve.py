"""From the specs of candidate and baseline to where their trials come from."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from ..agents.spec import describe
from ..agents.types import Agent
from ..core.errors import Problem, UsageError
from ..core.files import relative, sha256_of
from ..core.record import Arm, Record
from ..core.text import some
from ..core.values import Frozen
from ..suite.types import Suite
from ..workers.grader import Grader
from .agent_files import hash_sources
from .request import Request
from .store import AgentIdentity, Run, Store

TrialKey = tuple[str, int]
"""A case id and a trial number."""


class StoredTrials(Frozen):
    """Trials made earlier: how many each case has, and a way to fetch some of them."""

    depth: Mapping[str, int]
    fetch: Callable[[Container[TrialKey]], Iterable[Record]]


class ResolvedAgent(Frozen):
    """A live agent, or stored trials. `lock` is the suite's lock at a `git:` ref."""

    source: AgentIdentity
    origin: Agent | StoredTrials
    lock: bytes | None = None


class Entry:
    """Resolves a request's specs for one suite. Checkouts last as long as `stack`."""

    def __init__(self, suite: Suite, grader: Grader, request: Request, stack: ExitStack) -> None:
        self._suite, self._grader, self._request, self._stack = suite, grader, request, stack
        self._store = Store(request.root)
        resume = request.resume
        self.resumed = self._find(resume, "candidate") if resume else None

    def resolved_agents(self) -> dict[Arm, ResolvedAgent]:
        """A resumed run supplies the specs that are not given. Raises `UsageError`."""
        earlier = self.resumed.header.agents if self.resumed else {}
        flagged = {arm: source.spec for arm, source in earlier.items() if not source.default}
        candidate = self._request.agent or flagged.get("candidate")
        baseline = self._request.baseline or flagged.get("baseline")
        resolved_agents: dict[Arm, ResolvedAgent] = {"candidate": self._resolved("candidate", candidate, None)}
        if baseline:
            resolved_agents["baseline"] = self._resolved("baseline", baseline, candidate)
            if (
                "run:last" in (candidate, baseline)
                and len({each.source.spec for each in resolved_agents.values()}) == 1
            ):
                raise UsageError(
                    f"both arms would be {resolved_agents['baseline'].source.spec}: name one of the runs by its id"
                )
        for arm, source in earlier.items():
            self._require_unchanged(arm, source, resolved_agents[arm].source)
        return resolved_agents

    def _resolved(self, arm: Arm, flagged: str | None, candidate: str | None) -> ResolvedAgent:
        spec, base = self._spec(flagged)
        kind, _, rest = spec.partition(":")
        if kind == "run":
            run = self._find(rest, arm)
            name = run.header.id if rest in ("last", run.header.id) else relative(run.folder, Path.cwd())
            return ResolvedAgent(AgentIdentity(f"run:{name}", default=not flagged), self._stored(run))
        if kind == "replay":
            from ..agents.replay import replay_sources

            stored = self._replayed(base / rest)
            files = hash_sources(replay_sources(base / rest), self._request.root)
            return ResolvedAgent(AgentIdentity(spec, files, not flagged), stored)
        if kind == "git":
            from ..agents.git.checkout import checkout

            found = self._stack.enter_context(checkout(rest, self._live(*self._spec(candidate)), self._suite.folder))
            return ResolvedAgent(AgentIdentity(spec, commit=found.commit), found.agent, found.lock)
        agent = self._live(spec, base)
        files = hash_sources(map(Path, agent.files), self._request.root)
        return ResolvedAgent(AgentIdentity(spec, files, not flagged), agent)

    def _find(self, name: str, arm: Arm) -> Run:
        """As a baseline, the newest run is the newest good one: retrying a job must not lower the bar."""
        suite, path = self._suite.config.name, relative(self._suite.folder, self._request.root)

        def find(fits: Callable[[Run], bool]) -> Run:
            return self._store.find(
                name, suite, with_trials=True, fits=lambda run: run.header.path == path and fits(run)
            )

        if arm == "candidate":
            return find(bool)
        # Only a recording is deep enough for adaptive trials.
        adaptive = self._suite.config.gate.trials == "auto"
        for fits in (_is_recording, _sets_a_standard) if adaptive else (_sets_a_standard,):
            with suppress(UsageError):
                return find(fits)
        return find(lambda run: "baseline" not in run.header.agents)

    def _spec(self, flagged: str | None) -> tuple[str, Path]:
        if flagged:
            return flagged, self._request.start or Path.cwd()
        if self._suite.config.agent:
            return self._suite.config.agent, self._suite.folder
        advice = "Pass --sealed-agent=path.py:function, or set `agent:` in sealed.yaml."
        raise UsageError(Problem(f"the suite {self._suite.config.name} has no agent to run", advice=advice))

    def _live(self, spec: str, base: Path) -> Agent:
        if spec.startswith(("git:", "run:", "replay:")):
            raise UsageError(f"git: runs the candidate's spec from another ref, and {spec} is no agent to check out")
        agent = self._request.custom_agent(spec) or describe(spec, base)
        file = spec.rpartition(":")[0]
        if file.endswith(".py") and (base / file).resolve().is_relative_to(self._suite.folder.resolve()):
            advice = "Move it out: each edit to it would break the seal."
            raise UsageError(Problem(f"the agent {spec} is inside the suite", advice=advice))
        return agent

    def _stored(self, run: Run) -> StoredTrials:
        keys = {(record.case, record.trial) for record in applicable(run, "candidate", self._suite)}
        depth: Counter[str] = Counter()
        for case, trial in sorted(keys):
            depth[case] += trial == depth[case]

        def fetch(wanted: Container[TrialKey]) -> Iterator[Record]:
            return (each for each in applicable(run, "candidate", self._suite) if (each.case, each.trial) in wanted)

        return StoredTrials(depth, fetch)

    def _replayed(self, path: Path) -> StoredTrials:
        from ..agents.replay import read_replay

        cases = {case.id: case for case in self._suite.cases}
        depth: Counter[str] = Counter()
        rows = {}
        for row in read_replay(path, self._suite.cases):
            rows[row.case, depth[row.case]] = row
            depth[row.case] += 1

        def fetch(wanted: Container[TrialKey]) -> Iterator[Record]:
            chosen = {key: row for key, row in rows.items() if key in wanted}
            records = self._grader.play([(cases[row.case], row.attempt) for row in chosen.values()], recorded=True)
            for ((_, trial), row), record in zip(chosen.items(), records, strict=True):
                yield replace(record, trial=trial, error=row.error or record.error, usage=row.usage, seconds=0.0)

        return StoredTrials(depth, fetch)

    def _require_unchanged(self, arm: Arm, then: AgentIdentity, now: AgentIdentity) -> None:
        assert self.resumed is not None
        edited = [path for path, digest in then.files.items() if sha256_of(self._request.root / path) != digest]
        edited += [] if now.commit else [path for path in now.files if path not in then.files]
        if os.path.normpath(then.spec) != os.path.normpath(now.spec):
            change = f"was {then.spec}, and is now {now.spec}"
        elif then.commit != now.commit:
            change = f"was at commit {then.commit}, and is now at {now.commit}"
        elif edited:
            change = f"has changed since: {some(edited)}"
        else:
            return
        message = f"cannot resume {self.resumed.header.id}: its {arm} {change}"
        raise UsageError(Problem(message, advice="Trials of two agents do not add up. Run without --sealed-resume."))


def _is_recording(run: Run) -> bool:
    return run.header.recorded and _sets_a_standard(run)


def _sets_a_standard(run: Run) -> bool:
    report = run.report()
    alone = run.header.recorded and "baseline" not in run.header.agents
    return report is not None and (report.verdict == "released" or (alone and report.verdict != "invalid"))


def applicable(run: Run, arm: Arm, suite: Suite) -> Iterator[Record]:
    """The stored trials in which the agent faced what it would face today."""
    return (each for each in run.records(arm) if suite.faced.get(each.case) == each.faced and each.fault is None)
