"""Snapshots and packed records give back the very bytes of a state, whatever is shared or left out on the way."""

import json
import math
import random
from datetime import date

import msgspec
import pytest

from pytest_sealed_eval.core.record import Record
from pytest_sealed_eval.core.secrets.hiding import Secrets
from pytest_sealed_eval.core.secrets.packed_records import RecordHider
from pytest_sealed_eval.core.states.folder import StateFolder
from pytest_sealed_eval.core.states.snapshots import StateSnapshot, take_snapshot
from pytest_sealed_eval.core.values import encode, plain
from pytest_sealed_eval.workers.graders.states import ReusedState

LOOKALIKES = [0, 0.0, -0.0, False, 1, 1.0, True, None, "", "1", 2**70, "é\n"]


def database():
    return {
        "orders": {f"o{n}": {"paid": 1, "items": [0, 1], "note": "n" * 200} for n in range(50)},
        "rows": [{"id": n % 7, "open": True, "note": "r" * 200} for n in range(40)],
        "log": [],
    }


def value(chance):
    leaf = chance.choice(LOOKALIKES)
    return chance.choice([leaf, leaf, [leaf], {"k": leaf}, [], {}])


def mutate(state, chance):
    """One edit in place, of a kind that `==` often overlooks."""
    part = state
    while inner := [each for each in (part.values() if isinstance(part, dict) else part) if type(each) in (dict, list)]:
        if chance.random() < (0.1 if part is state else 0.4):
            break
        part = chance.choice(inner)
    entries = list(part.items() if isinstance(part, dict) else enumerate(part))
    position = chance.randrange(len(entries) + 1)
    edit = chance.choice(["set", "set", "add", "remove", "move", "shuffle"]) if position < len(entries) else "add"
    if edit == "set":
        entries[position] = entries[position][0], value(chance)
    elif edit == "add":
        entries.insert(position, (f"k{chance.random()}", value(chance)))
    elif edit == "shuffle":
        chance.shuffle(entries)
    elif (taken := entries.pop(position)) and edit == "move":
        entries.insert(chance.randrange(len(entries) + 1), taken)
    part.clear()
    part.update(entries) if isinstance(part, dict) else part.extend(entry for _, entry in entries)


def sent(record):
    return msgspec.json.decode(encode(record), type=Record)


def test_checks_see_the_bytes_that_the_world_had(tmp_path):
    world, reader, packed_count = StateFolder(tmp_path), StateFolder(tmp_path), 0
    reused = ReusedState(reader)
    for seed in range(150):
        chance, state = random.Random(seed), database()
        if seed % 2:
            mutate(state, chance)
        first = latest = world.first_snapshot(state)
        before = json.dumps(state)
        for _ in range(chance.randrange(6)):
            mutate(state, chance)
            latest = take_snapshot(state, latest)
        packed = sent(world.pack(Record("c", before=first.value, after=latest.value)))
        record = reader.unpack(packed)
        assert (json.dumps(record.before), json.dumps(record.after)) == (before, json.dumps(state)), seed
        if packed.start:
            packed_count += 1
            given = reused.get(packed.start.digest, packed.start.splices + packed.end)
            assert json.dumps(given) == json.dumps(state), seed
            if seed % 3:
                mutate(given, chance)
            del given
    assert packed_count > 120


def test_a_snapshot_converts_and_refuses_what_a_plain_copy_does():
    earlier = take_snapshot(database() | {"x": None, "y": [1]}, StateSnapshot())
    for odd in [(1,), {1: 2}, date(2020, 1, 2), "\ud800"]:
        state = database() | {"x": None, "y": odd}
        snapshot = take_snapshot(state, earlier)
        assert snapshot.value == plain(state)
        assert snapshot.value["orders"] is earlier.value["orders"]
    # Each has the same bytes as the earlier state, to a lenient encoder.
    for refused in [{"x": math.nan, "y": [1]}, {"x": None, "y": {1}}]:
        with pytest.raises(ValueError, match="JSON"):
            take_snapshot(database() | refused, earlier)


def test_no_check_spoils_the_state_of_the_next(tmp_path):
    states = StateFolder(tmp_path)
    digest, reused = states.pack_start(database()).digest, ReusedState(states)
    first, second = (id(reused.get(digest, ())["rows"]) for _ in range(2))
    assert first == second
    reused.get(digest, ())["orders"]["o1"]["items"] = (0, 1)
    assert reused.get(digest, ()) == database()
    reused.get(digest, ())["orders"]["o1"]["paid"] = object()
    orders = reused.get(digest, ())["orders"]
    orders["o1"] = orders["o2"]
    del orders
    state = reused.get(digest, ())
    assert state["orders"]["o1"] is not state["orders"]["o2"]
    kept = state["rows"]
    del state
    state = reused.get(digest, ())
    kept.clear()
    assert state == database()


def test_starting_states_that_differ_a_little_share_a_file(tmp_path):
    for n in range(5):
        record = Record("c", before=database() | {"now": n}, after=database() | {"now": n + 1})
        assert len(encode(StateFolder(tmp_path).pack(record))) < 300
    assert len(list((tmp_path / "states").iterdir())) == 1


def test_a_starting_state_is_searched_for_secrets_once(tmp_path, monkeypatch):
    first, late = "Zq8vT2mXw91LpRk4", "Hn3cY7uBe52KdWs6"
    monkeypatch.setenv("SHOP_TOKEN", first)
    (tmp_path / "run").mkdir()
    source, target, secrets = StateFolder(tmp_path), StateFolder(tmp_path / "run"), Secrets()
    hider, searched, hide = RecordHider(secrets, source, target), [], secrets.hide
    monkeypatch.setattr(secrets, "hide", lambda record: searched.append(bool(record.before)) or hide(record))
    before = database() | {"token": first, "other": late}

    def stored(log):
        record = Record("c", before=before, after=before | {"log": log})
        [line] = hider.hide([encode(source.pack(record))])
        assert len(line) < 1000
        return target.unpack(msgspec.json.decode(line, type=Record)), record

    for hidden, record in [stored([n]) for n in range(5)]:
        assert hidden == hide(record)
        assert hidden.hidden == ("SHOP_TOKEN",)
    assert sum(searched) == 1
    for log in ([first], ["[$SHOP_TOKEN]"]):
        hidden, record = stored(log)
        assert hidden == hide(record)
    secrets.learn([("LATE_TOKEN", late)])
    assert stored([])[0].hidden == ("LATE_TOKEN", "SHOP_TOKEN")
    assert not any(first in file.read_text() for file in target.folder.iterdir())
