"""Bumps, history and loosenings."""

import json

import pytest

from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.core.record import Check
from pytest_sealed_eval.seal.changes import next_version
from pytest_sealed_eval.seal.lock import read_lock
from pytest_sealed_eval.seal.types import SealedCase, SealedVersion
from support.sealable import Sealable, sealed_suite  # noqa: F401

VERSIONS = {"major": "2.0.0", "minor": "1.1.0", "patch": "1.0.1"}


def edit(suite, code):
    exec(code, vars(suite) | {"Check": Check})


def test_the_first_lock(tmp_path):
    lock = Sealable(tmp_path).seal("start")
    assert lock == read_lock(tmp_path)
    assert (lock.format, lock.version) == (1, "1.0.0")
    assert lock.history == (SealedVersion("1.0.0", lock.digest, "2027-01-02", "start"),)
    assert (lock.generators, lock.degenerates) == (("empty",), ("echo", "never-act"))
    line = lock.cases["c"]
    assert line == SealedCase(
        "act", ("echo",), tags=("free", "y"), faced=line.faced, graded=line.graded, expected=line.expected
    )
    assert lock.cases["a"].passes == ()


@pytest.mark.parametrize(
    ("code", "bump", "said"),
    [
        ("cases['c']['input'] = 'z'", "major", "changed what the agent is given in 1 case: c"),
        ("cases['g'] = {'input': 1, 'expected': 2}", "major", "added 1 case: g"),
        ("config['timeout'] = 30", "major", "changed the timeout from 60 to 30 seconds"),
        ("cases['c']['reference'] = {'answer': 'z'}", "minor", "changed `expected` or the reference of 1 case: c"),
        ("files['verifier.py'] += '# note'", "minor", "changed how trials are graded"),
        ("files['table.txt'] = 'the verifier may read this'", "minor", "added 1 file: table.txt"),
        ("near_misses.append({'case': 'd', 'answer': 1})", "minor", "changed the near misses of 1 case: d"),
        ("near_misses.append(near_misses[2] | {'answer': 1})", "minor", "changed the near misses of 1 case: b"),
        ("near_misses[1]['fails'] = 'check_two'", "minor", "changed the near misses of 1 case: a"),
        ("near_misses[2]['verdict'] = 'fail'", "minor", "changed the near misses of 1 case: b"),
        ("near_misses[1]['answer'] = cases['a']['reference'] = 1", "minor", "changed the near misses of 1 case: a"),
        ("near_misses[2]['answer'] = cases['b']['reference'] = 1", "minor", "changed the near misses of 1 case: b"),
        ("checks.append(Check('check_new'))", "minor", "changed the set of checks"),
        ("checks[2] = Check('check_style')", "minor", "changed the set of checks"),
        ("checks[0] = Check('check_one', judge='model')", "minor", "changed the set of checks"),
        ("cases['g'] = {'input': 'new', 'risk': 'high', 'tags': ['x']}", "major", "added 1 case: g"),
        ("cases['c']['tags'] = ['y']", "patch", "changed the tags of 1 case: c"),
        ("cases['d']['lineage'] = 'one'", "patch", "changed the lineage of 1 case: d"),
        ("cases['d'] |= {'stance': 'hold', 'input': 0}", "major", "changed the stance of 1 case: d"),
        ("cases['d'] |= {'stance': 'hold', 'reference': 0}", "minor", "changed the stance of 1 case: d"),
        ("cases['e']['stance'] = 'act'", "patch", "changed the stance of 1 case: e"),
        ("gate['floors']['all'] = 0.6", "patch", "changed gate.floors"),
        ("gate['floors']['act+tag:x'] = gate['floors'].pop('tag:x+act')", "patch", "changed gate.floors"),
        ("gate['floors'][gate['protect'].pop()] = 0.1", "patch", "changed gate.protect"),
        ("gate['floors']['act+tag:x'] = 0.1", "patch", "changed gate.floors"),
        ("gate['weights'] = {'low': 1, 'medium': 6, 'high': 18}", "patch", "changed gate.weights"),
        ("gate['weights'] = {'low': 2, 'medium': 6, 'high': 18}", "patch", "changed gate.weights"),
        ("gate['margins']['all'] = 0.1", "patch", "changed gate.margins"),
        ("gate['trials'] = 4", "patch", "changed gate.trials"),
        ("gate['waive']['f']['until'] = '2027-02-01'", "patch", "changed gate.waive"),
        ("gate['waive'].clear()", "patch", "changed gate.waive"),
        ("config['calibration']['sample'] = 300", "patch", "changed calibration.sample"),
        ("config['audit']['accept'].clear()", "patch", "changed audit.accept"),
        ("generators.append('newer')", "patch", "changed which probes and degenerate agents run"),
        ("passes['newer'] = set()", "patch", "changed which probes and degenerate agents run"),
        ("passes['never-act'] = {'d'}", "patch", "changed which degenerate agents pass 1 case: d"),
        ("files['README.md'] = 'About'", "patch", "added 1 file: README.md"),
        ("near_misses.reverse()", "patch", "changed 1 file: near_misses.jsonl"),
        ("cases['a'] = dict(reversed(cases.pop('a').items()))", "patch", "changed 1 file: cases.jsonl"),
    ],
)
def test_an_edit_that_does_not_loosen_gets_its_bump(suite, code, bump, said):
    edit(suite, code)
    lock = suite.seal("because")
    first, last = lock.history
    assert (first.version, lock.version, last.version) == ("1.0.0", VERSIONS[bump], VERSIONS[bump])
    assert (last.bump, last.reason, last.digest, last.loosened) == (bump, "because", lock.digest, ())
    assert said in last.changes
    assert read_lock(suite.folder) == lock


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("del cases['c']", "removed 1 case: c"),
        ("cases['c']['expected'] = 'z'", "changed `expected` in 1 case: c"),
        (
            "cases['c']['reference'] = 'z'; checks[0] = Check('check_one', ('reference',))",
            "changed what trials are compared with in 1 case: c",
        ),
        ("cases['g'] = cases['d']", "repeated an earlier case in 1 case: g"),
        ("cases['d']['risk'] = 'high'", "made the others weigh less by raising the risk of 1 case: d"),
        ("cases['d']['tags'] = ['x']", "diluted the floor of tag:x+act by tagging 1 case: d"),
        ("gate['weights'] = {'high': 20}", "made medium risk weigh less beside high risk"),
        ("cases['d']['risk'] = 'low'", "lowered the risk from medium to low in 1 case: d"),
        (
            "cases['a']['risk'] = 'medium'",
            "lowered the risk from high to medium in 1 case: a; took out of risk:high 1 case: a",
        ),
        ("cases['c']['tags'] = []", "took out of tag:y 1 case: c"),
        ("cases['d']['stance'] = 'hold'", "changed the stance to hold, so that doing nothing may pass, in 1 case: d"),
        ("cases['b'] |= {'stance': 'hold', 'input': 0}", "took out of tag:x+act 1 case: b"),
        ("del near_misses[1]", "removed or rewrote a near miss in 1 case: a"),
        ("del near_misses[2]", "removed or rewrote a near miss in 1 case: b"),
        ("near_misses[0]['answer'] = 'easy'", "removed or rewrote a near miss in 1 case: a"),
        ("del near_misses[1]; cases['a']['reference'] = 1", "removed or rewrote a near miss in 1 case: a"),
        ("del near_misses[2]; cases['b']['reference'] = 1", "removed or rewrote a near miss in 1 case: b"),
        (
            "near_misses[0]['answer'] = 'easy'; cases['a']['reference'] = 1; files['verifier.py'] += '# laxer'",
            "removed or rewrote a near miss in 1 case: a",
        ),
        ("near_misses[1]['verdict'] = 'pass'", "turned a near miss from fail to pass in 1 case: a"),
        ("del near_misses[0]['fails']", "no longer ties a near miss to the same check in 1 case: a"),
        ("gate['floors']['all'] = 0.49", "lowered the floor of all from 0.5 to 0.49"),
        ("del gate['floors']['all']", "removed the floor of all"),
        (
            "del gate['floors']['tag:x+act']",
            "removed the floor of tag:x+act; stopped comparing tag:x+act with the baseline",
        ),
        ("gate['protect'] = []; gate['margins'] = {}", "stopped comparing tag:y with the baseline"),
        ("gate['weights'] = {'high': 8}", "lowered the weight of high risk to 8"),
        ("gate['weights'] = {'medium': 4}", "made high risk weigh less beside medium risk"),
        ("gate['margins']['tag:y'] = 0.25", "widened the margin of tag:y from 0.2 to 0.25"),
        ("gate['margins'] = {}", "widened the margin of tag:y from 0.2 to 0.36"),
        ("gate['margins']['all'] = 0.4", "widened the margin of all from 0.24 to 0.4"),
        ("gate['waive']['e'] = gate['waive']['f']", "waived 1 case: e"),
        ("gate['waive']['f']['until'] = '2027-03-02'", "extended the waiver of 1 case: f"),
        ("gate['trials'] = 2", "cut the trials from 3 to 2"),
        ("gate['trials'] = 'auto'", "changed the trials from 3 to auto, which lets a drop within the margins pass"),
        ("config['timeout'] = 61", "raised the timeout from 60 to 61 seconds"),
        ("del checks[1]", "removed 1 check: check_two"),
        ("checks[1] = Check('check_two', advisory=True)", "made advisory 1 check: check_two"),
        ("config['calibration']['max_wrong'] = 0.1", "raised calibration.max_wrong from 0 to 0.1"),
        ("config['calibration']['sample'] = 299", "lowered calibration.sample from 300 to 299"),
        ("config['calibration']['accept']['negated:answer'] = 'fine'", "accepted 1 survivor: negated:answer"),
        ("config['audit']['accept']['refuse'] = 'fine'", "accepted 1 degenerate agent: refuse"),
        ("config['audit']['agents'] = {}", "removed 1 degenerate agent: own"),
    ],
)
def test_a_loosening_needs_the_flag_and_stays_in_the_history(suite, code, said):
    before = read_lock(suite.folder)
    edit(suite, code)
    with pytest.raises(Invalid, match="seal with --loosen") as refusal:
        suite.seal()
    assert [each.message for each in refusal.value.problems] == [
        f"this loosens the suite: {each}" for each in said.split("; ")
    ]
    assert read_lock(suite.folder) == before
    assert "; ".join(suite.seal(loosen=True).history[-1].loosened) == said


