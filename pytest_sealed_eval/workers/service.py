"""What a worker can be set to do. A `Setup` names a class of this shape, which is built from its options."""

from importlib import import_module
from typing import Any, Protocol

import msgspec

from ..core.values import Json
from .connection import JobChannel


class Service(Protocol):
    """Does one kind of job. `info` goes to the pool once it has loaded. If `shared`, it is a `SharedService`."""

    shared: bool
    info: Json

    def do(self, job: msgspec.Raw, channel: JobChannel) -> object:
        """Return the job's result. Raising `Unavailable` reports an outage; anything else ends the whole run."""


class SharedService(Service, Protocol):
    """A service whose jobs run side by side in one process."""

    async def do_async(self, job: msgspec.Raw, channel: JobChannel) -> object:
        """As `do`, on the worker's event loop."""


def import_member(name: str) -> Any:
    """Import what `module:attribute` stands for."""
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute)
