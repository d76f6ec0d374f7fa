"""What `sealed audit` and `sealed seal` print: the worst finding first, then the evidence, then what to do."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ..calibration.types import BRITTLE, UNEARNED_PASSES
from ..runs.report import Report
from .blocks import Block, Note
from .sections import calibration, degenerates, notes, survivors, usage, verdict
from .text_page import TextPage, screen

_MOST_SURVIVORS = 8
_OUT_OF_SIGHT = 30
"""After this many lines, the first one is given again."""
_STYLES = {"invalid": "invalid", "doubtful": "undecided", "strict": "undecided", "sound": "released"}


def render(report: Report, *, bare: bool = False, closing: Iterable[str] = ()) -> str:
    """The report in the width and colours of standard output, with the `closing` lines before the next command.

    A `bare` one is of a verifier and cases alone, so it speaks of no gate, near miss or sealed.yaml.
    """
    page = TextPage(*screen(), paths=verdict.named_paths(report))
    word = calibration.conclusion(report)
    heading = page.paint(word.upper(), _STYLES[word])
    page.line(f"{heading}  {verdict.identity(report)}")
    page.add(_lead(report, bare, 16))
    page.add(notes.grave(report))
    end_of_lead = len(page)
    for group in _evidence(report, bare):
        page.gap()
        page.add(group)
    if len(page) - end_of_lead > _OUT_OF_SIGHT:
        page.gap()
        page.line(f"{heading}, as said above:")
        page.add(replace(note, advice="") for note in list(_lead(report, bare, 16))[:1] if isinstance(note, Note))
    page.gap()
    for line in closing:
        page.line(line)
    if report.next and not bare:
        page.command("next:", report.next)
    return str(page)


def _lead(report: Report, bare: bool, most: int) -> Iterator[Block]:
    """The problems, or else the worst that was found."""
    found = report.calibration
    if report.problems:
        first, *others = (replace(each, advice=_advice(each.advice, bare)) for each in report.problems)
        yield Note(str(replace(first, advice="")), "strong", first.advice)
        yield from verdict.problems(others, most)
    elif doubts := calibration.doubts(report):
        is_blocked = found and any(survivor.blocks for survivor in found.survivors)
        advice = "The lock stays valid, but the suite cannot be sealed again until that is repaired or accepted."
        yield Note(doubts[0], "strong", advice if is_blocked else "")
    elif found and found.rejected:
        yield Note(survivors.sentence(found.rejected[0], "rejects") + " It passed nothing doubtful.", "strong")
    elif found and found.probed:
        yield Note("The verifier passed nothing doubtful that the audit tried.")


def _advice(advice: str, bare: bool) -> str:
    """For a bare audit, without the sentences about settings, of which it has none."""
    return ". ".join(each for each in advice.split(". ") if not (bare and "sealed.yaml" in each))


def _evidence(report: Report, bare: bool) -> Iterator[Iterable[Block]]:
    found = report.calibration
    if found:
        yield survivors.survivors(report, _MOST_SURVIVORS)
        if not bare:
            yield survivors.remedy(found.survivors[:_MOST_SURVIVORS])
        yield survivors.rejected(found.rejected, 10)
        if found.rejected and not bare:
            key = found.rejected[0].probe
            yield [
                Note(
                    "Make the verifier accept them. If it is strict on purpose, say so in sealed.yaml: "
                    f"`calibration: {{accept: {{{key}: REASON}}}}`."
                )
            ]
        if not report.problems:
            yield calibration.wrong_verdicts(report, 10)
    yield degenerates.ranking(report, with_gate=not bare)
    if not bare:
        yield degenerates.remarks(report, 4)
    by_weight = sorted(report.findings, key=lambda finding: finding.kind != UNEARNED_PASSES)
    yield notes.findings(replace(report, findings=tuple(each for each in by_weight if each.kind != BRITTLE)), 10)
    yield [
        *calibration.totals(report),
        *calibration.false_accepts(report),
        *calibration.probes(report),
        *survivors.accepted(found.accepted if found else (), 10),
        *calibration.behind(report),
        *usage.spending(report),
    ]
