"""The manual's verifier and settings for tau-bench, on its database and recordings, with tools of our own."""

import json
from pathlib import Path

import pytest
import yaml

from support import airline_world, recorded_conversations
from support.agent_service import service
from support.calibrated import audit, findings, seal, told
from support.chat_server import says, server  # noqa: F401
from support.manual import files_in
from support.recorded_conversations import recorded_user, recordings, rewards_of, rows

FILES = {Path(name).name: text for name, text in files_in("how-to/tau-bench.md").items() if "airline/" in name}


def database(data):
    return {file.stem: json.loads(file.read_bytes()) for file in (data / "tau-bench/airline_database").glob("*.json")}


def write_suite(project, tasks, tables, **gate):
    cases = [
        {"id": str(task["task_id"]), "persona": task["instruction"], "expected": task["outputs"]}
        | {
            "reference": {
                "steps": [{each["name"]: each["kwargs"]} for each in task["actions"]],
                "answer": " ".join(task["outputs"]),
            }
        }
        for task in tasks
    ]
    settings = yaml.safe_load(FILES["sealed.yaml"])
    settings["gate"] |= gate
    files = {"sealed.yaml": settings, "cases.jsonl": cases, "database.json": tables}
    project.write(FILES | files | {"world.py": Path(airline_world.__file__).read_bytes()}, "airline")
    project.write({"recorded.py": Path(recorded_conversations.__file__).read_bytes()})
    return project.root / "airline"


def play(project, user_model, agent):
    """A run's report, once its verdicts have been found equal to the recorded rewards."""
    user = recorded_user()
    user_model.reply = lambda request: says(user(request["messages"]))
    result = project.pytest("airline", f"--sealed-agent={agent}", timeout=1200)
    assert result.code in (0, 10), result
    played = {
        number: each for number, each in enumerate(recordings()) if str(each["task_id"]) in result.report["cases"]
    }
    assert rewards_of(project, result.report) == {number: each["reward"] == 1 for number, each in played.items()}
    return result.report


def test_the_glue_is_at_most_40_lines():
    assert len((FILES["world.py"] + FILES["verifier.py"]).splitlines()) <= 40


@pytest.mark.extended
def test_recordings_of_two_tasks_get_their_rewards(project, data, server):  # noqa: F811
    tasks = [rows("airline_tasks.jsonl")[number] for number in (1, 44)]
    users, tables = {task["user_id"] for task in tasks}, database(data)
    bookings = {code: each for code, each in tables["reservations"].items() if each["user_id"] in users}
    part = {"flights": {}, "reservations": bookings, "users": {name: tables["users"][name] for name in users}}
    seal(write_suite(project, tasks, part, floors={"all": 1}))
    report = play(project, server, "recorded.py:agent")
    assert [sorted(set(each["candidate"])) for each in report["cases"].values()] == [[False, True]] * 2


@pytest.mark.slow
def test_all_recordings_get_their_rewards_on_the_whole_database(project, data, server):  # noqa: F811
    seal(write_suite(project, rows("airline_tasks.jsonl"), database(data)))
    with service(recorded_conversations.serve) as served:
        for agent in ("recorded.py:agent", served.url):
            report = play(project, server, agent)
            figures = {each["k"]: round(each["pass_all"], 3) for each in report["consistency"]["candidate"]}
            assert figures == {1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200}


@pytest.mark.slow
def test_doing_nothing_passes_19_of_the_50_tasks(project, data):
    report = audit(write_suite(project, rows("airline_tasks.jsonl"), database(data), floors={"all": 0.35}))
    assert (report.calibration.wrong, report.verdict) == ((), "invalid")
    assert "never-act (19/50)" in told(report)
    assert len(findings(report)["silent-hold"].cases) == 19
