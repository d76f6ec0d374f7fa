"""A suite's verifier, if it has one, with each case's assertions as further checks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial

from ...core.case import Assertion, Case
from ...core.record import Check
from ...core.values import Json
from ..checks import WORDED
from ..replies import texts_within
from ..verifier import BoundCheck, Verifier, quoted
from .kinds import KINDS, arguments
from .types import AssertionCheck

_MOST_TIMEOUTS = 3
"""After so many, a check is not tried again, or a large suite would wait for each trial in turn."""


class WithAssertions:
    """`checks` are those of `verifier` alone. `assertion_checks` gives the rest, from the cases."""

    def __init__(self, verifier: Verifier | None, *, has_world: bool) -> None:
        self._verifier, self.has_world = verifier, has_world
        self.checks = verifier.checks if verifier else ()
        self._timeouts: dict[str, list[str]] = {}

    def checks_for(self, case: Case) -> Sequence[BoundCheck]:
        """The verifier's checks, then the case's assertions."""
        own = self._verifier.checks_for(case) if self._verifier else ()
        if not case.assertions:
            return own
        return [*own, *[BoundCheck(_check_of(each), partial(self._run, each)) for each in case.assertions]]

    def locate(self, error: BaseException) -> tuple[str, int] | None:
        """The place in the verifier's file, if the error came from there."""
        return self._verifier.locate(error) if self._verifier else None

    def _run(self, assertion: Assertion, earlier_replies: Sequence[Json] = (), **given: Json) -> None:
        for reply in earlier_replies:
            self._run(assertion, answer=reply)
        kind = KINDS[assertion.kind]
        if kind.searches and assertion.negated:
            for text in texts_within(given["answer"]):
                self._run(assertion, answer=text)  # What is forbidden may be anchored to the start of a text.
        if self._timeouts and len(earlier := self._timeouts.get(assertion.name, [])) >= _MOST_TIMEOUTS:
            raise TimeoutError(earlier[0])
        try:
            holds, found = kind.test(assertion, **given)
        except TimeoutError as error:
            self._timeouts.setdefault(assertion.name, []).append(str(error))
            raise
        if holds == assertion.negated:
            if not WORDED.get():
                raise AssertionError
            must = f"must not {kind.must}" if assertion.negated else f"must {kind.must}"
            value = f" {quoted(assertion.value)}" if kind.needs_value else ""
            raise AssertionError(f"{must}{value}, but {found or 'got ' + quoted(given['answer'])}")


def assertion_checks(cases: Iterable[Case]) -> tuple[AssertionCheck, ...]:
    """One check for each name that an assertion has, with the arguments and models of all that share it."""
    by_name: dict[str, dict[str, Check]] = defaultdict(dict)
    for case in cases:
        for each in case.assertions:
            by_name[each.name][case.id] = _check_of(each)
    return tuple(_merged(name, by_case) for name, by_case in by_name.items())


def _merged(name: str, by_case: Mapping[str, Check]) -> AssertionCheck:
    distinct = set(by_case.values())
    asked = tuple(sorted({argument for check in distinct for argument in check.arguments}))
    models = tuple(sorted({check.judge for check in distinct if check.judge}))
    return AssertionCheck(
        name, asked, judge=min(models, default=None), more_judges=models[1:], cases=frozenset(by_case)
    )


def need_workers(cases: Iterable[Case]) -> bool:
    """Whether an assertion asks a model or might hang. The others can run in any process."""
    return any("model" in each.options or KINDS[each.kind].may_hang(each) for case in cases for each in case.assertions)


def _check_of(assertion: Assertion) -> Check:
    return _check(assertion.name, arguments(assertion), assertion.options.get("model"))


@lru_cache(maxsize=1024)
def _check(name: str, asked: tuple[str, ...], model: str | None) -> Check:
    return Check(name, asked, judge=model)
