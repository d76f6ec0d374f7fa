"""Both agents fill one store as they are imported, and neither may be judged by what the other put there."""

import json
import shutil
from itertools import groupby

import pytest

from support.loopback import LoopbackServer, QuietHandler
from support.project import doubles
from support.repository import GitProject

pytestmark = [pytest.mark.skipif(not shutil.which("git"), reason="needs git"), pytest.mark.extended]

SERVICE = """
    import json, os
    from urllib.request import urlopen

    def stored():
        return json.load(urlopen(os.environ["STORE"]))

    if {condition}:
        urlopen(os.environ["STORE"], json.dumps({{n: 2 * n for n in range({first}, 13)}}).encode())

    def agent(input):
        return str(stored().get(str(input)))
"""
BLURRED = """
    import json, os
    from urllib.request import urlopen

    urlopen(os.environ["STORE"], json.dumps({{{first} - 1: "tenths are blurred"}}).encode())

    def agent(input, trial):
        blurred = min(map(int, json.load(urlopen(os.environ["STORE"]))))
        return str(2 * input) if trial.seed % 10 >= blurred else ""
"""
REPLACED = """
    import json, os
    from urllib.request import urlopen

    urlopen(os.environ["STORE"], json.dumps({{"by": {first}}}).encode())

    def agent(input, trial):
        is_own = json.load(urlopen(os.environ["STORE"]))["by"] == {first}
        with open(os.environ["LOG"], "a") as log:
            print({first}, is_own, file=log)
        return str(2 * input) if {first} == 1 or trial.seed % 12 else ""
"""
EMPTIED = """
    import json, os, threading, uuid
    from urllib.request import urlopen

    def recreate_collection():
        name = uuid.uuid4().hex
        urlopen(os.environ["STORE"], json.dumps({{"collection": name}}).encode())
        return name

    COLLECTION = recreate_collection()
    threading.Thread(target=threading.Event().wait, daemon=True).start()  # As a client's does, it prevents forking.

    def agent(input):
        return str(2 * input) if json.load(urlopen(os.environ["STORE"]))["collection"] == COLLECTION else ""
"""
FAILS_SECOND_TURN = """
    if json.load(urlopen(os.environ["STORE"])).get("by") == {first} - 1 and not os.path.exists(os.environ["LOG"] + "2"):
        open(os.environ["LOG"] + "2", "w").close()
        raise ConnectionError("the provider of embeddings is away")
"""
DATABASE = """
    import os, sqlite3

    def run(statement, *rows):
        with sqlite3.connect(os.environ["DATABASE"], timeout=30) as database:
            return database.execute(statement, *rows).fetchone()

    run("create table if not exists doubles(n primary key, twice)")
    for n in range({first}, 13):
        run("insert or replace into doubles values(?, ?)", (n, 2 * n))

    def agent(input):
        return str((run("select twice from doubles where n = ?", [input]) or [""])[0])
"""


class Store(QuietHandler):
    def do_POST(self):
        self.server.content |= json.loads(self.read_body())
        self.reply({})

    def do_GET(self):
        self.reply(self.server.content)


@pytest.fixture
def compare(tmp_path):
    def compare(source, first, *, condition="True", options=(), resumes=False, records=False, **gate):
        (tmp_path / "project").mkdir()
        project = GitProject(tmp_path / "project")
        source = source.replace("{condition}", condition)
        project.suite(doubles(12), agent=source.format(first=1), gate={"floors": {"all": 0.25}} | gate)
        project.commit()
        with LoopbackServer(Store).running() as server:
            server.content = {}
            env = {"STORE": server.root, "DATABASE": str(tmp_path / "index.db"), "no_proxy": "127.0.0.1"}
            env["LOG"] = str(tmp_path / "log.txt")
            if records:
                assert project.pytest("--sealed-record", env=env).code == 0
                server.content = {}
            project.write({"agent.py": source.format(first=first) + "    # Edited.\n"})
            result = project.pytest("--sealed-baseline=git:main", *options, env=env)
            return project.pytest("--sealed-resume=last", env=env) if resumes else result

    return compare


@pytest.mark.parametrize("source", [SERVICE, DATABASE], ids=["service", "database"])
@pytest.mark.parametrize(("first", "code"), [(1, 0), (7, 10)])
@pytest.mark.parametrize("trials", [2, "auto"])
def test_the_candidate_does_not_pass_on_the_baselines_data(compare, source, first, code, trials):
    assert (result := compare(source, first, trials=trials)).code == code, result


