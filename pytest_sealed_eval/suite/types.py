"""A suite, as read from its hashed bytes."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Literal

import msgspec

from ..core.case import Case, NearMiss
from ..core.errors import Finding
from ..core.secrets import Secrets
from ..core.values import Frozen
from ..gate.policy import Policy

CLAIMS = "claims.yaml"
AGENT = "agent"


class Premise(Frozen):
    """It holds if `slice` reaches `floor`. `depends` has `AGENT` and sealed files or folders; empty means them all."""

    says: str = ""
    slice: str | None = None
    floor: float = 1
    depends: tuple[str, ...] = ()


class Claim(Frozen):
    """It holds, up to and including `until`, if all the premises of one of its `alternatives` do."""

    says: str
    premises: dict[str, Premise]
    any_of: tuple[tuple[str, ...], ...] = ()
    until: date | None = None

    @property
    def alternatives(self) -> tuple[tuple[str, ...], ...]:
        return self.any_of or (tuple(self.premises),)


def covers(dependency: str, path: str) -> bool:
    """Whether `path` is that dependency, or lies in it."""
    return f"{path}/".startswith(f"{dependency}/")


BUILTIN_VERIFIERS = ("exact", "number", "choice", "contains", "json", "preregistered")
BUILTIN_WORLDS = {
    "workspace": "pytest_sealed_eval.worlds.workspace:Workspace",
    "interview": "pytest_sealed_eval.worlds.interview:Interview",
}

Role = Literal["faced", "grading", "data", "notes"]
"""What a file bears on: what agents face, how they are graded, rows and settings (compared by value), or nothing."""


class CalibrationPolicy(Frozen):
    """`calibration:` in `sealed.yaml`. `accept` maps a survivor's key to the reason why it does not matter."""

    sample: int | None = None
    max_wrong: float = 0
    accept: dict[str, str] = {}


class AuditPolicy(Frozen):
    """`audit:` in `sealed.yaml`."""

    agents: dict[str, str] = {}
    accept: dict[str, str] = {}


class Config(Frozen):
    """The settings in `sealed.yaml`, with `name` filled in."""

    verifier: str
    name: str
    agent: str | None = None
    world: str | None = None
    grade_answer: bool = False
    timeout: float = 300
    gate: Policy = msgspec.field(default_factory=Policy)
    calibration: CalibrationPolicy = msgspec.field(default_factory=CalibrationPolicy)
    audit: AuditPolicy = msgspec.field(default_factory=AuditPolicy)
    known_gaps: tuple[str, ...] = ()

    @property
    def grades_answer(self) -> bool:
        return self.world is None or self.grade_answer


class Suite(Frozen):
    """Paths are relative to `folder`, with forward slashes."""

    folder: Path
    digest: str
    files: dict[str, str]
    """Each sealed file's SHA-256."""
    roles: dict[str, Role]
    config: Config
    cases: tuple[Case, ...]
    near_misses: tuple[NearMiss, ...]
    code: dict[str, bytes]
    """The hashed bytes of the world, the verifier, the suite's degenerate agents and the siblings that they import."""
    world_code: tuple[str, ...]
    """The part of `code` that the world needs. It is all that an agent's process receives."""
    faced: dict[str, str]
    """For each case id, a fingerprint of its input and fixture, the files they name, the world and the timeout."""
    claims: dict[str, Claim] = {}
    findings: tuple[Finding, ...] = ()
    """What the files hold that was not read."""


def secrets_of(suite: Suite, named: Iterable[str] = ()) -> Secrets:
    def is_public(value: bytes) -> bool:
        data = (suite.folder / path for path, role in suite.roles.items() if role == "data")
        return any(value in code for code in suite.code.values()) or any(value in each.read_bytes() for each in data)

    return Secrets(named, is_public)
