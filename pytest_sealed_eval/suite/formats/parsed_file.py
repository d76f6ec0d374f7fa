"""A parsed file that still knows where each value was written."""

from collections.abc import Sequence

from ...core.errors import Finding, Problem
from ...core.values import Json, JsonPath, as_text


class ParsedFile:
    """A list of rows with one line each. Formats whose values span lines refine `line`, `lines` and `typed`."""

    def __init__(self, name: str, value: Json = None, lines: Sequence[int] = ()) -> None:
        self.name = name
        self.value = value
        self.problems: list[Problem] = []
        """Rows that could not be read. They are missing from `value`."""
        self.findings: list[Finding] = []
        """What had to be assumed in order to read it."""
        self._lines = lines

    def lines(self, path: JsonPath) -> Sequence[int]:
        """The line of each item of the list at `path`."""
        return self._lines

    def line(self, path: JsonPath) -> int:
        """The line of the value at `path`, or of the nearest value around it."""
        return self._lines[int(path[0])] if path else 0

    def typed(self, path: JsonPath) -> str:
        """The scalar at `path` as it was written: `1.10`, where its value is 1.1."""
        return as_text(value_at(self.value, path))

    def problem(self, path: JsonPath, message: str, advice: str = "") -> Problem:
        """A problem on the line of the value at `path`."""
        return Problem(message, self.name, self.line(path), advice)


def value_at(value: Json, path: JsonPath) -> Json:
    """The value at `path`. Raises `LookupError` or `TypeError` if there is none."""
    for key in path:
        value = value[key]
    return value
