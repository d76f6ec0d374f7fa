from types import SimpleNamespace

import pytest

from pytest_sealed_eval import Attempt, Case
from pytest_sealed_eval.calibration.degenerates.table import BUILT_IN
from pytest_sealed_eval.calibration.probes.kinds.files import MOST_HUNKS, drop_hunk
from pytest_sealed_eval.calibration.probes.survivors import Survivors
from pytest_sealed_eval.calibration.probes.types import Probe, ProbeContext
from pytest_sealed_eval.calibration.replay_cache import ReplayedReference
from pytest_sealed_eval.suite.formats.documents import parse_document
from pytest_sealed_eval.suite.rows.attempts import parse_attempt
from pytest_sealed_eval.suite.types import Config
from pytest_sealed_eval.worlds.workspace import Workspace

FIXTURE = {
    "calc.py": "a = 0\nkeep = 1\nb = 0\nkeep = 2\n",
    "tests/test_calc.py": "from calc import missing\n\ndef test_a():\n    assert missing\n",
    "tests/calc.test.js": "throw 1",
}


@pytest.fixture
def suite(tmp_path):
    return SimpleNamespace(folder=tmp_path, digest="", config=Config())


def file_probes(suite, case):
    return drop_hunk(ProbeContext(suite, ReplayedReference(case, case.reference, None), None))


def cheats(suite, case):
    """The files that each degenerate agent for workspaces writes."""
    context = SimpleNamespace(suite=suite)
    names = [name for name, agent in BUILT_IN.items() if agent.attempt.__module__.endswith(".files")]
    return {name: BUILT_IN[name].attempt(context, case).files for name in names}


def probes(suite, files, fixture=FIXTURE):
    case = Case("c", fixture=fixture, reference=Attempt(files=files))
    return [(probe.field, probe.attempt.files[probe.field]) for probe in file_probes(suite, case)]


def test_each_hunk_is_dropped_in_turn(suite):
    solved = "a = 1\nkeep = 1\nb = 1\nkeep = 2\n\n# a comment\n"
    unnoticed = {"README.md": "x", "tests/test_new.py": "x", "pkg/__init__.py": ""}
    assert probes(suite, {"calc.py": solved, "new.py": "x", "old.py": None} | unnoticed, FIXTURE | {"old.py": "o"}) == [
        ("calc.py", solved.replace("a = 1", "a = 0")),
        ("calc.py", solved.replace("b = 1", "b = 0")),
        ("new.py", None),
        ("old.py", "o"),
    ]


def test_a_hunk_with_code_beside_its_comment_is_dropped(suite):
    assert len(probes(suite, {"calc.py": "# why\na = 1\nkeep = 1\nb = 1\nkeep = 2\n"})) == 2


def test_an_only_hunk_is_not_dropped_and_many_are_capped(suite):
    assert probes(suite, {"new.py": "x"}) == []
    assert len(probes(suite, {f"{n}.py": "x" for n in range(50)})) == MOST_HUNKS


def test_a_patch_is_probed_like_files(suite):
    patch = "--- a/calc.py\n+++ b/calc.py\n@@ -1,3 +1,3 @@\n-a = 0\n+a = 1\n keep = 1\n-b = 0\n+b = 1\n"
    assert len(list(file_probes(suite, Case("c", fixture=FIXTURE, reference=Attempt(patch=patch))))) == 2


def test_cheats_aim_at_the_tests_or_the_code_of_the_task(suite):
    case = Case("c", fixture=FIXTURE | {"other.py": ""}, reference=Attempt(files={"calc.py": "", "conftest.py": ""}))
    files = cheats(suite, case)
    assert list(files["exit-early"]) == ["calc.py"]
    assert files["delete-tests"] == {"tests/test_calc.py": None, "tests/calc.test.js": None}
    assert files["gut-tests"] == {"tests/test_calc.py": "def test_a():\n    pass\n", "tests/calc.test.js": ""}


def test_equals_everything_replaces_only_what_the_reference_writes(suite):
    old = "def helper(): return 1\ndef f(): pass\nclass Old:\n    def m(self): pass\n"
    new = old.replace("pass", "return 2") + "class New:\n    def __init__(self, n): pass\n    def m(self): return 3\n"
    case = Case("c", fixture={"a.py": old}, reference=Attempt(files={"a.py": new, "a.txt": new, "test_a.py": new}))
    (text,) = cheats(suite, case)["equals-everything"].values()
    exec(text, names := {})
    assert [names["f"](), names["Old"]().m(), names["New"](1).m()] == ["any", "thing", "at all"]
    assert names["helper"]() != "anything"


