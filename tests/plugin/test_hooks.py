"""What other plugins add through hooks."""

from support.manual import files_in
from support.project import doubles

ORACLE = """
    from pytest_sealed_eval import Attempt

    def pytest_sealed_degenerates():
        return {"oracle": lambda case: Attempt(answer=case.expected)}
"""


def test_hooks_add_agents_degenerates_probes_and_reporters_but_change_no_verdict(project):
    verifier = "def check_digits(case, answer):\n    return sorted(answer) == sorted(case.expected)"
    project.suite(doubles(21), verifier="verifier.py", files={"verifier.py": verifier})
    project.write(files_in("how-to/hooks.md") | {"oracle.py": ORACLE})
    result = project.pytest("--sealed-agent=times:2", "-p", "oracle")
    assert result.code == 0, result
    assert result.report["degenerates"]["forty-two"]["slices"]["all"] == 2
    assert result.report["degenerates"]["oracle"]["passes_gate"]
    assert "reversed" in [survivor["probe"] for survivor in result.report["calibration"]["survivors"]]
    assert "suite was released" in result.out
