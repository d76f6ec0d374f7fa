"""`sealed init --from` on the files of promptfoo and pydantic-evals."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from pytest_sealed_eval.core.placeholders import fill
from pytest_sealed_eval.core.record import Record
from pytest_sealed_eval.grading.assertions.verifier import WithAssertions
from pytest_sealed_eval.grading.file_verifier import FileVerifier
from pytest_sealed_eval.grading.grade import grade
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.python.code import SealedCode
from pytest_sealed_eval.suite.snapshot import take
from support.in_process import in_process  # noqa: F401

KNOWN = yaml.safe_load(Path(__file__).with_name("promptfoo_verdicts.yaml").read_text("utf-8"))


def imported(project, files, *arguments):
    project.write(files)
    result = project.sealed("init", "suite", f"--from={next(iter(files))}", *arguments)
    assert result.code == 0, result
    return result.out


def written(project, name):
    return yaml.safe_load((project.root / name).read_text("utf-8"))


def reasons(rows):
    return [item["port_or_delete"]["why"] for row in rows for item in row.get("assert", ()) if "port_or_delete" in item]


@pytest.fixture
def verdicts(project, monkeypatch):
    """For each case of the suite, a 1 or a 0 for each answer."""
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def verdicts(answers):
        suite, own = load_suite(take(project.root / "suite"), sealed=False), None
        if suite.config.verifier:
            code = SealedCode(suite.folder, suite.code)
            own = FileVerifier(
                code.module("verifier.py"), "verifier.py", code.locate, has_world=False, grades_answer=True
            )
        verifier = WithAssertions(own, has_world=False)
        grades = [[grade(verifier, case, Record(case.id, answer=each)) for each in answers] for case in suite.cases]
        return ["".join("E" if each.error else str(int(each.passed)) for each in row) for row in grades]

    yield verdicts
    for name in [name for name in sys.modules if name.startswith("_sealed_suite")]:
        del sys.modules[name]


# From the fourth group on, each verdict starts node.
@pytest.mark.parametrize(
    "group", [pytest.param(each, marks=[pytest.mark.slow] * (at >= 3)) for at, each in enumerate(KNOWN["groups"])]
)
def test_verdicts_are_those_of_promptfoo(project, verdicts, group):
    tests = [{"vars": KNOWN["vars"], "assert": [assertion]} for _, assertion in group["verdicts"]]
    if "`node`" in imported(project, {"tests.json": tests}) and not shutil.which("node"):
        pytest.skip("needs node")
    found = [[ours, test["assert"][0]] for ours, test in zip(verdicts(group["outputs"]), tests, strict=True)]
    assert [each for each in found if each not in group["verdicts"]] == []


@pytest.mark.extended
def test_verdicts_are_those_of_pydantic_evals(project, verdicts):
    evals = pytest.importorskip("pydantic_evals")
    answers = [
        "Paris",
        " paris",
        "4",
        4,
        4.0,
        True,
        1,
        None,
        "",
        [4, "Paris"],
        {"a": 1, "b": [2]},
        '{"a": 1}',
        {"a": 1},
    ]
    values = ["Paris", "a", 4, "4", 1, {"a": 1}, {"b": [2]}, [4, "Paris"]]
    options = [{}, {"case_sensitive": False}, {"as_strings": True, "case_sensitive": False}]
    evaluators = [{"Equals": {"value": value}} for value in values] + [{"Equals": "4"}, {"Contains": "ari"}]
    evaluators += [{"Contains": {"value": value, **each}} for value in values for each in options]
    evaluators += [{"IsInstance": name} for name in ("str", "int", "float", "bool", "list", "dict", "NoneType")]
    cases = [{"evaluators": [each]} for each in evaluators]
    cases += [{"expected_output": value, "evaluators": ["EqualsExpected"]} for value in values]
    dataset = {"name": "all", "cases": [{"inputs": number, **case} for number, case in enumerate(cases)]}
    imported(project, {"dataset.json": dataset})

    def theirs(case, answer):
        context = evals.evaluators.EvaluatorContext(
            name=None, inputs=case.inputs, metadata=None, expected_output=case.expected_output, output=answer,
            duration=0, _span_tree=None, attributes={}, metrics={},
        )  # fmt: skip
        result = case.evaluators[0].evaluate(context)
        return str(int(getattr(result, "value", result)))

    real = evals.Dataset[object, object, object].from_dict(dataset)
    assert verdicts(answers) == ["".join(theirs(case, answer) for answer in answers) for case in real.cases]


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_javascript_file_is_run_on_the_transformed_answer(project, verdicts):
    assertion = {"type": "javascript", "value": "file://short.js:short", "transform": "output.trim()"}
    imported(
        project, {"tests.json": [{"assert": [assertion]}], "short.js": "exports.short = (text) => text.length < 3"}
    )
    assert verdicts(["  ab  ", "abc"]) == ["10"]


def test_a_sheet_keeps_its_assertions_and_the_letter_case_of_its_columns(project, verdicts):
    sheet = 'Text,__expected,__expected2\nHello,icontains:bonjour,"not-contains-any: a, b"\nYes,Oui,\nNote,note: x,\n'
    imported(project, {"tests.csv": sheet})
    assert written(project, "suite/cases.yaml")[0]["input"] == {"Text": "Hello"}
    assert verdicts(["BONJOUR !", "icontains:bonjour", "Oui", "oui", "note: x"]) == ["10000", "00100", "00001"]


def test_an_evaluator_with_no_equal_is_named_and_stops_sealing(project):
    case = {"name": "one", "inputs": "Hi", "expected_output": "Salut", "evaluators": [{"IsInstance": "Reply"}]}
    judge = {"LLMJudge": {"rubric": "Says {it}.", "model": "openai:gpt-4o", "include_expected_output": True}}
    dataset = {"cases": [case], "evaluators": ["Concise", {"MaxDuration": 2}, judge]}
    out = imported(project, {"dataset.json": dataset})
    assert "Concise has no equivalent" in out
    assert "IsInstance names a class" in out
    assert written(project, "suite/sealed.yaml")["assert"][1:] == [
        {"max-seconds": 2},
        {"rubric": "Says \\{it}.\n\nThe expected output is:\nSalut", "model": "gpt-4o"},
    ]
    refusal = project.sealed("seal", "suite", "-m", "too soon")
    assert refusal.code == 11
    assert "port_or_delete" in refusal.out
    as_columns = project.sealed("init", "other", "--from=dataset.json", "--expected=expected_output")
    assert (as_columns.code, "would be lost" in as_columns.out) == (4, True)


def test_defaults_references_files_lists_and_scenarios_are_followed(project):
    config = {
        "assertionTemplates": {"short": {"type": "latency", "threshold": 1500}},
        "defaultTest": {"vars": {"tone": "dry"}, "assert": [{"$ref": "#/assertionTemplates/short"}]},
        "tests": ["file://more/*.yaml"],
        "scenarios": [
            {"config": [{"vars": {"to": "de"}}], "tests": [{"assert": [{"type": "similar", "value": "{{to}}"}]}]}
        ],
    }
    test = {
        "vars": {"to": ["fr", "it"], "text": "file://text.txt"},
        "assert": [{"type": "equals", "value": "file://text.txt"}],
    }
    imported(project, {"config.json": config, "more/a.yaml": [test], "text.txt": "Hi\n"})
    cases = load_suite(take(project.root / "suite"), sealed=False).cases
    assert [(case.input, [each.value for each in case.assertions]) for case in cases] == [
        ({"tone": "dry", "to": "fr", "text": "Hi"}, [1.5, "Hi"]),
        ({"tone": "dry", "to": "it", "text": "Hi"}, [1.5, "Hi"]),
        ({"tone": "dry", "to": "de"}, [1.5, "de"]),
    ]


def test_what_would_change_its_meaning_is_left_over_and_no_code_or_key_is_touched(project):
    plain, grader = {"type": "contains", "value": "a"}, {"id": "other:model", "config": {"apiKey": "hush"}}
    left = {
        "`threshold` lets": {"threshold": 0.5, "assert": [plain]},
        "of an assert-set": {"assert": [{"type": "assert-set", "threshold": 0.5, "assert": [plain]}]},
        "weight 0": {"assert": [plain | {"weight": 0}]},
        "more than name a variable": {"assert": [plain | {"value": "{{ env.HOME }}"}]},
        "`transform`": {"options": {"transform": "output.trim()"}, "assert": [{"type": "is-json"}]},
        "not simply the opposite": {"assert": [{"type": "not-is-json", "value": {"type": "object"}}]},
        "cannot be used": {"assert": [{"type": "regex", "value": "("}]},
        "`$ref`": {"assert": [{"$ref": "#/nowhere"}]},
        "`prompt` from its context": {"assert": [{"type": "python", "value": "context['prompt'] in output"}]},
        "other:model": {"assert": [{"type": "llm-rubric", "value": "Kind.", "provider": grader}]},
        "does not run": {"vars": {"a": "file://code.py"}, "assert": [plain]},
        "`prefix`": {"options": {"prefix": "Be brief."}, "assert": [plain]},
    }
    runs_later = {"assert": [{"type": "python", "value": "file://code.py"}]}
    config = {"tests": [*left.values(), runs_later, "file://code.py:tests", "file://gone.csv"]}
    out = imported(project, {"config.json": config, "code.py": "open('ran', 'w')"})
    found = reasons(written(project, "suite/cases.yaml"))
    assert [part in why and why in out for part, why in zip(left, found, strict=True)] == [True] * len(left)
    assert len(reasons([written(project, "suite/sealed.yaml")])) == 2
    assert not (project.root / "ran").exists()
    assert "hush" not in out + json.dumps(written(project, "suite/cases.yaml"))


def test_each_prompt_and_provider_becomes_an_agent_that_sends_the_same_text(project):
    chat = [{"role": "system", "content": "Be {brief}."}, {"role": "user", "content": "{{ n }}"}]
    config = {
        "prompts": ["Is ${{n}} {much}?", "file://chat.json", "{% if n %}x{% endif %}{{n}}"],
        "providers": [{"id": "openai:chat:gpt-4o", "config": {"temperature": 1}}, "python:mine.py"],
        "tests": [{"vars": {"n": 5}, "assert": [{"type": "contains", "value": "no"}]}],
    }
    out = imported(project, {"config.json": config, "chat.json": chat})
    first, second = (written(project, path.name) for path in sorted(project.root.glob("suite_agent*")))
    assert (first["model"], first["settings"]) == ("gpt-4o", {"temperature": 1, "max_tokens": 1024})
    assert fill(first["prompt"], {"input": {"n": 5}}) == "Is $5 {much}?"
    assert (second["system"], second["prompt"]) == ("Be {brief}.", "{{input.n}}")
    assert written(project, "suite/sealed.yaml")["agent"] == "../suite_agent_1.yaml"
    assert "python:mine.py" in out
    assert "more than name a variable" in out


def test_an_import_seals_once_it_has_a_near_miss(project):
    sheet = "n,__expected\n1,python: output == 'one'\n2,icontains:TWO\n"
    assert "near_misses.yaml" in imported(project, {"tests.csv": sheet})
    assert project.sealed("seal", "suite", "-m", "too soon").code == 11
    project.write({"suite/near_misses.yaml": [{"case": "test-1", "answer": "One"}, {"case": "test-2", "answer": "2"}]})
    project.seal()
