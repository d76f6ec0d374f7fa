"""A loss that has reached main keeps its jobs red, whatever else happens there."""

import json
import shutil

import pytest

from support.project import doubles
from support.repository import GitProject

pytestmark = [pytest.mark.skipif(not shutil.which("git"), reason="needs git"), pytest.mark.extended]

AGENT = """
    import os

    def agent(input, trial):
        trial.usage(tokens=int(os.environ.get("TOKENS", 100)))
        return str(2 * input) if input > int(os.environ.get("SKIPPED", 1)) else ""

    def other(input):
        return str(2 * input)
"""
WORSE = AGENT.replace('", 1)', '", 2)')
CHECK = "def check_answer(case, answer):\n    assert answer == case.expected"
GATE = {"floors": {"all": 0.25}, "trials": 1}
LIMITED = GATE | {"limits": {"tokens": {"ratio": 1.2}}}


def make(tmp_path, gate=GATE):
    project = GitProject(tmp_path)
    project.suite(doubles(6), agent=AGENT, gate=gate, files={"verifier.py": CHECK}, verifier="verifier.py")
    project.commit({"web/package-lock.json": "{}"})
    return project


def job(project, baseline, *arguments, **env):
    return project.pytest(f"--sealed-baseline=git:{baseline}", "--sealed-record", *arguments, env={"CI": "true"} | env)


def assert_red(result):
    assert (result.code, "worse than an earlier commit" in result.out) == (12, True), result


def reword_the_verifier(project):
    project.write({"suite/verifier.py": f"{CHECK}, 'wrong'"})
    project.seal("suite")


def move_the_suite(project):
    project.git("mv", "suite", "moved")


def write_cases(project, cases):
    near_misses = [{"case": cases[0]["id"], "answer": "wrong"}]
    project.write({"cases.jsonl": cases, "near_misses.jsonl": near_misses}, "suite")
    project.seal("suite", "--loosen")


def rename_the_cases(project):
    write_cases(project, [case | {"id": f"new-{case['id']}"} for case in doubles(6)])


def shift_the_ids(project):
    write_cases(project, [case | {"id": f"c{case['input'] % 6 + 1}"} for case in doubles(6)])


def allow_more_time(project):
    settings = json.loads((project.root / "suite/sealed.yaml").read_text())
    project.write({"suite/sealed.yaml": settings | {"timeout": 999}})
    project.seal("suite", "--loosen")


def add_a_score(project):
    allow_more_time(project)
    score = "from pytest_sealed_eval import score\n@score\ndef digits(answer):\n    return float(answer.isdigit())\n"
    project.write({"suite/verifier.py": score + CHECK})
    project.seal("suite", "--loosen")


KEEP_THE_TASKS = [reword_the_verifier, move_the_suite, rename_the_cases, shift_the_ids]


@pytest.mark.parametrize("edit", [*KEEP_THE_TASKS, allow_more_time, add_a_score])
def test_an_edit_to_the_suite_clears_no_loss(tmp_path, edit):
    project = make(tmp_path)
    assert job(project, "HEAD").code == 0
    project.commit({"agent.py": WORSE})
    assert job(project, "HEAD^").code == 10
    edit(project)
    project.commit()
    assert_red(job(project, "HEAD"))
    project.commit({"agent.py": AGENT})
    assert job(project, "HEAD^").code == 0


@pytest.mark.parametrize("edit", KEEP_THE_TASKS)
def test_an_edit_to_the_suite_hides_no_loss_from_outside_that_comes_with_it(tmp_path, edit):
    project = make(tmp_path)
    assert job(project, "HEAD").code == 0
    edit(project)
    project.commit()
    result = job(project, "HEAD^", SKIPPED="2")
    assert (result.code, "worse than git:HEAD^ as it was recorded" in result.out) == (12, True), result
    assert job(project, "HEAD^").code == 0


def test_a_switch_of_agent_clears_no_loss(tmp_path):
    project = make(tmp_path)
    project.commit({"next.py": WORSE})
    assert job(project, "HEAD").code == 0
    project.commit()
    for _ in range(2):
        result = job(project, "HEAD", "--sealed-agent=next.py:agent")
        assert_red(result)
        assert "That was the suite's own agent." in result.out
    assert job(project, "HEAD", "--sealed-agent=next.py:other").code == 0


