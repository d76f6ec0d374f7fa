"""A suite that a git baseline has cannot vanish unnoticed."""

import shutil

import pytest

from support.project import CASES

BASELINE = "--sealed-baseline=git:main"


def write_suite(project, name, cases=CASES):
    folder = project.suite(cases, folder=f"evals/{name}", seal=False)
    config = folder / "sealed.yaml"
    config.write_text(config.read_text().replace("../agent.py", "../../agent.py"))
    project.seal(f"evals/{name}", "--loosen")


@pytest.fixture
def evals(project):
    """Two suites with the same history, as when one began as a copy of the other."""
    write_suite(project, "hard")
    shutil.copytree(project.root / "evals/hard", project.root / "evals/easy")
    project.commit()
    return project.root / "evals"


def verdicts(result):
    return result.code, {suite["name"]: suite["verdict"] for suite in result.suites}


def test_a_deleted_suite_makes_the_run_invalid_until_it_is_retired(project, evals):
    shutil.rmtree(evals / "hard")
    result = project.pytest("evals", BASELINE, "--junitxml=junit.xml")
    assert verdicts(result) == (11, {"easy": "released", "hard": "invalid"}), result
    assert 'failures="1"' in (project.root / "junit.xml").read_text()
    assert "sealed retire evals/hard" in result.out

    assert project.sealed("retire", "evals/hard", "-m", "The feature is gone").code == 0
    result = project.pytest("evals/easy", "evals/hard", BASELINE)
    assert verdicts(result) == (0, {"easy": "released"}), result
    assert "evals/hard was retired since git:main: The feature is gone" in result.out


@pytest.mark.parametrize("options", [(), ("-p", "xdist", "-n1")])
def test_the_only_suite_is_missed_when_its_folder_is_named(project, evals, options):
    shutil.rmtree(evals / "hard")
    result = project.pytest("evals/hard", BASELINE, *options)
    assert verdicts(result) == (11, {"hard": "invalid"}), result


def test_an_old_retirement_does_not_cover_a_later_suite_that_testpaths_names(project):
    project.write({"pytest.ini": "[pytest]\ntestpaths = evals/easy evals/hard\n"})
    project.write({"evals/hard.retired": {"reason": "Long ago", "date": "2020-01-01"}})
    write_suite(project, "hard")
    shutil.copytree(project.root / "evals/hard", project.root / "evals/easy")
    project.commit()
    shutil.rmtree(project.root / "evals/hard")
    result = project.pytest(BASELINE)
    assert verdicts(result) == (11, {"easy": "released", "hard": "invalid"}), result


def test_a_renamed_suite_is_followed_by_its_history(project, evals):
    (evals / "hard").rename(evals / "renamed")
    write_suite(project, "renamed", CASES[:3])
    shutil.rmtree(evals / "easy")
    write_suite(project, "from_scratch", CASES[:2])
    result = project.pytest("evals", BASELINE)
    assert result.code == 11, result
    assert sorted(verdicts(result)[1].values()) == ["invalid", "released", "released"]
    assert "this suite is in evals/" in result.out
    assert "LOOSENED 2.0.0" in result.out
