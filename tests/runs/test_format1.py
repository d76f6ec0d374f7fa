"""Locks, runs and ledgers of format 1, which every later release must open."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from pytest_sealed_eval import Ledger
from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.evidence.seal_usage import seal_usage
from pytest_sealed_eval.seal.lock import parse_lock
from support.in_process import in_process  # noqa: F401
from support.sealable import Sealable

FORMAT1 = Path(__file__).parents[1] / "format1"
RUN = json.loads((FORMAT1 / "run/run.json").read_bytes())["id"]


@pytest.fixture
def till(project):
    """The committed suite and its agents, with the committed refusal as the only stored run."""
    shutil.copytree(FORMAT1, project.root, dirs_exist_ok=True)
    shutil.copytree(FORMAT1 / "run", project.root / ".sealed/runs" / RUN)
    return project


def test_the_suite_is_intact_and_is_released_without_reusing_a_trial(till):
    assert "intact   till 1.0.0" in till.sealed("check", "till").out
    result = till.pytest("till")
    assert (result.code, result.report["trials"]) == (0, {"candidate": 3, "baseline": 0, "reused": 0}), result


@pytest.mark.parametrize("flag", ["--sealed-agent=run:run", "--sealed-resume=run"])
def test_the_run_is_graded_anew_with_no_agent_call(till, flag):
    result = till.pytest("till", flag)
    trials = result.report["trials"]
    assert (result.code, trials["candidate"], trials["baseline"]) == (10, 0, 0), result
    passed = {case: each["candidate"] for case, each in result.report["cases"].items()}
    assert passed == {"two": [True], "nine": [False], "zero": [False]}


@pytest.mark.parametrize("added", [False, True])
def test_the_run_is_shown_and_reported_even_with_keys_from_a_later_release(till, added):
    for path in (till.root / ".sealed/runs" / RUN).iterdir() if added else ():
        for key in (b'"format":', b'"case":', b'"passed":', b'"verdict":', b'"tool":'):
            path.write_bytes(path.read_bytes().replace(key, b'"added":[1],' + key))
    summary = till.sealed("show").out
    assert summary.startswith("REFUSED  till 1.0.0")
    assert "step 1 had usd=2, the baseline usd=9" in summary
    trial = till.sealed("show", "nine").out
    assert all(part in trial for part in ("pay(usd=2)", "+ paid[0]: 2", "wrong amount", "15 tokens"))
    assert till.sealed("report", "--json=a.json", "--html=a.html", "--markdown=a.md").code == 0
    (report,) = json.loads((till.root / "a.json").read_bytes())["suites"]
    flips = {"won": 0, "lost": 2, "better": 0, "worse": 2, "p": 0.5}
    assert report["slices"]["all"] == {"cases": 3, "candidate": 1, "baseline": 3} | flips
    assert "pay(usd=2)" in (till.root / "a.html").read_text("utf-8")
    assert till.sealed("claims", "till", "--agent=till_agents.py:stingy").code == 10


def test_a_lock_with_every_setting_opens_and_needs_no_new_seal(tmp_path):
    data = (FORMAT1 / "lock.json").read_bytes()
    (tmp_path / "sealed.lock").write_bytes(data)
    assert Sealable(tmp_path).seal() == parse_lock(data)


def test_a_lock_may_hold_keys_from_a_later_release():
    data = (FORMAT1 / "lock.json").read_bytes()
    later = json.loads(data) | {"added": [1]}
    later["cases"]["a"]["added"] = True
    del later["checksum"]
    later["checksum"] = sha256(json.dumps(later, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    assert parse_lock(json.dumps(later).encode()) == parse_lock(data)


def test_the_ledger_opens_and_may_hold_keys_from_a_later_release(tmp_path):
    ledger = Ledger(shutil.copy(FORMAT1 / "ledger.jsonl", tmp_path))
    number, last = ledger.verify()
    assert number == 3
    entry = {"kind": "decision", "suite": "refunds", "verdict": "released", "digest": "ab" * 32, "added": 1}
    body = encode({"format": 1, "n": 4, "at": "2027-02-01T00:00:00+00:00", "previous": last, "entry": entry})[:-1]
    with ledger.path.open("ab") as file:
        file.write(b'%s,"hash":"%s"}\n' % (body, sha256(body).hexdigest().encode()))
    assert [(each.name, each.held) for each in ledger.report()] == [("refund", 1)]
    assert seal_usage(ledger.path)[0].verdicts == {"refused": 1, "released": 1}
