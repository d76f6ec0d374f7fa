"""`sealed init`."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from pytest_sealed_eval.cli.main import main
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take
from pytest_sealed_eval.suite.validation import read_document
from support.chat_server import says, server  # noqa: F401
from support.in_process import in_process  # noqa: F401


@pytest.fixture
def init(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def init(*arguments, code=0):
        assert main(["init", *arguments]) == code
        return "".join(capsys.readouterr())

    return init


def suite_in(project, folder="suite"):
    return load_suite(take(project.root / folder), sealed=False)


def everything_in(project):
    return {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}


# The tutorial's test runs the tools template.
@pytest.mark.parametrize(
    "template", ["answers", "interview", pytest.param("workspace", marks=pytest.mark.extended), "conversation"]
)
def test_a_template_seals_and_is_released_as_written(project, init, template):
    assert 'next: sealed seal evals/my-first -m "first version"' in init("evals/my-first", f"--template={template}")
    assert "Survivor" not in project.seal("evals/my-first").out
    assert project.pytest("evals/my-first").report["verdict"] == "released"
    if template == "workspace":
        # A workspace run is slow, so this one also serves to check that its trials can be kept.
        assert main(["add", "evals/my-first", "--case=slug", "--verdict=pass"]) == 0
        suite = suite_in(project, "evals/my-first")
        assert suite.near_misses[-1].attempt.files == suite.cases[0].reference.files


@pytest.mark.extended
def test_the_judge_template_is_released_by_a_sound_judge(project, init, server):  # noqa: F811
    def reply(request):
        system, user = (message["content"] for message in request["messages"])
        right = re.search("A correct reply is: (.*)", system)[1]
        answer = re.search(r"<answer[^>]*>\s*(.*?)\s*</answer", user, re.DOTALL)[1]
        return says(f"VERDICT: {'PASS' if answer == right or 'at no charge' in answer else 'FAIL'}")

    server.reply = reply
    assert "OPENAI_API_KEY" in init("suite", "--template=judge")
    project.seal("suite", "--concurrency=1")  # Each worker imports the SDK.
    assert project.pytest("suite", "--sealed-concurrency=1").report["verdict"] == "released"


@pytest.mark.parametrize("template", ["answers", "tools", "workspace", "judge", "interview", "conversation"])
def test_yaml_files_point_to_schemas_in_the_project_and_fit_them(project, init, template):
    init("suite", f"--template={template}")
    files = sorted((project.root / "suite").glob("*.yaml"))
    assert len(files) >= 2
    for file in files:
        pointer = re.match(r"# yaml-language-server: \$schema=(\.\./.*)\n", file.read_text())[1]
        schema = file.parent / pointer
        beside = [(each.name, Resource.from_contents(json.loads(each.read_text()))) for each in schema.parent.iterdir()]
        validator = Draft202012Validator(json.loads(schema.read_text()), registry=Registry().with_resources(beside))
        validator.validate(read_document(file.name, file.read_bytes()))


@pytest.mark.parametrize(
    ("name", "content", "verifier", "first"),
    [
        ("a.csv", 'Quiz\n\nPrompt;Correct_Answer;Notes\nCost?;"1,200";x\nAge?;7;', "number", ("Cost?", "1,200")),
        ("a.csv", "question,answer\nAgent?,007\nAge?,7", "exact", ("Agent?", "007")),
        ("a.jsonl", [{"question": "Sum?", "answer": "2+2=4\n#### 4"}], "number", ("Sum?", "2+2=4\n#### 4")),
        ("a.json", [{"input": "Q", "choices": [1], "target": "A"}], "choice", ({"input": "Q", "choices": [1]}, "A")),
        ("a.yaml", "cases:\n- {name: x, inputs: Q, expected_output: {a: 1}}", "json", ("Q", {"a": 1})),
        ("near_misses.yaml", "- {input: Q, expected: Paris}", "exact", ("Q", "Paris")),
    ],
)
def test_columns_and_a_verifier_are_proposed(project, init, name, content, verifier, first):
    project.write({name: content})
    init("suite", f"--from={name}")
    suite = suite_in(project)
    assert (suite.config.verifier, (suite.cases[0].input, suite.cases[0].expected)) == (verifier, first)
    assert [each.case for each in suite.near_misses] == [suite.cases[0].id]


def test_own_cases_are_not_released_until_an_agent_is_written(project, init):
    project.write({"suite/a.csv": "Frage,Antwort\nEins?,one\nZwei?,two\nDrei?,three"})
    assert "--input='frage'" in init("suite", "--from=suite/a.csv", code=4)
    assert "Call your agent from suite_agent.py" in init(
        "suite", "--from=suite/a.csv", "--input=Frage", "--expected=Antwort"
    )
    project.seal()
    assert project.pytest("suite").code == 10


@pytest.mark.parametrize(
    ("files", "arguments", "code", "message"),
    [
        ({"suite_agent.py": "mine"}, ["suite"], 4, "--agent=suite_agent.py:agent"),
        ({"suite/cases.yaml": "mine"}, ["suite"], 4, "would overwrite"),
        ({"suite/sealed.yaml": "mine"}, ["suite/inner"], 4, "suite is already a suite"),
        ({}, ["."], 4, "a folder of its own"),
        ({}, ["suite", "--from=a.csv"], 4, "a.csv: cannot be read"),
        ({}, ["suite", "--agent=bot.py:answer"], 4, "found no agent"),
        ({"a.csv": "input,expected\na,b\nc,"}, ["suite", "--from=a.csv"], 11, "a.csv:3: the case has no `expected`"),
        ({"a.csv": "input,expected\na,b"}, ["suite", "--from=a.csv", "--input=inpt"], 4, "Did you mean 'input'?"),
        ({"a.csv": "input,expected\na,b"}, ["suite", "--from=a.csv", "--template=tools"], 4, "cannot use"),
    ],
)
def test_a_refusal_writes_nothing(project, init, files, arguments, code, message):
    project.write(files)
    before = everything_in(project)
    assert message in init(*arguments, code=code)
    assert everything_in(project) == before


def test_other_tools_files_need_no_options(project, init, data):
    files = [file for file in sorted((data / "case-files").glob("*/*")) if file.suffix]
    for number, file in enumerate(files):
        init(f"suite{number}", f"--from={file}")
    assert [len(suite_in(project, f"suite{number}").cases) for number in range(4)] == [20, 1, 1, 100]
    # The last has evaluators, of which some must be ported before the suite can be read.
    imported = (project.root / "suite4/cases.yaml").read_text()
    assert (imported.count("\n- id: "), imported.count("port_or_delete")) == (10, 10)


def test_a_command_keeps_running_in_the_folder_where_it_was_named(project, init):
    project.write({"my bot.py": "", "rules.txt": ""})
    init("evals/a", "--agent=cmd:python 'my bot.py' --rules=rules.txt -v")
    assert suite_in(project, "evals/a").config.agent == "../../a_agent.yaml"
    assert project.lines("a_agent.yaml")[0].startswith("""command: "python 'my bot.py' --rules=rules.txt -v" """)
