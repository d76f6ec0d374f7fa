"""What a workspace needs to know beyond the arguments that a subclass of it passes on."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from ...core.workspace_settings import WorkspaceSettings


class WorkspaceSite(NamedTuple):
    """`shared` is a temporary folder that outlasts the trial, and `cleanup` is closed when the trial ends.

    `mounted` is the empty folder that this process sees at `settings.mount`, if it sees one there. `seconds` limits
    a script where no pool keeps the clock.
    """

    settings: WorkspaceSettings
    shared: Path
    cleanup: ExitStack
    mounted: Path | None = None
    seconds: float | None = None


_SITE: ContextVar[WorkspaceSite | None] = ContextVar("workspace_site", default=None)


@contextmanager
def built_at(site: WorkspaceSite) -> Iterator[None]:
    """Give this site to any workspace that is constructed meanwhile."""
    token = _SITE.set(site)
    try:
        yield
    finally:
        _SITE.reset(token)


def mounted_folder(shared: Path) -> Path:
    """The folder that this worker mounts. It holds the workspace of each of the worker's trials in turn."""
    return shared.resolve() / f"mounted-{os.getpid()}"


def current_site(scratch: Path) -> WorkspaceSite:
    """The site of the world that is being constructed. Outside a trial, it has default settings, in `scratch`."""
    return _SITE.get() or WorkspaceSite(WorkspaceSettings(), scratch, ExitStack())
