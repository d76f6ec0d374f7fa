"""A suite that is edited and sealed in this process, with calibration's results given instead of measured."""

import json
from datetime import date

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.record import Check
from pytest_sealed_eval.seal.drift import drift
from pytest_sealed_eval.seal.lock import read_lock, read_parents, write_lock
from pytest_sealed_eval.seal.reseal import next_lock
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take

TODAY = date(2027, 1, 2)


class Sealable:
    def __init__(self, folder):
        self.folder = folder
        self.cases = {name: {"input": name, "expected": name.upper()} for name in "abcdef"}
        self.cases["a"] |= {"risk": "high", "tags": ["x"]}
        self.cases["b"] |= {"tags": ["x", "y"]}
        self.cases["c"] |= {"tags": ["y", "free"]}
        self.cases["e"] |= {"stance": "hold"}
        self.near_misses = [
            {"case": "a", "answer": "wrong", "fails": "check_one"},
            {"case": "a", "answer": "also wrong"},
            {"case": "b", "answer": "b", "verdict": "pass"},
        ]
        self.gate = {
            "floors": {"all": 0.5, "tag:x+act": 0.8},
            "protect": ["tag:y"],
            "trials": 3,
            "margins": {"tag:y": 0.2},
            "waive": {"f": {"reason": "broken", "until": "2027-03-01"}},
        }
        self.config = {
            "verifier": "verifier.py",
            "cases": ["cases.jsonl"],
            "near_misses": ["near_misses.jsonl"],
            "timeout": 60,
            "gate": self.gate,
            "calibration": {"accept": {"padded:answer": "harmless"}},
            "audit": {"agents": {"own": "own.py:agent"}, "accept": {"echo": "harmless"}},
        }
        self.files = {"verifier.py": "def check_one(answer): ...\n", "own.py": "def agent(input): ...\n"}
        self.checks = [Check("check_one"), Check("check_two"), Check("check_style", advisory=True)]
        self.generators = ["empty"]
        self.passes = {"echo": {"c"}, "never-act": set()}

    def write(self):
        self.folder.mkdir(exist_ok=True)
        rows = {"cases.jsonl": [{"id": name} | case for name, case in self.cases.items()]}
        rows["near_misses.jsonl"] = self.near_misses
        files = {name: "".join(json.dumps(row) + "\n" for row in each) for name, each in rows.items()}
        files["sealed.yaml"] = json.dumps(self.config, indent=1)
        for name, text in (files | self.files).items():
            if text is None:
                (self.folder / name).unlink(missing_ok=True)
            else:
                (self.folder / name).write_bytes(text.encode())

    def seal(self, reason="why", loosen=False):
        self.write()
        suite = load_suite(take(self.folder), sealed=False)
        cases = tuple(replace(case, stance=case.stance or "act") for case in suite.cases)
        passes = {name: frozenset(ids) for name, ids in self.passes.items()}
        found = {"cases": cases, "checks": self.checks, "generators": self.generators, "passes": passes}
        lock = next_lock(read_parents(self.folder), suite, **found, reason=reason, loosen=loosen, today=TODAY)
        write_lock(self.folder, lock)
        return lock

    def drift(self):
        self.write()
        snapshot = take(self.folder)
        edits = drift(read_lock(self.folder), snapshot, load_suite(snapshot, sealed=False), "s")
        return [str(each) for each in edits.problems]


@pytest.fixture(name="suite")
def sealed_suite(tmp_path):
    """Import it to get a `Sealable` that has been sealed once."""
    suite = Sealable(tmp_path / "suite")
    suite.seal()
    return suite
