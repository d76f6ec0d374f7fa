"""The probes on which the verifier gave a doubtful verdict."""

from collections.abc import Iterator, Sequence
from shlex import quote

from ...calibration.types import Survivor
from ...calibration.wording import described, in_cases
from ...core.text import count, one_line, some
from ...runs.report import Report
from ..blocks import Block, Note, Panel, Table, more

_LONGEST_ANSWER = 300
_LONGEST_CELL = 60


def survivors(report: Report, most: int, *, with_remedy: bool = True) -> Iterator[Block]:
    """The first `most` survivors, each with its example. If there is none to show, one note for all."""
    found = report.calibration.survivors if report.calibration else ()
    if most and all(survivor.example for survivor in found):
        yield from map(_panel, found[:most])
        if others := [survivor.key for survivor in found[most:]]:
            yield Note(f"It also passes these probes: {some(others, 20)}.", "warning")
        if found and with_remedy:
            yield from _remedy(found[:most])
    elif found:
        keys = some([survivor.key for survivor in found], most or 3)
        opening = f"The verifier let through {count(len(found), 'kind')} of doubtful attempt"
        yield Note(f"{opening}: {keys}.", "warning", f"To see examples: sealed audit {quote(report.path)}")
        yield from (Note(f"It passes {described(each)}.") for each in found[:most] if each.meaning)


def _remedy(found: Sequence[Survivor]) -> Iterator[Note]:
    """What to do about the survivors in a suite, with the near misses to paste."""
    if near_misses := "\n".join(survivor.near_miss for survivor in found if survivor.near_miss):
        yield Note(
            "If these attempts are wrong, reject them with a check in a verifier file of your own. "
            "Paste this into near_misses.yaml, so that they are tested from now on:",
            code=near_misses,
        )
    if not all(survivor.near_miss for survivor in found):
        yield Note("Where a changed `expected` makes no difference, make a check read that value.")
    yield Note(
        f'If one does not matter, say why in sealed.yaml: `calibration: {{accept: {{"{one_line(found[0].key)}": '
        "REASON}}`. A suite that is already sealed then needs `sealed seal --loosen`."
    )


def rejected(found: Sequence[Survivor], most: int, *, with_remedy: bool) -> Iterator[Block]:
    """A table of the right attempts that the verifier failed."""
    if not found:
        return
    yield Note("The verifier rejects attempts that are right, so a good agent may lose cases:", "warning")
    rows = [(each.key, f"{each.cases:,}/{each.tried:,}", *_right_and_rejected(each)) for each in found[:most]]
    yield Table(("probe", "cases", "passes", "is rejected"), tuple(rows), "lrll")
    yield from more(found, most, "form")
    if with_remedy:
        yield Note(
            "Make the verifier accept them. If it is strict on purpose, say so in sealed.yaml: "
            f"`calibration: {{accept: {{{found[0].probe}: REASON}}}}`."
        )


def accepted(found: Sequence[Survivor], most: int) -> Iterator[Note]:
    """The survivors that the suite has accepted, with its reasons."""
    for survivor in found[:most]:
        yield Note(f"Accepted {one_line(survivor.key)}, in {in_cases(survivor)}: {survivor.reason}", "quiet")
    yield from more(found, most, "accepted survivor")


def _panel(survivor: Survivor) -> Panel:
    labels = ("expected", "changed to") if survivor.field.startswith("expected") else ("right", "passed")
    rows = [("case", one_line(survivor.case))]
    if survivor.right or survivor.wrong:
        texts = (one_line(text, _LONGEST_ANSWER) or "(nothing)" for text in (survivor.right, survivor.wrong))
        rows += zip(labels, texts, strict=True)
    if survivor.difference:
        rows.append(("difference", one_line(survivor.difference, _LONGEST_ANSWER)))
    rows.append(("probe", survivor.key))
    marked = tuple(position for position, (label, _) in enumerate(rows) if label == labels[1])
    return Panel(f"Passes {survivor.meaning}", f"in {in_cases(survivor)}", tuple(rows), marked)


def _right_and_rejected(survivor: Survivor) -> tuple[str, str]:
    if survivor.right and len(survivor.right + survivor.wrong) <= _LONGEST_CELL:
        return one_line(survivor.right), one_line(survivor.wrong)
    change = survivor.difference or survivor.meaning
    return f"reference of {one_line(survivor.case, 20)}", one_line(change, _LONGEST_CELL)
