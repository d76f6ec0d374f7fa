import os
from pathlib import Path

import pytest

from support.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of the repository."""
    folder = os.environ.get("SEALED_EVAL_DATA")
    if not folder:
        pytest.skip("set SEALED_EVAL_DATA to the folder of public data sets")
    return Path(folder)
