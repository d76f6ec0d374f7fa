"""Whether a submission's tests passed, with the reference as the measure of what must pass and of how long it takes."""

from collections import Counter
from collections.abc import Callable, Sequence
from time import monotonic

from msgspec.structs import replace

from ...core.text import some
from ...core.values import fingerprint
from ...worlds.files.changes import is_omitted
from ..checks import remark
from .results import NO_TEST, SKIPPED, ReportedTest, shortfall, with_output
from .task import Changes, NoTestsError, Outcome, RunOptions, Task
from .types import NOT_REQUIRED, SLOW, STOPPED, USUAL_MULTIPLE, Duration, Finished, Shortcuts, TimeLimit

_LEAST_DURATION = Duration(seconds=0.5, processor_seconds=0.1)
"""A quicker reference counts as this slow, so that a busy machine does not look like a hang."""
_SLOW_MULTIPLE = USUAL_MULTIPLE / 2
"""Times vary, so a solution that is half as slow as a stopped example may be its equal."""


class SubmissionRuns:
    """The runs of one submission, which share `seconds`.

    Runs of the reference are off that clock. Before each, `extend` is told how much longer grading may now take.
    """

    def __init__(
        self,
        task: Task,
        changes: Changes,
        shortcuts: Shortcuts,
        seconds: float,
        extend: Callable[[float], None],
    ) -> None:
        self._task, self._changes, self._reference, self._shortcuts = task, changes, task.reference, shortcuts
        self._seconds, self._extend = seconds, extend
        self._deadline = monotonic() + seconds
        self._remarked: set[str] = set()

    def run(self, options: RunOptions, timeout: float | None) -> Finished:
        """A command may have effects, so it runs every time, and never on the reference merely to be timed."""
        limit, short = self._limit(timeout), None
        reference_key = "" if self._reference is None else self._task.key(options, self._reference)
        if (multiple := self._multiple(options)) and timeout is None:
            short = _shortened(limit, self._task.kept(reference_key, Duration), multiple)
        try:
            finished, duration = self._task.run(options, self._changes, short or limit)
        except TimeoutError as error:
            raise AssertionError(_stopped(str(error)) if short else str(error)) from None
        if reference_key == self._task.key(options, self._changes):
            self._task.keep(reference_key, duration)
        elif timeout is None and self._is_agents_work(options):
            _remark_if_slow(duration, self._task.kept(reference_key, Duration))
        return finished

    def problem(self, options: RunOptions, timeout: float | None) -> str:
        """Why the tests do not count as passed, or nothing if they do."""
        if options.words:
            expect = options.expect or self._passing_names(options, timeout)
            outcome = self._own_outcome(options, timeout)
            return _problem(outcome, expect) or self._other_failure(options, outcome, timeout)
        outcome = self._own_outcome(options, timeout)
        if outcome.results is None:
            return outcome.problem
        not_required = (
            self._not_required(options, outcome.results, timeout)
            if shortfall(outcome.results, options.expect)
            else set()
        )
        problem = _problem(replace(outcome, results=_without(outcome.results, not_required)), options.expect)
        problem = problem or self._missing_tests(options, outcome.results, timeout)
        problem = problem or self._installed_copies(options, outcome, timeout)
        if not_required and not problem:
            self._remark_not_required(not_required, self._reference_outcome(options, timeout))
        return problem

    def _remark_not_required(self, names: set[str], reference: Outcome) -> None:
        """Those of all the submission's runs."""
        for_lock = _names_for_lock(reference.results or ())
        self._remarked |= {for_lock[name] for name in names}
        remark(NOT_REQUIRED, sorted(self._remarked))

    def _other_failure(self, options: RunOptions, outcome: Outcome, timeout: float | None) -> str:
        """One that a runner puts down to no expected test, as Node does a parent's own, or an unhandled rejection."""
        failed = [each for each in outcome.results or () if each.problem not in (None, SKIPPED)]
        if not (outcome.code or failed) or self._reference is None or self._is_reference(options):
            return ""
        reference = self._reference_outcome(options, timeout)
        problems = {each.names[0]: each.problem for each in reference.results or ()}
        if problems and (unknown := [each for each in failed if each.names[0] not in problems]):
            return shortfall(unknown, None)
        if any(not problems.get(each.names[0]) for each in failed):
            return ""  # It is one that `expect` leaves out.
        if outcome.code and not reference.code:
            return f"the command exits with code {outcome.code}, and with the reference it does not"
        if outcome.stated_failures > reference.stated_failures:
            return f"the runner counts more failures than with the reference: {outcome.stated_failures:,}"
        return ""

    def _missing_tests(self, options: RunOptions, results: Sequence[ReportedTest], timeout: float | None) -> str:
        """Tests may be made from the code under test, as from a list in it. Their ids may differ, but not be fewer."""
        if self._is_reference(options):
            return ""
        reference = self._reference_outcome(options, timeout).results or ()
        wanted = Counter(each.names[1] for each in reference if not each.problem and _is_expected(each, options))
        ran = Counter(each.names[1] for each in results)
        return "\n".join(f"{name}: {ran[name]} ran, but {wanted[name]} with the reference" for name in wanted - ran)

    def _installed_copies(self, options: RunOptions, outcome: Outcome, timeout: float | None) -> str:
        """A copy is not hidden if pytest has loaded it already, or if the submission changes where Python looks."""
        if self._reference is not None:
            expected = self._reference_outcome(options, timeout)
        elif any(content is None or is_omitted(content) for content in self._changes.values()):
            expected = self._other_outcome(options, {}, timeout)
        else:
            return ""
        names = sorted(name for name, is_own in outcome.imported.items() if not is_own and expected.imported.get(name))
        return f"the tests imported {some(names)} from outside the workspace, so they did not test it" if names else ""

    def _own_outcome(self, options: RunOptions, timeout: float | None) -> Outcome:
        multiple = self._multiple(options)
        reference = self._reference_outcome(options, timeout) if multiple else Outcome(None)
        limit, short = self._limit(timeout), None
        # A `timeout` is the author's own word on how slow is too slow.
        if multiple and timeout is None and reference.results:
            short = _shortened(limit, reference.duration, multiple)
        stop_at = [
            each.names[0] for each in reference.results or () if not each.problem and _is_expected(each, options)
        ]
        key = self._key(options, self._changes, timeout, multiple)
        if self._shortcuts.trial and not multiple and not self._is_reference(options):
            key += f"-{self._shortcuts.trial}"
        outcome = self._task.kept(key, Outcome) if self._shortcuts.reuse else None
        if outcome is None:
            outcome = self._task.test(options, self._changes, short or limit, stop_at)
            if outcome.duration or short:
                self._task.keep(key, outcome)
        may_be_slow = outcome.results and _slowness(outcome.duration, _LEAST_DURATION) > _SLOW_MULTIPLE
        if may_be_slow and timeout is None and self._is_agents_work(options):
            _remark_if_slow(outcome.duration, self._reference_outcome(options, timeout).duration)
        return outcome if outcome.duration or not short else replace(outcome, problem=_stopped(outcome.problem))

    def _is_reference(self, options: RunOptions) -> bool:
        own = self._task.key(options, self._changes)
        return self._reference is not None and own == self._task.key(options, self._reference)

    def _is_agents_work(self, options: RunOptions) -> bool:
        """Whether it gets all the time there is, although the case's wrong examples do not."""
        return self._shortcuts.idle_is_wrong and not self._multiple(options) and not self._is_reference(options)

    def _multiple(self, options: RunOptions) -> float | None:
        if self._reference is None or self._is_reference(options):
            return None
        # Calibration has shown that doing nothing fails when it is stopped early, so for an agent it must fail too.
        is_idle = self._task.key(options, self._changes) == self._task.key(options, {})
        return USUAL_MULTIPLE if is_idle and self._shortcuts.idle_is_wrong else self._shortcuts.multiple

    def _reference_outcome(self, options: RunOptions, timeout: float | None) -> Outcome:
        return Outcome(None) if self._reference is None else self._other_outcome(options, self._reference, timeout)

    def _other_outcome(self, options: RunOptions, changes: Changes, timeout: float | None) -> Outcome:
        key = self._key(options, changes, timeout, None)
        if (outcome := self._task.kept(key, Outcome)) is None:
            started, seconds = monotonic(), min(timeout or self._seconds, self._seconds)
            self._extend(seconds)
            outcome = self._task.test(options, changes, TimeLimit(seconds))
            self._deadline += monotonic() - started
            self._task.keep(key, outcome)
        return outcome

    def _passing_names(self, options: RunOptions, timeout: float | None) -> list[str]:
        """What another runner is expected to report: every test that the reference shows to be required."""
        if self._reference is None:
            raise ValueError("with a `command`, give `expect`, the names of the tests that must pass, or a reference")
        reference = self._reference_outcome(options, timeout)
        # Jest leaves a file that does not load out of its report, and then nobody would be held to its tests.
        if reference.code and reference.results and all(each.problem in (None, SKIPPED) for each in reference.results):
            problem = f"with the reference, the command exits with code {reference.code} but reports no failed test"
            raise AssertionError(f"{problem}, so some tests may be missing. Mend that, or give `expect`")
        not_required = self._not_required(options, reference.results or (), timeout)
        if not (names := [each.names[0] for each in _without(reference.results or (), not_required)]):
            raise AssertionError(f"no test is known to pass with the reference: {_problem(reference, None)}")
        if not_required:
            self._remark_not_required(not_required, reference)
        return names

    def _not_required(self, options: RunOptions, results: Sequence[ReportedTest], timeout: float | None) -> set[str]:
        """Those of the tests that did not pass which need not, since they do not with the reference either."""
        named = set(options.expect or ())
        failing = {each.names[0] for each in results if each.problem and named.isdisjoint(each.names[:2])}
        reference = (self._reference_outcome(options, timeout).results or ()) if failing else ()
        passing = {each.names[0] for each in reference if not each.problem and _is_expected(each, options)}
        problems = {each.names[0]: each.problem for each in reference if each.problem and _is_expected(each, options)}
        if not passing:
            return set()
        skipped = {name for name, problem in problems.items() if problem == SKIPPED}
        failed = failing & (problems.keys() - skipped)
        failed_before = self._failed_before(options, passing, timeout) if failed else set()
        return (failing & skipped) | (failed & failed_before)

    def _failed_before(self, options: RunOptions, passing: set[str], timeout: float | None) -> set[str]:
        """The fixture's own tests that fail as it stands, provided that the reference does mend some test.

        Any other failure with the reference is a mistake in it or in the test, which calibration has to show.
        """
        reference = self._reference_outcome(options, timeout).duration
        short = _shortened(TimeLimit(self._seconds), reference, USUAL_MULTIPLE)
        timeout = timeout or (short.seconds if short else None)
        idle = self._other_outcome(options, {}, timeout).results or ()
        if passing <= {each.names[0] for each in idle if not each.problem}:
            return set()
        try:
            as_given = self._other_outcome(replace(options, hidden=None), {}, timeout).results or ()
        except (NoTestsError, AssertionError, FileNotFoundError):  # The tests or their runner are among the hidden.
            return set()
        return {each.names[0] for each in as_given if (each.problem or "").startswith(("failed", NO_TEST))}

    def _key(self, options: RunOptions, changes: Changes, timeout: float | None, multiple: float | None) -> str:
        return fingerprint((self._task.key(options, changes), timeout, multiple))

    def _limit(self, timeout: float | None) -> TimeLimit:
        left = max(self._deadline - monotonic(), 0)
        return TimeLimit(left if timeout is None else min(timeout, left))


