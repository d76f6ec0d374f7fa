"""The folder that keeps replies between runs."""

import os
import shutil
import subprocess
import sys
import time
from random import Random

from pytest_sealed_eval.core.record import ModelCall
from pytest_sealed_eval.llm.calls.types import RawReply, StoredReply
from pytest_sealed_eval.llm.replies.entries import ReplyEntry, digest
from pytest_sealed_eval.llm.replies.store import ReplyStore
from support.project import wait_until

ROUND, OTHER_ROUND = digest("one"), digest("two")
DAY = 86_400

WRITER = """
import itertools, sys, time
from pathlib import Path
from pytest_sealed_eval.core.record import ModelCall
from pytest_sealed_eval.llm.calls.types import RawReply, StoredReply
from pytest_sealed_eval.llm.replies.entries import ReplyEntry, digest
from pytest_sealed_eval.llm.replies.store import ReplyStore

for number in itertools.count():
    store, name = ReplyStore(Path(sys.argv[1]), 7), digest(number) + ".reply"
    store.prune()
    reply = StoredReply(RawReply(200, [], name.encode() * 5000), ModelCall("chat"))
    store.add(sys.argv[2], name, ReplyEntry("asked", time.time(), 1, reply))
"""


def name(number):
    return f"{digest(number)}.reply"


def entry(text="Hello.", days_old=0, asked="small"):
    reply = StoredReply(RawReply(200, [], text.encode()), ModelCall("chat"))
    return ReplyEntry(asked, time.time() - days_old * DAY, 1, reply)


def bodies(store, round_key=ROUND):
    return {each: kept.reply.raw.body.decode() for each, kept in store.entries(round_key).items()}


def test_the_first_reply_to_a_request_stands(tmp_path):
    store = ReplyStore(tmp_path, 7)
    assert store.add(ROUND, name(1), ReplyEntry("small", time.time(), 5))
    assert store.add(ROUND, name(1), entry("first"))
    assert not store.add(ROUND, name(1), entry("second"))
    assert bodies(ReplyStore(tmp_path, 7)) == {name(1): "first"}


def test_a_damaged_or_misplaced_entry_is_absent_and_is_replaced(tmp_path):
    store, random = ReplyStore(tmp_path, 7), Random(0)
    store.add(ROUND, name(1), entry())
    (path,) = tmp_path.rglob("*.reply")
    shutil.copytree(path.parent, path.parent.with_name(OTHER_ROUND))
    assert store.entries(OTHER_ROUND) == {}
    whole = path.read_bytes()
    for position in range(len(whole)):
        flipped = bytes([whole[position] ^ 1 << random.randrange(8)])
        for damaged in (whole[:position], whole[:position] + flipped + whole[position + 1 :]):
            path.write_bytes(damaged)
            assert store.entries(ROUND) == {}
    assert store.add(ROUND, name(1), entry("anew"))
    assert bodies(store) == {name(1): "anew"}


def test_only_its_own_expired_files_are_pruned_and_only_they_are_ignored_by_git(tmp_path):
    store = ReplyStore(tmp_path, 30)
    for number, days_old in enumerate((8, 6, -1)):
        store.add(ROUND, name(number), entry(days_old=days_old))
    (own,) = tmp_path.iterdir()
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (own / OTHER_ROUND).symlink_to(elsewhere)
    foreign = [tmp_path / name(0), elsewhere / name(0), own / "notes.txt", own / ROUND / "mine.reply"]
    draft = own / ROUND / f".{name(5)}.123.sealed-tmp"
    for path in (*foreign, draft):
        path.write_text("old")
        os.utime(path, (0, 0))

    store = ReplyStore(tmp_path, 7)
    assert list(store.entries(ROUND)) == [name(1)]
    store.prune()
    assert all(path.exists() for path in foreign)
    assert not draft.exists()
    assert not (own / ROUND / name(0)).exists()
    assert list(store.entries(ROUND)) == [name(1)]
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path, text=True)
    assert sorted(status.splitlines()) == sorted([f"?? {name(0)}", "?? elsewhere/"])


def test_a_changed_model_expires_its_own_replies_in_every_round(tmp_path):
    store = ReplyStore(tmp_path, 7)
    for round_key in (ROUND, OTHER_ROUND):
        store.add(round_key, name(1), entry(days_old=1, asked="changed"))
        store.add(round_key, name(2), entry(days_old=1))
    store.expire({"changed"})
    assert list(store.entries(ROUND)) == list(store.entries(OTHER_ROUND)) == [name(2)]


def test_writers_that_are_killed_side_by_side_leave_only_whole_entries(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, ROUND]) for _ in range(3)]
    try:
        for turn, writer in enumerate(writers, 1):
            wait_until(lambda least=30 * turn: len(list(tmp_path.rglob("*.reply"))) >= least)
            assert writer.poll() is None
            writer.kill()
    finally:
        for writer in writers:
            writer.kill()
            writer.wait()
    kept = bodies(ReplyStore(tmp_path, 7))
    assert sorted(kept) == sorted(path.name for path in tmp_path.rglob("*.reply"))
    assert all(body == each * 5000 for each, body in kept.items())
