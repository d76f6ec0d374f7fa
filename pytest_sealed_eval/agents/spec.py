"""From the spec of a live agent to its description."""

from pathlib import Path

from .types import Agent


def describe(spec: str, base: Path) -> Agent:
    """Paths in `spec` start at `base`. Nothing of the agent is imported or run. Raises `UsageError`."""
    if spec.startswith("cmd:"):
        from . import command

        return command.describe(spec.removeprefix("cmd:"), base)
    if spec.lower().startswith(("http://", "https://")):
        from . import http

        return http.describe(spec)
    if spec.lower().endswith((".yaml", ".yml")):
        from . import agent_file

        return agent_file.describe(base / spec)
    from . import python

    return python.describe(spec, base)
