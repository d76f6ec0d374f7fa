"""Cases, and scripted attempts at them."""

import re
from typing import Literal, get_args
from urllib.parse import quote

from .states.changes import Change
from .values import Frozen, Json

Risk = Literal["low", "medium", "high"]
Stance = Literal["act", "hold"]
RISKS: tuple[Risk, ...] = get_args(Risk)
RUBRIC_FIELDS = ("input", "expected", "fixture", "persona")
"""The fields of a case that the placeholders of a rubric may name."""


class Call(Frozen):
    """One tool call of a script. `result` and `error` count only where there is no world to give them."""

    tool: str
    args: dict[str, Json] = {}
    result: Json = None
    error: str | None = None


class Attempt(Frozen):
    """A scripted run. `tamper` edits the final state directly, for outcomes that no tool call produces.

    In a workspace, the script `run` comes first, then `files` (a text, None or a `WrittenEntry` each), then `patch`.
    """

    answer: Json = ""
    steps: tuple[Call, ...] = ()
    files: dict[str, Json] = {}
    patch: str = ""
    tamper: tuple[Change, ...] = ()
    run: str = ""

    @property
    def edits_files(self) -> bool:
        """Whether it has anything for a workspace to apply."""
        return bool(self.files or self.patch or self.run)


class Assertion(Frozen):
    """One item of `assert`. `name` is its check's, and `negated` says that its kind was written with `not-`."""

    name: str
    kind: str
    value: Json = None
    negated: bool = False
    options: dict[str, Json] = {}


class Case(Frozen):
    """One task. `stance` is None until it is written down or calibration has derived it.

    `turns` are the user's messages after `input`, and `persona` is what a simulated user knows and wants.
    `assertions` start with those that `sealed.yaml` gives to every case.
    """

    id: str
    input: Json = None
    fixture: Json = None
    expected: Json = None
    reference: Attempt | None = None
    risk: Risk = "medium"
    tags: tuple[str, ...] = ()
    lineage: str | None = None
    stance: Stance | None = None
    file: str = ""
    line: int = 0
    turns: tuple[Json, ...] = ()
    persona: Json = None
    assertions: tuple[Assertion, ...] = ()

    @property
    def is_conversation(self) -> bool:
        """Whether the user may say more than the input."""
        return bool(self.turns) or self.persona is not None

    @property
    def rubric_values(self) -> dict[str, Json]:
        """What the placeholders of a rubric are filled with."""
        return {name: getattr(self, name) for name in RUBRIC_FIELDS}

    def __repr__(self) -> str:
        """Short, because pytest quotes it in the message of each failed assert that mentions the case."""
        return f"Case({self.id!r})"


class NearMiss(Frozen):
    """An attempt whose verdict was committed in advance. `fails` names a check that must reject it."""

    case: str
    attempt: Attempt
    name: str = ""
    verdict: Literal["pass", "fail"] = "fail"
    fails: str | None = None
    file: str = ""
    line: int = 0


_NOT_IN_NODE_IDS = re.compile(
    r"[%\[\]@\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]|:(?=:|$)|^:|^g(?=ate$)"
)


def item_name(case: str) -> str:
    """A case id, with whatever pytest or a terminal would take for syntax percent-encoded."""
    return _NOT_IN_NODE_IDS.sub(_percent_encoded, case)


def _percent_encoded(found: re.Match[str]) -> str:
    # The id `gate` would clash with the gate's own item, and `quote` leaves letters alone.
    return "%67" if found[0] == "g" else quote(found[0], safe="")