def test_a_job_may_gate_a_strong_and_a_weak_agent(tmp_path):
    project = make(tmp_path)
    for _ in range(2):
        project.commit()
        assert job(project, "HEAD", "--sealed-agent=agent.py:other").code == 0
        assert job(project, "HEAD").code == 0


def test_only_the_newest_and_the_last_good_recording_keep_their_trials(tmp_path):
    project = make(tmp_path)
    runs = [job(project, "HEAD", SKIPPED=skipped).report["run"] for skipped in "1122"]
    kept = project.root.glob(".sealed/sealed-recordings-1/*/*/candidate.jsonl")
    assert {file.parent.name for file in kept} == {runs[1], runs[3]}


@pytest.mark.parametrize("skipped_jobs", [0, 1])
def test_a_stricter_verifier_on_a_green_main_is_no_loss(tmp_path, skipped_jobs):
    project = make(tmp_path)
    project.commit({"agent.py": AGENT.replace("str(2 * input)", "str(2 * input) + ' ' * (input == 6)", 1)})
    project.write({"suite/verifier.py": CHECK.replace("answer ==", "answer.strip() ==")})
    project.seal("suite", "--loosen")
    project.commit()
    assert job(project, "HEAD").code == 0
    for _ in range(skipped_jobs):
        project.commit()
    project.write({"suite/verifier.py": CHECK})
    project.seal("suite", "--loosen")
    project.commit()
    assert [job(project, baseline).code for baseline in ("HEAD^", "HEAD")] == [0, 0]


def test_a_rise_in_tokens_is_a_loss_too(tmp_path):
    project = make(tmp_path, LIMITED)
    assert job(project, "HEAD").code == 0
    assert project.pytest("--sealed-baseline=git:main", env={"TOKENS": "110"}).code == 0
    assert project.pytest("--sealed-baseline=git:main", env={"TOKENS": "900"}).code == 12
    project.commit({"agent.py": AGENT.replace("100", "900")})
    assert job(project, "HEAD^").code == 10
    assert_red(job(project, "HEAD"))


@pytest.mark.parametrize(
    ("edit", "reason"), [(allow_more_time, "cannot settle it"), (reword_the_verifier, "worse than")]
)
def test_an_edit_to_the_suite_settles_no_doubt_about_a_ratio(tmp_path, edit, reason):
    project = make(tmp_path, LIMITED)
    assert job(project, "HEAD", SKIPPED="0").code == 0
    edit(project)
    project.write({"Dockerfile": "ENV TOKENS=900"})
    project.git("add", "Dockerfile")
    result = project.pytest("--sealed-baseline=git:main", env={"TOKENS": "900", "SKIPPED": "0"})
    assert (result.code, reason in result.out) == (12, True), result


@pytest.mark.parametrize("kind", ["first job in doubt", "job edits a file", "no variable CI"])
def test_a_job_of_any_kind_leaves_a_recording_to_be_held_to(tmp_path, kind):
    project = make(tmp_path)
    project.commit({"Dockerfile": "FROM python:3.13"})

    def run(baseline):
        if kind == "job edits a file":
            project.write({"web/package-lock.json": "{ }"})
        result = job(project, baseline, CI="" if kind == "no variable CI" else "true")
        project.git("checkout", ".")
        return result

    first = run("HEAD^" if kind == "first job in doubt" else "HEAD")
    assert first.code == (12 if kind == "first job in doubt" else 0), first
    project.commit({"agent.py": WORSE})
    assert run("HEAD^").code == 10
    assert_red(run("HEAD"))


def test_another_agents_recordings_push_out_no_good_one(tmp_path):
    project = make(tmp_path)
    assert job(project, "HEAD").code == 0
    project.commit({"agent.py": WORSE})
    assert job(project, "HEAD", "--sealed-agent=agent.py:other").code == 0
    (folder,) = project.root.glob(".sealed/sealed-recordings-1/*/")
    other = max(folder.iterdir())
    for night in range(30):
        shutil.copy(other, other.with_name(f"9{night}{other.name}"))
    for _ in range(2):
        assert_red(job(project, "HEAD"))


