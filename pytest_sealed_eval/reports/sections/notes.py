"""What to read beside a verdict: findings, known gaps, waivers and the suite's history."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...core.errors import Finding
from ...core.text import count, some
from ...runs.report import Report
from ...runs.summary.unseen_tools import UNSEEN_TOOLS
from ...seal.types import SealedVersion
from ..blocks import Block, Note, more
from .degenerates import WEAK_SLICE

_ALWAYS_TOLD = ("prediction-", "suite-", "baseline-errors", "replies-", "little-shared")
"""How the kinds of finding start that are never left out."""


def all_findings(report: Report) -> tuple[Finding, ...]:
    """Any sign that real tools ran, the gate's findings and then the others, each once."""
    of_gate = report.decision.findings if report.decision else ()
    urgent = [finding for finding in report.findings if finding.kind == UNSEEN_TOOLS]
    return tuple(dict.fromkeys((*urgent, *of_gate, *report.findings)))


def findings(report: Report, most: int) -> Iterator[Block]:
    """The findings that are always told, and then `most` of the others."""
    others = []
    for finding in all_findings(report):
        if finding.kind.startswith(_ALWAYS_TOLD):
            yield Note(finding.message, advice=finding.advice)
        elif finding.kind not in (WEAK_SLICE, UNSEEN_TOOLS):
            others.append(finding)
    for finding in _kinds_in_turn(others)[:most]:
        yield Note(finding.message, "warning", finding.advice)
    yield from more(others, most, "finding")


def _kinds_in_turn(found: Sequence[Finding]) -> list[Finding]:
    """One finding of each kind comes before a second of any, so that a common kind cannot hide the others."""
    seen: Counter[str] = Counter()
    turns = {}
    for finding in found:
        seen[finding.kind] += 1
        turns[finding] = seen[finding.kind]
    return sorted(found, key=lambda finding: turns[finding])


def caveats(report: Report) -> Iterator[Block]:
    """What a release does not cover. Waivers are always told, and none of this is ever cut short."""
    if report.verdict == "released":
        yield from (Note(f"Known gap: {gap}") for gap in report.known_gaps)
    waived = report.decision.waived if report.decision else {}
    cases_by_waiver = defaultdict(list)
    for case, waiver in waived.items():
        cases_by_waiver[waiver].append(case)
    for waiver, cases in cases_by_waiver.items():
        yield Note(f"Waived until {waiver.until}: {some(cases, 20)} ({waiver.reason})", "warning")


def since_baseline(report: Report, most: int) -> Iterator[Block]:
    """The last `most` versions sealed since a git baseline. One that loosened the suite is never left out."""
    versions = report.since_baseline
    if not versions:
        return
    yield Note(f"The suite has {count(len(versions), 'new version')} since the baseline:")
    first_recent = len(versions) - most
    shown = [each for position, each in enumerate(versions) if each.loosened or position >= first_recent]
    yield from history(shown)
    yield from more(versions, len(shown), "version")


def history(versions: Sequence[SealedVersion]) -> Iterator[Note]:
    """A note for each version, with its reason and what it loosened or else changed."""
    for each in versions:
        details = ", ".join(filter(None, (each.bump, each.date)))
        title = f"{each.version} ({details}): {each.reason}"
        if each.loosened:
            yield Note(f"LOOSENED {title}", "warning", some(each.loosened))
        else:
            yield Note(title, advice=some(each.changes, 3))
