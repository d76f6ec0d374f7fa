import pytest

from pytest_sealed_eval.core.confinement.types import Confinement
from pytest_sealed_eval.core.workspace_settings import WorkspaceSettings
from pytest_sealed_eval.grading.submission import Submission
from pytest_sealed_eval.grading.task_tests.runner import CodeRunner
from pytest_sealed_eval.grading.task_tests.task import Task
from pytest_sealed_eval.grading.task_tests.types import Shortcuts
from support.submissions import FIXTURE


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    runner = CodeRunner(tmp_path_factory.mktemp("scratch"), WorkspaceSettings(), Confinement())
    yield runner
    runner.close()


@pytest.fixture
def submit(tmp_path, runner):
    def submit(changes, fixture=FIXTURE, timeout=60, reference=None, runner=runner, **shortcuts):
        task = Task(runner, tmp_path, fixture, reference)
        return Submission(task, changes, timeout, Shortcuts(**shortcuts), lambda seconds: None)

    yield submit
    assert [path for path in runner.scratch.iterdir() if path.suffix not in (".kept", ".lock")] == []
