import random
import re
from collections import Counter
from itertools import combinations

import pytest

from support.faults import FAULTS, seed, shop
from support.in_process import InProcess, in_process  # noqa: F401
from support.project import AGENT, LOGGING_AGENT

EVERY_SWAP = ("nails", "--suite=suite", "--against=sound", "--baseline=baseline.py:agent")


def why(project, *arguments, **options):
    result = project.sealed("why", *arguments, **options)
    assert result.code in (0, 12), result
    cause = result.out.split()[0].lower()
    assert (result.code == 12) == (cause == "unresolved"), result
    return cause, " ".join(result.out.split())


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        pytest.param({"agent": "off-by-one"}, "agent", marks=pytest.mark.slow),
        ({"world": "reads-zero", "verifier": "wants-one-call"}, "joint"),
    ],
)
def test_a_seeded_fault_is_found(project, faults, expected):
    seed(project, **faults)
    assert why(project, *EVERY_SWAP)[0] == expected


@pytest.mark.slow
def test_no_seeded_fault_is_misattributed(tmp_path):
    singles = [{part: name} for part, names in FAULTS.items() for name in names]
    chance = random.Random(7)
    pairs = [{part: chance.choice(list(FAULTS[part])) for part in parts} for parts in list(combinations(FAULTS, 2)) * 4]
    tally = Counter()
    for number, faults in enumerate(singles + pairs):
        project = InProcess(tmp_path / str(number))
        seed(project, **faults)
        cause, _ = why(project, *EVERY_SWAP)
        truth = "joint" if len(faults) > 1 else next(iter(faults))
        outcome = "right" if cause == truth else "unresolved" if cause == "unresolved" else "wrong"
        if cause == "none" and project.pytest("suite").code == 0:
            outcome = "cancelled"  # The faults undo each other, so there is no failure to explain.
        tally[len(faults), outcome] += 1
        print(f"{outcome:10} {cause:10} {faults}")
    print(dict(tally))
    assert tally[1, "wrong"] == tally[2, "wrong"] == 0
    assert tally[1, "right"] >= 0.9 * len(singles)


@pytest.mark.slow
def test_a_noisy_agent_is_unresolved_until_there_are_enough_trials(project):
    seed(project, agent=("while missing > 0", "while missing > 0 and luck > 0.5"))
    cause, text = why(project, *EVERY_SWAP)
    assert (cause, "raise --trials" in text) == ("unresolved", True)
    assert why(project, *EVERY_SWAP, "--trials=40")[0] == "agent"


@pytest.mark.slow
def test_the_agent_is_not_blamed_while_another_suspect_is_untried(project):
    seed(project, world="reads-zero")
    project.write({"blind.py": "def agent(input, tools): tools.restock(item='nails', units=10)"})
    cause, text = why(project, "nails", "--suite=suite", "--baseline=blind.py:agent")
    assert (cause, "Add --against=git:REF" in text) == ("unresolved", True)
    assert why(project, "nails", "--suite=suite", "--against=suite")[0] == "unresolved"
    cause, text = why(project, "nails", "--suite=suite", "--baseline=blind.py:agent", "--against=sound")
    assert (cause, "either the agent or the world" in text) == ("unresolved", True)
    assert why(project, "nails", "--suite=suite", "--world=sound/world.py")[0] == "world"


@pytest.mark.slow
def test_an_older_verifier_with_a_blind_spot_does_not_clear_the_agent(project):
    shop(project, "old", verifier=("after == case.fixture | case.expected", "sum(after.values()) > 4"), seal=False)
    project.write({"old/near_misses.jsonl": [{"case": "nails", "answer": "Done."}]})
    project.write({"old/sealed.yaml": {"world": "world.py:Shop", "verifier": "verifier.py"}})
    shop(project, agent="off-by-one")
    cause, text = why(project, "nails", "--suite=suite", "--verifier=old")
    assert (cause, "leniency" in text) == ("unresolved", True)


