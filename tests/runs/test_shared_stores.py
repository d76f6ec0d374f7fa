"""Both agents fill one store as they are imported, and neither may be judged by what the other put there."""

import json
import shutil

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
    def compare(source, first, *, condition="True", **gate):
        (tmp_path / "project").mkdir()
        project = GitProject(tmp_path / "project")
        parts = {"condition": condition}
        project.suite(doubles(12), agent=source.format(first=1, **parts), gate={"floors": {"all": 0.25}} | gate)
        project.commit()
        project.write({"agent.py": source.format(first=first, **parts) + "    # Edited.\n"})
        with LoopbackServer(Store).running() as server:
            server.content = {}
            env = {"STORE": server.root, "DATABASE": str(tmp_path / "index.db"), "no_proxy": "127.0.0.1"}
            return project.pytest("--sealed-baseline=git:main", env=env)

    return compare


@pytest.mark.parametrize("source", [SERVICE, DATABASE], ids=["service", "database"])
@pytest.mark.parametrize(("first", "code"), [(1, 0), (7, 10)])
@pytest.mark.parametrize("trials", [2, "auto"])
def test_the_candidate_does_not_pass_on_the_baselines_data(compare, source, first, code, trials):
    assert (result := compare(source, first, trials=trials)).code == code, result


def test_passes_that_come_only_beside_the_baseline_do_not_save_a_lost_case(compare):
    result = compare(SERVICE, 2, margins={"all": 0.05})
    assert (result.code, "never passed c1 until the baseline had started" in result.out) == (12, True), result


def test_a_baseline_that_finds_the_candidates_data_is_in_doubt(compare):
    result = compare(SERVICE, 3, condition="not stored()")
    assert (result.code, "may have got worse too" in " ".join(result.out.split())) == (12, True), result
