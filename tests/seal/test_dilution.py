"""Edits that make failures count for less need --loosen, and growth does not."""

from support.project import doubles

GATE = {"floors": {"all": 0.8, "tag:hard": 0.5}, "trials": 1}


def test_shifting_weight_to_some_cases_loosens(project):
    cases = doubles(20)
    cases[0]["risk"] = "high"
    cases[1]["tags"] = ["hard"]
    project.suite(cases, gate=GATE)

    cases += [{"id": "new", "input": 50, "expected": "100", "risk": "high", "tags": ["hard"]}]
    project.suite(cases, gate=GATE)

    cases[2]["risk"] = "high"
    cases[3]["tags"] = ["hard"]
    cases[4]["expected"] = "what the agent says"
    cases += [cases[5] | {"id": "again"}]
    project.suite(cases, gate=GATE | {"weights": {"high": 100}}, seal=False)
    result = project.sealed("seal", "suite", "-m", "easier")
    assert result.code == 11, result
    for said in (
        "made medium risk weigh less beside high risk",
        "made the others weigh less by raising the risk of 1 case: c3",
        "diluted the floor of tag:hard by tagging 1 case: c4",
        "changed `expected` in 1 case: c5",
        "repeated an earlier case in 1 case: again",
    ):
        assert f"this loosens the suite: {said}" in result.out


def test_a_weight_that_was_raised_before_any_case_had_it_loosens_once_one_does(project):
    gate = {"floors": {"all": 0.8}, "weights": {"high": 100}}
    project.suite(doubles(20), gate=gate)
    project.suite([*doubles(20), {"id": "new", "input": 50, "expected": "100", "risk": "high"}], gate=gate, seal=False)
    result = project.sealed("seal", "suite", "-m", "easier")
    assert result.code == 11, result
    assert "added cases so heavy that the margin of all widens from 0.12 to 0.32" in result.out
