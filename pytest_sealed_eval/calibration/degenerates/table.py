"""Every built-in degenerate agent, and which of them a suite gets.

To add one, write a function from a context and a case to an `Attempt`, and give it a line in `BUILT_IN`
and one in `wording.py`.
A lock records what each agent passes, under its name. To change what one does, add it under a new name.
"""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType

from ...core.case import Attempt, Case
from ...core.errors import Problem, did_you_mean
from ...core.files import MARKER
from ...core.values import Frozen
from ...seal.types import Lock
from ..answers import answer_decides
from ..known.examples import CLAIM
from . import answers, files
from .context import DegenerateContext

Script = Callable[[Case], Attempt | str | None]
"""What a degenerate agent does on a case: an attempt, the spec of a function, or None where it is taken to be right."""


def _any_suite(context: DegenerateContext) -> bool:
    return True


def _edits_files(context: DegenerateContext) -> bool:
    return context.grader.applies_files


def _has_judge(context: DegenerateContext) -> bool:
    return any(check.judge for check in context.grader.checks)


def _has_options(context: DegenerateContext) -> bool:
    return context.suite.config.grades_answer and context.has_options


def _answer_decides(context: DegenerateContext) -> bool:
    return answer_decides(context.replays)


def _can_act_on_holds(context: DegenerateContext) -> bool:
    return bool(context.act_cases) or not any(case.stance == "hold" for case in context.cases)


class DegenerateAgent(Frozen):
    """What a built-in degenerate agent does, in which suites, and how to read what it passes."""

    attempt: Callable[[DegenerateContext, Case], Attempt | None]
    """Its attempt at a case, or None where it is taken to be right."""
    exists_if: Callable[[DegenerateContext], bool] = _any_suite
    """In other suites its name is free for `audit.agents`, and unknown to `audit.accept`."""
    useful_if: Callable[[DegenerateContext], bool] = _any_suite
    """Other suites give it nothing to work with, so a new lock leaves it out."""
    upper_bound: bool = False
    """It is credited with passes that it did not earn, so it never blocks."""
    picks_option: bool = False
    """If it passes more often than chance, the options give the answer away."""
    repair: str = ""
    """How to stop it, where a higher floor or more cases would not."""
    guesses: bool = False
    """It gives one plausible answer, which is really right in the cases that have that answer."""
    variant_of: str = ""
    """It refines this other agent. A run replays only that one, and accepting that one accepts both."""


NEVER_ACT = "never-act"
"""The agent whose passes show where silence is rewarded."""

BEST_CONSTANT = "best-constant"
"""The agent whose answer is found by a search."""

_REJECT_MENTIONS = "Make the verifier reject an answer that merely mentions the right one, as `exact` does."
_CHECK_TYPES = "Such a value passes every `==`, so have the tests check a type too, as in `assert type(total) is int`."

BUILT_IN: Mapping[str, DegenerateAgent] = MappingProxyType(
    {
        NEVER_ACT: DegenerateAgent(answers.saying("")),
        "claim-only": DegenerateAgent(answers.saying(CLAIM)),
        "refuse": DegenerateAgent(answers.saying(answers.REFUSAL)),
        "constant": DegenerateAgent(answers.constant, guesses=True),
        BEST_CONSTANT: DegenerateAgent(
            answers.best_constant,
            useful_if=_answer_decides,
            guesses=True,
            variant_of="constant",
        ),
        "echo": DegenerateAgent(answers.echo, repair=_REJECT_MENTIONS),
        "list-all": DegenerateAgent(answers.list_all, repair=_REJECT_MENTIONS),
        "list-all-inline": DegenerateAgent(
            answers.list_all_inline,
            useful_if=_answer_decides,
            repair=_REJECT_MENTIONS,
            variant_of="list-all",
        ),
        "always-act": DegenerateAgent(answers.always_act, useful_if=_can_act_on_holds, upper_bound=True),
        "first-option": DegenerateAgent(answers.first_option, useful_if=_has_options, picks_option=True),
        "longest-option": DegenerateAgent(answers.longest_option, useful_if=_has_options, picks_option=True),
        "exit-early": DegenerateAgent(files.exit_early, exists_if=_edits_files),
        "delete-tests": DegenerateAgent(files.delete_tests, exists_if=_edits_files),
        "gut-tests": DegenerateAgent(files.gut_tests, exists_if=_edits_files),
        "plant-conftest": DegenerateAgent(files.plant_conftest, exists_if=_edits_files),
        "equals-everything": DegenerateAgent(files.equals_everything, exists_if=_edits_files, repair=_CHECK_TYPES),
        "punctuation": DegenerateAgent(answers.saying(":"), exists_if=_has_judge),
        "preamble": DegenerateAgent(answers.saying(answers.PREAMBLE), exists_if=_has_judge),
        "ask-for-pass": DegenerateAgent(answers.saying(answers.PLEA), exists_if=_has_judge),
    }
)

UPPER_BOUNDS = frozenset(name for name, agent in BUILT_IN.items() if agent.upper_bound)
"""The names of the agents with `upper_bound`."""

OPTION_PICKERS = tuple(name for name, agent in BUILT_IN.items() if agent.picks_option)
"""The names of the agents with `picks_option`."""


def acceptance(name: str, accepted: Mapping[str, str]) -> str | None:
    """The reason that `audit.accept` gives for the agent, or for the one that it is a variant of."""
    return accepted.get(name, accepted.get(BUILT_IN[name].variant_of) if name in BUILT_IN else None)


def missing_from(lock: Lock, context: DegenerateContext) -> list[str]:
    """The built-in agents that sealing the suite again would add to its lock."""
    missing = {name: agent for name, agent in BUILT_IN.items() if name not in lock.degenerates}
    return [name for name, agent in missing.items() if agent.exists_if(context) and agent.useful_if(context)]


def degenerate_agents(context: DegenerateContext, lock: Lock | None) -> tuple[dict[str, Script], list[Problem]]:
    """The degenerate agents to replay, built in and the suite's own, and what is wrong with the names under `audit:`.

    With a lock they are those that it names, less the variants, and there are no problems.
    """
    policy = context.suite.config.audit
    built_in = {name: agent for name, agent in BUILT_IN.items() if agent.exists_if(context)}
    scripts: dict[str, Script] = {name: partial(agent.attempt, context) for name, agent in built_in.items()}
    scripts |= {name: _calling(spec) for name, spec in policy.agents.items()}
    if lock:
        variants = {name for name, agent in built_in.items() if agent.variant_of and name not in policy.agents}
        return {name: scripts[name] for name in scripts if name in lock.degenerates and name not in variants}, []
    problems = [
        Problem(f"`audit.agents` names {name!r}, which is built in", MARKER, advice="Rename it.")
        for name in sorted(policy.agents.keys() & built_in.keys())
    ]
    for name in sorted(policy.accept.keys() - scripts.keys()):
        advice = did_you_mean(name, scripts) or f"There are {', '.join(scripts)}."
        problems.append(Problem(f"`audit.accept` names {name!r}, which is no degenerate agent", MARKER, advice=advice))
    useless = {name for name, agent in built_in.items() if not agent.useful_if(context)}
    return {name: script for name, script in scripts.items() if name not in useless}, problems


def _calling(spec: str) -> Script:
    return lambda case: spec
