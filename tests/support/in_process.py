"""A project whose `sealed` commands run in the test's own process, which saves starting Python for each."""

import contextlib
import io
import os
import subprocess
from unittest.mock import patch

import pytest

from pytest_sealed_eval.cli.main import main
from support.project import Project, Result


class InProcess(Project):
    def sealed(self, *arguments, env=None):
        out, err = io.StringIO(), io.StringIO()
        with (
            patch.dict(os.environ, self.env | (env or {}), clear=True),
            contextlib.chdir(self.root),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            code = main(list(map(str, arguments)))
        return Result(subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue()), None)


@pytest.fixture(name="project")
def in_process(tmp_path):
    """Import it to use it in place of the usual `project`."""
    return InProcess(tmp_path)
