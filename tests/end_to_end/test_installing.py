"""The package as users get it: built, and installed away from this checkout."""

import subprocess
import sys

import pytest

from support.project import REPOSITORY


def files_of(package):
    """Not only modules: templates, schemas, and the scripts and styles of the HTML report."""
    return {path.relative_to(package) for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_seals_and_gates_a_new_suite(tmp_path, source):
    def run(program, *arguments):
        return subprocess.run([scripts / program, *arguments], cwd=project, capture_output=True, text=True)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    scripts, project = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin"), tmp_path / "project"
    project.mkdir()
    requirement = f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        run("pip", "wheel", "--no-deps", f"--wheel-dir={tmp_path}", REPOSITORY).check_returncode()
        (requirement,) = tmp_path.glob("*.whl")
    run("pip", "install", requirement).check_returncode()
    installed = next((tmp_path / "venv").glob("**/site-packages/pytest_sealed_eval"))
    assert files_of(installed) == files_of(REPOSITORY / "pytest_sealed_eval")
    for template in ("answers", "tools", "workspace"):
        run("sealed", "init", template, f"--template={template}").check_returncode()
        run("sealed", "seal", template, "-m", "first").check_returncode()
    result = run("pytest", "--sealed", "--sealed-html=report.html")
    assert result.returncode == 0, result.stdout
    assert result.stdout.count("RELEASED") == 3
