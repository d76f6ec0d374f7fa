"""The contents of `sealed.lock`."""

from typing import Literal

from .case import Stance
from .values import Frozen

Bump = Literal["major", "minor", "patch"]


class SealedCase(Frozen):
    """One case's line. `passes` names the degenerate agents that pass it."""

    stance: Stance
    passes: tuple[str, ...] = ()


class Version(Frozen):
    """One entry of the history. `loosened` says in which ways the suite became easier."""

    version: str
    digest: str
    date: str
    reason: str
    bump: Bump | None = None
    changes: tuple[str, ...] = ()
    loosened: tuple[str, ...] = ()


class Lock(Frozen):
    """`generators` and `degenerates` name what calibration and the audit ran when sealing; later runs use no others."""

    format: int
    version: str
    digest: str
    files: dict[str, str]
    cases: dict[str, SealedCase]
    generators: tuple[str, ...]
    degenerates: tuple[str, ...]
    history: tuple[Version, ...]
