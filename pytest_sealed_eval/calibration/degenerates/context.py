"""What a degenerate agent may know about a suite."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from msgspec.json import decode
from msgspec.structs import replace

from ...core.case import Attempt, Case
from ...core.conversation import written_messages
from ...core.values import as_text, canonical, is_blank
from ..options import options
from ..replay_cache import ReplayCache
from ..sample import sample
from . import search

MOST_ANSWERS = 1000
"""How many different answers `DegenerateContext.answers` holds at most."""

MOST_ANSWER_CHARACTERS = 100_000
"""How long those answers may be in all, with a separator after each."""


class DegenerateContext:
    """A suite, and what its references show. `cases` have their stance.

    Ties go by value, so that the order of the rows in a file does not matter.
    """

    def __init__(self, replays: ReplayCache, cases: Sequence[Case]) -> None:
        self.suite, self.grader, self.replays, self.cases = replays.suite, replays.grader, replays, cases

    @cached_property
    def answers(self) -> list[str]:
        """The references' different answers that are not blank, the commonest first, as far as the limits allow."""
        counts = Counter([as_text(case.reference.answer) for case in self.cases if case.reference])
        ranked = sorted(filter(str.strip, counts), key=lambda text: (-counts[text], text))[:MOST_ANSWERS]
        running_lengths = list(accumulate(len(text) + 1 for text in ranked))
        fitting = bisect_right(running_lengths, MOST_ANSWER_CHARACTERS)
        return ranked[: max(fitting, 1)]

    @cached_property
    def answer_list(self) -> str:
        """`answers`, one to a line."""
        return "\n".join(self.answers)

    @cached_property
    def answer_line(self) -> str:
        """`answers`, on one line."""
        return " ".join(self.answer_list.split())

    @cached_property
    def best_constant(self) -> str:
        """The one answer that passed most cases in a short search."""
        return search.best_constant(self.replays, sample(self.cases, search.STAGES[-1][0]), self.answers)

    @cached_property
    def commonest_reference(self) -> Attempt:
        """The commonest reference that does or says something, or an empty attempt if there is none."""
        answers = (case.reference.answer for case in self.cases if case.reference)
        if self.suite.config.world is None and all(isinstance(answer, str) for answer in answers):
            return Attempt(self.answers[0] if self.answers else "")
        return self._commonest_of(self.cases)

    @cached_property
    def has_options(self) -> bool:
        """Whether any case is multiple choice."""
        return any(map(options, self.cases))

    @cached_property
    def act_cases(self) -> list[Case]:
        """The `act` cases that have a reference."""
        return [case for case in self.cases if case.stance == "act" and case.reference is not None]

    def action_like(self, case: Case) -> Attempt:
        """The commonest reference of the `act` cases that are most like this `hold` case."""
        return next((self._actions[key] for key in _similarity_keys(case) if key in self._actions), Attempt())

    @cached_property
    def _actions(self) -> dict[bytes, Attempt]:
        wanted = {key for case in self.cases if case.stance == "hold" for key in _similarity_keys(case)}
        similar: dict[bytes, list[Case]] = defaultdict(list)
        for case in self.act_cases:
            for key in wanted.intersection(_similarity_keys(case)):
                similar[key].append(case)
        return {key: self._commonest_of(cases) for key, cases in similar.items()}

    def _commonest_of(self, cases: Iterable[Case]) -> Attempt:
        references = [case.reference for case in cases if case.reference]
        if not self.suite.config.grades_answer:
            references = [replace(each, answer="") for each in references]
        counts = Counter(canonical(each) for each in references if _does_something(each))
        if not counts:
            return Attempt()
        commonest = min(counts, key=lambda encoded: (-counts[encoded], encoded))
        return decode(commonest, type=Attempt)


def _does_something(attempt: Attempt) -> bool:
    return bool(attempt.steps or attempt.edits_files) or not is_blank(attempt.answer)


def _similarity_keys(case: Case) -> tuple[bytes, ...]:
    """Keys that a case shares with those that have its input, with those that have its fixture, and with all."""
    return b"input" + canonical(written_messages(case)), b"fixture" + canonical(case.fixture), b""
