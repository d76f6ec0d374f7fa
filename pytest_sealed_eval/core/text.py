"""Text from users and agents, made safe to show."""

import re
from collections.abc import Sequence

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LINE_BREAK = re.compile(r"[\r\n]\s*")
_CUT = " [...] "


def printable(text: str) -> str:
    """Spell out control characters, so that they cannot steer a terminal or break XML. Newlines and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, width: int = 100) -> str:
    """Printable text on one line of at most `width` characters."""
    line = printable(text[: width + 1]).replace("\n", "\\n").replace("\t", "\\t")
    return line if len(line) <= width else line[: width - 3] + "..."


def excerpt(text: str, width: int = 200) -> str:
    """Printable prose on one line. A long text keeps its start and, since a result stands there, more of its end."""
    line = _LINE_BREAK.sub(" ", text.strip("\r\n"))
    if len(line) > width + len(_CUT):
        start = width * 3 // 10
        line = line[:start] + _CUT + line[start - width :]
    return printable(line)


def count(number: int, noun: str) -> str:
    """A number with its noun, in the plural unless it is 1."""
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def percent(share: float) -> str:
    """A share as a percentage that is 0 or 100 only if the share is."""
    share = round(share, 9)
    if 0 < share < 0.005 or 0.995 <= share < 1:
        off_the_ends = min(max(share, 0.001), 0.999)
        return f"{off_the_ends:.1%}"
    return f"{share:.0%}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(one_line(name, 60) for name in names[:most]) + more


def shorten(text: str, most: int) -> str:
    """At most about `most` characters. The cut falls between words, since half a secret could not be hidden."""
    return text if len(text) <= most else text[:most].rpartition(" ")[0] + " ..."


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many characters two texts start with alike, or how many words two lists of them."""
    differing = (position for position, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))
