"""What grades a suite from outside its files, and so can change under an intact seal."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice

from ..core.errors import Problem
from ..core.files import LOCK, relative
from ..core.text import one_line
from ..grading.builtins import BUILTIN_VERIFIERS, REVISION, verifier_traits
from ..suite.types import Suite
from .types import Lock

_MOST_CASES = 10
_BUILT_IN = "built-in verifiers"
_UNRECORDED = {_BUILT_IN: "1"}
"""What graded the locks that do not say."""


def grader_versions(suite: Suite) -> dict[str, str]:
    """The revision of the built-in verifiers and the versions of their libraries. Empty if the suite uses none."""
    names = {suite.config.verifier, *(each.kind for case in suite.cases for each in case.assertions)}
    for code in suite.code.values():
        if b"pytest_sealed_eval" in code:
            names.update(name for name in BUILTIN_VERIFIERS if re.search(rb"\b%b\(" % name.encode(), code))
    used = [BUILTIN_VERIFIERS[name] for name in sorted(names & BUILTIN_VERIFIERS.keys())]
    if not used and not any(case.assertions for case in suite.cases):
        return {}
    return {_BUILT_IN: REVISION} | {package: _version(package) for each in used for package in each.packages}


def upgrade(lock: Lock, suite: Suite) -> Problem | None:
    """What to say first if a sealed result no longer holds. None unless what grades the suite has changed."""
    sealed = lock.graded_by or _UNRECORDED
    changed = [
        f"pytest-sealed-eval's {name}" if name == _BUILT_IN else f"{name} ({sealed[name]} then, {now} now)"
        for name, now in grader_versions(suite).items()
        if sealed.get(name, now) != now
    ]
    if not changed:
        return None
    message = f"the suite is as it was sealed, but an upgrade of {' and '.join(changed)} has changed its results"
    command = f'sealed seal {shlex.quote(relative(suite.folder))} -m "upgrade"'
    advice = f"Correct any case or near miss that is named below, then seal it again: {command}"
    return Problem(message, LOCK, advice=advice)


def unusable_cases(suite: Suite) -> Iterator[Problem]:
    """The first few whose `expected` today's verifier refuses. A sealed suite's rows are not checked as it is read."""
    verifier = verifier_traits(suite.config.verifier)
    faults = ((case.id, fault) for case in suite.cases if (fault := verifier.expected_fault(case.expected)))
    for name, (message, advice) in islice(faults, _MOST_CASES):
        yield Problem(f"case {one_line(name)}: {message}", advice=advice)


def _version(package: str) -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
