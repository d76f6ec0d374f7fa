"""What a confined command can read, change and see mounted, under each mechanism."""

import os
import sys
from pathlib import Path

import pytest

from pytest_sealed_eval.core.confinement.types import Confinement, ConfinementError, Mount
from pytest_sealed_eval.core.launcher import run
from support.mechanisms import require


@pytest.fixture
def top(tmp_path):
    for name in ("project/code", "project/report", "project/suite/cases", "project/suite/world/data", "work/given"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{Path(name).name}\n")
    return tmp_path


def succeeding(commands, folder, confinement):
    script = "\n".join(f"({command}) >/dev/null 2>&1 && echo {number}" for number, command in enumerate(commands))
    return [commands[int(number)] for number in run(script, folder, os.environ, confinement=confinement).output.split()]


@pytest.mark.parametrize("mechanism", ["namespace", "landlock"])
def test_the_deepest_path_decides(top, mechanism):
    require(mechanism)
    project = top / "project"
    (project / "cache").mkdir()
    (top / "work/link").symlink_to(project / "suite/cases")
    confinement = Confinement(
        mechanism,
        hidden=(f"{project}/suite", f"{project}/report", f"{project}/missing"),
        read_only=(str(project), f"{project}/suite/world"),
        writable=(f"{project}/cache",),
    )
    allowed = ["cat code", "cat suite/world/data", "echo >cache/new && cat cache/new", "mv cache/new ../work/new"]
    denied = ["cat suite/cases", "cat report", "cat ../work/link", f"cat /proc/{os.getpid()}/root{project}/report"]
    denied += [f"cat /proc/{os.getpid()}/environ", "ln suite/cases ../work/hard", "umount suite; cat suite/cases"]
    denied += ["echo >code", "echo >new", "rm code", "echo >suite/new", "echo >suite/world/data"]
    assert succeeding(allowed + denied, project, confinement) == allowed


def test_mounts_appear_where_the_machine_has_nothing_and_leave_nothing_behind(top):
    require("namespace")
    at_root, deep = f"/mounted-{os.urandom(4).hex()}", top / "project/a/b"
    mounts = (Mount(f"{top}/work", at_root), Mount(f"{top}/project/suite/world", str(deep), read_only=True))
    confinement = Confinement("namespace", hidden=(f"{top}/work", f"{top}/project/suite"), mounts=mounts)
    allowed = ["cat given", f'test "$(pwd -P)" = {at_root}', "echo >made", f"cat {deep}/data {top}/project/code"]
    denied = [f"echo >{deep}/data", f"cat {top}/work/given", f"cat {top}/project/suite/cases"]
    assert succeeding(allowed + denied, Path(at_root), confinement) == allowed
    assert (top / "work/made").exists()
    assert not os.path.lexists(at_root)
    assert not deep.parent.exists()


@pytest.mark.parametrize("mechanism", ["namespace", "landlock"])
def test_there_may_be_more_exceptions_than_a_process_can_have_open_files(top, mechanism):
    require(mechanism)
    shown = tuple(f"{top}/project/suite/{number}" for number in range(100))
    for path in shown:
        Path(path).write_text("given")
    program = f"""if True:
        import os, resource
        from pytest_sealed_eval.core.confinement.mechanisms import Confinement, confine
        resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))
        confine(Confinement({mechanism!r}, hidden=("{top}/project/suite",), read_only={shown!r}))
        os.system("cat project/suite/99 project/suite/cases")
    """
    exited = run([sys.executable, "-c", program], top, os.environ)
    assert exited.output == b"given", exited.log


def test_a_command_that_cannot_be_confined_does_not_run(top):
    mounts = (Mount(f"{top}/missing", f"{top}/target"),)
    with pytest.raises(ConfinementError, match="needs a Linux mount namespace"):
        run("echo >ran", top, os.environ, confinement=Confinement("none", mounts=mounts))
    require("namespace")
    with pytest.raises(ConfinementError, match=r"No such file.*missing"):
        run("echo >ran", top, os.environ, confinement=Confinement("namespace", mounts=mounts))
    assert not (top / "ran").exists()


def test_root_that_is_confined_twice_keeps_its_rights_to_the_files_of_others(top):
    require("namespace")
    if os.geteuid():
        pytest.skip("needs root")
    program = f"""if True:
        import os
        from pytest_sealed_eval.core.confinement.mechanisms import Confinement, confine
        confine(Confinement("namespace", hidden=("{top}/project/suite",)))
        os.chown("work/given", 1234, 1234)
        print(os.listdir("project/suite"), os.path.isfile("project/report"))
    """
    first = Confinement("namespace", hidden=(f"{top}/project/report",))
    exited = run([sys.executable, "-c", program], top, os.environ, confinement=first)
    assert exited.output == b"[] False\n", exited.log
    assert (top / "work/given").stat().st_uid == 1234
