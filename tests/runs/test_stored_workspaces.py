"""A lock with a bundle and scripts, and a run with a mode, a link and a commit, which every later release must open."""

import os
import shutil
from pathlib import Path

import pytest

from pytest_sealed_eval.runs.store import Store

STORED = Path(__file__).parents[1] / "format2/workspace"


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and file modes")
def test_the_stored_run_is_graded_anew_and_keeps_its_format(project):
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    (project.root / "run/grades.json").unlink()
    result = project.pytest("suite", "--sealed-agent=run:run")
    assert (result.code, result.report["cases"]["tidy"]["candidate"]) == (0, [True]), result
    assert Store(project.root).find("last").header.format == 2
