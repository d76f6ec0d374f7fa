"""How much each kind of finding matters, which decides where every format puts it."""

from typing import Literal

from ...core.errors import Finding

Gravity = Literal["grave", "notice", "advice"]
"""A *grave* finding may make the verdict wrong or do harm: it stands first, with its remedy, and is never cut.

A *notice* is a fact about this run, and is always told. *Advice* would improve the suite: a release only counts it.
"""

_GRAVE = {
    "baseline-errors",
    "cost-not-seen",
    "denied-file",
    "unconfined",
    "under-floor",
    "unread-expected",
    "unsealed-file",
    "unseen-tools",
}
_ADVICE = {
    "brittle-verifier",
    "broken-case",
    "conflicting-cases",
    "degenerate-error",
    "easy-cases",
    "evidence-split",
    "no-hold",
    "no-reference",
    "option-bias",
    "probe-error",
    "raised-step",
    "saturated",
    "silent-hold",
    "stale-acceptance",
    "unanticipated",
    "undelivered-fact",
    "unearned-passes",
    "unscripted-questions",
    "weak-slice",
}


def gravity(finding: Finding) -> Gravity:
    """A kind that is not listed is a notice, so that nothing new is hidden by mistake."""
    if finding.kind in _GRAVE:
        return "grave"
    return "advice" if finding.kind in _ADVICE else "notice"