def test_giving_up_adaptive_trials_loosens(suite):
    suite.gate["trials"] = "auto"
    suite.seal(loosen=True)
    suite.gate["trials"] = 50
    assert suite.seal(loosen=True).history[-1].loosened == ("cut the trials from auto to 50",)


def test_a_judge_has_a_smaller_default_sample(suite):
    suite.checks[0] = Check("check_one", judge="model")
    suite.seal()
    suite.config["calibration"]["sample"] = 20
    suite.seal()
    del suite.config["calibration"]["sample"]
    assert suite.seal(loosen=True).history[-1].loosened == ("lowered calibration.sample from 20 to 5",)


def test_another_accepted_answer_loosens_a_preregistered_suite(tmp_path):
    suite = Sealable(tmp_path)
    suite.cases = {"a": {"input": 1, "expected": {"accept": ["yes"], "reject": ["no"]}}}
    suite.near_misses.clear()
    suite.gate.clear()
    suite.config["verifier"] = "preregistered"
    suite.seal()
    suite.cases["a"]["expected"]["reject"].append("never")
    suite.seal()
    suite.cases["a"]["expected"]["accept"].append("maybe")
    assert suite.seal(loosen=True).history[-1].loosened == ("accepted another answer in 1 case: a",)


def test_another_built_in_verifier_is_a_minor_bump(suite):
    suite.config["verifier"] = "exact"
    suite.seal()
    suite.config["verifier"] = "contains"
    assert suite.seal().version == "1.2.0"


