"""Finding a case by its input, for files that do not know its id."""

from collections.abc import Iterable

from ..model.case import Case
from ..model.values import Json, as_text


class Inputs:
    """Inputs match as text, whatever the space around them."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._ids: dict[str, list[str]] = {}
        for case in cases:
            self._ids.setdefault(as_text(case.input).strip(), []).append(case.id)

    def ids(self, input: Json) -> list[str]:
        """The ids of the cases that have this input."""
        return self._ids.get(as_text(input).strip(), [])
