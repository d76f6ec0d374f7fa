"""How the verifier did on known examples and on probes."""

from collections.abc import Iterator
from shlex import quote

from ...calibration.types import UNEARNED_PASSES
from ...calibration.wording import described, meaning_of
from ...core.commands import seal_command
from ...core.text import count, one_line, percent, some
from ...runs.report import Report
from ..blocks import Block, Note, Table, more
from .survivors import accepted, survivors

_USELESS_BOUND = 0.5
"""A bound on the false-accept rate above this is not worth stating."""


def in_full(report: Report, most: int) -> Iterator[Block]:
    """All that this module has to say, with `most` survivors and four times as many wrong verdicts."""
    yield from totals(report)
    yield from false_accepts(report)
    yield from wrong_verdicts(report, most * 4)
    yield from probes(report)
    yield from survivors(report, most)
    if found := report.calibration:
        yield from accepted(found.accepted, most * 4)
        if rows := tuple((kind, meaning_of(kind), f"{cases:,}") for kind, cases in found.tried.items()):
            yield Table(("probe", "what it tries", "cases"), rows, "llr")


def doubts(report: Report) -> list[str]:
    """A sentence for each doubtful thing that the verifier passed, the worst first."""
    found = report.calibration.survivors if report.calibration else ()
    unearned = [finding.message for finding in report.findings if finding.kind == UNEARNED_PASSES]
    return [*(f"The verifier passes {described(survivor)}." for survivor in found), *unearned]


def conclusion(report: Report) -> str:
    """The audit in a word. A verifier that passes nothing doubtful is strict if it rejects right attempts."""
    if report.verdict == "invalid":
        return "invalid"
    if doubts(report):
        return "doubtful"
    return "strict" if report.calibration and report.calibration.rejected else "sound"


def audit_line(report: Report) -> Iterator[Note]:
    """One note on the probes, on degenerate agents that pass the gate, and on a lock that is behind the plugin."""
    found = report.calibration
    if not found:
        return
    warnings = []
    if found.survivors:
        others = f" and {count(len(found.survivors) - 1, 'more kind')} of probe" if found.survivors[1:] else ""
        worst = found.survivors[0]
        warnings.append(f"the verifier passes {worst.meaning or meaning_of(worst.probe)}{others}")
    if passing := [name for name, agent in report.degenerates.items() if agent.passes_gate and not agent.upper_bound]:
        warnings.append(f"the gate would also release {some(passing, 2)}")
    if found.behind:
        warnings.append("the lock is behind the plugin")
    if warnings:
        yield Note(f"Audit: {'; '.join(warnings)}. See: sealed audit {quote(report.path)}", "warning")
    elif not found.probed:
        yield Note(f"Audit: {count(found.examples, 'known example')}, and no probe applies.", "quiet")
    else:
        result = count(len(found.accepted), "accepted blind spot") if found.accepted else "no blind spot"
        yield Note(f"Audit: {count(found.probes, 'probe')}, {result}.", "quiet")


def probes(report: Report) -> Iterator[Note]:
    """Whether the verifier was probed, how much, and with what result."""
    found = report.calibration
    if not found or not report.degenerates:
        return
    if not found.probed:
        why = (
            "A probe changes one part of a case's reference. A fix of a single edit has no part to leave out, and for "
            "a model judge each probe would cost a call."
        )
        yield Note("No probe applies here, so it is up to your near misses to find blind spots.", "quiet", why)
    elif found.tried:
        passed = count(len(found.survivors), "kind") if found.survivors else "none"
        exceptions = f", besides {len(found.accepted):,} that the suite accepts" if found.accepted else ""
        yield Note(
            f"Probes (right attempts with one thing changed): {found.probes:,} tried, in "
            f"{count(len(found.tried), 'kind')}. Of those that should fail, {passed} passed{exceptions}.",
            "quiet",
        )


def behind(report: Report) -> Iterator[Note]:
    """A note if the suite was sealed with fewer probes or degenerate agents than the plugin has now."""
    if report.calibration and (missing := report.calibration.behind):
        yield Note(
            f"The lock is behind the plugin: it was sealed without {some(missing, 3)}, so runs do not "
            "report what such newer probes and degenerate agents find.",
            "warning",
            f"Seal it again: {seal_command(report.path)}",
        )


def totals(report: Report) -> Iterator[Block]:
    """How many examples were graded and how many wrongly, and the same for a judge."""
    found = report.calibration
    if not found:
        return
    errors = sum(each.got == "error" for each in found.wrong)
    parts = []
    if len(found.wrong) > errors:
        parts.append(count(len(found.wrong) - errors, "wrong verdict"))
    if errors:
        parts.append(f"{errors:,} with no verdict")
    wrong = ", ".join(parts) or "no wrong verdict"
    examples = f"{count(found.examples, 'example')} known to be right or wrong"
    yield Note(f"Calibration: {examples}, on {count(found.cases, 'case')}: {wrong}.", "quiet")
    if judge := found.judge:
        kappa = "" if judge.kappa is None else f" (kappa {judge.kappa:.2f})"
        yield Note(
            f"The judge was right on {judge.right:,} of {count(judge.examples, 'example')}{kappa}, and disagreed with "
            f"itself on {judge.disagreements:,} of {judge.repeated:,}, in {count(judge.calls, 'call')}.",
            "quiet",
        )


def false_accepts(report: Report) -> Iterator[Block]:
    """What the near misses show about how often the verifier passes a wrong attempt."""
    found = report.calibration
    if not found or found.false_accept is None:
        return
    near_misses = f"The near misses (wrong attempts that you wrote) cover {count(found.lineages, 'independent case')}"
    if found.false_accept > _USELESS_BOUND:
        claim = "which says little about what the verifier lets through. Write some for more cases"
    else:
        claim = f"so with 95% confidence the verifier passes under {percent(found.false_accept)} of such attempts"
    yield Note(f"{near_misses}, {claim}.", "quiet")


def wrong_verdicts(report: Report, most: int) -> Iterator[Block]:
    """A table of the first `most` examples that the verifier got wrong."""
    wrong = report.calibration.wrong if report.calibration else ()
    if not wrong:
        return
    rows = tuple(
        (one_line(each.case, 40), one_line(each.name, 40), each.expected, each.got.replace("error", "no verdict"))
        for each in wrong[:most]
    )
    yield Table(("case", "example", "should", "did"), rows, "llll")
    yield from more(wrong, most, "example")
