"""What to run, where, and how fast. Nothing here can turn a verdict into a release."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ..agents.types import Agent
from ..calibration.types import Extensions
from ..core.values import Frozen
from ..llm.calls.types import DEFAULT_PATIENCE


class Request(Frozen):
    """What the user asked for. Most fields are the `--sealed-` options or ini keys of the same name."""

    root: Path
    """The folder that holds the store."""
    agent: str | None = None
    baseline: str | None = None
    concurrency: int | None = None
    patience: float = DEFAULT_PATIENCE
    late_seconds: float = 0
    rate: float | None = None
    """The most model requests in a minute."""
    budget: int | None = None
    max_cost: float | None = None
    calls_folder: str | None = None
    """Where model calls are counted and paced. The suites of one session share it, and with it `max_cost`."""
    resume: str | None = None
    record: bool = False
    draft: bool = False
    debug: bool = False
    among_others: bool = False
    """More suites run in the same session."""
    expect: str | None = None
    cluster: str | None = None
    start: Path | None = None
    """The folder at which paths in specs begin."""
    ledger: Path | None = None
    replies: Path | None = None
    replies_days: float = 7
    selected: frozenset[str] | None = None
    """The ids of the cases to run, if not all."""
    extensions: Extensions = msgspec.field(default_factory=Extensions)
    custom_agent: Callable[[str], Agent | None] = lambda spec: None
    """Asks the hooks what a spec stands for."""
