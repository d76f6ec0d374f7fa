"""Faults in a suite's cases that no verifier can make up for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..core.case import Case
from ..core.errors import Finding
from ..core.text import count, percent, some
from ..core.values import as_text, canonical
from ..gate.criteria import terms
from ..gate.statistics import wilson
from ..suite.types import Suite
from .degenerates.table import BUILT_IN, NEVER_ACT, OPTION_PICKERS, UPPER_BOUNDS, acceptance
from .options import options
from .types import UNEARNED_PASSES
from .wording import an_agent

Passes = Mapping[str, frozenset[str]]
"""For each degenerate agent, the ids of the cases that it passes."""

MANY_UNEARNED = 0.2
MANY_GUESSED = 0.6
FEWEST_PASSES = 3
"""The shares of the `act` cases, and the number, from which a degenerate agent's passes are worth a finding."""


def flaws(suite: Suite, cases: Sequence[Case], passes: Passes, *, complete: bool) -> Iterator[Finding]:
    """The findings about `cases`, which have their stance.

    A run that only samples them is not `complete`, and skips the findings that take a look at each case.
    """
    yield from _silent_holds(cases, passes, suite)
    if complete:
        yield from _many_passes(cases, passes, suite.config.audit.accept)
        yield from _missing_references(cases)
        yield from _unread_expected(() if suite.config.verifier else cases)
        yield from _conflicts(cases, suite.faced)
        yield from _option_bias(cases, passes)


def _silent_holds(cases: Sequence[Case], passes: Passes, suite: Suite) -> Iterator[Finding]:
    """Whether holding back is tested at all, and whether it can be told from doing nothing."""
    config = suite.config
    holds = [case.id for case in cases if case.stance == "hold"]
    silent = tuple(case for case in holds if case in passes.get(NEVER_ACT, ()))
    # Where only the state is graded, a floor that silence cannot meet is the whole repair.
    has_act_floor = any("act" in terms(name) for name, floor in config.gate.floors.items() if floor)
    if silent and (config.grades_answer or not has_act_floor):
        yield Finding(
            "silent-hold",
            f"An agent that is broken or silent passes {len(silent):,} of {count(len(holds), 'case')} in which "
            "doing nothing is right.",
            "Make a check require that the answer says why nothing was done."
            if config.grades_answer
            else "Require a pass rate on the other cases, so that such an agent is refused: "
            "`gate: {floors: {act: 0.8}}` in sealed.yaml.",
            silent,
        )
    if not holds and config.world and suite.world.state.needs_hold_cases:
        yield Finding(
            "no-hold",
            "In no case is it right to do nothing, so an agent that acts when it should not loses nothing.",
            "Add cases that look like the others and whose reference leaves the world alone. Where holding back is "
            "an action of its own, such as a notice in place of a booking, give the case `stance: hold`.",
        )


def _many_passes(cases: Sequence[Case], passes: Passes, accepted: Mapping[str, str]) -> Iterator[Finding]:
    """The degenerate agent that passes most `act` cases, if those are many, whatever the gate makes of it."""
    acts = {case.id: case for case in cases if case.stance == "act"}
    passed = {
        name: sorted(ids & acts.keys())
        for name, ids in passes.items()
        if len(ids) >= FEWEST_PASSES and name not in (*UPPER_BOUNDS, *OPTION_PICKERS)
        if acceptance(name, accepted) is None
    }
    if not any(passed.values()):
        return
    expected = Counter(canonical(case.expected) for case in acts.values() if case.expected is not None)
    references = Counter(canonical(case.reference) for case in acts.values() if case.reference)
    most_alike = max((*expected.values(), *references.values()), default=0)

    def unearned(name: str) -> int:
        if name not in BUILT_IN:
            return 0
        return len(passed[name]) - (most_alike if BUILT_IN[name].guesses else 0)

    def finding(kind: str, name: str, consequence: str, advice: str) -> Finding:
        which = "cases" if len(acts) == len(cases) else "cases that call for action"
        message = f"{len(passed[name]):,} of the {len(acts):,} {which} are passed by {an_agent(name)}, {consequence}."
        return Finding(kind, message, advice, tuple(passed[name]))

    worst, best = max(passed, key=unearned), max(passed, key=lambda name: len(passed[name]))
    if unearned(worst) >= max(FEWEST_PASSES, MANY_UNEARNED * len(acts)):
        advice = "Make the verifier reject what that agent does."
        yield finding(UNEARNED_PASSES, worst, "so a pass need not mean that the task was done", advice)
    elif len(passed[best]) >= max(FEWEST_PASSES, MANY_GUESSED * len(acts)):
        yield finding("easy-cases", best, "so a high pass rate says little", "Add cases that have other answers.")


def _missing_references(cases: Sequence[Case]) -> Iterator[Finding]:
    if ids := tuple(case.id for case in cases if case.reference is None and not case.assertions):
        yield Finding(
            "no-reference",
            f"There is no reference for {len(ids):,} of {count(len(cases), 'case')}, so nothing shows that the "
            "verifier can pass them, and they get no probes.",
            "Give each a `reference`: a correct attempt.",
            ids,
        )


def _unread_expected(cases: Sequence[Case]) -> Iterator[Finding]:
    """With no verifier, `expected` looks like a check and may be none."""

    def is_read(case: Case) -> bool:
        return any(each.value == case.expected or "expected" in as_text(each.value) for each in case.assertions)

    if ids := tuple(case.id for case in cases if case.expected is not None and not is_read(case)):
        yield Finding(
            "unread-expected",
            f"Nothing compares the answer with `expected` in {count(len(ids), 'case')}: {some(ids)}.",
            "Add `exact` to `assert`, or set `verifier`. If it is only one right answer of many, call it `reference`.",
            ids,
        )


def _conflicts(cases: Sequence[Case], faced: Mapping[str, str]) -> Iterator[Finding]:
    """Cases that an agent cannot tell apart, and that expect different things."""
    by_task = defaultdict(list)
    for case in cases:
        by_task[faced[case.id]].append(case)
    repeated_tasks = [group for group in by_task.values() if len(group) > 1]
    groups = []
    for group in repeated_tasks:
        expectations = {canonical((case.expected, case.stance)) for case in group}
        if len(expectations) > 1:
            groups.append([case.id for case in group])
    if groups:
        more = f" So do the cases of {count(len(groups) - 1, 'more group')}." if len(groups) > 1 else ""
        yield Finding(
            "conflicting-cases",
            f"{some(groups[0])} have the same input and fixture but expect different things.{more}",
            "No agent can pass them all. Correct `expected`, or put what tells them apart into the input.",
            tuple(case for group in groups for case in group),
        )


def _option_bias(cases: Sequence[Case], passes: Passes) -> Iterator[Finding]:
    """Whether the place or the length of an option gives the answer away."""
    pickers = [name for name in OPTION_PICKERS if name in passes]
    if not pickers:
        return
    sizes = [len(found) for found in map(options, cases) if found]
    if not sizes:
        return
    chance = sum(1 / size for size in sizes) / len(sizes)
    for name in pickers:
        passed = min(len(passes[name]), len(sizes))
        lower_bound, _ = wilson(passed, len(sizes))
        if lower_bound > chance:
            yield Finding(
                "option-bias",
                f"{name} passes {passed:,} of {count(len(sizes), 'multiple-choice case')}, where chance gives "
                f"{percent(chance)}.",
                "Shuffle the options, and write the wrong ones as long and as specific as the right one.",
                tuple(sorted(passes[name])),
            )
