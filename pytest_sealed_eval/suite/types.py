"""A suite, as read from its hashed bytes."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from ..core.case import Case, NearMiss
from ..core.conversation import ConversationSettings, UserPlan
from ..core.env_files import find_env_files, is_env_file
from ..core.errors import Finding
from ..core.secrets.hiding import Secrets
from ..core.values import Frozen, Json, NonEmptyStr, encode
from ..core.workspace_settings import WorkspaceSettings
from ..gate.policy import Policy
from ..grading.builtins import BUILTIN_VERIFIERS
from ..worlds.builtins import BUILTIN_WORLDS
from ..worlds.world import WorldTraits
from .policies import AuditPolicy, CalibrationPolicy, Claim

_MOST_SEARCHED_BYTES = 2**22
CLAIMS = "claims.yaml"
AGENT = "agent"

_WEEK = 7 * 24 * 60 * 60


def covers(dependency: str, path: str) -> bool:
    """Whether `path` is that dependency, or lies in it."""
    return f"{path}/".startswith(f"{dependency}/")


Role = Literal["faced", "grading", "data", "notes"]
"""What a file bears on: what agents face, how they are graded, rows and settings (compared by value), or nothing."""


class AssertModels(Frozen):
    """The default model of each kind of assertion that asks one."""

    rubric: Annotated[NonEmptyStr, Meta(description="The chat model that judges `rubric`.")] = ""
    similar: Annotated[NonEmptyStr, Meta(description="The embedding model of `similar`.")] = ""


class Config(Frozen):
    """The settings in `sealed.yaml`, with `name` filled in. A field added here is a new key of that file."""

    verifier: Annotated[
        NonEmptyStr,
        Meta(
            description=f"A Python file of check_* functions, or one of {', '.join(BUILTIN_VERIFIERS)}.",
            examples=["verifier.py", *BUILTIN_VERIFIERS],
        ),
    ] = ""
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
    workspace: Annotated[WorkspaceSettings, Meta(description="Where a workspace appears, and its variables.")] = field(
        default_factory=WorkspaceSettings
    )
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
    confine: Annotated[
        bool, Meta(description="Keeps agents and code under test from reading the answers. The default is true.")
    ] = True
    conversation: Annotated[
        ConversationSettings | None, Meta(description="The simulated user, and how conversations end.")
    ] = None
    assertions: Json = field(default=(), name="assert")
    assert_models: Annotated[AssertModels, Meta(description="The models that assertions ask.")] = AssertModels()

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
    """For each case id, a fingerprint of its input, user and fixture, the files they name, the world and timeout."""
    claims: dict[str, Claim] = {}
    findings: tuple[Finding, ...] = ()
    """What the files hold that was not read."""
    world: WorldTraits = WorldTraits()
    """What is known of the world without running it."""
    plans: dict[str, UserPlan] = {}
    """The user's side of each case that is a conversation, by its id."""


def secrets_of(suite: Suite, named: Iterable[str] = (), root: Path | None = None) -> Secrets:
    """The secrets to hide in a run, with the variables `named` and the `.env` files of the project at `root`.

    What the suite's code, rows or fixtures hold is no secret.
    """

    @cache
    def contents() -> list[bytes]:
        texts = [*suite.code.values(), encode(suite.cases)]
        for path, role in suite.roles.items():
            file = suite.folder / path
            # A `.env` beside the suite's own files is the user's, not a fixture.
            if role == "data" or (role == "faced" and not (file.parent == suite.folder and is_env_file(file.name))):
                with suppress(OSError), file.open("rb") as stream:
                    texts.append(stream.read(_MOST_SEARCHED_BYTES))
        return texts

    @cache
    def is_public(value: bytes) -> bool:
        return any(value in text for text in contents())

    return Secrets(named, is_public, find_env_files(root or Path.cwd(), [suite.folder]))
