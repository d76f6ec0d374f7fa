"""What a worker can be set to do. A `Setup` names a class of this shape, which is built from its options."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from ..core.values import Json
from .connection import JobChannel

if TYPE_CHECKING:
    from asyncio import Future


class Service(Protocol):
    """Does one kind of job. `info` goes to the pool once it has loaded. If `shared`, it is a `SharedService`."""

    shared: bool
    info: Json

    def do(self, job: msgspec.Raw, channel: JobChannel) -> object:
        """Return the job's result. Raising `Unavailable` reports an outage; anything else ends the whole run."""


class SharedService(Service, Protocol):
    """A service whose jobs run side by side in one process."""

    def start(self, job: msgspec.Raw, channel: JobChannel) -> "Future[Any]":
        """Start the job on the running event loop. The future gets what `do` would return or raise."""


def import_member(name: str) -> Any:
    """Import what `module:attribute` stands for."""
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute)
