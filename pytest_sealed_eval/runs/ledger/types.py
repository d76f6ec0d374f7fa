"""The entries of the ledger."""

from datetime import date

from ...core.record import Arm
from ...core.values import Frozen
from ...gate.decision import Verdict


class AgentDigest(Frozen):
    """An agent in a decision. `digest` stands for its spec and the project files that it was seen to use."""

    spec: str
    digest: str


class GateVerdict(Frozen, tag_field="kind", tag="decision"):
    """One verdict on one suite. `reason` is its cause."""

    suite: str
    verdict: Verdict
    version: str | None = None
    digest: str | None = None
    run: str | None = None
    reason: str = ""
    agents: dict[Arm, AgentDigest] = {}


class Prediction(Frozen, tag_field="kind", tag="prediction"):
    """A claim that will be known to be true or false by `due`. `confidence` is the probability given to it.

    An entry with a `correction`, which says why, replaces the earlier ones of its kind with the same id.
    """

    id: str
    claim: str
    made: date
    due: date
    confidence: float | None = None
    step: str = ""
    tags: tuple[str, ...] = ()
    correction: str = ""


class Settlement(Frozen, tag_field="kind", tag="settlement"):
    """Whether a prediction held. None makes it void: the question can no longer be answered."""

    id: str
    held: bool | None
    observed: date
    note: str = ""
    correction: str = ""


LedgerEntry = GateVerdict | Prediction | Settlement


class LedgerLine(Frozen):
    """An entry in its place in the chain. `hash` is the SHA-256 of the line's bytes up to `,"hash"`."""

    format: int
    n: int
    at: str
    previous: str
    entry: LedgerEntry
    hash: str = ""
