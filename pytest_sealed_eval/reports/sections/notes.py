"""What to read beside a verdict: findings, known gaps, waivers and the suite's history."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...calibration.types import WEAK_SLICE
from ...core.errors import Finding
from ...core.text import count, some
from ...runs.report import Report
from ...seal.types import SealedVersion
from ..blocks import Block, Note, more
from .gravity import Gravity, gravity


def all_findings(report: Report) -> tuple[Finding, ...]:
    """The grave findings, the gate's and then the others, each once."""
    of_gate = report.decision.findings if report.decision else ()
    distinct = dict.fromkeys((*of_gate, *report.findings))
    return tuple(sorted(distinct, key=lambda finding: gravity(finding) != "grave"))


def findings_of(report: Report, wanted: Gravity) -> list[Finding]:
    """The findings of one gravity."""
    return [finding for finding in all_findings(report) if gravity(finding) == wanted]


def grave(report: Report) -> list[Note]:
    """All that a reader must know before trusting the verdict. Every format puts it first, and none cuts it."""
    found = [Note(finding.message, "bad", finding.advice) for finding in findings_of(report, "grave")]
    if report.verdict == "released":
        found += _failing_high_risk_cases(report)
        found += (Note(reason, "warning") for reason in _grave_reasons(report))
    found += history([version for version in report.since_baseline if version.loosened])
    return [*found, *_waivers(report)]


def plain_reasons(report: Report) -> list[str]:
    """The reasons for a release, less those that `grave` tells."""
    return [reason for reason in report.reasons if reason not in _grave_reasons(report)]


def _grave_reasons(report: Report) -> tuple[str, ...]:
    """Such as cases that a release has lost, and cost or time that has doubled."""
    lost = report.decision.warnings if report.decision else ()
    return lost + (report.summary.doubled if report.summary else ())


def _failing_high_risk_cases(report: Report) -> Iterator[Note]:
    cases = report.summary.cases if report.summary else {}
    if failing := [id for id, case in cases.items() if case.risk == "high" and case.reason and not any(case.candidate)]:
        yield Note(
            f"Released although {count(len(failing), 'high-risk case')} failed every trial: {some(failing)}.", "bad"
        )


def _waivers(report: Report) -> Iterator[Note]:
    waived = report.decision.waived if report.decision else {}
    cases_by_waiver = defaultdict(list)
    for case, waiver in waived.items():
        cases_by_waiver[waiver].append(case)
    for waiver, cases in cases_by_waiver.items():
        yield Note(f"Waived until {waiver.until}: {some(cases, 20)} ({waiver.reason})", "warning")


def findings(report: Report, most: int) -> Iterator[Note]:
    """Every notice, and then `most` pieces of advice."""
    yield from notices(report)
    yield from advice(report, most)


def notices(report: Report) -> Iterator[Note]:
    """The facts about a run that are always told."""
    return (Note(finding.message, advice=finding.advice) for finding in findings_of(report, "notice"))


def advice(report: Report, most: int) -> Iterator[Note]:
    """`most` findings that would improve the suite. Weak slices are told with the degenerate agents."""
    found = [finding for finding in findings_of(report, "advice") if finding.kind != WEAK_SLICE]
    for finding in _kinds_in_turn(found)[:most]:
        yield Note(finding.message, "warning", finding.advice)
    yield from more(found, most, "finding")


def _kinds_in_turn(found: Sequence[Finding]) -> list[Finding]:
    """One finding of each kind comes before a second of any, so that a common kind cannot hide the others."""
    seen: Counter[str] = Counter()
    turns = {}
    for finding in found:
        seen[finding.kind] += 1
        turns[finding] = seen[finding.kind]
    return sorted(found, key=lambda finding: turns[finding])


def caveats(report: Report) -> Iterator[Note]:
    """What the suite does not cover, once an agent has run. It is never cut short."""
    if report.decision or report.verdict == "released":
        yield from (Note(f"Known gap: {gap}") for gap in report.known_gaps)


def since_baseline(report: Report, most: int) -> Iterator[Block]:
    """The last `most` versions sealed since a git baseline, but for those that loosened the suite, which are grave."""
    if not report.since_baseline:
        return
    others = [version for version in report.since_baseline if not version.loosened]
    shown = others[max(len(others) - most, 0) :]
    opening = f"The suite has {count(len(report.since_baseline), 'new version')} since the baseline"
    yield Note(opening + (":" if shown else "."))
    if shown:
        yield from history(shown)
        yield from more(others, len(shown), "version")


def history(versions: Sequence[SealedVersion]) -> Iterator[Note]:
    """A note for each version, with its reason and what it loosened or else changed."""
    for each in versions:
        details = ", ".join(filter(None, (each.bump, each.date)))
        title = f"{each.version} ({details}): {each.reason}"
        if each.loosened:
            yield Note(f"LOOSENED {title}", "warning", some(each.loosened))
        else:
            yield Note(title, advice=some(each.changes, 3))
