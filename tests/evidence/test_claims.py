import re
import shlex
import shutil

import pytest

from support.in_process import in_process  # noqa: F401
from support.project import AGENT, LOGGING_AGENT, REPOSITORY, doubles

CASES = [case | {"tags": ["low" if n < 2 else "high"]} for n, case in enumerate(doubles(5))]
LOW = ["suite/sealed.yaml::c1", "suite/sealed.yaml::c2"]
MOODY = """
    import os

    def agent(input):
        return "no" if os.path.exists(os.path.join(os.getenv("MOODS", ""), f"wrong-{input}")) else str(2 * input)
"""


def claim(**premises):
    return {"says": "It doubles.", "premises": premises or {"low": {"slice": "tag:low"}}}


def suite(project, written=None, cases=CASES, files=None, **options):
    project.suite(cases, files={"claims.yaml": {"doubles": written or claim()}} | (files or {}), **options)


def premises(result):
    return dict(re.findall(r"^  (\S+)   .*\n(?:    says .*\n(?:     .*\n)*)?    (\S+) ", result.out, re.MULTILINE))


def stands(project, code, *arguments, **expected):
    result = project.sealed("claims", *arguments)
    assert (result.code, premises(result)) == (code, {k.replace("_", "-"): v for k, v in expected.items()}), result
    return result


def paste(project, result):
    """Run the printed command, and see that it makes the calls that were promised."""
    words = shlex.split(re.search(r"^next: pytest --sealed (.*)", result.out, re.MULTILINE)[1])
    ran = project.pytest(*words)
    promised = re.search(r"(\d+|no) agent call", result.out)[1]
    assert ran.report["trials"]["candidate"] == (0 if promised == "no" else int(promised)), ran
    return ran


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_life_of_the_refund_claim(project):
    shutil.copytree(REPOSITORY / "example_suite/refunds", project.root / "refunds")
    shutil.copy(REPOSITORY / "example_suite/refund_agents.py", project.root)
    timing = project.root / "refunds/late_commits.py"
    # While the provider never commits late, the fifth case is only a repeat of one of the four worlds.
    edit(timing, '"late": "after"', '"late": "before"')
    project.seal("refunds")
    assert project.pytest("refunds").code == 0
    others = {"reading_is_fresh": "retained", "retry_pays_once": "retained"}
    assert "SUPPORTED  one-retry" in stands(project, 0, **others, no_late_commit="retained").out
    stands(project, 12, "--if-changed=late_commits.py", **others, no_late_commit="open")

    edit(timing, '"late": "before"', '"late": "after"')
    project.seal("refunds")
    assert "late_commits.py changed" in stands(project, 12, **others, no_late_commit="open").out

    unrelated = project.pytest("refunds", "-k", "prompt")
    assert [all(case["candidate"]) for case in unrelated.report["cases"].values() if case["candidate"]] == [True] * 4
    result = stands(project, 12, **others, no_late_commit="open")
    assert result.out.rstrip().endswith("next: pytest --sealed refunds/sealed.yaml::late-commit")

    paste(project, result)
    result = stands(project, 10, **others, no_late_commit="withdrawn")
    assert "WITHDRAWN  one-retry" in result.out
    assert "2 retained, 0 re-established, 0 open, 1 withdrawn" in result.out


def test_only_a_real_run_of_the_whole_slice_by_this_agent_counts(project):
    suite(project)
    project.write({"other/agent.py": AGENT})
    project.write({"suite/README.md": "not sealed"})
    project.pytest("--sealed-draft")
    (project.root / "suite/README.md").unlink()
    project.pytest("--sealed-debug")
    other = project.pytest("--sealed-agent=other/agent.py:agent").report["run"]
    assert project.pytest(f"--sealed-agent=run:{other}").code == 0
    assert "not run yet" in stands(project, 12, low="open").out
    stands(project, 0, "--agent=./other/agent.py:agent", low="retained")

    project.pytest(LOW[0], "--sealed-agent=agent.py:agent")
    result = stands(project, 12, low="open")
    assert "1 case of 2 still to run: c2" in result.out
    assert paste(project, result).code == 12
    stands(project, 0, low="retained")


def test_an_invalid_run_does_not_count(project):
    suite(project, agent=AGENT + "\n    open('suite/stray.txt', 'w').close()\n", confine=False)
    assert project.pytest().code == 11
    (project.root / "suite/stray.txt").unlink()
    stands(project, 12, low="open")


def test_a_change_to_a_file_that_the_agent_reads_reopens_and_is_priced(project):
    agent = """
        def agent(input, trial):
            trial.usage(cost=input / 4)
            return str(int(open("factor.txt").read()) * input)
    """
    project.write({"factor.txt": "2"})
    suite(project, agent=agent)
    project.pytest()
    assert "2 agent calls, a cost of about $0.75" in stands(project, 12, "--if-changed=agent", low="open").out
    project.write({"factor.txt": "2\n"})
    paste(project, stands(project, 12, low="open"))
    stands(project, 0, low="re-established")


def test_a_failure_stands_whatever_passes_before_or_after_it(project, tmp_path_factory):
    project.env["MOODS"] = str(moods := tmp_path_factory.mktemp("moods"))
    suite(project, agent=MOODY)
    project.pytest()
    (moods / "wrong-2").touch()
    failed = project.pytest(LOW[1]).report["run"]
    (moods / "wrong-2").unlink()
    assert "50% at best, against a floor of 100%" in stands(project, 10, low="withdrawn").out
    assert project.pytest().code == 0
    assert f"c2 failed in run {failed}" in stands(project, 10, low="withdrawn").out


