"""HTML elements in which everything is text unless it is marked otherwise."""

from collections.abc import Iterable
from html import escape

from ...core.text import printable


class Markup(str):
    """HTML that is safe as it stands."""


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """An element. `class_` and `aria_label` give `class` and `aria-label`; empty attributes are left out."""
    written = ""
    for key, value in attributes.items():
        if value:
            attribute = key.rstrip("_").replace("_", "-")
            written += f' {attribute}="{escape(printable(value))}"'
    inside = "".join(child if isinstance(child, Markup) else escape(printable(child)) for child in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def scrolling_table(header: Markup, rows: Iterable[Markup], class_: str = "") -> Markup:
    """A table of `tr` elements, in a box that scrolls sideways, also from the keyboard."""
    table = tag("table", tag("thead", header), tag("tbody", *rows), class_=class_)
    return tag("div", table, class_="scroll", tabindex="0")
