import shutil

import pytest

from support.project import REPOSITORY


@pytest.mark.parametrize(
    ("agent", "code", "failed"),
    [
        ("look_then_act", 0, {"late-commit"}),
        ("retry", 10, {"committed-pays-repeats", "late-commit"}),
        pytest.param("stop", 10, {"lost-ignores-repeats", "lost-pays-repeats"}, marks=pytest.mark.slow),
    ],
)
def test_each_agent_fails_in_its_own_worlds(project, agent, code, failed):
    shutil.copytree(REPOSITORY / "example_suite/refunds", project.root / "refunds")
    shutil.copy(REPOSITORY / "example_suite/refund_agents.py", project.root)
    result = project.pytest("refunds", f"--sealed-agent=refund_agents.py:{agent}")
    assert result.code == code, result
    assert {name for name, case in result.report["cases"].items() if not all(case["candidate"])} == failed
    assert code or "commits late" in result.out
