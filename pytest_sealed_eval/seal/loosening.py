"""The ways in which one lock is easier to pass than another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from fractions import Fraction
from itertools import combinations
from operator import attrgetter

from msgspec.structs import replace

from ..core.case import RISKS, Case
from ..core.text import one_line
from ..gate.criteria import gated_slices, margin, terms, weights
from ..gate.policy import members
from ..grading.builtins import verifier_traits
from ..suite.policies import Claim, Premise
from ..suite.types import covers
from .changes import named
from .gate_loosening import floors, limits, margins, scores
from .types import SAMPLE, SAMPLE_WITH_JUDGE, Lock, SealedCase

_MOST_WIDENING = Fraction(4, 3)
"""By how much new cases may widen a margin. With the default weights, high-risk cases among medium ones stay within."""


def loosenings(old: Lock, new: Lock) -> list[str]:
    """One sentence for each way in which `new` asks less of an agent, or of its own verifier, than `old`."""
    parts = (
        _cases,
        _copies,
        _forbidden_tools,
        floors,
        scores,
        limits,
        _slices,
        _dilution,
        _weights,
        _gate,
        _checks,
        _calibration,
        _claims,
    )
    return [one_line(each, 4000) for part in parts for each in part(old, new)]


def _cases(old: Lock, new: Lock) -> Iterator[str]:
    ways = defaultdict(list)
    for name, was in old.cases.items():
        now = new.cases.get(name)
        if now is None:
            ways["removed"].append(name)
        elif now != was:
            for way in _case(was, now, new, old.grading == new.grading):
                ways[way].append(name)
    for name, tests in (new.not_required or {}).items():
        if name in old.cases and old.not_required is not None and set(tests) - set(old.not_required.get(name, ())):
            ways["has more tests that are not required in"].append(name)
    for way, names in ways.items():
        yield from named(way, names)


def _forbidden_tools(old: Lock, new: Lock) -> Iterator[str]:
    for name, is_of_world in new.forbidden_tools.items():
        if old.forbidden_tools.get(name) and not is_of_world:
            yield f"took the tool {name} out of the world, so `not-calls` no longer sees it if it was renamed"


def _case(was: SealedCase, now: SealedCase, new: Lock, same_verifier: bool) -> Iterator[str]:
    if RISKS.index(now.risk) < RISKS.index(was.risk):
        yield f"lowered the risk from {was.risk} to {now.risk} in"
    lists_answers = verifier_traits(new.verifier).lists_answers
    if was.graded != now.graded and not lists_answers:
        # What used to fail may now pass, as when `expected` is set to whatever the agent says.
        if was.expected and was.expected != now.expected:
            yield "changed `expected` in"
        elif not was.expected or new.reads_reference:
            yield "changed what trials are compared with in"
    if not set(was.assertions) <= set(now.assertions):
        yield "removed or changed an assertion in"
    if (was.stance, now.stance) == ("act", "hold") and (was.faced, was.graded) == (now.faced, now.graded):
        yield "changed the stance to hold, so that doing nothing may pass, in"
    gone = _attempts(was.rejects) - _attempts(now.rejects)
    newly_accepted = set(now.accepts) - set(was.accepts)
    if gone & newly_accepted:
        yield "turned a near miss from fail to pass in"
    elif newly_accepted and lists_answers:
        yield "accepted another answer in"
    lost = (gone - newly_accepted) | (set(was.accepts) - _attempts(now.accepts + now.rejects))
    # Near misses must follow a new reference, so there only a smaller number of them counts.
    follows = same_verifier and was.graded != now.graded
    are_fewer = len(now.rejects) < len(was.rejects) or len(now.accepts) < len(was.accepts)
    if lost and (are_fewer or not follows):
        yield "removed or rewrote a near miss in"
    broken_ties = [each for each in was.rejects if ":" in each and each not in now.rejects]
    if _attempts(broken_ties) - gone:
        yield "no longer ties a near miss to the same check in"


def _attempts(near_misses: Sequence[str]) -> set[str]:
    """The fingerprints of these near misses, without the names of the checks that they must fail."""
    return {each.partition(":")[0] for each in near_misses}


def _copies(old: Lock, new: Lock) -> Iterator[str]:
    """A second copy of a case doubles its weight, and tests nothing new."""
    task = attrgetter("faced", "graded", "assertions")
    kept = {task(line) for name, line in new.cases.items() if name in old.cases}
    copies = [name for name, line in new.cases.items() if name not in old.cases and task(line) in kept]
    return named("repeated an earlier case in", copies)


def _slices(old: Lock, new: Lock) -> Iterator[str]:
    before, after = _as_cases(old), _as_cases(new)
    gated = set(map(terms, gated_slices(new.gate)))
    for name in gated_slices(old.gate):
        if terms(name) not in gated:
            yield f"stopped comparing {name} with the baseline"
            continue
        are = members(name, after)
        yield from named(f"took out of {name}", _left(members(name, before), are, new))
        yield from margins(old, new, name, are)


def _dilution(old: Lock, new: Lock) -> Iterator[str]:
    """Edits after which failures count for less, because other cases count for more. New cases are free to."""
    before, after = _as_cases(old), _as_cases(new)
    kept = [case for case in after if case.id in old.cases]
    rise = {case.id: RISKS.index(case.risk) - RISKS.index(old.cases[case.id].risk) for case in kept}
    moves = {(old.cases[case.id].risk, case.risk) for case in kept}
    if len(moves) > 1:
        yield from named("made the others weigh less by raising the risk of", [id for id in rise if rise[id] > 0])

    retagged = [replace(case, tags=new.cases[case.id].tags) for case in before if case.id in new.cases]
    for name in old.gate.slices_with_floors:
        were = {case.id for case in members(name, before)}
        joined = [case.id for case in members(name, retagged) if case.id not in were]
        yield from named(f"diluted the floor of {name} by tagging", joined)

    for name in gated_slices(old.gate):
        if members(name, before) and (earlier := members(name, kept)):
            was, now = margin(name, earlier, new.gate), margin(name, members(name, after), new.gate)
            if now > was * _MOST_WIDENING:
                yield f"added cases so heavy that the margin of {name} widens from {float(was):g} to {float(now):g}"


def _left(were: Sequence[Case], are: Sequence[Case], new: Lock) -> list[str]:
    """The cases that are still in the suite, and no longer in a slice."""
    staying = {case.id for case in are}
    return [case.id for case in were if case.id in new.cases and case.id not in staying]


def _as_cases(lock: Lock) -> list[Case]:
    return [Case(name, risk=line.risk, tags=line.tags, stance=line.stance) for name, line in lock.cases.items()]


def _weights(old: Lock, new: Lock) -> Iterator[str]:
    lowered = [risk for risk in RISKS if getattr(new.gate.weights, risk) < getattr(old.gate.weights, risk)]
    for risk in lowered:
        yield f"lowered the weight of {risk} risk to {getattr(new.gate.weights, risk):g}"
    was, now = weights(old.gate), weights(new.gate)
    in_use = {line.risk for line in new.cases.values()}
    for lower, higher in combinations(RISKS, 2):
        if higher not in lowered and now[higher] * was[lower] < was[higher] * now[lower]:
            yield f"made {higher} risk weigh less beside {lower} risk"
        elif lower not in lowered and {lower, higher} <= in_use and now[higher] * was[lower] > was[higher] * now[lower]:
            yield f"made {lower} risk weigh less beside {higher} risk"


def _gate(old: Lock, new: Lock) -> Iterator[str]:
    was, now = old.gate, new.gate
    yield from named("waived", [name for name in now.waive if name not in was.waive])
    longer = [name for name, waiver in now.waive.items() if was.waive.get(name, waiver).until < waiver.until]
    yield from named("extended the waiver of", longer)
    if now.trials != "auto" and (was.trials == "auto" or now.trials < was.trials):
        yield f"cut the trials from {was.trials} to {now.trials}"
    if now.trials == "auto" and was.trials != "auto":
        yield f"changed the trials from {was.trials} to auto, which lets a drop within the margins pass"
    if new.timeout > old.timeout:
        yield f"raised the timeout from {old.timeout:g} to {new.timeout:g} seconds"
    if old.confine and not new.confine:
        yield "turned confinement off, so that agents can read the answers"
    if old.max_turns and new.max_turns and new.max_turns > old.max_turns:
        yield f"raised max_turns from {old.max_turns} to {new.max_turns}"


def _checks(old: Lock, new: Lock) -> Iterator[str]:
    yield from named("removed", [name for name in old.checks if name not in new.checks], "check")
    weaker = [name for name, kind in old.checks.items() if kind == "required" and new.checks.get(name) == "advisory"]
    yield from named("made advisory", weaker, "check")


def _calibration(old: Lock, new: Lock) -> Iterator[str]:
    was, now = old.calibration, new.calibration
    if now.max_wrong > was.max_wrong:
        yield f"raised calibration.max_wrong from {was.max_wrong:g} to {now.max_wrong:g}"
    if was.sample != now.sample and _sample(new) < _sample(old):
        yield f"lowered calibration.sample from {_sample(old)} to {_sample(new)}"
    yield from named("accepted", [key for key in now.accept if key not in was.accept], "survivor")
    yield from named("accepted", [key for key in new.audit.accept if key not in old.audit.accept], "degenerate agent")
    yield from named("removed", [key for key in old.audit.agents if key not in new.audit.agents], "degenerate agent")


def _sample(lock: Lock) -> int:
    default = lock.sample or (SAMPLE_WITH_JUDGE if lock.judges else SAMPLE)
    return default if lock.calibration.sample is None else lock.calibration.sample


def _claims(old: Lock, new: Lock) -> Iterator[str]:
    yield from named("removed", [name for name in old.claims if name not in new.claims], "claim")
    for name, was in old.claims.items():
        if now := new.claims.get(name):
            yield from (f"in the claim {name}, {each}" for each in _claim(was, now, old, new))


def _claim(was: Claim, now: Claim, old: Lock, new: Lock) -> Iterator[str]:
    if (now.until or date.max) > (was.until or date.max):
        yield "put off its expiry"
    if removed := [name for name in was.premises if name not in now.premises]:
        yield from named("removed", removed, "premise")
    elif not all(_is_enough(premises, was) for premises in now.alternatives):
        yield "let another set of premises be enough"
    for name in (name for name in was.premises if name in now.premises):
        yield from _premise(name, was.premises[name], now.premises[name], old, new)


def _is_enough(premises: Sequence[str], claim: Claim) -> bool:
    return any(set(premises) >= set(needed) for needed in claim.alternatives)


def _premise(name: str, was: Premise, now: Premise, old: Lock, new: Lock) -> Iterator[str]:
    if now.floor < was.floor:
        yield f"lowered the floor of {name} from {was.floor:g} to {now.floor:g}"
    if was.slice:
        are = members(now.slice, _as_cases(new)) if now.slice else ()
        yield from named(f"took out of {name}", _left(members(was.slice, _as_cases(old)), are, new))
    # No `depends` means everything.
    dropped = [path for path in was.depends if not any(covers(each, path) for each in now.depends)]
    if now.depends and (dropped or not was.depends):
        yield f"made {name} depend on less"
