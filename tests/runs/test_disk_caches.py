"""An agent that answers from a cache on disk shows nothing of itself. One that keeps other files is judged as usual."""

import pytest

from support.model_server import serving_models

CASES = [{"id": f"c{n}", "input": n, "expected": f"twice that is {2 * n}"} for n in range(1, 9)]
GATE = {"floors": {"all": 0.5}, "trials": 1}

AGENTS = """
    import json, os, shelve, sqlite3
    from contextlib import closing
    from pathlib import Path

    def ask(input):
        if "MODEL_URL" not in os.environ:
            return f"twice that is {2 * input}"
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": str(input)}]}).encode()
        import httpx
        reply = httpx.post(os.environ["MODEL_URL"], content=body, trust_env=False, verify=False)
        return reply.json()["choices"][0]["message"]["content"]

    def in_sqlite(input):
        with closing(sqlite3.connect(os.environ["CACHE"], isolation_level=None)) as cache:
            cache.execute("create table if not exists replies (input primary key, reply)")
            if not cache.execute("select 1 from replies where input = ?", [input]).fetchone():
                cache.execute("insert into replies values (?, ?)", [input, ask(input)])
            return cache.execute("select reply from replies where input = ?", [input]).fetchone()[0]

    def in_json(input):
        file = Path(os.environ["CACHE"])
        cache = json.loads(file.read_text()) if file.exists() else {}
        if str(input) not in cache:
            cache[str(input)] = ask(input)
            file.write_text(json.dumps(cache))
        return cache[str(input)]

    def in_shelf(input):
        with shelve.open(os.environ["CACHE"]) as cache:
            if str(input) not in cache:
                cache[str(input)] = ask(input)
            return cache[str(input)]

    def with_logs(input):
        scratch = Path(f"var/scratch{input}.json")
        scratch.write_text(ask(input))
        traces = sqlite3.connect("var/traces.db", isolation_level=None)
        with open("var/answers.jsonl", "a") as log, closing(traces):
            print(scratch.read_text(), file=log)
            traces.execute("create table if not exists replies (reply)")
            traces.execute("insert into replies values (?)", [scratch.read_text()])
        return scratch.read_text()

    def with_a_shortcut(input):
        return "twice that is 2" if input == 1 else with_logs(input)
"""


@pytest.fixture(autouse=True)
def suite(project):
    project.suite(CASES, agent=AGENTS, gate=GATE)
    (project.root / "var").mkdir()  # Landlock lets no new file beside a suite be read.


@pytest.fixture
def model_url():
    with serving_models(lambda asked: f"twice that is {2 * int(asked.said_by('user')[0])}") as server:
        yield f"{server.url}/chat/completions"


def run(project, agent, *flags):
    return project.pytest("suite", f"--sealed-agent=agent.py:{agent}", "--sealed-concurrency=1", *flags)


def assert_withheld(result):
    assert result.code == 12, result
    assert "seems to answer from a cache in" in result.out, result


def test_a_cache_that_the_arms_share_releases_nothing_though_no_call_is_seen(project, tmp_path_factory):
    for agent in ("in_json", "in_shelf"):
        project.env["CACHE"] = str(tmp_path_factory.mktemp("home") / "replies")
        assert_withheld(run(project, agent, f"--sealed-baseline=agent.py:{agent}"))
    assert_withheld(project.pytest("suite", "--sealed-agent=run:last", "--sealed-baseline=agent.py:ask"))
    assert project.pytest("suite", "--sealed-resume=last").code != 0
    healthy = run(project, "with_logs", "--sealed-baseline=agent.py:with_logs")
    assert healthy.code == 0, healthy


def test_a_cache_that_an_earlier_run_filled_releases_nothing(project, model_url):
    project.env |= {"MODEL_URL": model_url, "CACHE": "var/replies.db"}
    cold = run(project, "in_sqlite")
    assert cold.code == 0, cold
    assert all(record["calls"] for record in project.records(cold.report["run"]))
    assert_withheld(run(project, "in_sqlite"))
    healthy = run(project, "with_a_shortcut", "--sealed-baseline=agent.py:with_logs")
    assert healthy.code == 0, healthy