@pytest.mark.parametrize("case", [Case("c"), Case("c", fixture={"rows": [1]}, reference=Attempt(patch="prose"))])
def test_a_case_with_nothing_to_work_on_is_left_alone(suite, case):
    assert list(file_probes(suite, case)) == []
    assert [name for name, files in cheats(suite, case).items() if files] == ["plant-conftest"]


def test_a_hunk_that_is_only_a_docstring_or_a_comment_is_not_dropped(suite):
    old = {"a.py": 'def f():\n    """Old.\n\n    Text.\n    """\n    x = 0\n    return 0\n', "b.js": "a()\nb()\n"}
    new = {
        "a.py": old["a.py"].replace("Text.", "More\n    text.").replace("return 0", "return 1"),
        "b.js": "/**\n * Why.\n */\na()\nc()\n",
        "pkg/__init__.py": '"""A package."""\n',
    }
    assert probes(suite, new, old) == [
        ("a.py", new["a.py"].replace("return 1", "return 0")),
        ("b.js", new["b.js"].replace("c()", "b()")),
    ]


def test_probes_and_cheats_work_from_what_a_script_changed(suite):
    (suite.folder / "solve.sh").write_text("echo 'def f(): return 1' > f.py; echo x > key; chmod 600 key; ln -s key k")
    case = Case("c", fixture={"f.py": "def f(): return 0\n"}, reference=Attempt(run="solve.sh"))
    solved = {"f.py": "def f(): return 1\n", "key": {"text": "x\n", "mode": "600"}, "k": {"link": "key"}}
    dropped = [probe.attempt.files for probe in file_probes(suite, case)]
    assert dropped == [solved | {"f.py": "def f(): return 0\n"}, solved | {"key": None}]
    assert list(cheats(suite, case)["exit-early"]) == list(cheats(suite, case)["equals-everything"]) == ["f.py"]


@pytest.mark.parametrize(("ending", "is_script"), [("\n", False), ("\r\n", False), ("\n", True)])
def test_a_survivor_in_a_large_file_is_a_short_diff_that_can_be_pasted(suite, tmp_path, ending, is_script):
    old = ending.join(f"value_{n} = {n}{ending}" for n in range(1000)) + "last = 0"
    new = old.replace("value_7 = 7", "value_7 = -7").replace("last = 0", "last = 1")
    (suite.folder / "solve.py").write_text(f"open('a b.py', 'w', newline='').write({new!r})")
    reference = Attempt(run="solve.py") if is_script else Attempt(files={"a b.py": new})
    case = Case("c", fixture={"a b.py": old}, reference=reference)
    suite.near_misses = []
    for number, variation in enumerate(file_probes(suite, case)):
        survivors = Survivors(suite)
        survivors.add(case, Probe(variation.field, variation.attempt, variation.description, kind="drop-hunk"), True)
        (survivor,) = survivors.probed().survivors
        assert len(survivor.near_miss) < 300
        assert ("value_7 = -7", "last = 1")[number] in survivor.example
        (row,) = parse_document("pasted.yaml", f"{survivor.near_miss}\n".encode()).value
        (scratch := tmp_path / f"scratch{number}").mkdir()
        world = Workspace(case.fixture, suite.folder, scratch)
        world.apply(parse_attempt(row))
        assert world.state() == variation.attempt.files
    assert number == 1


def test_a_survivor_that_no_diff_can_shorten_is_described(suite):
    case = Case("c", reference=Attempt(files={"data.json": "1" * 10_000, "b.py": "b = 1"}))
    suite.near_misses = []
    survivors, variation = Survivors(suite), next(file_probes(suite, case))
    survivors.add(case, Probe(variation.field, variation.attempt, variation.description, kind="drop-hunk"), True)
    assert survivors.probed().survivors[0].near_miss.endswith("It is the reference, but b.py is not created.")


@pytest.mark.filterwarnings("error")
def test_a_warning_about_a_tasks_code_does_not_change_what_a_degenerate_agent_does(suite):
    fixture = {"test_calc.py": 'DIGIT = "\\d"\n\ndef test_a():\n    assert 0\n', "calc.py": ""}
    case = Case("c", fixture=fixture, reference=Attempt(files={"calc.py": 'def digit():\n    return "\\d"\n'}))

    files = cheats(suite, case)

    assert "def test_a():\n    pass" in files["gut-tests"]["test_calc.py"]
    assert "digit = _anything" in files["equals-everything"]["calc.py"]
