import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pytest_sealed_eval import SQLiteWorld
from pytest_sealed_eval.worlds.session import WorldClass, WorldSession


class Shop(SQLiteWorld):
    schema = """
        CREATE TABLE "order" (id INTEGER PRIMARY KEY AUTOINCREMENT, buyer TEXT REFERENCES buyer, note);
        CREATE TABLE buyer (name TEXT PRIMARY KEY);
    """


@pytest.fixture
def build(tmp_path):
    worlds = []

    def build(fixture):
        (scratch := tmp_path / f"scratch{len(worlds)}").mkdir()
        worlds.append(Shop(fixture, tmp_path, scratch))
        return worlds[-1]

    yield build
    for world in worlds:
        world.close()


def test_rows_come_from_the_fixture_in_any_table_order(build):
    world = build({"order": [{"buyer": "Zoe", "note": {"gift": True}}], "Buyer": [["Zoe"], ["Al"]]})
    assert world.state() == {
        "buyer": [{"name": "Zoe"}, {"name": "Al"}],
        "order": [{"id": 1, "buyer": "Zoe", "note": '{"gift":true}'}],
    }
    assert world.db.execute("SELECT buyer FROM 'order'").fetchall() == [{"buyer": "Zoe"}]


@pytest.mark.parametrize("fixture", [None, "", {"buyer": None}])
def test_tables_start_empty(build, fixture):
    assert build(fixture).state() == {"buyer": [], "order": []}


@pytest.mark.parametrize(
    ("journal", "begin"), [("MEMORY", "BEGIN"), ("MEMORY", "BEGIN EXCLUSIVE"), ("WAL", "BEGIN EXCLUSIVE")]
)
def test_only_committed_rows_are_state(build, journal, begin):
    world = build(None)
    assert world.state()["buyer"] == []
    world.db.execute(f"PRAGMA journal_mode = {journal}").fetchall()
    world.db.execute("INSERT INTO buyer VALUES ('kept')")
    world.db.execute(begin)
    world.db.executemany("INSERT INTO buyer VALUES (?)", [(f"{n}" * 1000,) for n in range(2000)])
    assert world.state()["buyer"] == [{"name": "kept"}]


def test_another_thread_may_write_and_foreign_keys_hold(build):
    world = build(None)
    with ThreadPoolExecutor() as pool:
        pool.submit(
            world.db.execute, "INSERT INTO 'order' (note) VALUES (x'00ff'), (9e999), (CAST(x'ff' AS TEXT))"
        ).result()
    assert [row["note"] for row in world.state()["order"]] == [{"hex": "00ff"}, "inf", "\ufffd"]
    with pytest.raises(sqlite3.IntegrityError):
        world.db.execute("INSERT INTO 'order' (buyer) VALUES ('nobody')")


def test_a_script_runs_after_the_schema(build, tmp_path):
    (tmp_path / "seed.SQL").write_text("INSERT INTO buyer VALUES ('Zoë');", "utf-8-sig")
    assert build("seed.SQL").state()["buyer"] == [{"name": "Zoë"}]


def test_a_subclass_may_pass_on_the_fixture_alone():
    with closing(Shop({"buyer": [["Al"]]})) as world:
        assert world.state()["buyer"] == [{"name": "Al"}]
    with pytest.raises(ValueError, match="must take `folder`"):
        Shop("seed.sql")


def test_a_database_file_is_copied(build, tmp_path):
    with closing(sqlite3.connect(tmp_path / "seed.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1)")
    build("seed.db").db.execute("DELETE FROM t")
    assert build("seed.db").state() == {"t": [{"x": 1}]}


@pytest.mark.parametrize(
    ("fixture", "message"),
    [
        ({"buyers": []}, "Did you mean 'buyer'"),
        ({"buyer": {"name": "Al"}}, "a list of rows"),
        ({"buyer": ["Al"]}, "a list of rows"),
        ([1], "must be {table"),
        ("../seed.sql", "not a path within"),
    ],
)
def test_a_bad_fixture_is_explained(build, fixture, message):
    with pytest.raises(ValueError, match=message):
        build(fixture)


def test_each_trial_gets_an_empty_scratch_folder_with_a_name_of_its_own(tmp_path):
    class Messy:
        def __init__(self, fixture, scratch):
            self.seen = [str(scratch), [path.name for path in scratch.iterdir()]]
            for name in fixture:
                (scratch / name).touch()

        def state(self):
            return self.seen

    world_class, seen = WorldClass(Messy, tmp_path, tmp_path), []
    for litter in ([], ["left"], [], []):
        session = WorldSession(world_class, lambda *event: None)
        session.build(litter)
        session.finish()
        seen.append(session.after)
    assert (len({name for name, _ in seen}), [found for _, found in seen]) == (4, [[]] * 4)
    assert not list(tmp_path.rglob("left"))
