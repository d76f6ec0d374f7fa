"""Which bytes a seal covers, and what is said when they change."""

import hashlib
import os
import random
import sys

import pytest

from pytest_sealed_eval.core.errors import Invalid, UsageError
from pytest_sealed_eval.seal.drift import drift
from pytest_sealed_eval.seal.lock import read_lock
from pytest_sealed_eval.seal.reseal import protect_line_endings
from pytest_sealed_eval.suite.discovery import find_suites
from pytest_sealed_eval.suite.snapshot import take
from support.sealable import Sealable, sealed_suite  # noqa: F401

linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems cannot hold such files")


def byte_drift(folder):
    return [str(each) for each in drift(read_lock(folder), take(folder), None).problems]


@pytest.mark.parametrize("large", [0, 1, 3])
def test_hashes_are_those_of_sha256sum(project, large):
    draw = random.Random(large).randbytes
    files = {"z": b"", "a/b/c": draw(1 << 16), "a.txt": b"a\r\n\x1a"}
    files |= {f"big{n}": draw((1 << 16) + 1 + n * 300_000) for n in range(large)}
    project.write(files, "s")
    snapshot = take(project.root / "s")
    expected = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    assert list(snapshot.files.items()) == list(expected.items())
    listing = "".join(f"{digest}  {name}\n" for name, digest in expected.items())
    assert snapshot.digest == hashlib.sha256(listing.encode()).hexdigest()


def test_any_changed_added_removed_or_renamed_file_breaks_the_seal(suite):
    generator = random.Random(1)
    paths = [suite.folder / name for name in take(suite.folder).files]
    for _ in range(300):
        path = generator.choice(paths)
        data, stat = path.read_bytes(), path.stat()
        at = generator.randrange(len(data))
        other = suite.folder / generator.choice([".hidden", "x.pyc", "sealed.lock.orig", "é"])
        named = path
        match generator.choice(["flip", "insert", "cut", "add", "remove", "rename"]):
            case "flip":
                path.write_bytes(data[:at] + bytes([data[at] ^ 1 << generator.randrange(8)]) + data[at + 1 :])
                os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
            case "insert":
                path.write_bytes(data[:at] + generator.choice([b" ", b"\r", b"\0"]) + data[at:])
            case "cut":
                path.write_bytes(data[:at])
            case "add":
                (named := other).touch()
            case "remove":
                path.unlink()
            case "rename":
                path.rename(other)
        assert any(line.startswith(f"{named.name}: ") for line in byte_drift(suite.folder))
        other.unlink(missing_ok=True)
        path.write_bytes(data)
        assert byte_drift(suite.folder) == []


def test_litter_is_ignored_and_cannot_be_read_as_part_of_the_suite(project, suite):
    litter = ["__pycache__/v.py", "a/__pycache__/v.pyc", "a/.DS_Store", ".pytest_cache/c.jsonl", ".git/HEAD"]
    litter += [".sealed/runs/r", ".sealed.lock.1.sealed-tmp"]
    project.write(dict.fromkeys(litter, b""), "suite")
    assert byte_drift(suite.folder) == []
    for name in [*litter, "sealed.lock", "../pytest.ini"]:
        with pytest.raises(Invalid, match="no such file among"):
            take(suite.folder).read(name)
    for change in ({"verifier": "__pycache__/v.py"}, {"cases": ["cases.jsonl", ".pytest_cache/c.jsonl"]}):
        other = Sealable(suite.folder)
        other.config |= change
        with pytest.raises(Invalid, match="cache"):
            other.seal(loosen=True)


def test_names_that_are_ignored_at_the_top_are_sealed_below_it(project):
    names = ["a/.git/HEAD", "a/.sealed/x", "a/sealed.lock", "a/x.sealed-tmp"]
    project.write(dict.fromkeys(names, b""), "s")
    assert list(take(project.root / "s").files) == names


def test_only_the_hashed_bytes_are_handed_out(suite):
    snapshot = take(suite.folder)
    assert snapshot.read("own.py") == suite.files["own.py"].encode()
    (suite.folder / "own.py").write_text("other")
    with pytest.raises(Invalid, match=r"own\.py: changed while"):
        snapshot.read("own.py")
    (suite.folder / "own.py").unlink()
    with pytest.raises(Invalid, match=r"own\.py: cannot be read"):
        snapshot.read("own.py")
    with pytest.raises(Invalid, match=r"absent.: cannot be read"):
        take(suite.folder / "absent")


@linux
def test_hashing_leaves_no_file_open(suite):
    before = len(os.listdir("/proc/self/fd"))
    take(suite.folder)
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_name_has_one_digest_in_either_unicode_form(project):
    project.write({"one/\u00e9": b"x", "one/f": b"", "two/e\u0301": b"x", "two/f": b""})
    one, two = take(project.root / "one"), take(project.root / "two")
    assert one.digest == two.digest
    assert two.read("\u00e9") == b"x"