def test_resuming_without_the_store_does_not_forget_its_recording(tmp_path):
    project, store, worse = make(tmp_path), "--sealed-replies=.sealed/replies", {"SKIPPED": "2"}
    assert job(project, "HEAD", store).code == 0
    assert project.pytest("--sealed-baseline=git:main", store, env=worse).code == 12
    result = project.pytest("--sealed-resume=last", env=worse)
    assert (result.code, "which is not here now" in result.out) == (12, True), result


def test_a_push_in_doubt_clears_no_rise_in_tokens(tmp_path):
    project = make(tmp_path, LIMITED)
    assert job(project, "HEAD").code == 0
    project.commit({"agent.py": AGENT.replace("100", "900")})
    assert_red(job(project, "HEAD"))
    project.commit({"Dockerfile": "LABEL team=bots"})
    assert_red(job(project, "HEAD^"))


def test_a_lost_case_that_came_with_its_loss_is_not_forgotten(tmp_path):
    project = make(tmp_path)
    assert job(project, "HEAD").code == 0
    without_the_new = AGENT.replace("if input >", "if 7 > input >")
    files = {"verifier.py": CHECK}
    project.suite(doubles(7), agent=without_the_new, gate=GATE, files=files, verifier="verifier.py", seal=False)
    project.seal("suite", "--loosen")
    project.commit()
    assert job(project, "HEAD^").code == 10
    result = job(project, "HEAD")
    assert (result.code, "was not released for losing c7" in result.out) == (12, True), result
    project.commit({"agent.py": AGENT})
    assert job(project, "HEAD^").code == 0


def test_a_recording_of_edits_settles_no_doubt(tmp_path):
    project = make(tmp_path)
    project.commit({"Dockerfile": "ENV SKIPPED=1"})
    project.write({"Dockerfile": "ENV SKIPPED=2"})
    env = {"CI": "true", "SKIPPED": "2"}
    assert project.pytest("--sealed-record", env=env).code == 0
    result = project.pytest("--sealed-baseline=git:main", env=env)
    assert (result.code, "the very same Dockerfile" in result.out) == (12, True), result


def test_a_resumed_run_is_held_to_the_same_recording(tmp_path):
    project, store, worse = make(tmp_path), "--sealed-replies=.sealed/replies", {"SKIPPED": "2"}
    assert job(project, "HEAD", store).code == 0
    assert project.pytest("--sealed-baseline=git:main", store, "--sealed-budget=3", env=worse).code == 12
    assert project.pytest("--sealed-resume=last", env=worse).code == 12
    assert job(project, "HEAD", store, **worse).code == 12
    assert project.pytest("--sealed-resume=last", store, env=worse).code == 12


def test_a_recorded_answer_that_looks_like_a_credential_does_not_stop_an_edit_to_the_verifier(tmp_path):
    project = make(tmp_path)
    project.commit({"agent.py": AGENT.replace('else ""', 'else "postgres://app:s3cretPassw0rd@db.example.com/app"')})
    assert job(project, "HEAD").code == 0
    reword_the_verifier(project)
    project.commit()
    assert [job(project, baseline).code for baseline in ("HEAD^", "HEAD")] == [0, 0]


def test_an_agent_that_replaces_one_of_two_is_held_to_the_better(tmp_path):
    project = make(tmp_path)
    assert job(project, "HEAD", "--sealed-agent=agent.py:other").code == 0
    assert job(project, "HEAD").code == 0
    project.commit({"next.py": AGENT})
    assert_red(job(project, "HEAD", "--sealed-agent=next.py:agent"))


def test_a_weak_agent_is_not_held_to_a_strong_one_that_has_run_beside_it(tmp_path):
    project = make(tmp_path)
    project.commit({"Dockerfile": "FROM python:3.13"})
    assert job(project, "HEAD^").code == 12
    assert job(project, "HEAD^", "--sealed-agent=agent.py:other").code == 0
    shutil.rmtree(project.root / ".sealed/runs")
    assert job(project, "HEAD").code == 0


def test_a_switch_of_agent_with_no_commit_stays_red(tmp_path):
    project = make(tmp_path)
    assert job(project, "HEAD", "--sealed-agent=agent.py:other").code == 0
    for _ in range(2):
        shutil.rmtree(project.root / ".sealed/runs")
        assert job(project, "HEAD").code == 12
