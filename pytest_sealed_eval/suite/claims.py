"""Reading `claims.yaml`, and the checks of it that its shape cannot express."""

from collections.abc import Collection, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from ..core.case import Case
from ..core.errors import Invalid, did_you_mean, shown
from ..core.values import Json, JsonPath
from ..gate.policy import members
from .formats.documents import parse_document
from .policies import Claim
from .settings import normal_path
from .shapes import CLAIMS_FILE
from .snapshot import Snapshot
from .types import AGENT, CLAIMS, covers
from .validation import Fault, Validator


def read_claims(snapshot: Snapshot, cases: Sequence[Case], validate: bool) -> dict[str, Claim]:
    """The suite's claims, by name. Raises `Invalid` with every problem that they have."""
    source = parse_document(CLAIMS, snapshot.read(CLAIMS))
    if validate and (faults := _faults(source.value, snapshot.files, cases)):
        raise Invalid(*(source.problem(*fault) for fault in faults))
    claims = msgspec.convert(source.value, dict[str, Claim])
    for claim in claims.values():
        for name, premise in claim.premises.items():
            claim.premises[name] = replace(premise, depends=tuple(map(normal_path, premise.depends)))
    return claims


def unknown_dependency(name: str, files: Collection[str]) -> str:
    """Advice if `name` is neither the agent nor a sealed file or folder, and otherwise ""."""
    if name == AGENT or any(covers(name, file) for file in files):
        return ""
    return did_you_mean(name, [AGENT, *files]) or "Write `agent`, or a path from the suite's folder to a sealed file."


def _faults(claims: Json, files: Collection[str], cases: Sequence[Case]) -> list[Fault]:
    faults = Validator(CLAIMS_FILE).faults(claims)
    if not isinstance(claims, dict):
        return faults
    # A wrong date does not keep the rest of its claim from being checked.
    malformed = {fault.path[0] for fault in faults if fault.path and fault.path[1:] != ("until",)}
    for name, claim in claims.items():
        if name not in malformed:
            faults += _premise_faults(name, claim, files, cases)
    return faults


def _premise_faults(name: str, claim: Json, files: Collection[str], cases: Sequence[Case]) -> Iterator[Fault]:
    premises = claim["premises"]
    used = [each for alternative in claim.get("any_of", [premises]) for each in alternative]
    for each in dict.fromkeys(used):
        if each not in premises:
            advice = did_you_mean(each, premises) or f"Its premises are: {', '.join(premises)}."
            yield Fault((name, "any_of"), f"the claim has no premise {shown(each)}", advice)
    for key, premise in premises.items():
        path = (name, "premises", key)
        if key not in used:
            yield Fault(path, f"no set in `any_of` has the premise {shown(key)}", "Add it to one, or remove it.")
        if "slice" in premise:
            yield from _slice_faults((*path, "slice"), premise["slice"], cases)
        for position, each in enumerate(premise.get("depends", ())):
            if advice := unknown_dependency(normal_path(each), files):
                yield Fault((*path, "depends", position), f"the suite has no file or folder {shown(each)}", advice)


def _slice_faults(path: JsonPath, name: str, cases: Sequence[Case]) -> Iterator[Fault]:
    # Stances are not known before calibration.
    known = "+".join("all" if term.strip() in ("act", "hold") else term for term in name.split("+"))
    try:
        if not members(known, cases):
            advice = did_you_mean(name, {f"tag:{tag}" for case in cases for tag in case.tags})
            yield Fault(path, f"the slice {shown(name)} has no case", advice or "Add one, or leave `slice` out.")
    except ValueError as error:
        yield Fault(path, str(error), "Join several with +, as in risk:high+act.")
