"""Why two arms shared few replies, from the requests of their first round."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ...core.errors import Finding
from ...core.secrets.hiding import Secrets
from ...core.text import one_line
from ..apis.difference import first_difference
from ..apis.keys import RequestKey
from .rounds import RoundFolder

_LITTLE = 1 / 4


def why_little_is_shared(first_rounds: Mapping[str, RoundFolder], secrets: Secrets) -> Iterator[Finding]:
    """At most one finding. `first_rounds` has each case's folder."""
    sent = alike = 0
    first: tuple[str, RequestKey, RequestKey] | None = None
    for case, folder in first_rounds.items():
        candidate, baseline = folder.requests("candidate"), folder.requests("baseline")
        only_candidate, only_baseline = _unmatched(candidate, baseline), _unmatched(baseline, candidate)
        sent += min(len(candidate), len(baseline))
        alike += len(candidate) - len(only_candidate)
        if first is None and only_candidate and only_baseline:
            first = case, only_candidate[0], only_baseline[0]
    if first and alike < _LITTLE * sent:
        case, ours, theirs = first
        message = (
            f"Few replies could be shared. In the case {one_line(case)}, the candidate's requests first differ from "
            f"the baseline's at {first_difference(ours, theirs, secrets.hide)}."
        )
        advice = "If that is not the change under test, as with a time or a random id, make it the same in each trial."
        yield Finding("little-shared", message, advice, (case,))
    elif reason := next(filter(None, (folder.why_unshared() for folder in first_rounds.values())), None):
        message = f"Some replies could not be shared, since {one_line(secrets.hide(reason), 200)}."
        yield Finding("little-shared", message)


def _unmatched(requests: list[RequestKey], others: list[RequestKey]) -> list[RequestKey]:
    """Calls that are made side by side may be noted in any order."""
    spare = Counter(each.digest for each in others)
    unmatched = []
    for request in requests:
        spare[request.digest] -= 1
        if spare[request.digest] < 0:
            unmatched.append(request)
    return unmatched
