"""How the verifier did on known examples and on probes."""

from collections.abc import Iterator
from shlex import quote

from ...core.text import count, one_line, percent, some
from ...runs.report import Report
from ..blocks import Block, Note, Table, more

_USELESS_BOUND = 0.5
"""A bound on the false-accept rate above this is not worth stating."""


def in_full(report: Report, most: int) -> Iterator[Block]:
    """All that this module has to say, with `most` survivors and four times as many wrong verdicts."""
    yield from totals(report)
    yield from false_accepts(report)
    yield from wrong_verdicts(report, most * 4)
    yield from survivors(report, most)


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
    yield Note(f"Calibration: {count(found.examples, 'example')} on {count(found.cases, 'case')}, {wrong}.", "quiet")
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
    if found.false_accept > _USELESS_BOUND:
        claim = "say little about what the verifier lets through. Write some for more cases"
    else:
        bound = percent(found.false_accept)
        claim = f"or lineages put the verifier's false-accept rate below {bound}, with 95% confidence"
    yield Note(f"Near misses on {count(found.lineages, 'case')} {claim}.", "quiet")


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


def survivors(report: Report, most: int) -> Iterator[Block]:
    """The first `most` survivors with the near miss to paste; if that is none, one line for all."""
    found = report.calibration.survivors if report.calibration else ()
    if not found:
        return
    opening = f"The verifier let through {count(len(found), 'kind')} of doubtful attempt"
    keys = [survivor.key for survivor in found]
    if not most or not all(survivor.example for survivor in found):
        advice = f"To answer them: sealed audit {quote(report.path)}"
        yield Note(f"{opening}: {some(keys, most or 3)}.", "warning", advice)
        return
    advice = (
        "If one is wrong, keep its near miss and make the verifier stricter (a built-in one, by writing your own). "
        "If not, say why in calibration.accept, which in a sealed suite takes --loosen."
    )
    yield Note(f"{opening}.", advice=advice)
    for survivor in found[:most]:
        cases = f"{'at least ' * survivor.at_least}{count(survivor.cases, 'case')}"
        title = f"Survivor {survivor.key}, in {cases}. {survivor.example}"
        yield Note(title, "warning", code=survivor.near_miss)
    if others := keys[most:]:
        yield Note(f"More survivors: {some(others)}.", "warning")
