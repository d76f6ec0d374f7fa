"""What the loader learns of a world from the text of its code."""

import pytest

from pytest_sealed_eval import Interview, Workspace
from pytest_sealed_eval.core.errors import Invalid
from pytest_sealed_eval.suite.load import load_suite
from pytest_sealed_eval.suite.snapshot import take
from pytest_sealed_eval.worlds.world import WorldTraits

IMPORT = "from pytest_sealed_eval import Interview, Workspace, tool\n"
EMPTY = IMPORT + "class Mine(Workspace): pass"
FILES = {"verifier.py": "def check_it(after): ...", "task/a.py": "", "hidden/test_a.py": ""}


def load(project, code, world="world.py:Mine", fixture="task"):
    cases = [{"id": "c1", "fixture": fixture, "expected": "hidden"}]
    folder = project.suite(cases, files=FILES | code, seal=False, world=world, verifier="verifier.py")
    return load_suite(take(folder), sealed=False)


@pytest.mark.parametrize(
    "code",
    [
        {"world.py": EMPTY},
        {"world.py": 'import pytest_sealed_eval as se\nclass Mine(se.Workspace):\n    """Ours."""\n    size: int = 3'},
        {"world.py": "from pytest_sealed_eval import Workspace as Mine"},
        {"world.py": "from pytest_sealed_eval import *\nBase = Workspace\nclass Mine(Base, object): ..."},
        {"world.py": "from .base import Mine as Base\nclass Mine(Base): ...", "base.py": EMPTY},
        {"world.py": "import lib.base\nclass Mine(lib.base.Mine): ...", "lib/base.py": EMPTY},
        {"world.py": IMPORT + "class Workspace(Workspace): ...\nclass Mine(Workspace): ..."},
    ],
)
def test_a_subclass_without_code_has_all_the_traits_of_its_base(project, code):
    suite = load(project, code)
    assert suite.world == Workspace.traits
    assert [suite.roles[path] for path in ("task/a.py", "hidden/test_a.py")] == ["faced", "grading"]


@pytest.mark.parametrize(
    "source",
    [
        IMPORT + "class Mine(Workspace):\n    @tool\n    def hint(self): return open('hidden/test_a.py').read()",
        IMPORT + "class Mine(Workspace):\n    hint = open('hidden/test_a.py').read()",
        IMPORT + "class Mine(Workspace):\n    read_file = open",
        "import ourlib\n" + EMPTY,
        EMPTY + "\nraise SystemExit('the loader ran this')",
    ],
)
def test_a_subclass_with_code_might_open_any_file(project, source):
    suite = load(project, {"world.py": source})
    assert suite.roles["hidden/test_a.py"] == "faced"
    assert suite.world.state == Workspace.traits.state


@pytest.mark.parametrize(
    "source",
    [
        "class Workspace:\n    def state(self): ...\nclass Mine(Workspace): ...",
        "from ourlib import Workspace\nclass Mine(Workspace): ...",
        "from ourlib import Mixin\n" + IMPORT + "class Mine(Mixin, Workspace): ...",
        "A = Mine\nclass Mine(A): ...",
        IMPORT + "class Mine(Interview):\n    def state(self): return {'booked': []}",
        IMPORT + "class Mine(Interview):\n    async def state(self): ...",
        EMPTY + "\nif True:\n    class Mine:\n        def state(self): ...",
        EMPTY + "\nMine.state = lambda self: 1",
        IMPORT + "@print\nclass Mine(Workspace): ...",
    ],
)
def test_nothing_is_assumed_of_a_world_in_doubt(project, source):
    assert load(project, {"world.py": source}).world == WorldTraits()


def test_the_documented_way_to_give_an_interview_a_model_keeps_its_traits(project):
    source = IMPORT + "class Mine(Interview):\n    model = 'small'\n    settings = {'seed': -1, 'stop': ['.']}"
    assert load(project, {"world.py": source}).world == Interview.traits


@pytest.mark.parametrize("fixture", ["tasks", "../task", {"../a.py": ""}])
def test_a_bad_fixture_gets_the_same_message_in_a_subclass(project, fixture):
    messages = []
    for world in ("workspace", "world.py:Mine"):
        with pytest.raises(Invalid) as raised:
            load(project, {"world.py": EMPTY}, world, fixture)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]
    assert "`fixture`" in messages[0]


def test_a_subclass_with_its_own_init_may_take_any_fixture(project):
    source = IMPORT + "class Mine(Workspace):\n    def __init__(self, fixture, folder, scratch): ..."
    assert load(project, {"world.py": source}, fixture="v1.2").world.state == Workspace.traits.state
