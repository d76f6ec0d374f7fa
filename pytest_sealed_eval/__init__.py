"""Sealed, calibrated eval suites that gate the release of AI agents. PYTEST_DONT_REWRITE

pytest imports this package on every run, so each public name is only loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .agents.running import current_tools as current_tools
    from .agents.types import Agent as Agent
    from .core.case import Attempt as Attempt
    from .core.case import Call as Call
    from .core.case import Case as Case
    from .core.errors import Unavailable as Unavailable
    from .core.record import Step as Step
    from .evidence.predictions.ledger import Ledger as Ledger
    from .grading.builtins import choice as choice
    from .grading.builtins import contains as contains
    from .grading.builtins import exact as exact
    from .grading.builtins import json as json
    from .grading.builtins import math as math
    from .grading.builtins import number as number
    from .grading.builtins import preregistered as preregistered
    from .grading.checks import check as check
    from .grading.checks import remark as remark
    from .grading.contracts import assert_at_most as assert_at_most
    from .grading.contracts import assert_before as assert_before
    from .grading.contracts import assert_complete as assert_complete
    from .grading.contracts import assert_fresh as assert_fresh
    from .grading.contracts import assert_only_tools as assert_only_tools
    from .grading.contracts import assert_recent as assert_recent
    from .grading.judge import judge as judge
    from .grading.scores import score as score
    from .grading.submission import Submission as Submission
    from .worlds.interview import Interview as Interview
    from .worlds.sqlite import SQLiteWorld as SQLiteWorld
    from .worlds.tools import tool as tool
    from .worlds.tools import tool_table as tool_table
    from .worlds.workspace import Workspace as Workspace

_EXPORTS = {
    "evidence.predictions.ledger": ("Ledger",),
    "grading.builtins": ("choice", "contains", "exact", "json", "math", "number", "preregistered"),
    "grading.checks": ("check", "remark"),
    "grading.contracts": (
        "assert_at_most",
        "assert_before",
        "assert_complete",
        "assert_fresh",
        "assert_only_tools",
        "assert_recent",
    ),
    "grading.judge": ("judge",),
    "grading.scores": ("score",),
    "grading.submission": ("Submission",),
    "agents.running": ("current_tools",),
    "agents.types": ("Agent",),
    "core.case": ("Attempt", "Call", "Case"),
    "core.errors": ("Unavailable",),
    "core.record": ("Step",),
    "worlds.interview": ("Interview",),
    "worlds.sqlite": ("SQLiteWorld",),
    "worlds.tools": ("tool", "tool_table"),
    "worlds.workspace": ("Workspace",),
}


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
