"""Conclusions, and the premises that they rest on."""

from datetime import date

from ..core.values import Frozen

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
