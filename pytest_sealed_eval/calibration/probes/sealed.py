"""What the probes found at sealing, as the lock keeps it and as a run reports it."""

from collections.abc import Iterator

from ...core.errors import Finding
from ...core.text import count, some
from ...seal.types import SealedProbes, SealedSurvivor
from ..types import BRITTLE, PROBE_ERROR, Probed, Survivor
from ..wording import meaning_of

_ADVICE = "For an example and what to do about it: sealed audit SUITE"


def for_lock(probed: Probed, broken: int) -> SealedProbes:
    """What was found, without the examples. `broken` counts the cases in which a probe got no verdict."""
    return SealedProbes(
        survivors=tuple(map(_sealed, probed.survivors)),
        rejected=tuple(sorted(each.key for each in probed.rejected)),
        broken=broken,
        accepted=tuple(map(_sealed, probed.accepted)),
        tried=probed.tried,
    )


def from_lock(probes: SealedProbes) -> Probed:
    """The survivors, without their examples."""
    return Probed(tuple(map(_unsealed, probes.survivors)), tuple(map(_unsealed, probes.accepted)), tried=probes.tried)


def sealed_findings(probes: SealedProbes) -> Iterator[Finding]:
    """The harmless variations that were rejected, and the probes that got no verdict."""
    if probes.rejected:
        yield Finding(
            BRITTLE, f"The verifier rejects right attempts in another form: {some(probes.rejected)}.", _ADVICE
        )
    if probes.broken:
        message = f"The verifier or the world breaks on probes of {count(probes.broken, 'case')}."
        yield Finding(PROBE_ERROR, message, _ADVICE)


def _sealed(survivor: Survivor) -> SealedSurvivor:
    return SealedSurvivor(survivor.key, survivor.cases, survivor.at_least, survivor.tried, survivor.reason)


def _unsealed(sealed: SealedSurvivor) -> Survivor:
    kind, _, field = sealed.key.partition(":")
    return Survivor(
        kind,
        field,
        sealed.cases,
        sealed.key,
        example="",
        near_miss="",
        at_least=sealed.at_least,
        tried=sealed.tried,
        meaning=meaning_of(kind),
        reason=sealed.reason,
    )
