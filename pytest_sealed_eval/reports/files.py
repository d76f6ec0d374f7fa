"""Writing reports to a file, in any of the formats."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..runs.report import Report
from ..runs.store import Run

FORMATS = {"json": "json", "markdown": "markdown", "html": "html.page"}
"""The module that renders each format."""


def write_report(kind: str, path: Path, reports: Sequence[Report], runs: Sequence[Run] = ()) -> None:
    """HTML also shows the trials in `runs`. Raises `UsageError` if the file cannot be written."""
    render = import_module(f"{__package__}.{FORMATS[kind]}").render
    text = render(reports, {run.header.id: run for run in runs}) if kind == "html" else render(reports)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        problem = Problem(f"cannot write the report: {error.strerror}", str(path), advice="Name another file.")
        raise UsageError(problem) from None