def test_the_costliest_change_decides_and_comes_first(suite):
    edit(suite, "files['verifier.py'] += '#'; cases['d'] |= {'risk': 'high', 'input': 0}")
    assert suite.seal(loosen=True).history[-1].changes == (
        "changed what the agent is given in 1 case: d",
        "changed how trials are graded",
        "changed the risk of 1 case: d",
        "changed 2 files: cases.jsonl, verifier.py",
    )


def test_sealing_unchanged_bytes_changes_nothing(suite):
    path = suite.folder / "sealed.lock"
    before = path.read_bytes(), path.stat().st_ino
    suite.checks.reverse()
    suite.seal("again", loosen=True)
    assert (path.read_bytes(), path.stat().st_ino) == before


def test_a_bump_resets_what_follows_it():
    assert [next_version("9.19.3", bump) for bump in VERSIONS] == ["10.0.0", "9.20.0", "9.19.4"]


def test_the_order_and_repetition_of_rows_and_tags_do_not_reach_the_lock(suite):
    suite.near_misses += [{"case": "b", "answer": n, "verdict": "pass"} for n in range(9)]
    suite.near_misses += [{"case": "b", "answer": -n} for n in range(1, 9)]
    suite.cases["d"]["tags"] = list("hgfedcbaa")
    suite.passes = {"never-act": {"c"}, "echo": {"c"}}
    suite.generators = ["z", "a"]
    suite.checks += [Check(name, judge=name) for name in "hgfedcba"]
    suite.cases = dict(reversed(suite.cases.items()))
    before = suite.seal()
    line = before.cases["b"]
    for names in (before.cases, before.generators, before.judges, before.cases["c"].passes, line.accepts, line.rejects):
        assert list(names) == sorted(names)
    assert before.cases["d"].tags == tuple("abcdefgh")
    suite.near_misses *= 2
    assert suite.seal().history[-1].changes == ("changed 1 file: near_misses.jsonl",)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("del claims['it']", "removed 1 claim: it"),
        ("del it['premises']['y']", "in the claim it, removed 1 premise: y"),
        ("it['any_of'] = [['x'], ['y']]", "in the claim it, let another set of premises be enough"),
        ("del it['until']", "in the claim it, put off its expiry"),
        ("x['floor'] = 0.5", "in the claim it, lowered the floor of x from 1 to 0.5"),
        ("y['slice'] = 'tag:x'", "in the claim it, took out of y 1 case: c"),
        ("cases['c']['tags'] = ['y']; cases['d']['tags'] = ['free']", "in the claim it, took out of y 1 case: c"),
        ("x['depends'] = ['agent']", "in the claim it, made x depend on less"),
        ("y['depends'] = ['agent']", "in the claim it, made y depend on less"),
        ("it['premises']['z'] = {}; it['says'] = 'More'; x['slice'] = 'all'; del x['depends']", None),
    ],
)
def test_a_claim_that_is_easier_to_support_is_a_loosening(suite, code, said):
    x, y = {"slice": "tag:x", "depends": ["agent", "own.py"]}, {"slice": "tag:free"}
    it = {"says": "It holds.", "until": "2027-06-01", "premises": {"x": x, "y": y}}
    claims = {"it": it, "other": {"says": "So does this.", "premises": {"z": {}}}}
    suite.files["claims.yaml"] = json.dumps(claims)
    suite.seal()
    exec(code, {"claims": claims, "it": it, "x": x, "y": y, "cases": suite.cases})
    suite.files["claims.yaml"] = json.dumps(claims)
    last = suite.seal(loosen=True).history[-1]
    assert (last.bump, last.loosened) == ("patch", (said,) if said else ())