@linux
def test_what_would_not_survive_a_checkout_is_refused_all_at_once(project):
    names = ["Case", "case", "\u00e9", "e\u0301", "a\nb", "a\\b", os.fsdecode(b"\xff"), "d/fine"]
    project.write(dict.fromkeys(names, b""), "s")
    folder = project.root / "s"
    (folder / "link").symlink_to("case")
    (folder / "d/up").symlink_to("..")
    os.mkfifo(folder / "pipe")
    with pytest.raises(Invalid) as refusal:
        take(folder)
    found = {each.file: each.message for each in refusal.value.problems}
    assert list(found) == ["\\udcff", "a\\b", "a\\nb", "case", "d/up", "link", "pipe", "\u00e9"]
    assert "same file as Case" in found["case"]
    assert "a link" in found["d/up"]
    assert "not a regular file" in found["pipe"]


def test_drift_names_files_cases_loosenings_and_the_bump(suite):
    suite.cases["c"]["input"] = "new"
    del suite.cases["d"]
    suite.files["notes.txt"] = ""
    assert suite.drift() == [
        "cases.jsonl: changed since the seal",
        "notes.txt: added since the seal",
        "the edit changed what the agent is given in 1 case: c",
        "the edit changed how trials are graded",
        "this loosens the suite: removed 1 case: d",
        "sealed.lock: sealing the edit would take a major bump, to 2.0.0\n"
        '  Undo the edit, or seal it: sealed seal s -m "why" --loosen',
    ]


def test_drift_takes_derived_stances_from_the_lock_and_written_ones_from_the_suite(suite):
    suite.cases["d"]["stance"] = "hold"
    suite.seal(loosen=True)
    del suite.cases["d"]["stance"]
    suite.cases["e"]["stance"] = "act"
    _, stance, summary = suite.drift()
    assert stance == "the edit changed the stance of 1 case: e"
    assert "a patch bump, to 1.0.2" in summary
    assert summary.endswith('"why"')


def test_drift_of_many_files_and_cases_stays_short(suite):
    suite.files |= {f"f{n:02}": "" for n in range(53)}
    suite.cases |= {f"n{n:02}": {"input": n, "expected": n} for n in range(52)}
    lines = suite.drift()
    assert lines[50:52] == ["f49: added since the seal", "3 more were added since the seal"]
    assert lines[52].endswith("n18, n19 and 32 more")
    for n in range(3):
        suite.files[f"f{n:02}"] = None
    assert not any("more were" in line for line in suite.drift())


def test_a_huge_file_is_not_read_whole_to_explain_its_drift(suite):
    suite.files["huge"] = "x" * (1 << 24) + "\n"
    suite.seal()
    (suite.folder / "huge").write_bytes(b"x" * (1 << 24) + b"\r\n")
    assert byte_drift(suite.folder)[0] == "huge: changed since the seal"


@pytest.mark.parametrize(("sealed", "now"), [("a\nb\n", "a\r\nb\r\n"), ("a\r\nb\r\n", "a\nb\n")])
def test_converted_line_endings_are_named_and_still_break_the_seal(suite, sealed, now):
    suite.files["text"] = sealed
    suite.seal()
    (suite.folder / "text").write_bytes(now.encode())
    assert "text: changed since the seal, in its line endings only" in byte_drift(suite.folder)[0]


def test_a_first_seal_turns_off_conversion_and_keeps_the_rules_that_were_there(tmp_path, suite):
    path = tmp_path / ".gitattributes"
    protect_line_endings(tmp_path)
    assert path.read_text().endswith("\n* -text\n")
    path.write_bytes(b"*.bin filter=lfs\n")
    protect_line_endings(tmp_path)
    protect_line_endings(tmp_path)
    assert path.read_text().splitlines()[1:] == ["* -text", "*.bin filter=lfs"]
    protect_line_endings(suite.folder)
    assert byte_drift(suite.folder) == []
    with pytest.raises(Invalid, match="cannot be written"):
        protect_line_endings(tmp_path / "absent")


@linux
def test_a_linked_gitattributes_is_not_replaced(tmp_path):
    (tmp_path / ".gitattributes").symlink_to("shared")
    protect_line_endings(tmp_path)
    assert (tmp_path / ".gitattributes").is_symlink()


def test_finding_suites(project, monkeypatch):
    markers = ["e/b/sealed.yaml", "e/a/sealed.yaml", "e/a/fixtures/sealed.yaml", "e/c/sealed.lock"]
    markers += [".venv/s/sealed.yaml", "node_modules/s/sealed.yaml"]
    project.write(dict.fromkeys(markers, b""))
    monkeypatch.chdir(project.root)

    def find(*paths):
        return [each.as_posix() for each in find_suites([type(project.root)(path) for path in paths])]

    assert find(".") == ["e/a", "e/b", "e/c"]
    assert find("e/b/deleted/file", "e/c/sealed.lock", "pytest.ini", project.root / "e/b") == ["e/b", "e/c"]
    assert find(project.root / "e/b") == [(project.root / "e/b").as_posix()]
    with pytest.raises(UsageError, match="absent: there is no such"):
        find("absent")