def test_stored_trials_are_regraded_by_an_independent_verifier(project):
    project.suite(agent=LOGGING_AGENT.replace("str(2 * input)", "f'{2 * input}.0'"))
    assert project.pytest().code == 10
    project.write({"mine.py": "def check_value(case, answer): return answer in (case.expected, case.expected + '.0')"})
    for verifier in ("number", "mine.py"):
        cause, text = why(project, "c1", "--agent=run:last", f"--verifier={verifier}")
        assert (cause, "0 agent calls" in text) == ("verifier", True)
    assert len(project.lines("calls.log")) == 4


def test_it_asks_about_the_last_run_and_makes_the_calls_that_it_announced(project):
    project.suite(agent=AGENT)
    project.write({"new.py": LOGGING_AGENT.replace("2 * input", "'wrong'")})
    project.pytest("--sealed-agent=new.py:agent")
    (project.root / "imported.log").unlink()
    assert "8 agent calls (candidate new.py:agent)" in project.sealed("why", "c1", "--dry-run").out
    assert not (project.root / "imported.log").exists()
    assert why(project, "c1")[0] == "agent"
    assert len(project.lines("calls.log")) == 4 + 8
    assert why(project, "c1", "--agent=agent.py:agent")[0] == "none"


def test_a_regression_since_a_ref_with_the_same_suite_is_the_agents(project):
    project.suite()
    project.commit()
    project.write({"agent.py": "def agent(input): return 'never seen before'"})
    assert project.pytest("--sealed-agent=agent.py:typo").code == 4
    cause, text = why(project, "c2", "--baseline=git:HEAD")
    assert (cause, "only the agent has changed" in text) == ("agent", True)
    project.write({"suite/README.md": "another suite"})
    project.seal()
    assert why(project, "c2", "--baseline=git:HEAD")[0] == "unresolved"


def test_no_agent_is_imported_unless_every_version_can_be_trusted(project):
    project.suite(agent=LOGGING_AGENT)
    project.write({"blind.py": "def check_nothing(answer): pass"})
    result = project.sealed("why", "c1", "--verifier=blind.py")
    assert (result.code, "blind.py cannot be trusted" in result.out) == (11, True)
    for arguments in (["c9"], [], ["c1", "--against=nowhere"], ["c1", "--world=blind.py"]):
        assert project.sealed("why", *arguments).code == 4
    project.write({"suite/notes.txt": "an edit"})
    assert project.sealed("why", "c1").code == 11
    assert not (project.root / "imported.log").exists()


@pytest.mark.extended
def test_a_score_that_moved_with_the_suite(project):
    shop(project)
    project.commit()
    cause, text = why(project, "--against=git:HEAD")
    assert (cause, "9 agent calls" in text) == ("none", True)
    shop(project, world="hides-box-size")
    cause, text = why(project, "--against=git:HEAD")
    assert (cause, "18 agent calls" in text) == ("world", True)
    assert re.search(r"candidate today today 0/9 .* candidate git:HEAD today 9/9", text)
    assert why(project, "--against=git:HEAD", "--trials=1")[0] == "unresolved"


@pytest.mark.slow
@pytest.mark.parametrize(("world", "expected"), [(None, "verifier"), ("reads-zero", "joint")])
def test_a_score_that_moved_with_the_verifier(project, world, expected):
    seed(project, world=world, verifier="wants-one-call")
    assert why(project, "--suite=suite", "--against=sound")[0] == expected


def test_secrets_stay_out_of_the_table(project):
    project.suite(agent="import os\ndef agent(input): raise ValueError(os.environ['MY_TOKEN'])")
    _, text = why(project, "c1", env={"MY_TOKEN": "hunter2hunter2"})
    assert ("[$MY_TOKEN]" in text, "hunter2" in text) == (True, False)


def test_hiding_a_secret_changes_no_verdict(project):
    verifier = "def check_length(answer):\n    return len(answer) == 14"
    cases = [{"id": "c1", "input": 1, "expected": "x" * 14}]
    agent = "import os\ndef agent(input): return os.environ['MY_TOKEN']"
    options = {"verifier": "verifier.py", "audit": {"accept": dict.fromkeys(("constant", "list-all"), "one case")}}
    project.suite(cases, agent=agent, files={"verifier.py": verifier}, **options)
    assert why(project, "c1", env={"MY_TOKEN": "hunter2hunter2"})[0] == "none"
