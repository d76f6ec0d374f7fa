"""The command that a report suggests running next."""

import shlex
from collections.abc import Mapping

from ..agents.stored_run import stored_run_spec
from ..core.commands import seal_command
from ..core.files import relative
from ..core.record import Arm
from .report import Report
from .request import Request
from .resolve import ResolvedAgent


def after_decision(
    report: Report, request: Request, agents: Mapping[Arm, ResolvedAgent], *, cut_short: bool, can_resume: bool
) -> str:
    """What to run once the report has the gate's decision, or nothing after a release.

    `cut_short` says that trials which the gate wanted did not run.
    """
    decision = report.decision
    assert decision is not None
    if decision.blamed:
        return _show(decision.blamed[0], report, request)
    if report.verdict == "released":
        return ""
    if report.verdict != "undecided":
        return "sealed show"
    if cut_short:
        return resume(report, request) if can_resume else rerun(report, request)
    if report.version is None:
        return seal_command(report.path)
    if request.selected is not None or request.draft or request.debug:
        return rerun(report, request)
    if not decision.criteria:
        # Only a baseline that runs can share the replies that were recorded.
        baseline = stored_run_spec(report.run) if request.record and report.run and not request.replies else "git:main"
        return _pytest(report, agent=request.agent, baseline=baseline, replies=_store(request))
    stored_runs = [agent.stored_run for agent in agents.values() if agent.stored_run]
    if stored_runs:
        # It was too shallow or lacked cases, and recording adds to it. Of two stored arms, the baseline comes first.
        return _pytest(report, resume=stored_runs[-1]) + " --sealed-record"
    return "sealed show"


def rerun(report: Report, request: Request) -> str:
    """The command that starts a whole, fresh run of the same agents."""
    return _pytest(report, agent=request.agent, baseline=request.baseline, replies=_store(request))


def afresh(report: Report, agents: Mapping[Arm, ResolvedAgent]) -> str:
    """The command that runs the agents again, in place of the trials that were resumed or stored."""
    identities = {arm: agent.recorded or agent.identity for arm, agent in agents.items()}
    agent = None if identities["candidate"].default else identities["candidate"].spec
    if "baseline" not in agents:
        return _pytest(report, agent=agent)
    # A stored baseline was the agent of an earlier day, which its spec no longer names.
    baseline = "git:main" if agents["baseline"].stored_run else identities["baseline"].spec
    return _pytest(report, agent=agent, baseline=baseline)


def resume(report: Report, request: Request) -> str:
    """The command that goes on from the trials of the report's run."""
    command = _pytest(report, resume=report.run, replies=_store(request))
    if request.record:
        command += " --sealed-record"
    if request.draft:
        command += " --sealed-draft"
    return command


def _store(request: Request) -> str | None:
    return relative(request.replies) if request.replies else None


def _show(case: str, report: Report, request: Request) -> str:
    words = ["sealed", "show"]
    if request.among_others:
        words.append(f"--run={report.run}")
    if case.startswith("-"):
        words.append("--")
    return shlex.join([*words, case])


def _pytest(report: Report, **flags: str | None) -> str:
    words = [f"--sealed-{name}={value}" for name, value in flags.items() if value]
    return shlex.join(["pytest", "--sealed", report.path, *words])
