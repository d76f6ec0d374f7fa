"""The worlds that `sealed.yaml` can name by one word."""

from importlib import import_module
from types import MappingProxyType
from typing import Any

BUILTIN_WORLDS = MappingProxyType(
    {
        "workspace": "workspace:Workspace",
        "interview": "interview:Interview",
    }
)
"""Each one's `module:Class` in this folder, as text so that a suite imports only the world that it uses."""


def builtin_world(name: str) -> Any:
    """The class of the built-in world with this short name."""
    module, _, class_name = BUILTIN_WORLDS[name].partition(":")
    return getattr(import_module(f"{__package__}.{module}"), class_name)
