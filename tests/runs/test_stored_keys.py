"""The keys of everything that is stored, against those that each release had."""

import json
from pathlib import Path

import pytest
from msgspec import NODEFAULT, inspect

from pytest_sealed_eval.core.record import Grade, Record
from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.llm.replies.entries import ReplyEntry
from pytest_sealed_eval.runs.header import Header
from pytest_sealed_eval.runs.ledger.types import LedgerLine
from pytest_sealed_eval.runs.recordings.types import CommitRecording
from pytest_sealed_eval.runs.report import Report
from pytest_sealed_eval.runs.store import InterruptedTrial
from pytest_sealed_eval.seal.retirement import Retirement
from pytest_sealed_eval.seal.types import Lock

STORED = {"lock": Lock, "ledger": LedgerLine, "run": Header, "trial": Record, "grade": Grade, "report": Report}
STORED |= {"outage": InterruptedTrial, "reply": ReplyEntry, "retirement": Retirement, "recording": CommitRecording}


def keys(kind, path):
    """Each key that is stored under `path`, with the value that it has when it is left out."""
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            name = f"{path}.{kind.tag}.{field.encode_name}" if kind.tag else f"{path}.{field.encode_name}"
            default = field.default if field.default_factory is NODEFAULT else field.default_factory()
            yield name, "required" if field.required else encode(default).decode()
            yield from keys(field.type, name)
    inner = [getattr(kind, name, None) for name in ("type", "item_type", "value_type")]
    for each in filter(None, [*inner, *getattr(kind, "types", ())]):
        yield from keys(each, path)


def stored_keys():
    return dict(pair for name, kind in STORED.items() for pair in keys(inspect.type_info(kind), name))


@pytest.mark.parametrize("folder", ["format1", "format2"])
def test_no_stored_key_is_renamed_or_gets_another_default_and_none_becomes_required(folder):
    """Readers skip keys that they do not know, so a renamed field would lose old data without an error."""
    then, now = json.loads((Path(__file__).parents[1] / folder / "keys.json").read_bytes()), stored_keys()
    assert {key: now.get(key) for key in then} == then
    parents = {key.rpartition(".")[0] for key in then}
    assert [key for key in now.keys() - then if now[key] == "required" and key.rpartition(".")[0] in parents] == []
