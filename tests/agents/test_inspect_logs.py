import sys
from importlib.util import find_spec

import pytest

from pytest_sealed_eval.agents.replay import read_replay
from pytest_sealed_eval.core.case import Call, Case
from pytest_sealed_eval.core.errors import UsageError
from support.project import Project

needs_inspect = pytest.mark.skipif(not find_spec("inspect_ai"), reason="needs the inspect extra")

LONG = "Let me think. " * 30
EVALUATION = f'''
    import shutil
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import tool

    @tool
    def double():
        async def execute(number: int):
            """Double a number.

            Args:
                number: The number.
            """
            if number == 3:
                raise RuntimeError("the tool broke")
            return 2 * number

        return execute

    def respond(messages, tools, choice, config):
        if messages[-1].role == "tool":
            output = ModelOutput.from_content("mockllm", {LONG!r} + messages[-1].text)
        else:
            output = ModelOutput.for_tool_call("mockllm", "double", {{"number": int(messages[-1].text)}})
        output.usage = ModelUsage(input_tokens=5, output_tokens=2, total_tokens=7)
        return output

    # With no ids Inspect numbers the samples 1 to 4, so sample 1 has the input 4.
    task = Task([Sample(str(n)) for n in (4, 3, 2, 1)], solver=[use_tools(double()), generate()], epochs=2)
    for format in ("eval", "json"):
        model = get_model("mockllm/model", custom_outputs=respond)
        (log,) = eval(task, model=model, log_format=format, fail_on_error=False, display="none")
        shutil.copy(log.location, f"log.{{format}}")
'''

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("inspect"))
    project.write({"evaluation.py": EVALUATION})
    result = project.python("evaluation.py", env={"XDG_DATA_HOME": str(project.root)})
    assert result.code == 0, result
    return project.root


@needs_inspect
@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_each_epoch_is_a_trial_of_the_case_with_its_input(logs, name):
    trials = read_replay(logs / name, [Case(str(n), n) for n in range(1, 5)])
    assert [each.case for each in trials] == list("12341234")
    assert trials[0].attempt.answer == f"{LONG}2"
    assert trials[0].attempt.steps == (Call("double", {"number": 1}),)
    assert (trials[0].usage.input_tokens, trials[0].usage.model) == (10, "mockllm/model")
    assert [each.case for each in trials if "the tool broke" in (each.error or "")] == ["3", "3"]


@needs_inspect
def test_ids_match_where_inputs_do_not_and_other_samples_are_errors(logs):
    cases = [Case(str(n), f"question {n}") for n in range(1, 5)]
    assert read_replay(logs / "log.eval", cases)[0].attempt.answer.endswith("8")
    with pytest.raises(UsageError, match="no case has the id of sample '4'"):
        read_replay(logs / "log.eval", cases[:3])


@needs_inspect
def test_a_damaged_log_is_refused(logs, tmp_path):
    (tmp_path / "cut.eval").write_bytes((logs / "log.eval").read_bytes()[:500])
    with pytest.raises(UsageError, match="Inspect cannot read it"):
        read_replay(tmp_path / "cut.eval", [])


@needs_inspect
def test_a_log_is_gated(project, logs):
    project.suite(verifier="number", gate={"trials": 2, "floors": {"all": 1}})
    result = project.pytest("suite", f"--sealed-agent=replay:{logs / 'log.eval'}")
    assert result.code == 10, result
    verdicts = {name: case["candidate"] for name, case in result.report["cases"].items()}
    assert verdicts == {"c1": [True] * 2, "c2": [True] * 2, "c3": [False] * 2, "c4": [True] * 2}


def test_without_the_extra_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    (tmp_path / "log.eval").touch()
    with pytest.raises(UsageError, match=r"pytest-sealed-eval\[inspect\]"):
        read_replay(tmp_path / "log.eval", [])
