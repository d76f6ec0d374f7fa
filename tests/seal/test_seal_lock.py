"""The lock as a file: its layout, damage to it, and merges."""

import copy
import json
import random
import re
import subprocess

import pytest

from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.seal.lock import parse_lock, read_lock, read_parents, write_lock
from support.sealable import Sealable, sealed_suite  # noqa: F401


@pytest.fixture
def text(suite):
    return (suite.folder / "sealed.lock").read_text()


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True, check=False)


def test_an_edit_of_one_case_changes_one_case_line(suite, text):
    suite.cases["c"]["input"] = "new"
    suite.seal()
    added = set((suite.folder / "sealed.lock").read_text().splitlines()) - set(text.splitlines())
    starts = sorted(re.match(r"\W*([\w.]+)", line)[1] for line in added)
    assert starts == ["c", "cases.jsonl", "checksum", "digest", "version", "version", "version"]
    keys = list(json.loads(text))
    assert keys[:4] + keys[-3:] == ["format", "version", "digest", "checksum", "files", "cases", "history"]


def test_a_formatter_does_no_harm(suite, text):
    reformatted = json.dumps(json.loads(text), indent=4, sort_keys=True).replace(": 60", ": 60.0").replace("\n", "\r\n")
    assert parse_lock(reformatted.encode("utf-8-sig")) == read_lock(suite.folder)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"version": "1.0.0",\n', '"version": "7.0.0",\n'),
        ('"stance": "act"', '"stance": "hold"'),
        ('"passes": ["echo"], ', ""),
        ('"all": 0.5', '"all": 0.4'),
        ('"reason": "why"', '"reason": "other"'),
        ('"checksum"', '"unchecked"'),
    ],
)
def test_an_edit_by_hand_is_noticed_and_cannot_be_sealed_over(suite, text, old, new):
    assert old in text
    (suite.folder / "sealed.lock").write_text(text.replace(old, new, 1))
    for read in (read_lock, read_parents):
        with pytest.raises(Invalid, match=r"sealed\.lock: does not match its checksum.*\n.*git restore"):
            read(suite.folder)


def test_no_damage_passes_as_another_lock(suite, text):
    generator, data, lock = random.Random(2), text.encode(), read_lock(suite.folder)
    damaged = [b"", b"[]", b"{}", b"\xff", b'{"format": 1}', b'{"x":' + b"[" * 100_000]
    for _ in range(1000):
        at = generator.randrange(len(data))
        damaged += [data[:at] + generator.randbytes(1) + data[at + 1 :], data[:at]]
    for each in damaged:
        try:
            found = parse_lock(each)
        except Invalid:
            continue
        assert found == lock


@pytest.mark.parametrize("rest", [True, False])
def test_a_newer_format_asks_for_an_upgrade(text, rest):
    newer = text.replace('"format": 1', '"format": 2') if rest else '{"format": 2, "cases": 7}'
    with pytest.raises(Invalid, match=r"has format 2, and this release reads format 1\n  Upgrade"):
        parse_lock(newer.encode())


def test_a_version_that_is_none_is_damage(text):
    with pytest.raises(Invalid, match="is damaged: 'one' is not a version"):
        parse_lock(text.replace("1.0.0", "one").encode())


def test_a_lock_that_is_absent_unreadable_or_unwritable(tmp_path, suite):
    assert (read_lock(tmp_path), read_parents(tmp_path)) == (None, ())
    with pytest.raises(Invalid, match="cannot be written"):
        write_lock(tmp_path / "absent", read_lock(suite.folder))
    (tmp_path / "sealed.lock").mkdir()
    with pytest.raises(Invalid, match="cannot be read"):
        read_lock(tmp_path)


