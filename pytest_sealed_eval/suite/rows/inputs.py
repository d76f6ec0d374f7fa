"""Finding a case by its input, for files that do not know its id."""

from collections.abc import Iterable
from unicodedata import normalize

from ...core.case import Case
from ...core.values import Json, as_text


def comparable(input: Json) -> str:
    """An input as text, whatever the space around it, its kind of spaces, and how its letters are encoded."""
    return normalize("NFC", as_text(input)).replace("\xa0", " ").strip()


class Inputs:
    """An index of cases by their `comparable` inputs."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._ids: dict[str, list[str]] = {}
        for case in cases:
            self._ids.setdefault(comparable(case.input), []).append(case.id)

    def ids(self, input: Json) -> list[str]:
        """The ids of the cases that have this input."""
        return self._ids.get(comparable(input), [])
