"""A task's tests give the result that they would on a machine with no other copy of the workspace's modules."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

import pytest

from pytest_sealed_eval.core.confinement.types import Confinement
from pytest_sealed_eval.core.workspace_settings import WorkspaceSettings
from pytest_sealed_eval.grading.task_tests.runner import CodeRunner
from support.mechanisms import require

pytestmark = pytest.mark.extended

KEPT = {"shop/__init__.py": "", "shop/cart.py": "", "plugins/text.py": ""}
ADDED = {
    "tax.py": "",
    "shop/tax.py": "",
    "shop/rates/eu.py": "",
    "plugins/csv_format.py": "",
    "bank/__init__.py": "",
    "acme/ledger.py": "",
    "acme/colorsys.py": "",
}
PROJECT = """
[project]
name = "shop"
version = "1"
[tool.setuptools]
py-modules = ["tax"]
packages = ["shop", "shop.rates", "plugins", "bank", "acme"]
"""
INSTALLS = {
    "none": None,
    "regular": [],
    "editable by finder": ["-e"],
    "editable by .pth": ["--config-settings=editable_mode=compat", "-e"],
}
SEES_ONLY_THE_WORKSPACE = """
import importlib, importlib.util, pkgutil, plugins, shop.cart

def test_it():
    for name in ("tax", "shop.tax", "shop.rates", "plugins.csv_format", "bank", "acme"):
        assert importlib.util.find_spec(name) is None, name
    for name in ("tax", "shop.tax", "shop.rates.eu", "plugins.csv_format", "bank", "acme.ledger"):
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            assert str(error) == f"No module named {error.name!r}"
        else:
            raise AssertionError(name)
    assert [each.name for each in pkgutil.iter_modules(plugins.__path__)] == ["csv_export", "text"]
    assert not {"tax", "bank"} & {each.name for each in pkgutil.iter_modules()}
    assert importlib.util.find_spec("colorsys")
"""
GRADES = """
import sys
from pathlib import Path
from pytest_sealed_eval.core.confinement.types import Confinement
from pytest_sealed_eval.core.workspace_settings import WorkspaceSettings
from pytest_sealed_eval.grading.submission import Submission
from pytest_sealed_eval.grading.task_tests.runner import CodeRunner
from pytest_sealed_eval.grading.task_tests.task import Task
from pytest_sealed_eval.grading.task_tests.types import Shortcuts

