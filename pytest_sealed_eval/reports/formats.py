"""The file formats of reports, and writing a file in one of them."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..core.values import Frozen
from ..runs.report import Report
from ..runs.store import Run


class Format(Frozen):
    """`module` is imported on use. It has `render(reports)`, which also takes the runs by id if it `shows_trials`."""

    title: str
    module: str
    shows_trials: bool = False

    def write(self, path: Path, reports: Sequence[Report], runs: Iterable[Run] = ()) -> None:
        """Write the file, and any missing folder above it. Raises `UsageError` if that fails.

        Only a format that shows trials goes through `runs`, so a generator can put off opening them.
        """
        render = import_module(f"{__package__}.{self.module}").render
        text = render(reports, {run.header.id: run for run in runs}) if self.shows_trials else render(reports)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        except OSError as error:
            problem = Problem(f"cannot write the report: {error.strerror}", str(path), advice="Name another file.")
            raise UsageError(problem) from None


FORMATS = {
    "json": Format("JSON", "json"),
    "markdown": Format("Markdown", "markdown"),
    "html": Format("HTML", "html.page", shows_trials=True),
}
"""By the name in `sealed report --NAME` and `pytest --sealed-NAME`."""
