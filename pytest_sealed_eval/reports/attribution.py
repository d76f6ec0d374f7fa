"""An attribution and its table of swaps, as terminal text."""

from collections.abc import Iterator
from typing import get_args

from ..core.text import count, one_line
from ..evidence.why.question import Explanation, Question
from ..evidence.why.swaps import Actor, Cell
from ..evidence.why.versions import Part
from ..runs.report import Report
from . import terminal, verdict
from .blocks import Block, Note, Table


def render(report: Report, question: Question, answer: Explanation) -> str:
    found, swaps = answer.attribution, answer.swaps
    page = terminal.Page(*terminal.screen())
    word = page.paint(found.cause.upper(), "undecided" if found.cause == "unresolved" else "strong")
    subject = count(len(swaps.cases), "case") if question.case is None else one_line(question.case)
    page.line(f"{word}  {subject} in {verdict.identity(report)}")
    page.add(answer.secrets.hide([Note(found.reason), *_table(answer, question.sources)]))
    if question.case is None and (left_out := len(swaps.today.cases) - len(swaps.cases)):
        page.add([Note(f"Left out: {count(left_out, 'case')} that the other version lacks.", "warning")])
    return str(page)


def _table(answer: Explanation, sources: dict[Part, str]) -> Iterator[Block]:
    swaps, results, rows = answer.swaps, answer.results, []
    for cell in sorted(results, key=lambda cell: (get_args(Actor).index(cell.actor), cell.world, cell.verifier)):
        failed = [(key, grade) for key, grade in sorted(results[cell].items()) if not grade.passed]
        why = ""
        if failed and cell.actor != "near misses":
            key, grade = failed[0]
            record = swaps.records[Cell(cell.actor, cell.world)][key]
            why = grade.error or record.error or ", ".join(failure.check for failure in grade.failures)
        world, verifier = sources["world"] if cell.world else "today", sources["verifier"] if cell.verifier else "today"
        passed = f"{len(results[cell]) - len(failed):,}/{len(results[cell]):,}"
        rows.append((cell.actor, world, verifier, passed, one_line(answer.secrets.hide(why), 60)))
    yield Table(("who", "world", "verifier", "passed", "first failure"), tuple(rows), "lllrl")
    if "world" in sources and not swaps.moved:
        yield Note(f"An agent faces the same in {sources['world']} as today, so the world was not swapped.", "quiet")
