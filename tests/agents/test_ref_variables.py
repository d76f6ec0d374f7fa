"""Variables that a changed workflow sets for both arms."""

import pytest

from pytest_sealed_eval.agents.git.settings import changed_variables, switching_agent

KEY = "env:\n  OPENAI_API_KEY: ${{ secrets.KEY }}\n"


@pytest.mark.parametrize(
    ("today", "model", "doubted"),
    [
        (KEY, None, ["MODEL"]),
        (KEY + "  MODEL: ${{ vars.MODEL }}\n", "small", ["MODEL"]),
        (KEY + "  MODEL: ${{ vars.MODEL }}\n", "large", []),
        (KEY + "  MODEL: large # as before\n", "large", []),
    ],
)
def test_a_setting_that_is_dropped_or_now_computed_is_part_of_the_change(tmp_path, today, model, doubted):
    (tmp_path / "then.yml").write_text(KEY + "  MODEL: large\n")
    (tmp_path / "today.yml").write_text(today)
    in_effect = {("OPENAI_API_KEY", "made-up"), *([("MODEL", model)] if model else [])}
    found = changed_variables(tmp_path / "today.yml", tmp_path / "then.yml", in_effect, lambda name: True)
    assert list(found) == doubted


def test_a_dockerfile_sets_a_variable_without_an_equals_sign(tmp_path):
    (tmp_path / "then").write_text("FROM python\nENV MODEL large\n")
    (tmp_path / "today").write_text("FROM python\nENV MODEL small\n")
    assert set(changed_variables(tmp_path / "today", tmp_path / "then", {("MODEL", "small")}, bool)) == {"MODEL"}


@pytest.mark.parametrize(
    ("then", "today", "name"),
    [
        ("model: large", "model: small", "model"),
        ("source ci/large.env", "source ci/small.env", "MODEL"),
        ("cp .env.large .env", "cp .env.small .env", "MODEL"),
    ],
)
def test_a_variable_may_be_in_lower_case_or_come_from_another_file_than_before(project, then, today, name):
    project.write({file: f"MODEL={size}" for size in ("large", "small") for file in (f"ci/{size}.env", f".env.{size}")})
    project.write({".env": "MODEL=small", "jobs/then": then, "jobs/today": today})
    files = (project.root / "jobs/today", project.root / "jobs/then")
    assert set(changed_variables(*files, {(name, "small")}, name.__eq__)) == {name}


@pytest.mark.parametrize(
    ("then", "today", "flagged", "switched"),
    [
        ({"a.yml": "pytest --sealed --sealed-agent=a:f"}, {"b.yml": "pytest --sealed --sealed-agent=b:f"}, "b:f", True),
        ({}, {"pyproject.toml": "addopts = ['--sealed-agent=b:f']"}, "b:f", True),
        ({"a.sh": "'--sealed-agent=cmd:bot a'"}, {"a.sh": "'--sealed-agent=cmd:bot b'"}, "cmd:bot b", True),
        ({"a.sh": "A=a:f; --sealed-agent=$A"}, {"a.sh": "A=b:f; --sealed-agent=$A"}, "b:f", True),
        ({}, {"a.sh": "A=b:f; pytest --sealed --sealed-agent=$A"}, "b:f", False),
        (
            {"a.yml": "pytest --sealed --sealed-agent a:f"},
            {"b.yml": "pytest --sealed --sealed-agent=a:f"},
            "a:f",
            False,
        ),
    ],
)
def test_the_flag_for_the_agent_is_followed_across_files(project, then, today, flagged, switched):
    project.write(then, "then")
    project.write(today, "today")
    assert bool(switching_agent(project.root / "today", project.root / "then", then | today, flagged)) == switched