def test_a_change_to_the_grading_reopens_and_costs_no_call_to_close(project):
    suite(project, agent=LOGGING_AGENT)
    project.pytest()
    edit(project.root / "suite/sealed.yaml", '"floors"', '"protect": ["tag:low"], "floors"')
    project.seal()
    stands(project, 0, low="retained")
    edit(project.root / "suite/cases.jsonl", '"expected": "4"', '"expected": "5"')
    assert project.sealed("claims").code == 11
    project.seal("suite", "--loosen")
    paste(project, stands(project, 12, low="open"))
    stands(project, 10, low="withdrawn")
    assert len(project.lines("calls.log")) == 5


@pytest.mark.slow
def test_a_premise_is_spared_only_what_another_premise_owns(project):
    world = "import rules, shared, unnamed\nclass World:\n def __init__(self, f): pass\n def state(self): return 0"
    files = dict.fromkeys(("rules.py", "shared.py", "unnamed.py", "fixtures/one.txt"), "")
    files |= {
        "world.py": world,
        "verifier.py": "import shared\ndef check_it(case, answer): return answer == case.expected",
    }
    everything = ["rules.py", "shared.py", "verifier.py", "fixtures"]
    written = claim(a={"slice": "tag:low", "depends": ["world.py"]}, b={"slice": "tag:high", "depends": everything})
    cases = [CASES[0] | {"fixture": "fixtures/one.txt"}, *CASES[1:]]
    suite(project, written, cases, files, world="world.py:World", verifier="verifier.py", grade_answer=True)
    project.pytest()
    stands(project, 12, "--if-changed=suite/rules.py", a="retained", b="open")
    for name in ("shared.py", "verifier.py", "unnamed.py", "fixtures", "agent"):
        stands(project, 12, f"--if-changed={name}", a="open", b="open")
    result = project.sealed("claims", "--if-changed=rule.py")
    assert (result.code, "Did you mean 'rules.py'" in result.out) == (4, True)


def test_alternatives_expiry_and_a_premise_without_a_slice(project):
    either = claim(low={"slice": "tag:low"}, high={"slice": "tag:high"}, faith={"says": "Nobody checks."})
    claims = {
        "either": either | {"any_of": [["faith"], ["high"], ["low"]]},
        "old": claim(was={"slice": "tag:low"}) | {"until": "2020-01-01"},
        "hope": claim(faith={}, high={"slice": "tag:high"}),
    }
    suite(project, files={"claims.yaml": claims})
    result = stands(project, 12, low="open", high="open", faith="open", was="open")
    assert result.out.rstrip().endswith(shlex.join(LOW))
    paste(project, result)
    result = stands(project, 12, low="retained", high="open", faith="open", was="retained")
    assert re.findall(r"^([A-Z]+)  (\w+)", result.out, re.MULTILINE) == [
        ("SUPPORTED", "either"),
        ("EXPIRED", "old"),
        ("OPEN", "hope"),
    ]
    assert "next:" not in result.out


@pytest.mark.parametrize(
    ("name", "trials", "other", "selection"),
    [("all", "auto", "", "--sealed-budget"), ("tag:lots", 2, "", "-k lots"), ("tag:lots", 2, "pilots", "@.sealed")],
)
def test_the_command_works_for_large_slices_and_odd_ids(project, name, trials, other, selection):
    cases = [case | {"tags": other} for case in doubles(3)]
    cases += [{"id": f"a b[{n}]::é", "input": n, "expected": str(2 * n), "tags": "lots"} for n in range(30)]
    suite(project, claim(it={"slice": name}), cases, gate={"floors": {"all": 0.8}, "trials": trials})
    result = stands(project, 12, it="open")
    assert selection in result.out
    assert paste(project, result).report["trials"]["candidate"] in (33, 60)
    stands(project, 0, it="retained")


def test_an_agent_without_files_needs_an_expiry(project, monkeypatch):
    suite(project, files={"claims.yaml": {"a": claim(), "b": claim(dated={"slice": "all"}) | {"until": "2999-01-01"}}})
    project.write({"site-packages/installed.py": AGENT})
    assert project.pytest("--sealed-agent=installed:agent", env={"PYTHONPATH": "site-packages"}).code == 0
    monkeypatch.syspath_prepend(project.root / "site-packages")
    assert "needs `until`" in stands(project, 12, "--agent=installed:agent", low="open", dated="retained").out
    project.write({"site-packages/installed.py": MOODY})
    stands(project, 12, "--agent=installed:agent", low="open", dated="open")


def test_sealing_names_every_fault_in_the_claims(project):
    text = """
        doubles:
          says: It doubles.
          until: soon
          any_of: [[low, hihg]]
          premises:
            low: {slice: "tag:lwo", depends: [wrold.py]}
            high: {slice: everything}
    """
    suite(project, files={"claims.yaml": text}, seal=False)
    result = project.sealed("seal", "suite", "-m", "first")
    assert result.code == 11
    for expected in (
        "claims.yaml:3: `until` must be a date",
        "claims.yaml:4: the claim has no premise 'hihg'",
        "claims.yaml:6: the slice 'tag:lwo' has no case",
        "claims.yaml:6: the suite has no file or folder 'wrold.py'",
        "claims.yaml:7: 'everything' is not a slice",
        "claims.yaml:7: no set in `any_of` has the premise 'high'",
    ):
        assert expected in result.out


def test_no_claims_is_not_a_success(project):
    project.suite()
    assert project.sealed("claims").code == 4
