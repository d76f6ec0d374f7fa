"""A variation on a reference, whose right verdict nobody has written down."""

from ...core.case import Attempt
from ...core.values import Frozen


class Probe(Frozen):
    """`kind` names its generator and `field` what it varies. `description` tells in a few words what was done.

    A `harmless` one should pass. Any other is probably wrong, and is a survivor if it passes.
    """

    kind: str
    field: str
    attempt: Attempt
    description: str = ""
    harmless: bool = False


def key_of(kind: str, field: str) -> str:
    """The name by which a suite answers a survivor."""
    return f"{kind}:{field}" if field else kind
