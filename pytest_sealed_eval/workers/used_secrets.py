"""The secrets that an agent came by while it ran."""

from pathlib import Path

from ..core.secrets.hiding import Secrets
from .wire import Sources

_NOTHING = Sources()


def learn_secrets(secrets: Secrets, sources: Sources, seen: Sources = _NOTHING) -> None:
    """Take in those of the files, wherever they are, and of the variables that are in `sources` and not in `seen`."""
    secrets.learn_files(map(Path, sorted(_files(sources) - _files(seen))))
    secrets.learn(sorted(sources.variables - seen.variables))


def _files(sources: Sources) -> frozenset[str]:
    return sources.read | sources.loaded | sources.imported | sources.started
