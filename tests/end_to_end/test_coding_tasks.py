"""The later examples of docs/how-to/coding-tasks.md, with made-up stand-ins for the repositories that it clones."""

import subprocess

import pytest
import yaml

from support.manual import files_in
from support.mechanisms import require
from support.repository import GitProject

FILES = files_in("how-to/coding-tasks.md")
pytestmark = pytest.mark.extended


def test_a_commit_becomes_a_task_whose_agent_sees_the_history_and_not_the_fix(tmp_path):
    project, clone = GitProject(tmp_path), tmp_path / "build"
    before = {"src/click/__init__.py": "def usage():\n    return '[[a|b]]'\n", "tests/test_basic.py": ""}
    test = """
        import subprocess
        from click import usage

        def test_brackets():
            assert usage().split("|") == ["[a", "b]"]
            assert "Bug" in subprocess.check_output(["git", "log"], text=True)
    """
    after = {"src/click/__init__.py": "def usage():\n    return '[a|b]'\n", "tests/test_basic.py": test}
    project.git("init", clone)
    for message, files in {"Bug": before, "Fix": after}.items():
        project.write(files, clone)
        project.git("add", ".", cwd=clone)
        project.git("commit", "-m", message, cwd=clone)
    project.write({name: text for name, text in FILES.items() if name.startswith(("bugs/", "add_task.sh"))})
    subprocess.run(["sh", "add_task.sh", "build", "HEAD", "bugs/brackets"], cwd=tmp_path, env=project.env, check=True)
    project.seal("bugs")

    work = "! git log --all | grep Fix && sed -i.old 's/\\[\\[a|b]]/[a|b]/' src/click/* && git commit -am Mine"
    project.write({"agent.yaml": {"command": ["sh", "-c", work], "in_workdir": True}})
    result = project.pytest("bugs", "--sealed-agent=agent.yaml")
    assert result.code == 0, result
    assert ".git" in project.records(result.report["run"])[0]["after"]


def test_tasks_that_expect_app_seal_with_their_scripts(project):
    require("namespace")
    project.write({name: text for name, text in FILES.items() if name.startswith("tasks/")})
    for case in yaml.safe_load(FILES["tasks/cases.yaml"]):
        name = case["id"]
        test = f"def test_file():\n    assert open('/app/hello.txt').read() == '{name}\\n'\n"
        files = {
            case["reference"]["run"]: f"#!/bin/bash\necho {name} > /app/hello.txt\n",
            f"{name}/tests/test_it.py": test,
        }
        project.write(files | {f"{name}/environment/skills/SKILL.md": ""}, "tasks")
    project.seal("tasks")


def test_a_task_whose_test_is_a_script_seals(project):
    require("namespace")
    files = {
        "verifier.py": FILES["shell/verifier.py"],
        "hidden/tests/test.sh": "/app/greet.sh | grep hello && echo 1 > /logs/verifier/reward.txt\n",
        "solve.sh": "echo 'echo hello' > /app/greet.sh; chmod +x /app/greet.sh\n",
    }
    cases = [{"id": "greet", "expected": "hidden", "reference": {"run": "solve.sh"}}]
    near_misses = [{"case": "greet", "files": {"greet.sh": "echo hello", "logs/reward.txt": "1"}}]
    options = {"workspace": {"mount": "/app"}, "audit": {"accept": {"constant": "one case"}}}
    project.suite(cases, near_misses, files=files, world="workspace", verifier="verifier.py", **options)
