"""The simulated user, preregistered answers, and telling a broken case from a hard one."""

import shutil

import pytest
from hypothesis import given, settings, strategies

from pytest_sealed_eval import Interview
from pytest_sealed_eval.core.errors import Unavailable
from pytest_sealed_eval.core.record import Check, Failure, Grade
from pytest_sealed_eval.runs.summary.breakdown import split_by_checks
from support.chat_server import error, in_turn, says
from support.project import REPOSITORY

pytest_plugins = ["support.chat_server"]

SHEET = {
    "facts": {
        "shaking": {"says": "It shakes at start.", "keywords": ["vibrat", "shak"], "deciding": True},
        "oil_level": "The oil is full.",
        "age": {"says": 12, "keywords": "how old, years"},
    }
}


def operator(**attributes):
    return type("Operator", (Interview,), attributes)(SHEET)


def test_the_user_answers_from_the_sheet_and_the_state_says_what_got_through():
    user = operator()
    assert user.ask("What is the OIL  level?") == "The oil is full."
    assert user.ask("What is the soil level?") == "I don't know."
    assert user.state() == {
        "delivered": ["oil_level"],
        "missing": ["shaking"],
        "unscripted": ["What is the soil level?"],
    }
    assert [user.ask("Any vibration?"), user.ask("How old is it?")] == ["It shakes at start.", "12"]
    assert user.state()["missing"] == []


def test_one_question_full_of_keywords_gets_one_fact():
    assert operator().ask("vibration oil level years") == "It shakes at start."
    assert operator(facts_per_reply=2).ask("vibration oil level years") == "It shakes at start. The oil is full."


def test_options_are_hidden_unless_the_suite_shows_them():
    assert operator().ask("What is wrong?", ["It vibrates", "It leaks"]) == "I don't know."
    assert operator(sees_options=True).ask("What is wrong?", ["It vibrates", "It leaks"]) == "It shakes at start."


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(strategies.lists(strategies.text() | strategies.sampled_from(["shaky", "oil level?", "years", "(["])))
def test_every_reply_is_a_delivered_fact_or_an_unscripted_question(questions):
    user = operator()
    replies = [user.ask(question) for question in questions]
    state = user.state()
    assert set(replies) - {user.unknown} == {str(user.facts[name].says) for name in state["delivered"]}
    assert replies.count(user.unknown) == len(state["unscripted"])


@pytest.mark.parametrize(
    ("fixture", "message"),
    [
        (None, "`facts`"),
        ({"oil": "Full."}, "`facts`"),
        ({"facts": {"oil": {"says": "Full.", "decides": 1}}}, "decides"),
    ],
)
def test_a_bad_sheet_says_what_is_wrong(fixture, message):
    with pytest.raises(ValueError, match=message):
        Interview(fixture)


def test_a_model_only_chooses_the_fact(server):
    server.reply = in_turn(says("1"), says("NONE"))
    user = operator(model="small")
    assert user.ask("Is it steady?", ["It wobbles", "It is still"]) == "It shakes at start."
    assert user.ask("Who made it?") == "I don't know."
    assert user.state() == {"delivered": ["shaking"], "missing": [], "unscripted": ["Who made it?"]}
    assert "wobbles" not in str(server.requests)


@pytest.mark.parametrize("reply", [says("It was made in 2."), says("4"), says(""), error(401, "Incorrect API key")])
def test_a_model_that_strays_breaks_the_world_and_tells_the_agent_nothing(server, reply):
    server.reply = in_turn(reply)
    user = operator(model="small")
    assert user.ask("When was it made?") == "I don't know."
    with pytest.raises(RuntimeError, match="simulated user is broken"):
        user.state()


def test_a_model_that_is_away_is_an_outage(server):
    server.reply = in_turn(error(503, "Overloaded", headers={"Retry-After": "0"}))
    with pytest.raises(Unavailable):
        operator(model="small").ask("Is it steady?")


def findings(result):
    return {finding["kind"]: finding for finding in result.report["findings"]}


def test_a_broken_case_is_flagged_and_a_hard_one_is_not(project):
    expected = {"broken": ("belt", "motor"), "hard": ("valve", "pump")}
    cases = [{"id": id, "input": id, "expected": {"accept": [a], "reject": [r]}} for id, (a, r) in expected.items()]
    answers = {"broken": ["a loose pulley"] * 56 + ["belt"] * 5, "hard": ["pump"] * 54 + ["seal"] * 2 + ["valve"] * 5}
    project.suite(cases, [], verifier="preregistered", gate={"floors": {"all": 0.9}, "trials": 61})
    project.write({"old.jsonl": [{"case": id, "answer": answer} for id in answers for answer in answers[id]]})
    result = project.pytest("--sealed-agent=replay:old.jsonl")
    assert result.code == 10, result
    assert [sum(case["candidate"]) for case in result.report["cases"].values()] == [5, 5]
    found = findings(result)
    assert (found["broken-case"]["cases"], found["unanticipated"]["cases"]) == (["broken"], ["hard"])
    assert "56 of its 61" in result.out


def test_the_example_releases_an_agent_that_asks_and_explains_one_that_is_not_understood(project):
    shutil.copytree(REPOSITORY / "example_suite/interview", project.root / "interview")
    shutil.copy(REPOSITORY / "example_suite/interview_agents.py", project.root)
    released = project.pytest("interview")
    assert released.code == 0, released
    assert findings(released) == {}

    refused = project.pytest("interview", "--sealed-agent=interview_agents.py:talks_shop")
    assert refused.code == 10, refused
    found = findings(refused)
    for kind in ("broken-case", "undelivered-fact", "unscripted-questions"):
        assert found[kind]["cases"] == ["starved-inlet", "loose-flange"]
    assert "100% of 18 trials when the evidence arrived, 0% of 6 trials when" in found["evidence-split"]["message"]


def test_evidence_checks_split_the_rate_of_the_other_checks_case_by_case():
    checks = [Check("check_saw", axis="evidence"), Check("check_right"), Check("check_terse", advisory=True)]

    def failing(*names):
        return Grade(False, tuple(map(Failure, names)))

    grades = {
        "a": [Grade(True, (Failure("check_terse"),)), failing("check_saw"), Grade(False), Grade(False, error="crash")],
        "b": [failing("check_right")] * 3 + [failing("check_saw", "check_right")] * 3,
    }
    split = split_by_checks(checks, grades)
    assert str(split) == "50% of 4 trials when the evidence arrived, 50% of 4 trials when it did not"
    assert split_by_checks(checks[1:], grades) is None
