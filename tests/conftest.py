import gc
import os
from pathlib import Path

import pytest

from support.project import UNWRAPPED, Project


def pytest_configure(config):
    """Keep all workers busy to the end. In `addopts`, this would stop the examples from running without xdist."""
    if config.getoption("dist", None) == "load":
        config.option.dist = "worksteal"


def pytest_collection_finish():
    """What the test modules import lives to the end, so the garbage collector need not go through it again."""
    gc.freeze()


def _unwrapped():
    """Widen the terminal for code that a test runs. A fixture would widen pytest's own progress lines too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", str(UNWRAPPED))
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _unwrapped())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _unwrapped())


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
