"""A change that puts another agent in the place of the one that was gated."""

import json

import pytest

from support.project import doubles

WORSE = "def cheap(input): return str(2 * input) if input > 1 else ''\n"
BASELINE = "--sealed-baseline=git:main"


@pytest.fixture
def gated(project):
    project.suite(doubles(4), gate={"floors": {"all": 0.5}, "trials": 1})
    project.commit({".gitignore": "report.json\n__pycache__\n", "cheap.py": WORSE, "cheap.yaml": "python: cheap:cheap"})
    project.git("switch", "--create", "change")
    return project


def name_agent(project, spec, folder="suite"):
    settings = json.loads((project.root / folder / "sealed.yaml").read_text())
    project.write({"sealed.yaml": settings | {"agent": spec}}, folder)
    project.seal(folder)


def test_the_baseline_is_the_agent_that_the_suite_named_at_the_ref(gated):
    name_agent(gated, "../cheap.py:cheap")
    result = gated.pytest("suite", BASELINE)
    assert result.code == 10, result
    assert "compared with itself" not in result.out


@pytest.mark.extended
def test_that_holds_for_a_moved_suite_and_an_agent_that_is_gone(gated):
    (gated.root / "evals").mkdir()
    gated.git("mv", "suite", "evals/doubling")
    gated.git("mv", "agent.py", "bot.py")
    for spec, code in (("../../cheap.yaml", 10), ("../../bot.py:agent", 0)):
        name_agent(gated, spec, "evals/doubling")
        result = gated.pytest("evals", BASELINE)
        assert result.code == code, result


@pytest.mark.extended
def test_a_flag_is_not_switched_to_a_worse_agent_unseen(gated):
    plain, cheap = "pytest --sealed suite", "pytest --sealed suite --sealed-agent=cheap.py:cheap"
    for before, after, code in ((plain, cheap, 12), (cheap, plain, 0)):
        gated.commit({"ci.sh": before})
        gated.write({"ci.sh": after})
        result = gated.pytest(*after.split()[2:], "--sealed-baseline=git:HEAD")
        assert result.code == code, result
        assert ("The change edits ci.sh" in result.out) == bool(code)


@pytest.mark.extended
def test_a_setting_that_a_job_copies_from_a_changed_file_is_part_of_the_change(gated):
    agent = """
        import json, os

        def agent(input):
            json.load(open("bot.json"))
            return str(2 * input) if input > 1 or os.environ["DEPTH"] == "3" else ""
    """
    gated.commit({"agent.py": agent, "ci.sh": "export DEPTH=$(jq -r .depth bot.json)", "bot.json": {"depth": 3}})
    gated.write({"bot.json": {"depth": 1}})
    result = gated.pytest("suite", "--sealed-baseline=git:HEAD", env={"DEPTH": "1"})
    assert result.code == 12, result
    assert "The change edits bot.json, which may decide $DEPTH" in result.out


@pytest.mark.extended
def test_edits_to_an_agent_cannot_hide_behind_the_stub_that_it_replaces(gated):
    good = (gated.root / "agent.py").read_text()
    name_agent(gated, "../cheap.py:cheap")
    gated.commit()
    for spec, files, code in (
        ("../agent.py:agent", {"agent.py": WORSE.replace("cheap", "agent")}, 12),
        ("../agent.py:agent", {"agent.py": good, "README.md": "A real agent"}, 0),
        ("../agent.py:adapter", {"agent.py": f"{good}\nadapter = agent\n"}, 0),
        ("../bot.py:agent", {"bot.py": "from agent import agent"}, 0),
    ):
        gated.write(files)
        name_agent(gated, spec)
        result = gated.pytest("suite", "--sealed-baseline=git:HEAD")
        assert result.code == code, result
        assert any("also edits that agent's agent.py" in reason for reason in result.report["reasons"]) == bool(code)


@pytest.mark.extended
def test_the_files_of_a_renamed_suite_are_no_suspects(gated):
    gated.write({"agent.py": WORSE.replace("cheap", "agent")})
    gated.commit()
    gated.git("branch", "--force", "main")
    gated.git("mv", "suite", "doubling")
    result = gated.pytest("doubling", BASELINE)
    assert result.code == 0, result
