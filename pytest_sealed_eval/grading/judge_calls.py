"""Every call of a judge passes through here, from wherever in a check it comes."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import ClassVar, Self

from ..core.record import Check
from ..core.secrets.forms import SHORTEST, base64_forms, escaped_forms
from ..core.secrets.markers import found_by_shape
from ..core.values import Frozen

_SHORTEST_PIECE = 12


class UnqualifiedJudge(Exception):
    """A check called a judge that calibration has not tested."""


class InnerJudge(Frozen):
    """A judge that `check` calls from its own code. `place` is the file and line where `judge(...)` made it."""

    check: str
    model: str
    place: str


class JudgeCalls:
    """Watches the judges that are called while one record is graded.

    A judge that is no check itself must be `qualified`. With an `assumed` verdict no model is asked, which shows
    for free which judges a record reaches. `secrets` are the values that the record holds, by their markers.
    """

    # Not a context variable, which a check's own threads would not inherit. A worker grades one record at a time.
    active: ClassVar["JudgeCalls | None"] = None

    def __init__(
        self,
        qualified: Collection[InnerJudge] = (),
        secrets: Mapping[str, str] | None = None,
        assumed: bool | None = None,
    ) -> None:
        self._qualified, self._assumed = qualified, assumed
        # What only looks like a key may be the very thing that a judge has to grade.
        by_shape = found_by_shape(secrets or {})
        self._secrets = {marker: secret for marker, secret in (secrets or {}).items() if marker not in by_shape}
        self._check = Check("")
        self._failure: Exception | None = None
        self.inner: list[InnerJudge] = []
        """One entry for each call of a judge that is no check itself."""

    def skips(self, check: Check) -> bool:
        """Whether there is no point in running a check: one that is a judge itself need not be looked for."""
        return self._assumed is not None and check.judge is not None

    def during(self, check: Check) -> Self:
        """For `with`: put all judge calls in this process down to `check`, and raise their errors even if caught."""
        self._check = check
        return self

    def __enter__(self) -> None:
        JudgeCalls.active = self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        JudgeCalls.active = None
        if self._failure and (error is None or isinstance(error, AssertionError)):
            raise self._failure

    def call(self, model: str, place: str, ask: Callable[[Callable[[str], str]], float | None]) -> float | None:
        """Let a judge `ask` its model, with a function that takes the secrets out of what it sends.

        Returns what `ask` does, or None if a pass is assumed.
        """
        if model != self._check.judge:
            judge = InnerJudge(self._check.name, model, place)
            self.inner.append(judge)
            if self._assumed is None and judge not in self._qualified:
                self._failure = UnqualifiedJudge(
                    f"no near miss that must fail reaches the judge at {place} ({model}), so it has not qualified. "
                    "Add one that this judge must reject, and seal the suite"
                )
                raise self._failure
        if self._assumed is False:
            raise AssertionError("assumed to fail")
        if self._assumed is None:
            try:
                return ask(self._without_secrets)
            except AssertionError:
                raise
            except Exception as error:
                self._failure = error
                raise
        return None

    def _without_secrets(self, text: str) -> str:
        """A check may have encoded or cut the text, or changed its letter case, so pieces of a secret count too."""
        for marker, secret in sorted(self._secrets.items(), key=lambda entry: -len(entry[1])):
            size = min(len(secret), _SHORTEST_PIECE)
            encoded = (escaped_forms(secret) | base64_forms(secret)).values() if len(secret) >= SHORTEST else ()
            cuts = {form[start : start + size] for form in {secret, *encoded} for start in range(len(form) - size + 1)}
            pieces = "|".join(map(re.escape, sorted(cuts)))
            # Step along while a piece starts at the next character too, then take the last piece whole.
            stretch = rf"(?:(?={pieces}).(?={pieces}))*(?:{pieces})"
            text = marker.join(re.split(stretch, text, flags=re.IGNORECASE | re.DOTALL))
        return text
