"""The gate's policy, and the slices that it speaks of."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, field

from ..core.case import Case
from ..core.values import Frozen, NonEmptyStr


class Waiver(Frozen):
    """Leaves a case out of the gate up to and including `until`."""

    reason: Annotated[NonEmptyStr, Meta(description="Why the case is left out.")]
    until: Annotated[date, Meta(description="The waiver's last day, such as 2027-03-01.")]


class Weights(Frozen):
    """What a case of each risk weighs in a pass rate. Only the ratios matter."""

    low: Annotated[float, Meta(gt=0, description="The weight of a low-risk case. The default is 1.")] = 1
    medium: Annotated[float, Meta(gt=0, description="The weight of a medium-risk case. The default is 3.")] = 3
    high: Annotated[float, Meta(gt=0, description="The weight of a high-risk case. The default is 9.")] = 9


_Floor = Annotated[float, Meta(ge=0, le=1, description="A share from 0 to 1: write 80% as 0.8.")]
_Margin = Annotated[float, Meta(gt=0, lt=1, description="A share between 0 and 1: write 5 points as 0.05.")]
_SliceName = Annotated[
    NonEmptyStr, Meta(description="A slice: all, act, hold, risk:LEVEL or tag:NAME, with no space after the colon.")
]
_TrialCount = Annotated[int, Meta(ge=1, description="The number of trials for each case.")]


class ScorePolicy(Frozen):
    """One entry of `gate.scores`. Its numbers are in the score's own units."""

    floors: Annotated[
        dict[str, Annotated[float, Meta(description="A value of the score.")]],
        Meta(description="The least risk-weighted mean of each slice, such as {all: 0.7}."),
    ] = {}
    margins: Annotated[
        dict[str, Annotated[float, Meta(gt=0, description="A drop, in the score's own units.")]],
        Meta(description="For each slice, the drop that adaptive trials must rule out."),
    ] = {}


_Most = Annotated[float, Meta(gt=0, lt=1e15)] | None


class Limit(Frozen):
    """The most of one quantity that the candidate's trials may consume."""

    ratio: Annotated[_Most, Meta(description="The most for the mean, as a multiple of the baseline's mean.")] = None
    mean: Annotated[_Most, Meta(description="The most for the mean of a trial.")] = None
    p95: Annotated[_Most, Meta(description="The most for 95% of the trials.")] = None


class Limits(Frozen):
    """`gate.limits`."""

    cost: Annotated[Limit, Meta(description="A trial's cost, such as {ratio: 1.25}.")] = Limit()
    seconds: Annotated[Limit, Meta(description="A trial's time, such as {p95: 8}.")] = Limit()
    tokens: Annotated[Limit, Meta(description="A trial's input and output tokens together.")] = Limit()
    steps: Annotated[Limit, Meta(description="A trial's tool calls.")] = Limit()


class Policy(Frozen):
    """`gate:` in `sealed.yaml`. Floors and margins are shares from 0 to 1; take `Fraction(str(x))` for exact values."""

    floors: Annotated[
        dict[str, _Floor], Meta(description="The least risk-weighted pass rate of each slice, such as {all: 0.8}.")
    ] = {}
    protect: Annotated[
        tuple[_SliceName, ...], Meta(description='More slices to compare with the baseline, such as ["tag:billing"].')
    ] = ()
    weights: Annotated[Weights, Meta(description="What a case of each risk weighs.")] = field(default_factory=Weights)
    trials: Annotated[
        _TrialCount | Literal["auto"],
        Meta(description="auto (the default), or a fixed number of trials for each case."),
    ] = "auto"
    margins: Annotated[
        dict[str, _Margin], Meta(description="For each slice, the drop that adaptive trials must rule out.")
    ] = {}
    waive: Annotated[
        dict[str, Annotated[Waiver, Meta(description="A waiver: {reason, until}.")]],
        Meta(description="Cases left out of the gate for a time, by id."),
    ] = {}
    scores: Annotated[
        dict[str, Annotated[ScorePolicy, Meta(description="A score's {floors, margins}.")]],
        Meta(description="Floors and margins for the verifier's scores, by name."),
    ] = {}
    limits: Annotated[Limits, Meta(description="Limits on cost, seconds, tokens and steps.")] = Limits()

    @property
    def fewest_trials(self) -> int:
        """How many trials each case gets at least."""
        return 1 if self.trials == "auto" else self.trials

    @property
    def slices_with_floors(self) -> list[str]:
        """The slices that have a floor, for the pass rate or for a score."""
        return list(dict.fromkeys((*self.floors, *(name for each in self.scores.values() for name in each.floors))))


def members(name: str, cases: Sequence[Case]) -> Sequence[Case]:
    """The cases in a slice. Raises `ValueError` if `name` is not one."""
    for term in name.split("+"):
        match term.strip().partition(":"):
            case ("all", "", ""):
                pass
            case ("act" | "hold" as stance, "", ""):
                cases = [case for case in cases if case.stance == stance]
            case ("risk", ":", "low" | "medium" | "high" as risk):
                cases = [case for case in cases if case.risk == risk]
            case ("tag", ":", tag) if tag:
                cases = [case for case in cases if tag in case.tags]
            case _:
                raise ValueError(f"{term!r} is not a slice: use all, act, hold, risk:low|medium|high or tag:NAME")
    return cases
