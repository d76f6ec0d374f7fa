"""Variables that a changed workflow sets for both arms."""

import pytest

from pytest_sealed_eval.agents.git.settings import changed_variables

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
