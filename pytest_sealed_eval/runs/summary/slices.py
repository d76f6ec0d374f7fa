"""How each arm did on each slice. Nothing here gates."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from math import fsum

from ...core.case import Case
from ...core.record import Arm, Outcomes
from ...gate.criteria import gated_slices
from ...gate.decision import change
from ...gate.policy import Policy, members
from ...gate.statistics import pass_all, pass_any, sign_test, wilson
from ..report import Consistency, Flips, PassRate, Slice


def slices(cases: Sequence[Case], policy: Policy, outcomes: Mapping[Arm, Outcomes]) -> dict[str, Slice]:
    """`all`, each risk and tag in use, and each gated slice."""
    rates = {
        arm: {case: sum(trials) / len(trials) for case, trials in results.items() if trials}
        for arm, results in outcomes.items()
    }
    changes = _first_round_changes(outcomes["candidate"], outcomes["baseline"]) if len(outcomes) == 2 else None
    gated = gated_slices(policy)
    groups = _groups(cases)
    groups |= {name: members(name, cases) for name in gated if name not in groups}

    def figures(group: Sequence[Case]) -> tuple[dict[Arm, PassRate], Flips | None]:
        pass_rates = {arm: _pass_rate(group, rates[arm]) for arm in rates}
        flips = None if changes is None else _flips(group, changes, outcomes)
        return pass_rates, flips

    # Many suites have one risk throughout, which would only repeat the work for `all`.
    whole = figures(cases) if cases else ({}, None)
    found = {}
    for name, group in groups.items():
        if group:
            pass_rates, flips = whole if len(group) == len(cases) else figures(group)
            found[name] = Slice(len(group), name in gated, pass_rates, flips)
    return found


def _groups(cases: Sequence[Case]) -> dict[str, Sequence[Case]]:
    by_risk: dict[str, list[Case]] = {"high": [], "medium": [], "low": []}
    by_tag = defaultdict(list)
    for case in cases:
        by_risk[case.risk].append(case)
        if case.tags:
            for tag in set(case.tags):
                by_tag[tag].append(case)
    risks = {f"risk:{risk}": group for risk, group in by_risk.items()}
    tags = {f"tag:{tag}": by_tag[tag] for tag in sorted(by_tag)}
    return {"all": cases, **risks, **tags}


def _pass_rate(group: Sequence[Case], rates: Mapping[str, float]) -> PassRate:
    known = [rates[case.id] for case in group if case.id in rates]
    passed = fsum(known)
    low, high = wilson(passed, len(known))
    return PassRate(passed, low, high, len(group) - len(known))


def _first_round_changes(candidate: Outcomes, baseline: Outcomes) -> dict[str, int]:
    """For each case that both arms tried, the candidate's first trial less the baseline's: 1, 0 or -1."""
    return {
        case: trials[0] - other[0] for case, trials in candidate.items() if trials and (other := baseline.get(case))
    }


def _flips(group: Sequence[Case], changes: Mapping[str, int], outcomes: Mapping[Arm, Outcomes]) -> Flips:
    paired = [changes[case.id] for case in group if case.id in changes]
    better, worse = paired.count(1), paired.count(-1)
    differing = (case.id for case in group if changes.get(case.id))
    lasting = Counter(change(outcomes["candidate"][id], outcomes["baseline"][id]) for id in differing)
    # Cases of one lineage tend to change together, so the sign test counts each lineage once.
    net_changes: dict[tuple[str, str], int] = defaultdict(int)
    for case in group:
        if difference := changes.get(case.id):
            lineage = ("lineage", case.lineage) if case.lineage else ("case", case.id)
            net_changes[lineage] += difference
    p = sign_test(lost=sum(net < 0 for net in net_changes.values()), won=sum(net > 0 for net in net_changes.values()))
    return Flips(better, worse, len(paired) - better - worse, p, (lasting["won"], lasting["lost"]))


def consistency(outcomes: Outcomes, trials: int) -> tuple[Consistency, ...]:
    """pass^k and pass@k for k up to 8, powers of two and `trials`, if that is 2 or more and every case has them."""
    if trials < 2 or not outcomes or any(len(results) < trials for results in outcomes.values()):
        return ()
    cases_by_passes = Counter(sum(results[:trials]) for results in outcomes.values())

    def mean(chance: Callable[[int, int, int], Fraction], k: int) -> float:
        total = sum(cases * chance(passes, trials, k) for passes, cases in cases_by_passes.items())
        return float(total / len(outcomes))

    shown = [k for k in range(1, trials + 1) if k <= 8 or k == trials or k.bit_count() == 1]
    return tuple(Consistency(k, mean(pass_all, k), mean(pass_any, k)) for k in shown)
