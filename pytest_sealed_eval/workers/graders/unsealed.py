"""The project's files that the suite's code uses, although the seal does not cover them."""

from collections.abc import Iterable
from pathlib import Path

from ...core.errors import Problem
from ...core.files import relative
from ...core.values import Frozen
from ..wire import Sources

_PROJECT_MARKERS = (".git", "pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")


def project_root(suite_folder: Path) -> Path:
    """The nearest folder above the suite that looks like the top of a project, or else the suite's parent."""
    for folder in suite_folder.parents:
        if any((folder / name).exists() for name in _PROJECT_MARKERS):
            return folder
    return suite_folder.parent


class UnsealedFiles(Frozen):
    """Those of the `sources` that lie neither in the suite's `folder` nor in the workers' `scratch`."""

    sources: Sources
    folder: Path
    scratch: Path

    def imports(self) -> list[Problem]:
        """One problem for each that was imported."""
        advice = "Move it into the suite's folder: an edit there would change verdicts and leave the seal intact."
        return [
            Problem(f"the verifier or the world imports {path}, which is outside the seal", advice=advice)
            for path in self._outside(self.sources.imported)
        ]

    def reads(self) -> list[str]:
        """Each that was opened and not imported, by its path from the suite's folder."""
        return self._outside(self.sources.read - self.sources.imported)

    def _outside(self, paths: Iterable[str]) -> list[str]:
        folder, scratch = self.folder.resolve(), self.scratch.resolve()
        resolved = [Path(path).resolve() for path in paths]
        outside = [path for path in resolved if not any(map(path.is_relative_to, (folder, scratch)))]
        return sorted(relative(path, folder) for path in outside)
