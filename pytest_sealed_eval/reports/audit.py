"""What `sealed audit` and `sealed seal` print: the worst finding first, then the evidence, then what to do."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ..calibration.types import BRITTLE, Calibration
from ..calibration.wording import described
from ..core.errors import Problem
from ..core.files import MARKER
from ..runs.report import Report
from .blocks import Block, Note
from .sections import calibration, degenerates, notes, survivors, usage, verdict
from .text_page import TextPage, screen

_MOST_SURVIVORS = 8
_OUT_OF_SIGHT = 30
"""After this many lines, the first one is given again."""
_RARE = 10
"""Right attempts that fail in so many times more cases than a survivor passes in are the worse finding."""
_STILL_VALID = "The lock stays valid, but the suite cannot be sealed again until that is repaired or accepted."
_STYLES = {"invalid": "invalid", "doubtful": "undecided", "strict": "undecided", "sound": "released"}


def render(report: Report, *, bare: bool = False, closing: Iterable[str] = ()) -> str:
    """The report in the width and colours of standard output, with the `closing` lines before the next command.

    A `bare` one is of a verifier and cases alone, so it speaks of no gate, near miss or sealed.yaml.
    """
    page = TextPage(*screen(), paths=verdict.named_paths(report))
    word = calibration.conclusion(report)
    heading = page.paint(word.upper(), _STYLES[word])
    page.line(f"{heading}  {verdict.identity(report)}")
    lead = list(_lead(report, bare))
    page.add(lead)
    page.add(notes.grave(report))
    end_of_lead = len(page)
    for group in _evidence(report, bare):
        page.gap()
        page.add(group)
    if len(page) - end_of_lead > _OUT_OF_SIGHT:
        page.gap()
        page.line(f"{heading}, as said above:")
        page.add(replace(note, advice="") for note in lead[:1] if isinstance(note, Note))
    page.gap()
    for line in closing:
        page.line(line)
    if report.next:
        page.command("next:", report.next)
    return str(page)


def _lead(report: Report, bare: bool) -> Iterator[Block]:
    """The problems, or else the worst that passed; and the worst that was wrongly rejected."""
    found = report.calibration or Calibration(0, 0)
    rejection = [Note(f"The verifier rejects {described(each)}.", "strong") for each in found.rejected[:1]]
    if report.problems:
        first, *others = map(_without_settings, report.problems) if bare else report.problems
        yield Note(str(replace(first, advice="")), "strong", first.advice)
        yield from (*verdict.problems(others, 16), *rejection)
    elif doubts := calibration.doubts(report):
        is_blocked = any(survivor.blocks for survivor in found.survivors)
        doubt = Note(doubts[0], "strong", _STILL_VALID if is_blocked else "")
        is_rare = found.survivors and rejection and _RARE * found.survivors[0].cases < found.rejected[0].cases
        is_rejection_worse = is_rare and not is_blocked
        yield from (*rejection, doubt) if is_rejection_worse else (doubt, *rejection)
    elif rejection:
        yield from rejection
    elif found.probed:
        yield Note("The verifier passed nothing doubtful that the audit tried.")


def _without_settings(problem: Problem) -> Problem:
    """The problem with no word of sealed.yaml, which the user of a bare audit never sees."""
    advice = " ".join(sentence for sentence in re.split(r"(?<=\.) ", problem.advice) if MARKER not in sentence)
    return replace(problem, file="" if problem.file == MARKER else problem.file, advice=advice)


def _evidence(report: Report, bare: bool) -> Iterator[Iterable[Block]]:
    found = report.calibration
    if found:
        yield survivors.survivors(report, _MOST_SURVIVORS, with_remedy=not bare)
        yield survivors.rejected(found.rejected, 10, with_remedy=not bare)
        if not report.problems:
            yield calibration.wrong_verdicts(report, 10)
    yield degenerates.ranking(report, with_gate=not bare)
    # A problem has already said it, if the gate would release one.
    if not bare and not any(agent.blocks for agent in report.degenerates.values()):
        yield degenerates.remarks(report, 4)
    untold = tuple(finding for finding in report.findings if finding.kind != BRITTLE)
    yield notes.findings(replace(report, findings=untold), 20)
    yield [
        *calibration.totals(report),
        *calibration.false_accepts(report),
        *calibration.probes(report),
        *survivors.accepted(found.accepted if found else (), 10),
        *calibration.behind(report),
        *usage.spending(report),
    ]
