"""What grades a suite from outside its files, and so can change under an intact seal."""

import re
import shlex
from collections.abc import Mapping

from ..core.errors import Problem
from ..core.files import LOCK
from ..grading.builtins import BUILTIN_VERIFIERS, REVISION
from ..suite.types import Suite
from .types import Lock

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


def upgrade(lock: Lock, suite: Suite | None, path: str) -> Problem | None:
    """What to say first if a sealed result no longer holds. None unless what grades the suite has changed.

    `suite` is None if its files, which match the lock, can no longer be read. `path` is its folder as it is typed.
    """
    sealed = lock.graded_by or _UNRECORDED
    if suite:
        installed: Mapping[str, str] = grader_versions(suite)
    else:
        installed = {_BUILT_IN: REVISION} if lock.verifier in BUILTIN_VERIFIERS else {}
    changed = [
        f"pytest-sealed-eval's {name}" if name == _BUILT_IN else f"{name} ({sealed[name]} then, {now} now)"
        for name, now in installed.items()
        if sealed.get(name, now) != now
    ]
    if not changed:
        return None
    message = f"the suite is as it was sealed, but an upgrade of {' and '.join(changed)} has changed its results"
    command = f'sealed seal {shlex.quote(path)} -m "upgrade"'
    advice = f"Correct any case or near miss that is named below, then seal it again: {command}"
    return Problem(message, LOCK, advice=advice)


def _version(package: str) -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
