"""A forbidden call that is misspelled, or whose tool was renamed, forbids nothing. No reference would show that."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from ..core.case import Assertion, Case
from ..core.errors import Problem, did_you_mean
from ..core.values import listed
from ..grading.assertions.kinds import KINDS

WorldTools = Mapping[str, Sequence[str] | None]
"""Each with the names of its parameters, or None if it takes any."""

_LIKENESS_OF_TYPO = 0.9


def forbidden_tools(cases: Sequence[Case], tools: WorldTools) -> dict[str, bool]:
    """Each tool that a case forbids, and whether it is the world's. Others may be a provider's, or the agent's own."""
    names = {name for _, assertion in _prohibitions(cases) for name in listed(assertion.value)} if tools else ()
    return {name: name in tools for name in sorted(names)}


def empty_prohibitions(cases: Sequence[Case], tools: WorldTools) -> list[Problem]:
    """One for each name that is nearly a tool's, and for each argument that no forbidden tool takes."""
    problems: dict[tuple[str, str], Problem] = {}
    for case, assertion in _prohibitions(cases) if tools else ():
        names = listed(assertion.value)
        for name in set(names) - tools.keys():
            if (meant := _nearest(name, tuple(tools))) and meant not in forbidden_tools([case], tools):
                advice = f"Did you mean {meant!r}? If it is another tool, give the world that one too."
                message = f"`not-calls` in {case.id} forbids {name!r}, which the world lacks"
                problems.setdefault((name, ""), Problem(message, advice=advice))
        if any(tools.get(name) is None for name in names):
            continue
        parameters = [each for name in names for each in tools[name] or ()]
        for argument in assertion.options.get("args", {}).keys() - set(parameters):
            message = f"`not-calls` in {case.id} forbids nothing, since {names[0]} has no parameter {argument!r}"
            advice = did_you_mean(argument, parameters) or f"It has: {', '.join(parameters) or 'none'}."
            problems.setdefault((names[0], argument), Problem(message, advice=advice))
    return [problem for _, problem in sorted(problems.items())]


@lru_cache
def _nearest(name: str, tools: tuple[str, ...]) -> str | None:
    by_lower_case = {each.lower(): each for each in tools}
    close = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=_LIKENESS_OF_TYPO)
    return by_lower_case[close[0]] if close else None


def _prohibitions(cases: Sequence[Case]) -> Iterator[tuple[Case, Assertion]]:
    for case in cases:
        yield from ((case, each) for each in case.assertions if each.negated and KINDS[each.kind].names_tools)
