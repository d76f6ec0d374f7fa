"""What an agent leaves is what is graded: modes, links, folders and commits, also in a reused copy."""

import os
import random
import shutil
import stat
from contextlib import ExitStack
from hashlib import sha256

import pytest

from pytest_sealed_eval import Attempt
from pytest_sealed_eval.core.git_index import stable_index
from pytest_sealed_eval.core.workspace_settings import WorkspaceSettings
from pytest_sealed_eval.suite.snapshot import sealed_bytes, take, write_sealed
from pytest_sealed_eval.worlds.files import changes
from pytest_sealed_eval.worlds.files.changes import changed_paths, with_changes
from pytest_sealed_eval.worlds.files.copies import FEWEST_SPARE_FILES, Copy
from pytest_sealed_eval.worlds.files.site import WorkspaceSite, built_at
from pytest_sealed_eval.worlds.files.trees import contents, read_tree
from pytest_sealed_eval.worlds.workspace import Workspace
from support.repository import GitProject

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and file modes")


class Trials(GitProject):
    """A project whose suite's fixtures can be worked on, and rebuilt as for grading."""

    def __init__(self, root):
        super().__init__(root)
        self.folder, self.shared, self.cleanup = root / "suite", root / "build", ExitStack()
        self.folder.mkdir()

    def fresh_folder(self):
        (folder := self.shared / os.urandom(8).hex()).mkdir(parents=True)
        return folder

    def trial(self, fixture):
        with built_at(WorkspaceSite(WorkspaceSettings(), self.shared, self.cleanup)):
            return Workspace(fixture, self.folder, self.fresh_folder())

    def graded(self, fixture, state):
        tree = read_tree(self.folder, fixture, self.shared)
        return Copy(self.fresh_folder(), tree, self.shared, with_changes(tree, state)).root

    def repository(self):
        """`suite/task` with two commits, and `suite/task.bundle`."""
        task = self.folder / "task"
        self.write({"a.py": "0\n", "tool": "no first line\n", "plain.py": "#!/usr/bin/env python\n"}, task)
        (task / "tool").chmod(0o755)
        (task / "link").symlink_to("a.py")
        self.git("init", "--initial-branch=main", cwd=task)
        self.git("add", ".", cwd=task)
        for message in ("First", "Second"):
            self.git("commit", "--allow-empty", "-m", message, cwd=task)
        self.git("gc", "--quiet", cwd=task)
        self.git("bundle", "create", "../task.bundle", "HEAD", cwd=task)
        return task


@pytest.fixture
def trials(tmp_path):
    return Trials(tmp_path)


def listing(root):
    def described(path):
        if path.is_symlink():
            return os.readlink(path)
        return stat.filemode(path.stat().st_mode), path.is_file() and path.read_bytes()

    return {str(path.relative_to(root)): described(path) for path in root.rglob("*")}


def test_modes_links_and_folders_are_recorded_and_graded(trials):
    trials.write({"key.pem": "secret", "v1/a.txt": "a", "run.sh": "#!/bin/sh\n"}, "suite/task")
    (trials.folder / "task/current").symlink_to("v1")
    world = trials.trial("task")
    root = world.workdir
    assert (world.state(), world.read_file("current/a.txt")) == ({}, "a")
    (root / "key.pem").chmod(0o600)
    (root / "v1").chmod(0o700)
    (root / "logs").mkdir()
    (root / "new.sh").write_text("#!/bin/sh\n")
    (root / "v1/key").symlink_to("../key.pem")
    state = world.state()
    assert state == {
        "key.pem": {"mode": "600"},
        "logs": {"folder": True, "mode": "755"},
        "new.sh": {"text": "#!/bin/sh\n", "mode": "644"},
        "v1": {"folder": True, "mode": "700"},
        "v1/key": {"link": "../key.pem"},
    }
    assert listing(trials.graded("task", state)) == listing(root)
    assert contents(with_changes(read_tree(trials.folder, "task", trials.shared), state))["v1/key"] == b"secret"
    again = trials.trial("task")
    again.apply(Attempt(files=state))
    assert listing(again.workdir) == listing(root)

    world.delete_file("current")
    (root / "v1/absolute").symlink_to(root / "run.sh")
    (root / "v1/around").symlink_to("key/../..")
    state = world.state()
    assert (state["current"], state["v1/absolute"]) == (None, {"link": "../run.sh"})
    assert "omitted" in state["v1/around"]


