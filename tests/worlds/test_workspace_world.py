import os
import subprocess

import pytest

from pytest_sealed_eval import Attempt
from pytest_sealed_eval.worlds.files import changes
from pytest_sealed_eval.worlds.files.changes import with_changes
from pytest_sealed_eval.worlds.files.trees import File, contents
from pytest_sealed_eval.worlds.workspace import Workspace

FILES = {"a.py": "one\ntwo\n", "pkg/b.py": "b\r\n"}
PATCH = "--- {0}pkg/c.py\n+++ {1}pkg/c.py\n@@ -1,2 +1,2 @@\n one\n-two\n+2"

posix = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links, pipes or file modes")


@pytest.fixture
def build(project):
    (project.root / "scratch").mkdir()
    project.write({"suite/sealed.yaml": "", "private.txt": "private"})
    return lambda fixture=FILES: Workspace(fixture, project.root / "suite", project.root / "scratch")


def test_the_state_is_what_changed_and_rebuilds_the_files(build):
    world = build(FILES | {"same.txt": "same", "length.txt": "abc"})
    assert world.state() == {}
    world.apply(Attempt(files={"a.py": None, "./pkg//b.py": "b\n", "new/é.txt": "", "length.txt": "xyz"}))
    (world.workdir / "image").write_bytes(b"\xff\x00")
    state = world.state()
    assert state == {"a.py": None, "image": {"base64": "/wA="}, "length.txt": "xyz", "new/é.txt": "", "pkg/b.py": "b\n"}
    rebuilt = contents(with_changes({"a.py": File(b""), "same.txt": File(b"same")}, state))
    assert rebuilt == {name: (world.workdir / name).read_bytes() for name in world.list_files()}


def test_a_folder_is_copied_without_what_the_seal_leaves_out(build, project):
    project.write({"a.py": "a", "deep/b.bin": b"\xff", "__pycache__/a.pyc": b"", ".DS_Store": b""}, "suite/task")
    world = build("task/")
    assert sorted(path.name for path in world.workdir.rglob("*")) == ["a.py", "b.bin", "deep"]
    world.write_file("a.py", "edited")
    world.delete_file("deep/b.bin")
    assert (world.read_file("a.py"), world.state()) == ("edited", {"a.py": "edited", "deep/b.bin": None})
    assert (project.root / "suite/task/a.py").read_text() == "a"


def test_caches_are_no_changes_unless_the_fixture_holds_the_file(build):
    world = build({"node_modules/kept.js": "1"})
    junk = ["__pycache__/a.pyc", ".git/HEAD", "node_modules/new.js", "env/pyvenv.cfg", "env/lib/a", "t/CACHEDIR.TAG"]
    world.apply(Attempt(files=dict.fromkeys([*junk, "node_modules/kept.js", "CACHEDIR.TAG", "a.py"], "2")))
    assert list(world.state()) == ["CACHEDIR.TAG", "a.py", "node_modules/kept.js"]


def test_large_output_is_left_out_before_the_work_is(build, monkeypatch):
    monkeypatch.setattr(changes, "MOST_BYTES_IN_A_FILE", 10)
    monkeypatch.setattr(changes, "MOST_BYTES", 25)
    world = build()
    world.apply(Attempt(files={"a.py": "x" * 18, "pkg/b.py": "x" * 14, "log": "x" * 6, "small": "x" * 7}))
    recorded = {name for name, content in world.state().items() if isinstance(content, str)}
    assert recorded == {"a.py", "log"}
    assert "pkg/b.py" not in with_changes({"pkg/b.py": File(b"b")}, world.state())


@posix
def test_links_and_pipes_never_bring_in_anything_from_outside(build, project):
    world = build()
    for name, target in {"out": project.root / "private.txt", "up": project.root, "loop": "loop", "in": "a.py"}.items():
        (world.workdir / name).symlink_to(target)
    os.mkfifo(world.workdir / "pipe")
    state = world.state()
    assert state.pop("in") == {"link": "a.py"}
    assert state.pop("loop") == {"link": "loop"}
    assert {name: list(content) for name, content in state.items()} == {
        name: ["omitted"] for name in ("out", "pipe", "up")
    }
    with pytest.raises(ValueError, match="symbolic link"):
        world.write_file("up/private.txt", "overwritten")
    with pytest.raises(ValueError, match="symbolic link"):
        world.read_file("out")


def test_files_and_folders_may_trade_places_or_all_vanish(build, project):
    world = build()
    files = {"a.py/inner": "1", "pkg": "2", "a.py": None, "pkg/b.py": None}
    world.apply(Attempt(files=files))
    assert world.state() == files
    world.workdir.rename(project.root / "gone")
    assert world.state() == dict.fromkeys(FILES)


@pytest.mark.parametrize("path", ["../x", "a/../../x", "{root}/x", "C:/x", "..\\x", "", "."])
def test_paths_that_lead_out_are_refused(build, project, path):
    path = path.format(root=project.root)
    with pytest.raises(ValueError, match="not a path within"):
        build({path: "text"})
    with pytest.raises(ValueError, match="not a path within"):
        build().apply(Attempt(files={path: "text"}))


@pytest.mark.parametrize("fixture", ["..", ".", "missing", "sealed.yaml", ["a.py"], {"files": {"a.py": ""}}])
def test_a_bad_fixture_is_refused(build, fixture):
    with pytest.raises(ValueError, match="folder"):
        build(fixture)


@pytest.mark.parametrize("prefixes", [("a/", "b/"), ("", "")])
def test_a_patch_applies_even_inside_a_repository(build, project, prefixes):
    subprocess.run(["git", "init", "-q", project.root], check=True)
    world = build({"pkg/c.py": "one\ntwo\n"})
    world.apply(Attempt(patch=PATCH.format(*prefixes)))
    assert world.state() == {"pkg/c.py": "one\n2\n"}


@pytest.mark.parametrize("patch", ["prose", PATCH.format("a/", "b/"), "--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n"])
def test_a_patch_that_does_not_fit_changes_nothing(build, patch):
    world = build()
    with pytest.raises(ValueError, match="does not apply"):
        world.apply(Attempt(patch=patch))
    assert world.state() == {}
    assert list(world.workdir.parent.iterdir()) == [world.workdir]
