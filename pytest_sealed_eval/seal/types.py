"""The contents of `sealed.lock`."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from ..core.case import Risk, Stance
from ..core.scores import Range
from ..core.values import Frozen
from ..gate.policy import Policy
from ..suite.policies import AuditPolicy, CalibrationPolicy, Claim

Bump = Literal["major", "minor", "patch"]
"""What an edit changes: what agents face, how they are graded, or anything else."""

DegenerateScores = Mapping[str, Mapping[str, dict[str, float]]]
"""For each degenerate agent and case id, the scores that are above the lowest."""

SAMPLE = 300
"""What `calibration.sample` means when a suite leaves it out, unless its states are large."""
SAMPLE_WITH_JUDGE = 5
"""The same with a model judge, where each example costs a call."""


class SealedCase(Frozen):
    """One case's line. `passes` names the degenerate agents that pass it.

    `faced` fingerprints what an agent faces, and `graded` the case's `expected` and reference. `rejects` and `accepts`
    fingerprint its near misses by verdict; one that must fail a certain check ends in `:` and that check's name.
    `expected` fingerprints that value alone, and is empty in older locks. `assertions` fingerprint one each.
    `scores` has, for each degenerate agent, those of its scores that are above the lowest.
    """

    stance: Stance
    passes: tuple[str, ...] = ()
    risk: Risk = "medium"
    tags: tuple[str, ...] = ()
    lineage: str | None = None
    faced: str = ""
    graded: str = ""
    rejects: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()
    expected: str = ""
    assertions: tuple[str, ...] = ()
    scores: dict[str, dict[str, float]] = {}


class SealedVersion(Frozen):
    """One entry of the history. `loosened` says in which ways the suite became easier."""

    version: str
    digest: str
    date: str
    reason: str
    bump: Bump | None = None
    changes: tuple[str, ...] = ()
    loosened: tuple[str, ...] = ()


class SealedSurvivor(Frozen):
    """A group of probes that the verifier passed, on `cases` cases or `at_least` so many."""

    key: str
    cases: int
    at_least: bool = False
    tried: int = 0
    reason: str = ""
    """Why the suite accepts it."""


class SealedProbes(Frozen):
    """What the probes found. It has no examples, which may quote a clock, a path or a secret from a state.

    `rejected` has the keys of harmless variations that failed, and `broken` counts the cases with no verdict on one.
    """

    survivors: tuple[SealedSurvivor, ...] = ()
    rejected: tuple[str, ...] = ()
    broken: int = 0
    accepted: tuple[SealedSurvivor, ...] = ()
    tried: dict[str, int] = {}
    """For each kind of probe, on how many cases it was tried."""


class Lock(Frozen):
    """`generators` and `degenerates` name what calibration and the audit ran when sealing; later runs use no others.

    `history` has the oldest version first. The fields after it are kept so that the next seal can tell what changed:
    `grading` fingerprints the files that grade, and `reads_reference` says that a required check asks for `reference`.
    """

    format: int
    version: str
    digest: str
    files: dict[str, str]
    cases: dict[str, SealedCase]
    generators: tuple[str, ...]
    degenerates: tuple[str, ...]
    history: tuple[SealedVersion, ...]
    verifier: str = ""
    grading: str = ""
    checks: dict[str, Literal["required", "advisory"]] = {}
    judges: tuple[str, ...] = ()
    timeout: float = 0
    gate: Policy = msgspec.field(default_factory=Policy)
    calibration: CalibrationPolicy = msgspec.field(default_factory=CalibrationPolicy)
    audit: AuditPolicy = msgspec.field(default_factory=AuditPolicy)
    claims: dict[str, Claim] = {}
    reads_reference: bool = False
    scores: dict[str, Range] = {}
    sample: int | None = None
    """How many cases a run calibrates on. Older locks have neither this nor `probes`."""
    probes: SealedProbes | None = None
    max_turns: int | None = None
    """None in a suite with no simulated user."""
    confine: bool = True
    graded_by: dict[str, str] = {}
    """The versions of what grades from outside the suite: the built-in verifiers and their libraries."""
    not_required: dict[str, tuple[str, ...]] | None = None
    """By case, the tests that did not pass with its reference. None in older locks, and if no check runs code."""
    forbidden_tools: dict[str, bool] = {}
    """In a suite whose world has tools, each that `not-calls` names, and whether it is one of them."""
