"""The files of a case in which agents edit files: as they start, and as its reference leaves them.

Every calibration imports this module and few need it, so the code for workspaces is imported on use.
"""

from collections.abc import Collection, Iterable, Mapping

from ..core.case import Case
from ..core.values import Json
from ..suite.types import Suite


def fixture_files(suite: Suite, case: Case) -> Mapping[str, str]:
    """The fixture's files. A world of the user's own may read its fixture in another way, and then there are none."""
    from .case_workspaces import workspaces_of

    return workspaces_of(suite).fixture(case)


def reference_changes(suite: Suite, case: Case) -> dict[str, Json]:
    """The state in which the reference leaves a workspace.

    Empty if the reference does not apply, which is reported when it is replayed.
    """
    from .case_workspaces import workspaces_of

    return workspaces_of(suite).reference_changes(case)


def reference_files(suite: Suite, case: Case) -> dict[str, str | None]:
    """The text files that the reference changes, with None for those that it deletes."""
    texts: dict[str, str | None] = {}
    for name, content in reference_changes(suite, case).items():
        if not isinstance(content, dict):
            texts[name] = content
        elif "text" in content:
            texts[name] = content["text"]
    return texts


def tests_among(names: Iterable[str]) -> list[str]:
    """Those of the files that are tests, in any language."""
    from ..grading.task_tests.guarded import TESTS, matching

    return matching(names, TESTS)


def code_among(names: Collection[str], ignored: tuple[str, ...] = ()) -> list[str]:
    """Those of the files that are neither tests nor their configuration, and match no `ignored` pattern."""
    from ..grading.task_tests.guarded import CONFIGURATION, TESTS, matching

    not_code = set(matching(names, TESTS + CONFIGURATION + ignored))
    return [name for name in names if name not in not_code]


def is_pytest_module(name: str) -> bool:
    """Whether pytest collects tests from a file of this name."""
    from ..grading.task_tests.guarded import PYTEST_FILES, named_like

    return bool(named_like([name], PYTEST_FILES))
