"""What to run, where, and how fast. Nothing here can turn a verdict into a release."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ..agents.types import Agent
from ..calibration.types import Extensions
from ..core.values import Frozen
from ..workers.process import WorkerProcess


class Request(Frozen):
    """`root` holds the store, and paths in specs begin at `start`. `selected` names the cases to run, if not all.

    `custom_agent` asks the hooks. `among_others` says that more suites run in the same session. `spare` is a worker
    that is already starting.
    """

    root: Path
    agent: str | None = None
    baseline: str | None = None
    concurrency: int | None = None
    patience: float = 30
    budget: int | None = None
    resume: str | None = None
    record: bool = False
    draft: bool = False
    debug: bool = False
    spare: WorkerProcess | None = None
    among_others: bool = False
    expect: str | None = None
    cluster: str | None = None
    start: Path | None = None
    ledger: Path | None = None
    selected: frozenset[str] | None = None
    extensions: Extensions = msgspec.field(default_factory=Extensions)
    custom_agent: Callable[[str], Agent | None] = lambda spec: None
