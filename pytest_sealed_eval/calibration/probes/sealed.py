"""What the probes found at sealing, as a run reports it."""

from collections.abc import Iterator

from ...core.errors import Finding
from ...core.text import count, one_line
from ...seal.types import SealedProbes
from ..types import Survivor

_ADVICE = "For an example and what to do about it: sealed audit SUITE"


def sealed_survivors(probes: SealedProbes) -> tuple[Survivor, ...]:
    """The survivors, without their examples."""
    survivors = []
    for each in probes.survivors:
        kind, _, field = each.key.partition(":")
        survivors.append(Survivor(kind, field, each.cases, each.key, "", "", each.at_least))
    return tuple(survivors)


def sealed_findings(probes: SealedProbes) -> Iterator[Finding]:
    """The harmless variations that were rejected, and the probes that got no verdict."""
    for key in probes.rejected:
        yield Finding("brittle-verifier", f"The verifier rejects a harmless variation ({one_line(key)}).", _ADVICE)
    if probes.broken:
        message = f"The verifier or the world breaks on probes of {count(probes.broken, 'case')}."
        yield Finding("probe-error", message, _ADVICE)
