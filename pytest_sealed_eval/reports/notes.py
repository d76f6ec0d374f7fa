"""What qualifies a verdict, in the words that every format uses: audit, calibration, margins, waivers and history."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from shlex import quote

from ..calibration.types import Degenerate
from ..core.errors import Finding
from ..core.text import count, one_line, percent, some
from ..runs.report import Report
from ..seal.types import SealedVersion
from .blocks import Block, Note, Table, out_of
from .figures import ranked_slices
from .verdict import more

_WEAK = "weak-slice"
"""The kind of finding that is told with the degenerate agents."""


def telling(report: Report) -> dict[str, Degenerate]:
    """The degenerate agents worth a mention. With no `hold` case, the upper bound is right everywhere by definition."""
    return {name: each for name, each in report.degenerates.items() if "hold" in each.slices or not each.upper_bound}


def degenerates(report: Report, most: int) -> Iterator[Block]:
    """Which degenerate agents would also pass, and the fewest cases that stand in the way of the others."""
    if not report.degenerates:
        return
    passing = {name: agent for name, agent in telling(report).items() if agent.passes_gate}
    if blocking := [name for name, agent in passing.items() if not excuse(agent)]:
        yield Note(f"Degenerate agents that would pass this gate: {some(blocking, 10)}.", "bad")
    else:
        others = ", ".join(
            f"{one_line(name)} ({excuse(each)})" for name, each in passing.items() if not each.upper_bound
        )
        yield Note(f"No degenerate agent passes this gate{f', except {others}' if others else ''}.")
        for name in (name for name, agent in passing.items() if agent.upper_bound):
            yield Note(f"An agent that never holds back could pass: {name} does, given the right answers.", "quiet")
    weak = [finding for finding in report.findings if finding.kind == _WEAK]
    yield from (Note(finding.message, "warning", finding.advice) for finding in weak[:most])
    yield from more(weak, most, "weak slice")
    told = {frozenset(finding.cases) for finding in weak[:most]}
    guards: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    for name, agent in telling(report).items():
        for where, cases in agent.stopped_by.items():
            if cases and not agent.passes_gate and frozenset(cases) not in told:
                guards[cases, where].append(name)
    for cases, where in sorted(guards, key=lambda guard: len(guard[0]))[:most]:
        yield Note(f"Only {some(cases, 3)} stop{'s' * (len(cases) == 1)} {some(guards[cases, where], 2)} in {where}.")


def excuse(agent: Degenerate) -> str:
    """Why it does not block that this agent passes the gate."""
    if agent.accepted is not None:
        return f"accepted: {one_line(agent.accepted)}"
    return "an upper bound" if agent.upper_bound else "from a hook" if agent.advisory else ""


def standing(agent: Degenerate) -> str:
    remark = " (upper bound)" if agent.upper_bound else " (accepted)" if agent.accepted and agent.passes_gate else ""
    return ("passes" if agent.passes_gate else "stopped") + remark


def matrix(report: Report, most: int) -> Iterator[Block]:
    """The cases that each degenerate agent passes, by slice."""
    shown, names = ranked_slices(report, most)
    if not (report.degenerates and shown):
        return
    rows = tuple(
        (
            one_line(name, 30),
            *(out_of(agent.slices[s], shown[s].cases) if s in agent.slices else "" for s in shown),
            standing(agent),
        )
        for name, agent in telling(report).items()
    )
    marked = tuple(
        position for position, agent in enumerate(telling(report).values()) if agent.passes_gate and not excuse(agent)
    )
    yield Table(("degenerate", *(one_line(name, 24) for name in shown), "gate"), rows, f"l{'r' * len(shown)}l", marked)
    yield from more(names, len(shown), "slice")


def calibration(report: Report) -> Iterator[Block]:
    if not (found := report.calibration):
        return
    errors = sum(each.got == "error" for each in found.wrong)
    parts = [count(len(found.wrong) - errors, "wrong verdict")] if len(found.wrong) > errors else []
    parts += [f"{errors:,} with no verdict"] if errors else []
    wrong = ", ".join(parts) or "no wrong verdict"
    yield Note(f"Calibration: {count(found.examples, 'example')} on {count(found.cases, 'case')}, {wrong}.", "quiet")
    if judge := found.judge:
        kappa = "" if judge.kappa is None else f" (kappa {judge.kappa:.2f})"
        yield Note(
            f"The judge was right on {judge.right:,} of {count(judge.examples, 'example')}{kappa}, and disagreed with "
            f"itself on {judge.disagreements:,} of {judge.repeated:,}, in {count(judge.calls, 'call')}.",
            "quiet",
        )


def calibration_in_full(report: Report, most: int) -> Iterator[Block]:
    yield from calibration(report)
    yield from false_accepts(report)
    yield from wrong_verdicts(report, most * 4)
    yield from survivors(report, most)


def false_accepts(report: Report) -> Iterator[Block]:
    if (found := report.calibration) and found.false_accept is not None:
        if found.false_accept > 0.5:
            claim = "say little about what the verifier lets through. Write some for more cases"
        else:
            bound = percent(found.false_accept)
            claim = f"or lineages put the verifier's false-accept rate below {bound}, with 95% confidence"
        yield Note(f"Near misses on {count(found.lineages, 'case')} {claim}.", "quiet")


def wrong_verdicts(report: Report, most: int) -> Iterator[Block]:
    if wrong := report.calibration and report.calibration.wrong:
        rows = tuple(
            (one_line(each.case, 40), one_line(each.name, 40), each.expected, each.got.replace("error", "no verdict"))
            for each in wrong[:most]
        )
        yield Table(("case", "example", "should", "did"), rows, "llll")
        yield from more(wrong, most, "example")


def survivors(report: Report, most: int) -> Iterator[Block]:
    """The first `most` survivors with the near miss to paste; if that is none, one line for all."""
    found = report.calibration.survivors if report.calibration else ()
    if found and not most:
        kinds = some([survivor.key for survivor in found], 3)
        advice = f"To answer them: sealed audit {quote(report.path)}"
        yield Note(
            f"The verifier let through {count(len(found), 'kind')} of doubtful attempt: {kinds}.", "warning", advice
        )
        return
    if found:
        advice = (
            "If one is wrong, keep its near miss and make the verifier stricter (a built-in one, by writing your own). "
            "If not, say why in calibration.accept, which in a sealed suite takes --loosen."
        )
        yield Note(f"The verifier let through {count(len(found), 'kind')} of doubtful attempt.", advice=advice)
    for survivor in found[:most]:
        title = f"Survivor {survivor.key}, in {count(survivor.cases, 'case')}. {survivor.example}"
        yield Note(title, "warning", code=survivor.near_miss)
    if others := [survivor.key for survivor in found[most:]]:
        yield Note(f"More survivors: {some(others)}.", "warning")


def all_findings(report: Report) -> tuple[Finding, ...]:
    return tuple(dict.fromkeys((*(report.decision.findings if report.decision else ()), *report.findings)))


def findings(report: Report, most: int) -> Iterator[Block]:
    """One finding of each kind comes before a second of any, so that a common kind cannot hide the others."""
    found = all_findings(report)
    seen: Counter[str] = Counter()

    def turn(finding: Finding) -> int:
        seen[finding.kind] += 1
        return seen[finding.kind]

    never_cut = [finding for finding in found if finding.kind.startswith(("prediction-", "baseline-errors"))]
    found = tuple(finding for finding in found if finding not in never_cut and finding.kind != _WEAK)
    yield from (Note(finding.message, advice=finding.advice) for finding in never_cut)
    for finding in sorted(found, key=turn)[:most]:
        yield Note(finding.message, "warning", finding.advice)
    yield from more(found, most, "finding")


def caveats(report: Report) -> Iterator[Block]:
    """What a release does not cover. Waivers are always told, and none of this is ever cut short."""
    decision = report.decision
    if report.verdict == "released":
        yield from (Note(f"Known gap: {gap}") for gap in report.known_gaps)
    waivers = defaultdict(list)
    for case, waiver in (decision.waived if decision else {}).items():
        waivers[waiver].append(case)
    for waiver, cases in waivers.items():
        yield Note(f"Waived until {waiver.until}: {some(cases, 20)} ({waiver.reason})", "warning")


def since_baseline(report: Report, most: int) -> Iterator[Block]:
    """The versions sealed since a git baseline. One that loosened the suite is never left out."""
    if versions := report.since_baseline:
        yield Note(f"The suite has {count(len(versions), 'new version')} since the baseline:")
        shown = [each for position, each in enumerate(versions) if each.loosened or position >= len(versions) - most]
        yield from history(shown)
        yield from more(versions, len(shown), "version")


def history(versions: Sequence[SealedVersion]) -> Iterator[Note]:
    for each in versions:
        title = f"{each.version} ({', '.join(filter(None, (each.bump, each.date)))}): {each.reason}"
        if each.loosened:
            yield Note(f"LOOSENED {title}", "warning", some(each.loosened))
        else:
            yield Note(title, advice=some(each.changes, 3))
