"""The blocks that all formats share, as HTML."""

from collections.abc import Iterable, Iterator

from ..blocks import Block, Note, Panel, Table, clip
from .links import Links
from .markup import Markup, scrolling_table, tag

_LONGEST_NOTE = 4000
_LONGEST_UNWRAPPED_CELL = 30


def elements(blocks: Iterable[Block], links: Links) -> Iterator[Markup]:
    """An element for each block, and another for a note's text to paste."""
    for block in blocks:
        match block:
            case Note():
                text, advice = (links.sentence(clip(each, _LONGEST_NOTE)) for each in (block.text, block.advice))
                yield tag("p", *text, tag("span", *advice, class_="advice") if block.advice else "", class_=block.tone)
                if block.code:
                    yield tag("pre", block.code, tabindex="0")
            case Panel():
                yield _panel(block, links)
            case Table():
                yield _table(block, links)


def folded(title: str, parts: Iterable[Markup]) -> Iterator[Markup]:
    """The parts behind a title that opens them, or nothing if there are none."""
    if body := list(parts):
        yield tag("details", tag("summary", title), *body)


def _panel(panel: Panel, links: Links) -> Markup:
    rows = (
        tag("div", tag("dt", label), tag("dd", value), class_="fault" if position in panel.marked else "")
        for position, (label, value) in enumerate(panel.rows)
    )
    case, bracket, risk = panel.title.rpartition(" (")
    title = tag("p", tag("b", links.name(case), bracket, risk), " ", tag("small", panel.aside))
    return tag("div", title, tag("dl", *rows), class_="panel")


def _table(table: Table, links: Links) -> Markup:
    def cell(text: str, side: str) -> Markup:
        is_long = side == "l" and len(text) > _LONGEST_UNWRAPPED_CELL
        return tag("td", *links.sentence(text), class_="l long" if is_long else side)

    header = (tag("th", title, class_=side) for title, side in zip(table.header, table.align, strict=True))
    rows = (
        tag("tr", *map(cell, row, table.align), class_="marked" if position in table.marked else "")
        for position, row in enumerate(table.rows)
    )
    return scrolling_table(tag("tr", *header), rows)
