"""The chain: tampering, crashes, concurrent writers, and where the file is."""

import hashlib
import json
import multiprocessing
import os
import random
import sys
import time

import pytest

from pytest_sealed_eval.core.errors import Invalid, UsageError
from pytest_sealed_eval.evidence.predictions.ledger import Ledger
from pytest_sealed_eval.evidence.seal_usage import seal_usage
from pytest_sealed_eval.runs.header import AgentIdentity
from pytest_sealed_eval.runs.ledger.chain import append, read, record_decision
from pytest_sealed_eval.runs.ledger.location import find_ledger
from pytest_sealed_eval.runs.ledger.types import GateVerdict
from pytest_sealed_eval.runs.report import Report


def add(path, *names, reason=""):
    append(path, [GateVerdict(name, "released", reason=reason) for name in names])


def names(path):
    return [line.entry.suite for line in read(path)]


@pytest.fixture
def path(tmp_path):
    add(tmp_path / "ledger.jsonl", *"abcd")
    return tmp_path / "ledger.jsonl"


@pytest.fixture
def lines(path):
    return path.read_bytes().splitlines(keepends=True)


def test_the_chain_can_be_checked_without_this_package(path):
    add(path, "é\n", reason="x" * 50_000)
    add(path, "f")
    previous = "0" * 64
    for n, text in enumerate(path.read_bytes().splitlines(), 1):
        line = json.loads(text)
        assert (line["n"], line["previous"]) == (n, previous)
        previous = hashlib.sha256(text[: text.rindex(b',"hash"')]).hexdigest()
        assert line["hash"] == previous
    assert Ledger(path).verify() == (6, previous)


@pytest.mark.parametrize(
    ("order", "said"),
    [
        ([1, 2, 3], ":1: found entry 2 where entry 1 belongs"),
        ([0, 1, 3], ":3: found entry 4 where entry 3 belongs"),
        ([0, 2, 1, 3], ":2: found entry 3 where entry 2 belongs"),
        ([0, 1, 1, 2, 3], ":3: found entry 2 where entry 3 belongs"),
    ],
)
def test_removed_moved_and_repeated_entries_are_found(path, lines, order, said):
    path.write_bytes(b"".join(lines[n] for n in order))
    with pytest.raises(Invalid, match=said):
        Ledger(path).verify()


def test_every_changed_byte_is_found_on_its_line(path, lines):
    for number in (1, 3):
        for at in range(len(lines[number]) - 1):
            edited = bytearray(lines[number])
            edited[at] ^= 1
            path.write_bytes(b"".join([*lines[:number], edited, *lines[number + 1 :]]))
            with pytest.raises(Invalid) as found:
                names(path)
            assert [each.line for each in found.value.problems] == [number + 1]


def test_an_entry_that_was_rewritten_with_a_fitting_hash_is_found(path, lines):
    path.write_bytes(lines[0])
    add(path, "other")
    path.write_bytes(path.read_bytes() + lines[2])
    with pytest.raises(Invalid, match=":3: entry 3 does not hold the hash of the line before"):
        names(path)


def test_a_kept_hash_shows_that_the_end_was_cut_off(path, lines):
    _, kept = Ledger(path).verify()
    add(path, "e")
    assert Ledger(path).verify(kept.upper())[0] == 5
    path.write_bytes(b"".join(lines[:3]))
    for each in (kept, ""):
        with pytest.raises(Invalid, match="cut from the end"):
            Ledger(path).verify(each)
    path.unlink()
    with pytest.raises(Invalid, match="there is no ledger"):
        Ledger(path).verify()


def test_a_write_that_stopped_at_any_byte_loses_nothing_else(path, lines):
    for before in (0, 2):
        for torn in [*(lines[before][:at] for at in range(0, len(lines[before]) - 1, 7)), b"\0" * 9, b'{"for\0\0']:
            path.write_bytes(b"".join(lines[:before]) + torn)
            assert names(path) == list("ab"[:before])
            add(path, "z")
            assert names(path) == [*"ab"[:before], "z"]


@pytest.mark.parametrize(
    "saved", [bytes.rstrip, lambda data: data + b"\n \n", lambda data: data.replace(b"\n", b"\r\n")]
)
def test_what_an_editor_or_git_does_to_line_ends_is_harmless(path, saved):
    path.write_bytes(saved(path.read_bytes()))
    add(path, "e")
    assert names(path) == list("abcde")


@pytest.mark.parametrize("text", [b"my notes", b"my notes\n", b'{"format": 1, "suites": []}', b'{"format":1,"n":1}'])
def test_another_kind_of_file_is_left_alone(path, text):
    path.write_bytes(text)
    with pytest.raises(Invalid, match="nothing can be added"):
        add(path, "a")
    assert path.read_bytes() == text


def test_a_newer_format_asks_for_an_upgrade(path):
    path.write_bytes(path.read_bytes() + b'{"format":2,"whatever":1}\n')
    for use in (names, add):
        with pytest.raises(Invalid, match=r"format 2.*\n  Upgrade"):
            use(path)


