"""A project whose `sealed` commands run in the test's own process, which saves starting Python for each."""

import pytest

from support.project import Project


class InProcess(Project):
    sealed = Project.sealed_in_process


@pytest.fixture(name="project")
def in_process(tmp_path):
    """Import it to use it in place of the usual `project`."""
    return InProcess(tmp_path)
