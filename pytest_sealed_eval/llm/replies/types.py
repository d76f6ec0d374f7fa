"""What a run tells its workers about shared replies."""

from ...core.values import Frozen


class ReplySettings(Frozen):
    """What workers need to share replies. `caller` is an arm, or names the checks that grade one.

    Runs share only if their `series` is the same. `secrets` names variables, as for `Secrets`. With `notes_requests`,
    the requests of round 1 are written down, so that the arms' can be compared.
    """

    folder: str
    caller: str = "candidate"
    series: str = ""
    secrets: tuple[str, ...] = ()
    notes_requests: bool = False
