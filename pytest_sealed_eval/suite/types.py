"""A suite, as read from its hashed bytes."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from ..core.case import Case, NearMiss
from ..core.errors import Finding
from ..core.secrets import Secrets
from ..core.values import Frozen, NonEmptyStr
from ..gate.policy import Policy
from ..grading.builtins import BUILTIN_VERIFIERS
from ..worlds.builtins import BUILTIN_WORLDS
from ..worlds.world import WorldTraits

CLAIMS = "claims.yaml"
AGENT = "agent"

_WEEK = 7 * 24 * 60 * 60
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


def covers(dependency: str, path: str) -> bool:
    """Whether `path` is that dependency, or lies in it."""
    return f"{path}/".startswith(f"{dependency}/")


Role = Literal["faced", "grading", "data", "notes"]
"""What a file bears on: what agents face, how they are graded, rows and settings (compared by value), or nothing."""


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


class Config(Frozen):
    """The settings in `sealed.yaml`, with `name` filled in. A field added here is a new key of that file."""

    verifier: Annotated[
        NonEmptyStr,
        Meta(
            description=f"A Python file of check_* functions, or one of {', '.join(BUILTIN_VERIFIERS)}.",
            examples=["verifier.py", *BUILTIN_VERIFIERS],
        ),
    ]
    name: Annotated[NonEmptyStr, Meta(description="What reports call the suite. The default is the folder's name.")] = (
        ""
    )
    agent: Annotated[
        NonEmptyStr | None,
        Meta(description="The default candidate, such as ../agent.py:answer. It lives outside the suite."),
    ] = None
    world: Annotated[
        NonEmptyStr | None,
        Meta(
            description=f"FILE.py:ClassName, or one of {', '.join(BUILTIN_WORLDS)}. An answer suite has none.",
            extra_json_schema={"type": ["string", "null"]},
        ),
    ] = None
    grade_answer: Annotated[
        bool, Meta(description="Lets the verifier of a suite with a world read the answer as well.")
    ] = False
    timeout: Annotated[
        float, Meta(gt=0, le=_WEEK, description="Seconds for one trial, and for grading one. The default is 300.")
    ] = 300
    gate: Annotated[Policy, Meta(description="What a candidate must reach to be released.")] = field(
        default_factory=Policy
    )
    calibration: Annotated[CalibrationPolicy, Meta(description="How the verifier is tested before each run.")] = field(
        default_factory=CalibrationPolicy
    )
    audit: Annotated[AuditPolicy, Meta(description="Degenerate agents.")] = field(default_factory=AuditPolicy)
    known_gaps: Annotated[
        tuple[Annotated[NonEmptyStr, Meta(description="One sentence. Put it in quotes if it holds a colon.")], ...],
        Meta(description="What the suite does not cover. It is printed with every release."),
    ] = ()

    @property
    def grades_answer(self) -> bool:
        """Whether checks may read the answer. In a suite with a world they may not, unless it says so."""
        return self.world is None or self.grade_answer


class Suite(Frozen):
    """A suite that was read without a problem. Paths are relative to `folder`, with forward slashes."""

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
    world: WorldTraits = WorldTraits()
    """What is known of the world without running it."""


def secrets_of(suite: Suite, named: Iterable[str] = ()) -> Secrets:
    """The secrets to hide in a run, with the variables `named`. What the suite's code or rows hold is no secret."""

    def is_public(value: bytes) -> bool:
        if any(value in code for code in suite.code.values()):
            return True
        data_files = (suite.folder / path for path, role in suite.roles.items() if role == "data")
        return any(value in file.read_bytes() for file in data_files)

    return Secrets(named, is_public)
