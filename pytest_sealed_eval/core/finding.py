"""Something worth knowing that does not block."""

from .values import Frozen


class Finding(Frozen):
    """`kind` is a stable name, `message` one sentence, and `advice` says how to repair it."""

    kind: str
    message: str
    advice: str = ""
    cases: tuple[str, ...] = ()