def test_a_ledger_that_cannot_be_written_is_a_clear_error(path):
    with pytest.raises(Invalid, match="the ledger cannot be written"):
        add(path / "below-a-file", "a")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_a_clear_error_and_loses_nothing(project, path):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({path.stat().st_size + 50},) * 2)"
    command = f"{limit}; from pytest_sealed_eval.cli.main import main; raise SystemExit(main())"
    result = project.python("-B", "-c", command, "ledger", "predict", "c", "--due=1d", f"--ledger={path}")
    assert (result.code, "the ledger cannot be written" in result.out) == (11, True)
    add(path, "e")
    assert names(path) == list("abcde")


def write_until_killed(path, name, receipts):
    descriptor = os.open(receipts, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for n in range(10**6):
        add(path, f"{name}-{n}", reason="x" * 10 ** (n % 7))
        os.write(descriptor, f"{name}-{n}\n".encode())


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.extended
def test_eight_writers_of_which_some_are_killed_lose_no_acknowledged_entry(tmp_path):
    path, receipts, generator = tmp_path / "ledger.jsonl", tmp_path / "receipts", random.Random(4)
    receipts.touch()

    def start(name):
        process = multiprocessing.get_context("fork").Process(target=write_until_killed, args=(path, name, receipts))
        process.start()
        return process

    writers = [start(name) for name in range(8)]
    try:
        for name in range(8, 48):
            size, deadline = receipts.stat().st_size, time.monotonic() + 60
            while receipts.stat().st_size < size + 20 and time.monotonic() < deadline:
                time.sleep(generator.random() / 500)
            (victim := writers.pop(generator.randrange(8))).kill()
            victim.join()
            writers.append(start(name))
    finally:
        for each in writers:
            each.kill()
            each.join()
    add(path, "last")
    written, acknowledged = names(path), receipts.read_text().splitlines()
    assert len(acknowledged) > 100
    assert set(acknowledged) <= set(written)
    assert len(written) == len(set(written))


def test_seal_usage_counts_refusals_and_distinct_candidates_for_each_seal(tmp_path):
    path = tmp_path / ".sealed/ledger.jsonl"
    assert seal_usage(path) == []
    for digest, verdict, source in [
        ("old", "refused", "1"),
        ("new", "released", "1"),
        ("old", "refused", "2"),
        ("old", "released", "2"),
        ("old", "invalid", "3"),
        ("old", None, "4"),
    ]:
        agents = {"candidate": AgentIdentity("a.py:f", {"a.py": source}), "baseline": AgentIdentity("b.py:f")}
        record_decision(path, Report("s", "s", verdict, "1.0.0", digest), agents)
    assert len(names(path)) == 5
    assert [(each.digest, str(each)) for each in seal_usage(path)] == [
        ("old", "the gate said no in 2 of 3 decisions; 2 candidates tried against this seal"),
        ("new", "the gate said no in 0 of 1 decision; 1 candidate tried against this seal"),
    ]
    assert (path.parent / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pytest.ini": "[pytest]\nsealed_ledger = e/100%.jsonl"}, "e/100%.jsonl"),
        ({"pytest.ini": "", "tox.ini": "[pytest]\nsealed_ledger = no"}, ".sealed/ledger.jsonl"),
        ({"pytest.toml": "[pytest]\nsealed_ledger = 'l'", "pytest.ini": ""}, "l"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\nsealed_ledger = 'l'"}, "l"),
        ({"pyproject.toml": "[tool.pytest]\nsealed_ledger = 'l'", "a/pyproject.toml": ""}, "l"),
        ({"pyproject.toml": "", "tox.ini": "[tox]", "setup.cfg": "[tool:pytest]\nsealed_ledger = l"}, "l"),
        ({"tox.ini": "[pytest]\nsealed_ledger = no", "a/.pytest.ini": "[pytest]\nsealed_ledger = ../l"}, "l"),
        ({"pyproject.toml": ""}, ".sealed/ledger.jsonl"),
        ({"a/pytest.ini": "", ".sealed/x": ""}, "a/.sealed/ledger.jsonl"),
        ({"a/.sealed/x": ""}, "a/.sealed/ledger.jsonl"),
        ({}, "a/b/.sealed/ledger.jsonl"),
    ],
)
def test_the_ledger_is_found_through_the_configuration_of_pytest(project, files, expected):
    (project.root / "pytest.ini").unlink()
    project.write(files | {"a/b/x": ""})
    assert find_ledger(project.root / "a/b") == project.root / expected


@pytest.mark.parametrize(("setting", "said"), [("sealed_ledger = s/e/l", "inside a suite"), ("broken", "pytest.ini")])
def test_an_unusable_configuration_is_named(project, setting, said):
    project.write({"pytest.ini": f"[pytest]\n{setting}", "s/sealed.yaml": ""})
    with pytest.raises(UsageError, match=said):
        find_ledger(project.root)
