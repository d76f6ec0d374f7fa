"""`sealed check` and the lock under `sealed seal`, as real processes."""

import contextlib
import random
import subprocess
import sys
import time

import pytest

from pytest_sealed_eval.seal.lock import read_lock
from pytest_sealed_eval.suite.snapshot import take
from support.sealable import Sealable

# Stops the process dead at the nth event of a kind that Python audits, so at each step of writing the lock.
DYING = """
    import os, sys
    from pytest_sealed_eval.cli.main import main

    left = int(sys.argv.pop(1))

    def die(event, arguments):
        global left
        if event in ("open", "os.rename", "os.remove") and ".sealed-tmp" in str(arguments[0]):
            left -= 1
            if not left:
                os._exit(9)

    sys.addaudithook(die)
    sys.exit(main())
"""


def test_check_takes_folders_of_suites_and_reports_each(project):
    (project.root / "evals").mkdir()
    edited, broken, intact, new = (Sealable(project.root / "evals" / name) for name in "abcd")
    for each in (edited, broken, intact):
        each.seal()
    edited.cases["e"]["expected"] = "other"
    edited.write()
    new.write()
    (broken.folder / "sealed.yaml").unlink()
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    result = project.sealed("check")
    assert result.code == 11
    for text in [
        "INVALID  evals/a\n  cases.jsonl: changed since the seal",
        "the reference of 1 case: e",
        "a minor bump, to 1.1.0",
        'sealed seal evals/a -m "why"',
        "sealed.yaml: removed since the seal",
        "intact   evals/c 1.0.0",
        "INVALID  evals/d\n  sealed.lock: the suite is not sealed",
    ]:
        assert text in result.out
    assert {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()} == before


def test_check_takes_the_files_of_a_commit_and_imports_little(project):
    Sealable(project.root / "s").seal()
    command = ["-X", "importtime", "-m", "pytest_sealed_eval.cli", "check", "s/cases.jsonl", "s/own.py", "pytest.ini"]
    result = project.python(*command)
    assert (result.code, result.out.count("intact")) == (0, 1)
    imported = {line.rpartition("|")[2].strip() for line in result.out.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"pytest", "yaml", "jsonschema", "asyncio", "pytest_sealed_eval.suite.load"}
    assert project.sealed("check", "pytest.ini").code == 0
    (project.root / "empty").mkdir()
    assert project.sealed("check", "s", "empty").code == 4


def test_a_seal_that_dies_at_any_step_of_writing_leaves_the_old_lock_or_the_new(project):
    folder = project.suite()
    project.write({"dying.py": DYING, "suite/README.md": "new"})
    found = []
    for step in (1, 2, 3):
        assert project.python("dying.py", step, "seal", "suite", "-m", "again").code == 9
        found.append(read_lock(folder).version)
    assert found == ["1.0.0", "1.0.0", "1.0.1"]
    assert list(folder.glob("*.sealed-tmp"))
    assert take(folder).digest == read_lock(folder).digest


@pytest.mark.slow
def test_a_seal_that_is_killed_at_random_leaves_the_old_lock_or_the_new(project):
    folder = project.suite([{"id": f"c{n}", "input": n, "expected": str(2 * n)} for n in range(1, 500)])
    path, generator = folder / "sealed.lock", random.Random(5)
    old = path.read_bytes()
    project.write({"suite/README.md": "new"})
    started = time.monotonic()
    assert project.sealed("seal", "suite", "-m", "for a test").code == 0
    seconds, new, found = time.monotonic() - started, path.read_bytes(), set()
    command = [sys.executable, "-m", "pytest_sealed_eval.cli", "seal", "suite", "-m", "for a test"]
    # The first kill comes too early and the last too late, however fast the machine is at the time.
    for delay in (0, *(seconds * generator.uniform(0.3, 1.5) for _ in range(38)), None):
        path.write_bytes(old)
        with subprocess.Popen(command, cwd=project.root, env=project.env, stdout=subprocess.DEVNULL) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(delay)
            process.kill()
        found.add(path.read_bytes())
    assert found == {old, new}
