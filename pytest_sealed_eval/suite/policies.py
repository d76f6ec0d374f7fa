"""The settings and claims of which a lock keeps a copy. They stand apart so that reading a lock imports little."""

from datetime import date
from typing import Annotated

from msgspec import Meta

from ..core.values import Frozen, NonEmptyStr

_Reason = Annotated[NonEmptyStr, Meta(description="The reason.")]
_PremiseNames = Annotated[
    tuple[str, ...],
    Meta(min_length=1, description="Each set is a list of the names of premises, as in [[a, b], [a, c]]."),
]


class Premise(Frozen):
    """It holds if `slice` reaches `floor`. `depends` has `AGENT` and sealed files or folders; empty means them all."""

    says: Annotated[str, Meta(description="The premise, as a sentence.")] = ""
    slice: Annotated[str | None, Meta(description="The cases that can establish it, such as tag:late.")] = None
    floor: Annotated[
        float, Meta(gt=0, le=1, description="The least risk-weighted pass rate of the slice: write 80% as 0.8.")
    ] = 1
    depends: Annotated[
        tuple[NonEmptyStr, ...],
        Meta(min_length=1, description="`agent`, and files or folders of the suite, as in [agent, world.py]."),
    ] = ()


class Claim(Frozen):
    """It holds, up to and including `until`, if all the premises of one of its `alternatives` do."""

    says: Annotated[NonEmptyStr, Meta(description="The conclusion, as a sentence.")]
    premises: Annotated[
        dict[str, Annotated[Premise, Meta(description="A premise: {says, slice, depends}.")]],
        Meta(min_length=1, description="What the claim rests on, each under a name of its own."),
    ]
    any_of: Annotated[
        tuple[_PremiseNames, ...],
        Meta(min_length=1, description="Sets of premises of which one is enough, as in [[a, b], [a, c]]."),
    ] = ()
    until: Annotated[date | None, Meta(description="The claim's last day, such as 2027-03-01.")] = None

    @property
    def alternatives(self) -> tuple[tuple[str, ...], ...]:
        """The sets of premises, by name, of which one is enough. Without `any_of` there is one: all of them."""
        return self.any_of or (tuple(self.premises),)


class CalibrationPolicy(Frozen):
    """`calibration:` in `sealed.yaml`. `accept` maps a survivor's key to the reason why it does not matter."""

    sample: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(description="How many cases get generated examples in each run: 300, or fewer with a model judge."),
    ] = None
    max_wrong: Annotated[
        float,
        Meta(ge=0, lt=1, description="The share of wrong verdicts that a model judge may give, from 0 to below 1."),
    ] = 0
    accept: Annotated[
        dict[str, _Reason], Meta(description="Surviving probes that do not matter, each with its reason.")
    ] = {}


class AuditPolicy(Frozen):
    """`audit:` in `sealed.yaml`."""

    agents: Annotated[
        dict[str, Annotated[NonEmptyStr, Meta(description="FILE.py:function, in the suite.")]],
        Meta(description="The suite's own degenerate agents, by name."),
    ] = {}
    accept: Annotated[
        dict[str, _Reason], Meta(description="Degenerate agents that may pass the gate, each with its reason.")
    ] = {}
