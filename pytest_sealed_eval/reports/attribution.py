"""An attribution and its table of swaps, as terminal text."""

from collections.abc import Iterator
from typing import get_args

from ..core.text import count, one_line
from ..evidence.why.question import Explanation, Question
from ..evidence.why.swaps import Actor, Cell
from ..evidence.why.versions import Part
from ..runs.report import Report
from .blocks import Block, Note, Table, out_of
from .sections import verdict
from .text_page import TextPage, screen


def render(report: Report, question: Question, answer: Explanation) -> str:
    """The cause that was found, why, and the result of each swap, for standard output. Secrets are hidden."""
    found, swaps = answer.attribution, answer.swaps
    page = TextPage(*screen(), paths=question.sources.values())
    word = page.paint(found.cause.upper(), "undecided" if found.cause == "unresolved" else "strong")
    subject = count(len(swaps.cases), "case") if question.case is None else one_line(question.case)
    page.line(f"{word}  {subject} in {verdict.identity(report)}")
    page.add(answer.secrets.hide([Note(found.reason), *_table(answer, question.sources)]))
    left_out = len(swaps.today.cases) - len(swaps.cases)
    if question.case is None and left_out:
        page.add([Note(f"Left out: {count(left_out, 'case')} that the other version lacks.", "warning")])
    return str(page)


def _table(answer: Explanation, sources: dict[Part, str]) -> Iterator[Block]:
    swaps, results = answer.swaps, answer.results
    actors = get_args(Actor)
    rows = []
    for cell in sorted(results, key=lambda cell: (actors.index(cell.actor), cell.world, cell.verifier)):
        world = sources["world"] if cell.world else "today"
        verifier = sources["verifier"] if cell.verifier else "today"
        passed = sum(grade.passed for grade in results[cell].values())
        failure = one_line(answer.secrets.hide(_first_failure(answer, cell)), 60)
        rows.append((cell.actor, world, verifier, out_of(passed, len(results[cell])), failure))
    yield Table(("who", "world", "verifier", "passed", "first failure"), tuple(rows), "lllrl")
    if "world" in sources and not swaps.moved:
        yield Note(f"An agent is given the same in {sources['world']} as today, so the world was not swapped.", "quiet")


def _first_failure(answer: Explanation, cell: Cell) -> str:
    """Why the cell's first failed trial failed. Near misses are meant to fail, so they need no reason."""
    grades = answer.results[cell]
    failed = sorted(key for key, grade in grades.items() if not grade.passed)
    if not failed or cell.actor == "near misses":
        return ""
    grade = grades[failed[0]]
    record = answer.swaps.records[Cell(cell.actor, cell.world)][failed[0]]
    return grade.error or record.error or ", ".join(failure.check for failure in grade.failures)
