"""The files of a case in which agents edit files: as they start, and as its reference leaves them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.case import Case
from ..suite.types import Suite
from ..worlds.folders import read_files
from ..worlds.workspace import Workspace


def fixture_files(suite: Suite, case: Case) -> dict[str, str]:
    """The fixture's files. A world of the user's own may read its fixture in another way, and then there are none."""
    try:
        return {name: data.decode(errors="replace") for name, data in read_files(suite.folder, case.fixture).items()}
    except ValueError:
        return {}


def reference_files(suite: Suite, case: Case) -> dict[str, str | None]:
    """The text files that the reference changes, with None for those that it deletes.

    Empty if the reference does not apply, which is reported when it is replayed.
    """
    if not case.reference:
        return {}
    with TemporaryDirectory() as scratch:
        try:
            workspace = Workspace(case.fixture, suite.folder, Path(scratch))
            workspace.apply(case.reference)
        except (ValueError, OSError, RuntimeError):
            return {}
        return {name: content for name, content in workspace.state().items() if not isinstance(content, dict)}
