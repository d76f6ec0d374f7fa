"""HTML elements in which everything is text unless it is marked otherwise."""

from html import escape

from ...core.text import printable


class Markup(str):
    """HTML that is safe as it stands."""


def tag(name: str, /, *children: str, **attributes: str) -> Markup:
    """An element. `class_` and `aria_label` give `class` and `aria-label`; empty attributes are left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(printable(value))}"'
        for key, value in attributes.items()
        if value
    )
    inside = "".join(child if isinstance(child, Markup) else escape(printable(child)) for child in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")
