"""A score must tell the reference from what is wrong, and degenerate agents are held to it."""

from support.calibrated import answers, audit, seal, told, wrong

CLOSE = """
from pytest_sealed_eval import score

@score
def close(case, answer):
    return 1 / (1 + abs(int(answer) - int(case.expected))) if str(answer).isdigit() else 0
"""
FLOOR = {"scores": {"close": {"floors": {"all": 0.9}}}}


def test_a_near_miss_must_score_under_the_reference_and_fail_a_check_unless_it_names_one_of_them(project):
    verifier = CLOSE + "\ndef check_short(answer):\n    return len(str(answer)) < 3\n"
    near_misses = [
        {"name": "both", "answer": "100"},
        {"name": "only the score", "answer": "3"},
        {"name": "only the check", "answer": "002"},
        {"name": "meant for the score", "answer": "4", "fails": "close"},
        {"name": "meant for the check", "answer": "0002", "fails": "check_short"},
        {"name": "not caught by its score", "answer": "00002", "fails": "close"},
    ]
    report = audit(answers(project, verifier, near_misses=[{"case": "c1"} | each for each in near_misses], gate=FLOOR))
    assert [name for _, name, _ in wrong(report)] == ["only the score", "only the check", "not caught by its score"]
    assert "close gives it 1, and the reference 1" in told(report)


def test_degenerate_agents_are_scored_and_a_floor_on_the_pass_rate_does_not_stop_them(project):
    report = audit(answers(project, CLOSE, gate={"floors": {"all": 1}}))
    assert "the gate would release an agent that does not do the task: constant (close 0.419)" in told(report)
    assert "never-act (close 0)" in told(report)
    assert report.degenerates["echo"].scores["close"] == 77 / 240  # the mean of 1/2, 1/3, 1/4 and 1/5
    lock = seal(answers(project, CLOSE, gate=FLOOR))
    assert (lock.scores, lock.checks) == ({"close": (0, 1)}, {})
    assert lock.cases["c1"].scores["echo"] == {"close": 0.5}


def test_claims_need_a_check_since_without_one_every_trial_passes(project):
    claims = {"good": {"says": "It is good.", "premises": {"all": {"slice": "all"}}}}
    report = audit(answers(project, CLOSE, gate=FLOOR, files={"claims.yaml": claims}))
    assert "claims rest on pass rates" in told(report)
