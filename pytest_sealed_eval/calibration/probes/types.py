"""What a probe is, and what it is made from."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...core.case import Attempt, Case
from ...core.values import Frozen, Json
from ...suite.types import Suite
from ..replay_cache import ReplayedReference
from .layout import StateLayout

KindAndField = tuple[str, str]
"""What makes probes one group."""

OnceSettled = Literal["all", "effect", "bystander", "none"]
"""Which of a case's probes of one group are still tried once the group is settled. See `Settling.split`."""


class ProbeContext(Frozen):
    """All that the probes of one case are made from. Answers and calls may be borrowed from `other_cases`."""

    suite: Suite
    reference: ReplayedReference
    layout: StateLayout
    other_cases: Sequence[Case] = ()


class Variation(Frozen):
    """A changed copy of a reference. `field` names what was changed, and `description` says how, in a few words.

    Without a description, a report shows the answer, or the field of an attempt that has files.
    """

    field: str
    attempt: Attempt
    description: str = ""
    plainly_different: bool = False
    """It gives another number, sign or option in place of the right one, so it is wrong beyond doubt."""
    expected: Json = None
    """If not None, the attempt is the reference itself, and is graded against this in place of the case's own."""
    fewest_cases: int = 0
    """If not 0, the change may make no difference. It survives only if it passes in all cases, and at least so many."""


class Probe(Variation, kw_only=True):
    """A `Variation` with the name of its kind. Nobody has written its right verdict down.

    A `harmless` one should pass. Any other is probably wrong, and is a survivor if it passes.
    """

    kind: str
    harmless: bool = False
    once_settled: OnceSettled = "all"

    @property
    def group(self) -> KindAndField:
        """Its kind and field."""
        return self.kind, self.field


class ProbeVerdict(NamedTuple):
    """Whether the verifier passed a probe of a case."""

    case: Case
    probe: Probe
    passed: bool


def key_of(kind: str, field: str) -> str:
    """The key by which `calibration.accept`, or the name of a near miss, refers to a group of probes."""
    return f"{kind}:{field}" if field else kind