def test_a_written_fixture_may_give_modes_and_links(trials):
    world = trials.trial({"run.sh": {"text": "#!/bin/sh\n", "mode": "644"}, "go": {"link": "run.sh"}})
    assert listing(world.workdir) == {"run.sh": ("-rw-r--r--", b"#!/bin/sh\n"), "go": "run.sh"}
    world.write_file("run.sh", "#!/bin/bash\n")
    assert world.state() == {"run.sh": "#!/bin/bash\n"}
    with pytest.raises(ValueError, match="leads out"):
        trials.trial({"out": {"link": "../x"}})


@pytest.mark.parametrize("fixture", ["task", "task.bundle"])
def test_a_commit_reaches_the_graded_copy_and_looking_around_changes_nothing(trials, fixture, monkeypatch):
    trials.repository()
    world = trials.trial(fixture)
    assert trials.git("status", "--short", cwd=world.workdir) == ""
    assert (world.state(), world.list_files()) == ({}, ["a.py", "link", "plain.py", "tool"])
    assert not any(bytes(trials.folder) in path.read_bytes() for path in world.workdir.rglob("*") if path.is_file())

    world.write_file("a.py", "1\n")
    trials.git("checkout", "-b", "tests/fix", cwd=world.workdir)
    trials.git("commit", "-am", "Third", cwd=world.workdir)
    assert {"zlib": "blob 2\x001\n"} in world.state()[".git"]["repository"].values()
    for tidy in (["status"], ["gc", "--quiet"]):
        trials.git(*tidy, cwd=world.workdir)
        state = world.state()
        assert list(state) == [".git", "a.py"]
        copy = trials.graded(fixture, state)
        assert trials.git("log", "--format=%s", cwd=copy).split() == ["Third", "Second", "First"]
        assert trials.git("status", "--short", "--branch", cwd=copy) == "## tests/fix\n"
        trials.git("fsck", "--strict", cwd=copy)

    (world.workdir / ".git/large").write_bytes(bytes(100_000))
    monkeypatch.setattr(changes, "MOST_BYTES", 1000)
    state = world.state()
    assert "omitted" in state[".git"]
    assert not (trials.graded(fixture, state) / ".git").exists()


def test_a_repository_that_the_agent_starts_is_kept_but_is_no_changed_file(trials):
    world = trials.trial({"a.py": "0"})
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        trials.git(*command, cwd=world.workdir)
    assert trials.git("log", "--format=%s", cwd=trials.graded({"a.py": "0"}, world.state())) == "First\n"
    assert changed_paths({}, world.state()) == []


@pytest.mark.parametrize("version", [2, 3, 4])
def test_git_status_keeps_the_seal_and_staging_breaks_it(trials, version):
    task = trials.repository()
    trials.write({"deep/" + "n" * 150: "", "deep/other": ""}, task)
    trials.git("add", *(["--intent-to-add"] if version == 3 else []), "deep", cwd=task)
    trials.git("update-index", f"--index-version={version}", cwd=task)
    index, staged = (task / ".git/index").read_bytes(), trials.git("ls-files", "--stage", cwd=task)
    digest = take(trials.folder).digest
    os.utime(task / "a.py", (1, 1))
    trials.git("status", cwd=task)
    assert (task / ".git/index").read_bytes() != index
    assert take(trials.folder).digest == digest
    assert trials.git("ls-files", "--stage", cwd=trials.trial("task").workdir) == staged
    assert stable_index(stable_index(index)) == stable_index(index) != index

    sealed = take(trials.folder).files["task/.git/index"]
    trials.git("rm", "--cached", "a.py", cwd=task)
    assert take(trials.folder).files["task/.git/index"] != sealed


def test_a_lock_that_has_the_hash_of_an_index_as_it_is_on_the_disk_stays_valid(trials):
    of_bytes = sha256((trials.repository() / ".git/index").read_bytes()).hexdigest()
    assert take(trials.folder).files["task/.git/index"] != of_bytes
    trials.write({"suite/sealed.lock": {"files": {"task/.git/index": of_bytes}}})
    assert take(trials.folder).files["task/.git/index"] == of_bytes


def test_a_repository_and_its_links_can_be_sent_to_a_cluster(trials):
    trials.repository()
    files, sent = take(trials.folder).files, trials.fresh_folder()
    for path, digest in files.items():
        data = sealed_bytes(trials.folder / path, digest)
        assert sha256(data).hexdigest() == digest
        write_sealed(sent / path, data)
    assert (take(sent).files, os.readlink(sent / "task/link")) == (files, "a.py")