def test_passes_that_come_only_beside_the_baseline_do_not_save_a_lost_case(compare):
    result = compare(SERVICE, 2, margins={"all": 0.1})
    assert (result.code, "never passed c1 until the baseline had started" in result.out) == (12, True), result


def test_a_baseline_that_finds_the_candidates_data_is_in_doubt(compare):
    result = compare(SERVICE, 3, condition="not stored()")
    assert (result.code, "ran on its data" in " ".join(result.out.split())) == (12, True), result


def test_a_candidate_that_no_longer_fills_the_store_is_not_released(compare):
    result = compare(SERVICE, 2, condition="{first} == 1")
    assert (result.code, "which only the baseline reached" in " ".join(result.out.split())) == (12, True), result


@pytest.mark.parametrize(("tenths", "code", "words"), [(4, 10, "fell"), (2, 12, "did clearly better once")])
def test_a_worse_index_is_not_made_up_for_once_the_baseline_has_replaced_it(compare, tenths, code, words):
    result = compare(BLURRED, tenths + 1, margins={"all": 0.2})
    assert (result.code, words in result.out) == (code, True), result


def test_each_trial_has_its_own_agents_data_in_a_store_that_each_import_replaces(compare, tmp_path):
    compare(REPLACED, 2, margins={"all": 0.2})
    trials = [line.split() for line in (tmp_path / "log.txt").read_text().splitlines()]
    turns = [agent for agent, _ in groupby(agent for agent, _ in trials)]
    assert turns[:3] == ["2", "1", "2"]
    assert {is_own for _, is_own in trials} == {"True"}


def test_with_a_recording_a_noisy_candidate_is_judged_on_its_own_data(compare):
    result = compare(BLURRED, 2, margins={"all": 0.1}, records=True)
    assert result.code == 10, result


def test_an_import_that_fails_once_at_a_later_turn_is_tried_again(compare, tmp_path):
    source = REPLACED.replace("import urlopen\n", f"import urlopen\n{FAILS_SECOND_TURN}")
    result = compare(source, 2, margins={"all": 0.2})
    assert (tmp_path / "log.txt2").exists()
    assert result.code == 10, result


@pytest.mark.parametrize("in_sql", [False, True])
def test_an_agent_that_empties_its_store_is_not_imported_beside_its_own_trials(compare, in_sql):
    by_statement = (
        EMPTIED.replace("recreate_collection", "run") + """\n    str("DELETE FROM docs WHERE kind = 'faq'")\n"""
    )
    result = compare(by_statement if in_sql else EMPTIED, 1, trials=4)
    assert result.code == 0, result
    assert all(all(passes) for arms in result.report["cases"].values() for passes in arms.values())
    assert "may empty its store as it starts" in result.out


def test_one_whose_tool_deletes_a_record_keeps_its_processes(compare):
    source = EMPTIED.replace("recreate_collection", "connect") + "\n    def forget(record):\n        record.delete()\n"
    assert "may empty its store" not in compare(source, 1, trials=1).out


def test_a_run_that_cannot_be_resumed_does_not_advise_it(compare):
    result = compare(SERVICE, 2, condition="{first} == 1", options=["--sealed-budget=23"], trials=1)
    assert (result.code, result.report["next"]) == (12, "pytest --sealed suite --sealed-baseline=git:main"), result


@pytest.mark.parametrize("options", [[], ["--sealed-budget=23"]], ids=["whole", "cut short"])
def test_a_run_whose_candidate_had_the_baselines_data_is_not_resumed(compare, options):
    result = compare(SERVICE, 2, condition="{first} == 1", options=options, resumes=True, trials=1)
    assert (result.code, "may not have run as it was" in " ".join(result.out.split())) == (4, True), result


@pytest.mark.parametrize(("baseline", "code"), [("old.py:agent", 12), ("agent.py:agent", 0)])
def test_two_modules_that_add_to_one_store_cannot_be_compared(tmp_path, baseline, code):
    (tmp_path / "project").mkdir()
    project = GitProject(tmp_path / "project")
    harms_both = DATABASE.format(first=2) + '\n    run("insert or replace into doubles values(1, 0)")\n'
    project.suite(doubles(12), agent=harms_both, gate={"floors": {"all": 0.25}, "trials": 1})
    project.write({"old.py": DATABASE.format(first=1).replace("or replace", "or ignore")})
    result = project.pytest(f"--sealed-baseline={baseline}", env={"DATABASE": str(tmp_path / "index.db")})
    assert (result.code, "may be using the other's" in " ".join(result.out.split())) == (code, code == 12), result
