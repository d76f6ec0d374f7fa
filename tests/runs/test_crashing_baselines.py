"""A baseline that crashes flatters any candidate."""

from support.project import doubles


def test_a_baseline_that_mostly_crashes_releases_nobody(project):
    project.suite(
        doubles(8), agent="def agent(input):\n    return str(2 * input) if input < 8 else ''", gate={"trials": 1}
    )
    project.write({"broken.py": "def agent(input):\n    return str(2 * input) if input > 6 else {}['CREDIT']"})
    result = project.pytest("--sealed-baseline=broken.py:agent")
    assert result.code == 12, result
    assert "did not finish 6 of 8 trials: it raised KeyError" in result.report["reasons"][0]


def test_a_baseline_that_always_crashes_releases_nobody_however_often_the_candidate_does(project):
    project.suite(
        agent="def agent(input):\n    return str(2 * input) if input > 1 else 1 / 0", gate={"floors": {"all": 0.74}}
    )
    project.write({"broken.py": "def agent(input):\n    raise KeyError('MODEL')"})
    result = project.pytest("--sealed-baseline=broken.py:agent")
    assert result.code == 12, result
    assert "KeyError" in result.report["reasons"][0]
