"""An agent whose answers follow the order of a set must vary between trials, as it does between starts."""

import pytest

from pytest_sealed_eval.workers.forking.hash_order import uses_hash_order

RULES = """
TOPICS = {"a", "b"}

def matching(text):
    found = set(text) & TOPICS
    return found

def first(items, skipped=()):
    return [x for x in items if x not in skipped][0]
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("documents = list(set(found))[:3]", True),
        ("prompt = ', '.join({tool.name for tool in tools})", True),
        ("self.rules = set()\nfor rule in self.rules: pass", True),
        ("best = max(set(votes), key=votes.count)", True),
        ("first = (set(words) - STOP).pop()", True),
        ("for key in old.keys() & new: pass", True),
        ("model = MODELS[hash(input) % 2]", True),
        ("STOP = {'a', 'the'}\nwords = [word for word in text if word not in STOP]", False),
        ("documents = sorted(set(found))\nfor each in documents: len(set(each))", False),
        ("keys = set(found)\nfor key in table.keys(): pass", False),
        ("not python (", False),
    ],
)
def test_code_that_follows_the_order_of_a_set_is_recognised(tmp_path, source, expected):
    (tmp_path / "agent.py").write_text(source)
    assert uses_hash_order(tmp_path / "agent.py") is expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from rules import TOPICS\nprompt = ', '.join(TOPICS)", True),
        ("import rules\nfirst = list(rules.matching(text))[0]", True),
        ("from rules import matching\nhits = matching(text)\nfor hit in hits: pass", True),
        ("from rules import TOPICS as topics\nprompt = ', '.join(topics)", True),
        ("import rules\nrules.first({'a', 'b'})", True),
        ("import rules\nfound = set(words)\nrules.first(items=found)", True),
        ("import rules\nrules.first(['a'], {'b'})", False),
        ("import rules\nfirst = sorted(rules.matching(text))[0], text in rules.TOPICS", False),
        ("found = []\nfor each in found: pass", False),
    ],
)
def test_a_set_is_followed_into_and_out_of_another_module(tmp_path, source, expected):
    (tmp_path / "rules.py").write_text(RULES)
    (tmp_path / "agent.py").write_text(source)
    assert uses_hash_order(tmp_path / "agent.py", tmp_path / "rules.py") is expected


def test_such_an_agent_gets_another_order_in_each_trial(project):
    agent = """
        def agent(input, tools, trial):
            trial.note("".join(set("abcdefghijklmnop")))
            return str(2 * input)
    """
    project.env.pop("PYTHONHASHSEED", None)
    project.suite(agent=agent, gate={"floors": {"all": 1}, "trials": 2})
    result = project.pytest("suite")
    orders = {str(record["notes"]) for record in project.records(result.report["run"]) if record["case"] == "c1"}
    assert len(orders) == 2, result


@pytest.mark.extended
def test_forks_change_their_hash_seed_in_the_course_of_a_run(project):
    agent = """
        import os, time

        with open("imports.log", "a") as log:
            print(os.getpid(), file=log)

        def agent(input, tools, trial):
            trial.note([os.getppid(), "abc".__hash__()])  # As a library would, unseen in the agent's source.
            if str(os.getppid()) == open("imports.log").readline().strip():
                time.sleep(0.25)  # Only until the first template is replaced.
            return str(2 * input)
    """
    project.env.pop("PYTHONHASHSEED", None)
    project.suite(agent=agent, gate={"floors": {"all": 1}, "trials": 30})
    project.write({"imports.log": ""})  # Landlock lets no new file beside a suite be read.
    result = project.pytest("suite", "--sealed-concurrency=1")
    assert result.code == 0, result
    notes = [record["notes"][0] for record in project.records(result.report["run"]) if record["case"] == "c1"]
    assert len({order for _, order in notes}) > 1
    assert {str(parent) for parent, _ in notes} <= set(project.lines("imports.log"))
