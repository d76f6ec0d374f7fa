"""Hooks that plugins and `conftest.py` files can implement. None of them can change a verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ..agents.types import Agent
    from ..core.case import Attempt, Case
    from ..runs.report import Report


@pytest.hookspec(firstresult=True)
def pytest_sealed_agent(config: pytest.Config, spec: str) -> "Agent | None":
    """Describe the agent that a spec of your own kind stands for, or return None. Do not import the agent here."""


@pytest.hookspec
def pytest_sealed_degenerates(config: pytest.Config) -> "Mapping[str, Callable[[Case], Attempt]] | None":
    """Return more degenerate agents, by name. They are scored and reported."""


@pytest.hookspec
def pytest_sealed_probes(config: pytest.Config) -> "Mapping[str, Callable[[Case], Iterable[Attempt]]] | None":
    """Return more probes, by name. Attempts that the verifier passes are reported as survivors."""


@pytest.hookspec
def pytest_sealed_report(config: pytest.Config, reports: "Sequence[Report]") -> None:
    """Receive the report of each suite, once, after the verdict is fixed."""
