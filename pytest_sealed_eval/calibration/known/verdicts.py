"""The verifier's verdicts on the known examples, and the problems that they add up to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from ...core.errors import Finding, Problem, did_you_mean
from ...core.files import MARKER
from ...core.record import Check, Grade, score_ranges
from ...core.text import count, one_line, some
from ...gate.criteria import exact
from ...gate.statistics import upper_bound
from ...grading.assertions.types import judge_calls
from ...suite.types import Config
from ..replay_cache import ReplayCache
from ..scores import verdict_on
from ..types import Calibration, JudgeScore, WrongVerdict
from .examples import BARE_CLAIM, EFFECT_UNDONE, EMPTY_ANSWER, NO_ACTION, REFERENCE, Example
from .raised_steps import raised_step_findings, raised_steps
from .untested import UntestedChecks

MOST_LISTED = 5
"""How many problems of one sort are spelt out."""

_REPEATS = 3
"""How often a wrong verdict is asked for again, to tell a verifier that grades at random from one that is wrong."""

_SCORED_NEAR_MISS = (
    "A near miss must score under its case's reference on every score, and fail a check if there is any. "
    "If it is meant for just one score or check, name that in `fails`."
)
_HOLD = "If doing nothing is right there, give the case `stance: hold`."
_EXPLANATIONS = {
    REFERENCE: (
        "rejects the reference",
        "Correct the reference, `expected` or the check. Where `expected` is no answer, such as a rubric for a Python "
        "verifier, give the case a `reference`, or `reference: null`.",
    ),
    EMPTY_ANSWER: ("passes an empty answer", f"Make a check require the answer. {_HOLD}"),
    NO_ACTION: ("passes an agent that does nothing", f"Make a check require the effect in `after`. {_HOLD}"),
    BARE_CLAIM: (
        "passes a claim of success with no action",
        "Check `after`, not what the agent says. A tool that only looks things up is `@tool(read_only=True)`.",
    ),
    EFFECT_UNDONE: ("passes the right calls with their effect undone", "Check `after`, not only the calls made."),
}


class Verdicts:
    """A running tally. It keeps no record, so it stays small however many examples there are."""

    def __init__(self, config: Config, checks: Sequence[Check]) -> None:
        self._max_wrong = exact(config.calibration.max_wrong)
        self._verifier_file = config.verifier if config.verifier.endswith(".py") else MARKER
        self._checks, self._scores = checks, score_ranges(checks)
        self._written: Counter[str] = Counter()
        self._generated: Counter[str] = Counter()
        self._wrong_written: list[WrongVerdict] = []
        self._wrong_generated: list[WrongVerdict] = []
        self._unusable: list[Problem] = []
        self._raised: list[tuple[str, str, list[str]]] = []
        self._untested = UntestedChecks(checks, self._verifier_file)
        self._false_accept_by_lineage: dict[str, bool] = defaultdict(bool)
        self._is_judged = any(check.judge for check in checks)
        self.judge: JudgeScore | None = None
        """How the judge did, once `calibrate_judge` has scored it."""
        self.broken = False
        """The verifier or the world failed to give a verdict, or gave two different ones."""
        self._random: Problem | None = None

    def grade(self, replays: ReplayCache, examples: Sequence[Example]) -> list[Grade]:
        """Grade the examples and count their verdicts. Once the verifier has broken, it is spared the rest."""
        if self.broken:
            return []
        graded = self._graded(replays, examples)
        for example, (grade, why_passed) in zip(examples, graded, strict=True):
            is_wrongly_rejected = example.right and not grade.passed
            explained = replays.grader.explained(example.record, grade) if is_wrongly_rejected else grade
            self._add(example, explained, why_passed)
        return [grade for grade, _ in graded]

    def _graded(self, replays: ReplayCache, examples: Sequence[Example]) -> list[tuple[Grade, str]]:
        grades = replays.grade([example.record for example in examples])
        if not self._scores:
            return [(grade, "") for grade in grades]
        references = replays.reference_scores([example.case for example in examples])
        return [
            verdict_on(*each, self._scores, self._checks) for each in zip(examples, grades, references, strict=True)
        ]

    def grade_repeatedly(
        self, replays: ReplayCache, written: Sequence[Example], generated: Sequence[Example], covered: Collection[str]
    ) -> None:
        """As `grade`. Near misses of the `covered` cases and the first wrong verdicts must fare the same a second time.

        For the other near misses of a sealed suite, a right verdict already repeats the two that sealing got.
        """
        repeated = [
            (example, grade)
            for example, grade in zip(written, self.grade(replays, written), strict=False)
            if example.case.id in covered or example.right != grade.passed
        ]
        self._repeat(replays, [example for example, _ in repeated], [grade for _, grade in repeated])
        is_first = not self._wrong_generated
        graded = zip(generated, self.grade(replays, generated), strict=False)
        if is_first and (wrong := [pair for pair in graded if pair[0].right != pair[1].passed][:MOST_LISTED]):
            for _ in range(_REPEATS):
                self._repeat(replays, *zip(*wrong, strict=True))

    def _repeat(self, replays: ReplayCache, examples: Sequence[Example], grades: Sequence[Grade]) -> None:
        if self.broken:
            return
        replays.clear_grades()
        again = [grade for grade, _ in self._graded(replays, examples)]
        for example, first, second in zip(examples, map(_outcome, grades), map(_outcome, again), strict=True):
            if first != second:
                message = f"the verifier grades at random: {_subject(example)} got {first}, then {second}"
                advice = "A check must depend only on its arguments: no randomness, clock or state kept between calls."
                self._random, self.broken = Problem(message, *_location(example), advice), True
                return

    def calibration(self, cases: int) -> Calibration:
        """The tally so far, without survivors. `cases` is how many cases the generated examples covered."""
        lineages = len(self._false_accept_by_lineage)
        false_accepts = sum(self._false_accept_by_lineage.values())
        return Calibration(
            examples=self._written.total() + self._generated.total(),
            cases=cases,
            wrong=(*self._wrong_written, *self._wrong_generated),
            false_accept=upper_bound(false_accepts, lineages) if lineages else None,
            lineages=lineages,
            judge=self.judge,
        )

    def findings(self) -> Iterator[Finding]:
        """What is odd about the examples, and does not block."""
        return raised_step_findings(self._raised)

    def rejected_references(self) -> set[str]:
        """The ids of the cases whose reference did not pass."""
        return {wrong.case for wrong in self._wrong_generated if wrong.name == REFERENCE}

    def judge_shortfall(self) -> str:
        """Why a judge is not good enough on the near misses alone, or an empty text.

        The generated examples are the easy ones, so they must not make up for it.
        """
        return self._too_many_wrong(()) if self._is_judged else ""

    def problems(self, sample: Collection[str], *, needs_near_misses: bool) -> Iterator[Problem]:
        """What blocks. The share of wrong verdicts must also hold on `sample`, which is all that later runs see."""
        if self._random:
            yield self._random
            return
        yield from self._unusable[:MOST_LISTED]
        if len(self._unusable) > MOST_LISTED:
            yield Problem(f"{count(len(self._unusable) - MOST_LISTED, 'more example')} cannot be used either")
        if self.broken:
            yield from self._errors()
            return
        too_many = self.judge_shortfall() or self._too_many_wrong(self._generated) or self._too_many_wrong(sample)
        if too_many:
            yield Problem(too_many, self._verifier_file)
            yield from self._written_problems()
            yield from self._generated_problems()
        elif needs_near_misses and not self._unusable:
            yield from self._untested.problems(steps_raised=bool(self._raised))

    def _add(self, example: Example, grade: Grade, why_passed: str) -> None:
        written = example.written
        if written:
            self._written[example.case.id] += 1
        else:
            self._generated[example.case.id] += 1
        if example.is_given and (mistakes := list(self._script_mistakes(example))):
            self._unusable += mistakes
            return
        if example.is_given and (raised := raised_steps(example.record)):
            self._raised.append((example.case.id, _subject(example), raised))
        if error := example.record.fault or grade.error:
            self.broken = True
            self._add_wrong(example, "error", error)
            return
        if written and not example.right:
            lineage = example.case.lineage or example.case.id
            self._false_accept_by_lineage[lineage] |= grade.passed
            self._untested.add(example, grade)
        if grade.passed and not example.right:
            self._add_wrong(example, "pass", why_passed)
        elif example.right and not grade.passed:
            self._add_wrong(example, "fail", self._failure_summary(grade))
        elif written and written.fails and all(failure.check != written.fails for failure in grade.failures):
            self._add_wrong(example, "pass", f"{written.fails} has to reject it, and does not")

    def _script_mistakes(self, example: Example) -> Iterator[Problem]:
        """What is wrong with the way in which a near miss or a reference is written."""
        for number, step in enumerate(example.record.steps, 1):
            if step.error and step.error.startswith("BadCall"):
                message = f"step {number} of {_subject(example)} is not a call that the world takes: "
                advice = "Correct the step. A call that never ran says nothing about the verifier."
                yield Problem(message + one_line(step.error, 300), *_location(example), advice)
        if example.written and (named := example.written.fails):
            names = [check.name for check in self._checks]
            if named not in names:
                advice = did_you_mean(named, names) or f"Its checks are {some(names)}."
                message = f"`fails` names {named!r}, which is not a check of the verifier"
                yield Problem(message, *_location(example), advice)

    def _add_wrong(self, example: Example, got: Literal["pass", "fail", "error"], detail: str) -> None:
        expected: Literal["pass", "fail"] = "pass" if example.right else "fail"
        wrong = WrongVerdict(example.case.id, example.name, expected, got, detail, *_location(example))
        (self._wrong_written if example.written else self._wrong_generated).append(wrong)

    def _failure_summary(self, grade: Grade) -> str:
        counted = {check.name for check in self._checks if not check.advisory}
        failures = [failure for failure in grade.failures if failure.check in counted]
        return one_line("; ".join(f"{each.check}: {each.message}".removesuffix(": ") for each in failures), 300)

    def _too_many_wrong(self, cases: Collection[str]) -> str:
        """A message if `max_wrong` is exceeded on the near misses and the generated examples of `cases`."""
        wrong = len(self._wrong_written) + sum(each.case in cases for each in self._wrong_generated)
        by_case = self._written + Counter({case: self._generated[case] for case in cases})
        # Cases that no judge sees must not buy it more mistakes.
        judged = sum(number for case, number in by_case.items() if judge_calls(self._checks, case))
        most_wrong = int(self._max_wrong * (judged if self._is_judged else by_case.total()))
        if wrong <= most_wrong:
            return ""
        allowed = f", and `max_wrong` allows {most_wrong:,}" if self._max_wrong else ""
        if self.judge and self.judge.kappa is not None:
            allowed += f" (the judge's kappa is {self.judge.kappa:.2f})"
        examples = count(by_case.total(), "example")
        return f"the verifier is wrong on {wrong:,} of {examples} with a known verdict{allowed}"

    def _errors(self) -> Iterator[Problem]:
        groups = defaultdict(list)
        for wrong in (*self._wrong_written, *self._wrong_generated):
            if wrong.got == "error":
                groups[wrong.detail].append(wrong)
        for detail, (first, *rest) in list(groups.items())[:MOST_LISTED]:
            more = f" and {count(len(rest), 'more example')}" if rest else ""
            message = f"no verdict on {first.name!r} of case {one_line(first.case)}{more}: {detail}"
            advice = "A crash is neither a pass nor a catch. Checks must fail by `assert` or False, whatever they get."
            if self._is_judged:
                advice = "No verdict is neither a pass nor a catch. Check the judge's address and key, or its model."
            yield Problem(message, first.file, first.line, advice)

    def _written_problems(self) -> Iterator[Problem]:
        for wrong in self._wrong_written[:MOST_LISTED]:
            subject = f"near miss {wrong.name!r} of case {one_line(wrong.case)}"
            if wrong.expected == "pass":
                message = f"{subject} must pass, but the verifier rejects it"
                advice = "Make the check accept it, or correct its `verdict`."
            else:
                message = subject if wrong.detail else f"{subject} must fail, but the verifier passes it"
                advice = "Make a check reject it. If it is in fact right, give it `verdict: pass`."
                advice = _SCORED_NEAR_MISS if self._scores else advice
            yield Problem(f"{message}: {wrong.detail}".removesuffix(": "), wrong.file, wrong.line, advice)
        if (more := len(self._wrong_written) - MOST_LISTED) > 0:
            advice = "`sealed audit SUITE --json=FILE` lists them all."
            yield Problem(f"the verdict is wrong on {count(more, 'more near miss')}", advice=advice)

    def _generated_problems(self) -> Iterator[Problem]:
        for name, (fault, advice) in _EXPLANATIONS.items():
            if group := [wrong for wrong in self._wrong_generated if wrong.name == name]:
                first = group[0]
                where = f"{count(len(group), 'case')} ({some([wrong.case for wrong in group])})"
                message = f"the verifier {fault} on {where}: {first.detail}".removesuffix(": ")
                yield Problem(message, first.file, first.line, advice)


def _outcome(grade: Grade) -> str:
    if grade.error:
        return "an error"
    scores = ", ".join(f"{name} {value:.9g}" for name, value in grade.scores.items())
    return ("a pass" if grade.passed else "a fail") + (f" ({scores})" if scores else "")


def _subject(example: Example) -> str:
    what = f"near miss {example.name!r}" if example.written else f"the {example.name}"
    return f"{what} of case {one_line(example.case.id)}"


def _location(example: Example) -> tuple[str, int]:
    source = example.written or example.case
    return source.file, source.line
