"""Addresses within the page, and sentences whose cases and slices link to them."""

import re
from collections.abc import Iterator
from urllib.parse import urlencode

from ...core.text import one_line, printable
from ...runs.report import Report
from .markup import tag

_CODE = re.compile(r"`([^`\n]+)`")
_LISTED = re.compile(r"(?<=[:,] )[^,\n]{1,60}?(?=, | and [\d,]+ more| \(|\.?$)")
"""An item of a list, where any name can be taken for one."""
_WORD = re.compile(r"[^\s,;()]*[^\s,;().:]")
_PLAIN_WORD = re.compile(r"[^\W\d_]+|[\d.,/%]+")
"""In running text, a case called `a` or `12` is more likely a word or a figure."""


class Links:
    """The links of one suite. `suite` is its name in addresses, which `page.js` reads."""

    def __init__(self, suite: str, report: Report) -> None:
        self.suite = printable(suite)
        cases = report.summary.cases if report.summary else {}
        slices = report.summary.slices if report.summary and cases else {}
        self._targets = {one_line(case, 60): ("case", case) for case in cases}
        self._targets |= {one_line(name, 60): ("slice", name) for name in slices if name.startswith(("tag:", "risk:"))}

    def address(self, **view: str) -> str:
        """The address of this suite, or of a `section`, `slice` or `case` in it."""
        return "#" + urlencode({"suite": self.suite} | {key: printable(value) for key, value in view.items()})

    def name(self, text: str) -> str:
        """A link if the text is the name of a case or a slice, and else the text."""
        if text not in self._targets:
            return text
        key, value = self._targets[text]
        return tag("a", text, href=self.address(**{key: value}))

    def sentence(self, text: str) -> Iterator[str]:
        """The text in parts, with code in place of backticks and links in place of names."""
        for position, part in enumerate(_CODE.split(text)):
            if position % 2:
                yield tag("code", self.name(part))
            else:
                yield from self._linked(part)

    def _linked(self, text: str) -> Iterator[str]:
        words = (word for word in _WORD.finditer(text) if not _PLAIN_WORD.fullmatch(word[0]))
        names = [found for found in (*_LISTED.finditer(text), *words) if found[0] in self._targets]
        end = 0
        for found in sorted(names, key=re.Match.start):
            if found.start() >= end:
                yield text[end : found.start()]
                yield self.name(found[0])
                end = found.end()
        yield text[end:]
