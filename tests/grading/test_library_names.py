"""A task's file may be named like a module that Python itself needs, or like one that is installed."""

import sys

import pytest

RIGHT = "def works():\n    return True\n"
VERIFIER = """
    def check_tests(case, workspace):
        workspace.assert_tests_pass(case.expected, command="{python} -m pytest -p no:sealed --junitxml={junit}")
"""


@pytest.mark.extended
def test_a_solution_may_do_without_such_a_file_of_the_reference(project):
    helpers = {f"lib/{name}.py": "LIMIT = 1\n" for name in ("types", "warnings", "runpy", "functools")}
    case = {
        "id": "works",
        "input": "Make it work.",
        "fixture": {"app.py": "def works():\n    return False\n"},
        "expected": {"test_app.py": "from app import works\n\ndef test_it():\n    assert works() is True\n"},
        "reference": {"files": {"app.py": RIGHT, **helpers}},
    }
    agent = f"def agent(input, tools):\n    (tools.workdir / 'app.py').write_text({RIGHT!r})\n"
    settings = {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "One task."}}}
    near_misses = [{"case": "works", "files": {"notes.txt": "Done."}}]
    project.suite([case], near_misses, agent, {"verifier.py": VERIFIER}, **settings)
    result = project.pytest()
    assert result.code == 0, result


@pytest.mark.extended
def test_a_module_deleted_from_a_namespace_package_is_not_taken_from_an_installed_copy(project, tmp_path_factory):
    (installed := tmp_path_factory.mktemp("installed") / "acme").mkdir()
    (installed / "app.py").write_text(RIGHT)
    case = {
        "id": "works",
        "input": "Make it work.",
        "fixture": {"acme/app.py": "def works():\n    return False\n", "acme/other.py": ""},
        "expected": {"test_app.py": "from acme.app import works\n\ndef test_it():\n    assert works() is True\n"},
        "reference": {"files": {"acme/app.py": RIGHT}},
    }
    agent = "def agent(input, tools):\n    (tools.workdir / 'acme/app.py').unlink()\n"
    settings = {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "One task."}}}
    near_misses = [{"case": "works", "files": {"notes.txt": "Done."}}]
    project.suite([case], near_misses, agent, {"verifier.py": VERIFIER}, **settings)
    result = project.pytest(env={"PYTHONPATH": installed.parent})
    assert result.code == 10, result


@pytest.mark.extended
def test_a_solution_may_add_files_named_like_any_of_pythons_modules(project):
    case = {
        "id": "works",
        "input": "Make it work.",
        "fixture": {"app.py": "def works():\n    return False\n"},
        "expected": {"test_app.py": "from app import works\n\ndef test_it():\n    assert works() is True\n"},
        "reference": {"files": {"app.py": RIGHT}},
    }
    files = {"app.py": RIGHT} | {f"lib/{name}.py": "" for name in sys.stdlib_module_names}
    agent = f"""
        def agent(input, tools):
            (tools.workdir / "lib").mkdir()
            for name, text in {files!r}.items():
                (tools.workdir / name).write_text(text)
    """
    verifier = "def check_tests(case, workspace):\n    workspace.assert_tests_pass(case.expected)"
    settings = {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "One task."}}}
    project.suite(
        [case], [{"case": "works", "files": {"notes.txt": "Done."}}], agent, {"verifier.py": verifier}, **settings
    )
    result = project.pytest()
    assert result.code == 0, result
