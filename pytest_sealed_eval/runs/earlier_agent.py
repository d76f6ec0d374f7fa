"""The agent that a suite named at a git ref, where a change has put another in its place."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..agents.git.paths import CheckoutPaths
from ..agents.spec import AgentSpec, LiveSpec
from ..core.errors import Invalid
from ..core.files import MARKER
from ..suite.validation import read_document
from .vetting.missing_suites import missing_suites


def earlier_agent(today: AgentSpec, parse: Callable[[str, Path], AgentSpec], paths: CheckoutPaths) -> LiveSpec | None:
    """The suite's `agent` in a checkout, unless that is none or the same as `today`, whose `base` is the suite."""
    folder = today.base.resolve()
    if not folder.is_relative_to(paths.repository):
        return None
    if not Path(paths.in_checkout(str(folder)), MARKER).is_file():
        gone = missing_suites(paths.ref, [Path(paths.repository)])
        folder = next((each.folder for each in gone if each.moved_to == folder), folder)
    file = Path(paths.in_checkout(str(folder)), MARKER)
    with suppress(OSError, Invalid):
        match read_document(MARKER, file.read_bytes()):
            case {"agent": str(text)} if _meaning(parse(text, folder)) != _meaning(today):
                return spec if isinstance(spec := parse(text, file.parent), LiveSpec) else None
    return None


def _meaning(spec: AgentSpec) -> str:
    """The text, with its file's path in a form that does not depend on where the suite is."""
    return os.path.realpath(spec.base / spec.file) + spec.text.removeprefix(spec.file) if spec.file else spec.text
