"""What a run tells its workers about shared replies."""

from ...core.record import Arm
from ...core.values import Frozen


class ReplySettings(Frozen):
    """What an arm's workers need to share replies.

    Runs share only if their `series` is the same. `secrets` names variables, as for `Secrets`. With `notes_requests`,
    the requests of round 1 are written down, so that the arms' can be compared.
    """

    folder: str
    arm: Arm = "candidate"
    series: str = ""
    secrets: tuple[str, ...] = ()
    notes_requests: bool = False