def test_a_repository_in_the_suite_gets_advice_and_a_bundle_survives_a_clone(trials):
    task = trials.repository()
    cases = [{"id": "fix", "fixture": "task", "reference": {"files": {"a.py": "1\n"}}}]
    files = {"verifier.py": "def check_edit(after):\n    assert after == {'a.py': '1\\n'}"}
    options = {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "one case"}}}
    trials.suite(cases, [{"case": "fix", "files": {"a.py": None}}], files=files, seal=False, **options)
    assert "git bundle create ../task.bundle HEAD" in trials.seal().out
    trials.commit()
    trials.git("clone", ".", "build/first")
    assert "git bundle create" in trials.sealed_in_process("check", "build/first/suite").out

    trials.git("rm", "--cached", "suite/task")
    shutil.rmtree(task)
    trials.write({"suite/cases.jsonl": [cases[0] | {"fixture": "task.bundle"}]})
    trials.seal("suite", "--loosen")
    trials.commit()
    trials.git("-c", "core.autocrlf=true", "clone", ".", "build/second")
    assert trials.sealed_in_process("check", "build/second/suite").code == 0


def test_links_are_sealed_by_their_target_and_must_stay_in_their_fixture(trials):
    trials.write({"tasks/a/x": "", "tasks/a/y": "", "tasks/b/x": "", "tasks/c/.git": "gitdir: /elsewhere"}, "suite")
    link, digests = trials.folder / "tasks/a/link", set()
    for target in ("x", "y", "../b/x"):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        digests.add(take(trials.folder).digest)
    assert len(digests) == 3
    cases = [{"id": name, "input": "", "fixture": f"tasks/{name}"} for name in "ac"]
    trials.suite(cases, [], seal=False, world="workspace", grade_answer=True)
    out = trials.sealed_in_process("seal", "suite", "-m", "first").out
    assert "tasks/a/link: is a link" in out
    assert "tasks/c/.git: points to a repository outside" in out
    trials.suite(seal=False)
    assert "tasks/a/link: is a link" in trials.sealed_in_process("seal", "suite", "-m", "first").out


def test_a_bundle_without_its_history_says_how_to_make_one(trials):
    trials.git("bundle", "create", "../part.bundle", "HEAD~..HEAD", cwd=trials.repository())
    with pytest.raises(ValueError, match=r"full clone.*git bundle create part.bundle HEAD"):
        trials.trial("part.bundle")


def test_a_script_that_fails_says_why(trials):
    trials.write({"solve.sh": "echo no such flag; exit 3", "other": "#!/no/such/shell\n"}, "suite")
    with pytest.raises(ValueError, match=r"solve.sh exited with code 3: no such flag"):
        trials.trial(None).apply(Attempt(run="solve.sh"))
    with pytest.raises(ValueError, match="other needs /no/such/shell"):
        trials.trial(None).apply(Attempt(run="other"))


def test_a_large_fixture_is_moved_between_trials_and_nothing_of_one_reaches_the_next(trials):
    names = [f"d{n % 5}/{n}.txt" for n in range(FEWEST_SPARE_FILES + 10)]
    trials.write(dict.fromkeys(names, "same"), "suite/task")
    pristine, chance = listing(trials.trial("task").workdir), random.Random(0)
    trials.cleanup.close()
    for _ in range(5):
        world = trials.trial("task")
        root = world.workdir
        assert (listing(root), world.state()) == (pristine, {})
        edited, disguised, closed, deleted, kept = chance.sample(names, 5)
        (root / edited).write_text("WORK")
        status = (root / disguised).stat()
        while (root / disguised).stat().st_ctime_ns == status.st_ctime_ns:
            (root / disguised).write_text("WORK")
        os.utime(root / disguised, ns=(status.st_atime_ns, status.st_mtime_ns))
        (root / closed).chmod(0o600)
        (root / deleted).unlink()
        trials.write({"d0/new": "WORK", "__pycache__/a.pyc": "WORK"}, root)
        assert set(world.state()) == {edited, disguised, closed, deleted, "d0/new"}
        with (root / kept).open() as held:
            trials.cleanup.close()
            assert not any(b"WORK" in path.read_bytes() for path in trials.shared.rglob("*") if path.is_file())
            assert os.path.samestat(os.fstat(held.fileno()), (trials.trial("task").workdir / kept).stat())
        trials.cleanup.close()