def merge(suite, style, ours, theirs):
    """Seal each edit on a branch of its own, let git merge them, and leave `suite` with both edits."""
    git(suite.folder, "init", "-b", "base")
    git(suite.folder, "add", ".")
    git(suite.folder, "commit", "-m", "base")
    for name, code in (("theirs", theirs), ("ours", ours)):
        git(suite.folder, "checkout", "-b", name, "base")
        branch = copy.deepcopy(suite)
        exec(code, vars(branch) | {})
        branch.seal(name, loosen=True)
        git(suite.folder, "commit", "-am", name)
    assert (
        b"conflict in sealed.lock" in git(suite.folder, "-c", f"merge.conflictStyle={style}", "merge", "theirs").stdout
    )
    exec(f"{ours}\n{theirs}", vars(suite) | {})


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_sealing_resolves_a_merge_and_keeps_both_histories(suite, style):
    merge(suite, style, "cases['a']['input'] = 1", "del cases['e']")
    with pytest.raises(Invalid, match=r"merge conflict.*\n.*sealed seal"):
        read_lock(suite.folder)
    lock = suite.seal("merge")
    assert [(each.version, each.reason, each.loosened) for each in lock.history] == [
        ("1.0.0", "why", ()),
        ("2.0.0", "ours", ()),
        ("2.0.0", "theirs", ("removed 1 case: e",)),
        ("3.0.0", "merge", ()),
    ]
    assert lock.history[-1].changes[0].startswith(f"merged 2.0.0 ({lock.history[1].digest[:8]}) and 2.0.0")
    assert read_lock(suite.folder) == lock


@pytest.mark.parametrize("style", ["merge", "diff3"])
@pytest.mark.parametrize("floors", [(0.9, 0.6), (0.6, 0.9)])
def test_a_merge_cannot_quietly_undo_what_either_branch_tightened(suite, style, floors):
    merge(suite, style, *(f"gate['floors']['all'] = {floor}" for floor in floors))
    suite.gate["floors"]["all"] = 0.6
    with pytest.raises(Invalid, match=r"lowered the floor of all from 0\.9 to 0\.6"):
        suite.seal()
    assert suite.seal(loosen=True).version == "1.0.2"


def test_a_merge_of_two_seals_of_the_same_edit_is_still_a_new_version(suite):
    merge(suite, "merge", "gate['trials'] = 5", "gate['trials'] = 5")
    assert [each.reason for each in suite.seal("merge").history] == ["why", "ours", "theirs", "merge"]


def test_a_merge_bumps_past_the_higher_version(suite):
    for _ in range(9):
        suite.files["verifier.py"] += "#"
        suite.seal()
    merge(suite, "merge", "gate['trials'] = 5", "files['verifier.py'] += '#'")
    assert suite.seal().version == "1.11.0"


def test_markers_of_another_length_and_conflicts_in_the_ancestor(suite, text):
    line = '  "version": "1.0.0",\n'
    ancestor = f"{'<' * 11} a\n{line}{'=' * 11}\n{line}{'>' * 11} b\n{line.replace('1.0', '0.9')}"
    hunk = f"{'<' * 9} HEAD\n{line}{'|' * 9} base\n{ancestor}{'=' * 9}\n{line.replace('1.0', '1.4')}{'>' * 9} b\n"
    (suite.folder / "sealed.lock").write_text(text.replace(line, hunk), newline="\r\n")
    assert [each.version for each in read_parents(suite.folder)] == ["1.0.0", "1.4.0"]


def test_both_sides_of_any_merge_can_be_read(suite, tmp_path):
    generator, path = random.Random(3), suite.folder / "sealed.lock"
    base = path.read_bytes()
    (tmp_path / "base").write_bytes(base)
    suite.gate.clear()
    suite.near_misses.clear()
    for _ in range(25):
        sides = []
        for name in ("ours", "theirs"):
            path.write_bytes(base)
            branch = copy.deepcopy(suite)
            branch.cases = {id: {"input": id, "expected": id.upper()} for id in generator.sample("0abcdefgh", 6)}
            branch.gate["trials"] = len(name)
            sides.append(branch.seal(name, loosen=True))
            path.replace(tmp_path / name)
        style = generator.choice([[], ["--diff3"]])
        path.write_bytes(git(tmp_path, "merge-file", "-p", *style, "ours", "base", "theirs").stdout)
        assert [each.history for each in read_parents(suite.folder)] == [each.history for each in sides]


def test_sealing_again_leaves_the_lock_as_it_is_where_a_case_states_the_default_risk(project):
    cases = "- {id: a, input: 1, expected: '2', risk: medium}\n- {id: b, input: 2, expected: '4', risk: Medium}\n"
    suite = project.suite(files={"cases.yaml": cases}, near_misses=[{"case": "a", "answer": "3"}], seal=False)
    project.write({"suite/sealed.yaml": {"verifier": "exact", "near_misses": "near_misses.jsonl"}})
    (suite / "cases.jsonl").unlink()
    project.seal()
    first = (suite / "sealed.lock").read_text()
    project.seal()
    assert (suite / "sealed.lock").read_text() == first
    assert '"risk"' not in first