settings = WorkspaceSettings(env={{"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}})
runner = CodeRunner(Path.cwd(), settings, Confinement())
submission = Submission(Task(runner, Path.cwd(), {fixture!r}, {reference!r}), {changes!r}, 60, Shortcuts(), print)
hidden = {{"test_a.py": {tests!r}}}
try:
    submission.assert_tests_pass(hidden)
finally:
    runner.close()
for words in (["-c", "import test_a; test_a.test_it()"], ["-m", "pytest"]):
    finished = submission.run([sys.executable, *words], hidden)
    assert finished.code == 0, finished.output
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture(scope="module", params=INSTALLS)
def python(request, tmp_path_factory):
    """An interpreter with this environment's packages, and with the finished task installed in one way."""
    folder = tmp_path_factory.mktemp("machine")
    venv.create(folder / "venv", symlinks=os.name == "posix")
    paths = sysconfig.get_paths("venv", {"base": folder / "venv", "platbase": folder / "venv"})
    shared = "".join(f"import site; site.addsitedir({each!r})\n" for each in site.getsitepackages())
    Path(paths["purelib"], "shared.pth").write_text(shared)
    python = shutil.which("python", path=paths["scripts"])
    if (options := INSTALLS[request.param]) is not None:
        pytest.importorskip("pip")
        write(folder / "checkout", KEPT | ADDED | {"pyproject.toml": PROJECT})
        install = [python, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation"]
        subprocess.run([*install, *options, folder / "checkout"], check=True)
    return python


def assert_passes(python, folder, tests, changes, reference):
    """Grade in `python`: with the usual pytest, and then with commands."""
    script = GRADES.format(fixture=KEPT, reference=reference, changes=changes, tests=tests)
    graded = subprocess.run([python, "-c", script], cwd=folder, capture_output=True, text=True)
    assert graded.returncode == 0, graded.stderr


def test_a_module_that_the_agent_never_wrote_is_not_imported_found_or_listed(python, tmp_path):
    assert_passes(python, tmp_path, SEES_ONLY_THE_WORKSPACE, {"plugins/csv_export.py": ""}, ADDED)


def test_a_package_of_the_workspace_gets_no_module_from_its_copy_even_if_the_task_names_none(python, tmp_path):
    tests = "import importlib.util\ndef test_it(): assert importlib.util.find_spec('shop.tax') is None"
    assert_passes(python, tmp_path, tests, {"shop/cart.py": "# changed"}, None)


def test_python_starts_although_the_reference_has_a_file_named_like_any_of_its_modules(submit):
    reference = {f"lib/{name}.py": "" for name in sys.stdlib_module_names}
    submission = submit({}, {}, reference=reference)
    finished = submission.run([sys.executable, "-c", "import json, unittest, pkgutil"])
    assert (finished.code, finished.output) == (0, "")
    submission.assert_tests_pass({"test_a.py": "def test_it(): pass"}, command="{python} -m pytest --junitxml={junit}")


@pytest.mark.parametrize("fixture", [{}, {"acme/kept.py": ""}])
def test_the_rest_of_a_shared_namespace_stays(submit, tmp_path, monkeypatch, fixture):
    write(tmp_path / "installed", {"acme/ledger.py": "", "acme/theirs.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    script = """
import importlib.util, pkgutil, acme.theirs
print(importlib.util.find_spec("acme.ledger"), [m.name for m in pkgutil.iter_modules(acme.__path__)][-1:])
assert "ledger" not in [m.name for m in pkgutil.walk_packages(acme.__path__)]
"""
    finished = submit({}, fixture, reference={"acme/ledger.py": ""}).run([sys.executable, "-c", script])
    assert (finished.code, finished.output.strip()) == (0, "None ['theirs']")


def test_a_folder_that_is_no_package_hides_nothing_of_a_package_with_its_name(submit):
    submission = submit({}, {}, reference={"html/parser.py": ""})
    assert submission.run([sys.executable, "-c", "import html.parser"]).code == 0


@pytest.mark.parametrize("own", [{}, {"src/sitecustomize.py": "print('customized')"}])
def test_python_starts_as_it_does_when_nothing_is_missing(submit, tmp_path, own):
    script = """
import os, sys
print([entry.replace(os.getcwd(), "") for entry in sys.path], len(sys.meta_path), len(sys.path_hooks))
print(sorted(sys.modules))
"""
    (scratch := tmp_path / "scratch").mkdir()
    with closing(CodeRunner(scratch, WorkspaceSettings(env={"PYTHONPATH": "src"}), Confinement())) as runner:
        whole, lacking = (
            submit(changes, own, reference={"src/tax.py": ""}, runner=runner).run([sys.executable, "-c", script])
            for changes in ({"src/tax.py": ""}, {})
        )
    assert lacking == whole
    assert (whole.code, "customized" in whole.output) == (0, bool(own))


def test_a_module_that_the_tests_make_is_no_installed_copy(submit):
    tests = """
def test_it(tmp_path, monkeypatch):
    (tmp_path / "tax.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    import tax
"""
    submit({}, {}, reference={"tax.py": ""}).assert_tests_pass({"test_a.py": tests})


def test_a_copy_is_hidden_from_a_folder_that_is_mounted_elsewhere(submit, tmp_path, monkeypatch):
    require("namespace")
    write(tmp_path / "installed", {"tax.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    submission = submit({}, {"src/main.py": "import tax"}, reference={"src/tax.py": ""})
    finished = submission.run([sys.executable, "/code/main.py"], mounts={"/code": "src"})
    assert "No module named 'tax'" in finished.output


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_node_does_not_find_a_package_that_the_workspace_lacks(submit):
    script = "try { require.resolve('tax') } catch (error) { console.log(error.code) }"
    submission = submit({"node_modules/tax/index.js": None}, {"node_modules/tax/index.js": ""})
    assert submission.run(["node", "-e", script]).output.strip() == "MODULE_NOT_FOUND"