def _shortened(limit: TimeLimit, reference: Duration | None, multiple: float) -> TimeLimit | None:
    """The limit for a wrong example, or None if that would be no shorter."""
    if reference is None:
        return None
    seconds = multiple * max(reference.seconds, _LEAST_DURATION.seconds)
    processor_seconds = multiple * max(reference.processor_seconds, _LEAST_DURATION.processor_seconds)
    return TimeLimit(min(seconds, limit.seconds), processor_seconds) if processor_seconds < limit.seconds else None


def _slowness(own: Duration | None, reference: Duration | None) -> float:
    """The least multiple at which a run would not have been stopped, or 0 if either time is unknown."""
    if not own or not reference:
        return 0
    on_clock = own.seconds / max(reference.seconds, _LEAST_DURATION.seconds)
    return max(on_clock, own.processor_seconds / max(reference.processor_seconds, _LEAST_DURATION.processor_seconds))


def _remark_if_slow(own: Duration | None, reference: Duration | None) -> None:
    if (multiple := _slowness(own, reference)) > _SLOW_MULTIPLE:
        remark(SLOW, round(multiple))


def _stopped(timed_out: str) -> str:
    remark(STOPPED, timed_out)
    return f"{timed_out}, many times what the reference takes"


def _is_expected(result: ReportedTest, options: RunOptions) -> bool:
    return not options.expect or not set(options.expect).isdisjoint(result.names)


def _names_for_lock(results: Sequence[ReportedTest]) -> dict[str, str]:
    """Parameters may differ from machine to machine, as paths do, so each is replaced by its position."""
    for_lock, seen = {}, Counter[str]()
    for name in (each.names[0] for each in results):
        function = name.partition("[")[0]
        seen[function] += 1
        for_lock[name] = f"{function}[#{seen[function]}]" if name.endswith("]") else name
    return for_lock


def _without(results: Sequence[ReportedTest], names: set[str]) -> list[ReportedTest]:
    return [each for each in results if each.names[0] not in names]


def _problem(outcome: Outcome, expect: Sequence[str] | None) -> str:
    if outcome.results is None:
        return outcome.problem
    problem = shortfall(outcome.results, expect)
    return problem and with_output(problem, outcome.output)
