"""What runs live trials: `LocalExecutor` on this machine, or `DaskExecutor` on a cluster."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from ..core.confinement.types import Mechanism
from ..core.record import Arm
from ..core.states.folder import StateFolder
from .wire import Job, Sources

EndedTrials = list[tuple[Arm, bytes]]
"""The encoded records of trials that have just ended."""


class Executor(Protocol):
    """Runs trials of the agents that it was made with, each under the suite's time limit."""

    states: StateFolder
    """What its records are packed for."""
    outage: str | None
    """Why trials were left out, if a provider or the cluster stayed away."""
    interrupted: list[tuple[Arm, Job]]
    """The jobs that have met an outage, whether or not they ended. Whoever reads it empties it."""

    @property
    def mechanism(self) -> Mechanism:
        """The weakest by which a trial so far was confined."""

    @property
    def starts(self) -> int:
        """How often a trial has started, restarts included."""

    def run(self, jobs: Sequence[tuple[Arm, Job]], most_starts: float) -> Iterator[EndedTrials]:
        """Yield records as trials end.

        It ends early for an outage that lasts, a world that hangs, the limit on cost, or after `most_starts`.
        """

    def sources(self, arm: Arm) -> Sources:
        """The project's files that an agent has used so far. It is the same object until it has used another."""

    def outages(self, arm: Arm) -> int:
        """How often a trial of an agent has started over because its provider was away."""
