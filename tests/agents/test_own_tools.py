import json
import shutil
import subprocess
import sys

import pytest

from pytest_sealed_eval.agents.own_tools.install import Replacements
from pytest_sealed_eval.agents.own_tools.types import OwnTool
from pytest_sealed_eval.core.errors import UsageError
from support.agent_calls import describe
from support.model_server import Says, serving_models
from support.repository import GitProject

WORLD = """
    from pytest_sealed_eval import tool

    class Shop:
        def __init__(self, fixture):
            self.refunded = []

        @tool
        def refund(self, order):
            self.refunded.append(order)
            return {"order": order}

        def state(self):
            return self.refunded
"""
BILLING = """
    def refund(order: int) -> dict:
        "Pay it back."
        open("REAL", "w").close()
"""
TOOLS = {"myapp.billing.refund": "refund"}

# What a worker does, without the cost of a run for each form. The hooks last as long as the process, so it forks.
TRY_EACH = """
    import asyncio, inspect, json, os, pathlib, pkgutil, sys
    import pydantic
    from pytest_sealed_eval.agents import running
    from pytest_sealed_eval.agents.kinds import parse_spec
    from pytest_sealed_eval.agents.own_tools import install
    from pytest_sealed_eval.core.errors import UsageError
    from pytest_sealed_eval.worlds.tools import Tools

    def refund(order):
        return {"order": order}

    def outcome():
        agent = parse_spec("agent.yaml", pathlib.Path.cwd()).describe()
        function = pkgutil.resolve_name(agent.loader)(agent.options)
        is_async = inspect.iscoroutinefunction(function)
        refund.blocking, refund.aio = refund, lambda **named: asyncio.to_thread(refund, **named)
        running.enter_trial(Tools(["refund"], lambda name: refund, None), is_alone=not is_async)
        answer = asyncio.run(function(17)) if is_async else function(17)
        running.raise_mistakes()
        return answer

    pydantic.create_model("Loaded")
    for folder in sys.argv[1:]:
        if not os.fork():
            os.chdir(folder)
            try:
                result = repr(outcome())
            except BaseException as error:
                result = f"{type(error).__name__}: {error}"
            pathlib.Path("outcome").write_text(result)
            os._exit(0)
        os.wait()
"""


def form(source, outcome="{'order': 17}", function="myapp.agent.refund", python="myapp.agent:run", **files):
    files = {f"myapp/{name}.py": text for name, text in ({"__init__": "", "billing": BILLING} | files).items()}
    agent_file = {"python": python, "tools": {function: "refund"}}
    return files | {"myapp/agent.py": source, "agent.yaml": agent_file}, outcome


def on_billing(source, outcome="{'order': 17}", **options):
    return form(source, outcome, "myapp.billing.refund", **options)


REAL = "open('REAL', 'w').close()"
FORMS = {
    "imported by name, from a package that imports the agent": on_billing(
        "from myapp.billing import refund\ndef run(n): return refund(n), refund.__doc__, refund.__annotations__",
        "({'order': 17}, 'Pay it back.', {'order': <class 'int'>, 'return': <class 'dict'>})",
        __init__="from .agent import run",
    ),
    "named where it is only imported": form("from .billing import refund\ndef run(n): return refund(n)"),
    "imported late, under another name": on_billing(
        "import sys\ndef run(n):\n sys.path.append('myapp')\n import billing\n return billing.refund(n)"
    ),
    "kept by a decorator, and async": form(
        f"kept = []\n@kept.append\nasync def refund(order): {REAL}\nasync def run(n): return await kept[0](n)"
    ),
    "a method, with a connection": form(
        f"class Shop:\n def refund(self, db, order): {REAL}\ndef run(n): return Shop().refund(object(), n)",
        function="myapp.agent.Shop.refund",
    ),
    "inside a function": form(
        f"def run(n):\n def refund(order): {REAL}\n return refund(n)", function="myapp.agent.run.refund"
    ),
    "models in and out, and a context": form(
        "from pydantic import BaseModel\nclass Order(BaseModel):\n order: int\n"
        f"def refund(wrapper: 'RunContext', request: Order) -> 'Order | None': {REAL}\n"
        "def run(n): return refund({'user': 1}, Order(order=n))",
        "Order(order=17)",
    ),
    "in a bare thread of a sync agent": on_billing(
        "import threading\nfrom .billing import refund\ndef run(n):\n got = []\n"
        " thread = threading.Thread(target=lambda: got.append(refund(n)))\n thread.start(); thread.join()\n"
        " return got[0]"
    ),
    "in a bare thread of an async agent": on_billing(
        "import threading\nfrom .billing import refund\nasync def run(n):\n"
        " thread = threading.Thread(target=refund, args=[n])\n thread.start(); thread.join()",
        "UsageError: a tool was called from a thread that belongs to no trial",
    ),
    "with an argument that the world lacks, in a framework that swallows errors": form(
        f"def refund(order, cents=5): {REAL}\ndef run(n):\n try: refund(n)\n except Exception: pass",
        "UsageError: the world's tool refund does not fit myapp.agent.refund: it takes no `cents`",
    ),
    "with a result that does not fit": form(
        f"from datetime import date\ndef refund(order) -> date: {REAL}\ndef run(n): refund(n)",
        "UsageError: the result of the tool refund is not the date that",
    ),
    "called on import": on_billing("from .billing import refund\nrefund(1)", "UsageError: myapp.billing.refund is"),
    "run by runpy": on_billing(
        "import runpy\ndef run(n): runpy.run_path('myapp/billing.py')['refund'](n)", "is run in a way that would keep"
    ),
    "in another Python": on_billing(
        "import subprocess, sys\n"
        "def run(n): subprocess.run([sys.executable, '-c', 'from myapp.billing import refund; refund(1)'])",
        "UsageError: the agent starts a process that runs myapp.billing",
    ),
    "in a spawned pool": on_billing(
        "import multiprocessing\nfrom .billing import refund\ndef run(n):\n"
        " child = multiprocessing.get_context('spawn').Process(target=refund, args=[n])\n child.start(); child.join()",
        "UsageError: the agent starts Python through multiprocessing",
    ),
}
FORMS["in a lone file"] = (
    {
        "bot.py": f"def refund(order): {REAL}\ndef run(n): return refund(n)",
        "agent.yaml": {"python": "bot.py:run", "tools": {"bot.refund": "refund"}},
    },
    "{'order': 17}",
)


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_every_form_reaches_the_world_or_is_refused_and_the_real_function_never_runs(project):
    project.write({"try_each.py": TRY_EACH})
    for name, (files, _) in FORMS.items():
        project.write(files, name)
    result = project.python("try_each.py", *FORMS)
    assert result.code == 0, result
    for name, (_, outcome) in FORMS.items():
        assert outcome in (project.root / name / "outcome").read_text(), name
    assert list(project.root.rglob("REAL")) == []

    # Nothing of the replacement is left in __pycache__.
    folder = project.root / "named where it is only imported"
    subprocess.run([sys.executable, "-c", "import myapp.agent as a; a.run(1)"], cwd=folder, env=project.env, check=True)
    assert (folder / "REAL").exists()


@pytest.mark.parametrize(
    ("function", "source", "message"),
    [
        ("shopap.billing.refund", BILLING, "Did you mean 'shopapp'"),
        ("shopapp.biling.refund", BILLING, "Did you mean 'billing'"),
        ("shopapp.billing.refnd", BILLING, "Did you mean 'refund'"),
        ("shopapp.billing.refund", "import os\nrefund = os.remove", "billing.py:2: .* is assigned here"),
        ("shopapp.billing.refund", "def refund(): ...\nrefund = print", "is assigned here"),
        ("shopapp.billing.refund", "try: from fast import refund\nexcept ImportError:\n def refund(): ...", "imported"),
        ("shopapp.billing.refund", "def refund(): ...\nfrom fast import *", "may be imported here"),
        ("shopapp.billing.refund", "def refund(): yield", "it is a generator"),
        ("shopapp.billing.Refund", "class Refund: ...", "it is a class"),
        ("sys.exit", "", "has no source file"),
        ("json.dumps", "", "json was imported before its tools could be replaced"),
    ],
)
def test_what_cannot_be_replaced_is_refused(project, monkeypatch, function, source, message):
    project.write({"shopapp/__init__.py": "raise SystemExit", "shopapp/billing.py": source})
    monkeypatch.syspath_prepend(project.root)
    with pytest.raises(UsageError, match=message):
        Replacements([OwnTool(function, "refund")], "shopapp")


def test_tools_written_the_wrong_way_round_are_refused(tmp_path):
    (tmp_path / "agent.yaml").write_text(json.dumps({"python": "a:run", "tools": {"refund": "myapp.billing.refund"}}))
    with pytest.raises(UsageError, match="'refund' in `tools` names no function"):
        describe("agent.yaml", tmp_path)


def refund_suite(project, cases, agent, tools=TOOLS):
    rows = [
        {"id": f"c{n}", "input": n, "expected": [n], "reference": {"steps": [{"refund": {"order": n}}]}}
        for n in range(cases)
    ]
    files = {"world.py": WORLD, "verifier.py": "def check_refunded(case, after):\n    assert after == case.expected"}
    project.write({"myapp/__init__.py": "", "myapp/billing.py": BILLING, "myapp/agent.py": agent})
    project.write({"support.yaml": {"python": "myapp.agent:run", "tools": tools}})
    near_misses = [{"case": "c0", "steps": [{"refund": {"order": 99}}]}]
    project.suite(rows, near_misses, files=files, world="world.py:Shop", verifier="verifier.py")


@pytest.mark.extended
def test_32_async_trials_each_reach_their_own_world_and_a_typo_is_named(project):
    agent = """
        import asyncio
        from pytest_sealed_eval import current_tools
        from myapp.billing import refund

        everyone = asyncio.Barrier(32)

        async def run(order):
            await everyone.wait()
            if order % 3 == 0:
                await asyncio.get_running_loop().run_in_executor(None, refund, order)
            elif order % 3 == 1:
                await asyncio.to_thread(refund, order)
            else:
                current_tools().refund(order)
    """
    refund_suite(project, 32, agent)
    result = project.pytest("--sealed-agent=support.yaml", "--sealed-concurrency=32")
    assert result.code == 0, result
    assert not (project.root / "REAL").exists()

    project.write({"support.yaml": {"python": "myapp.agent:run", "tools": {"myapp.billing.refund": "refnd"}}})
    result = project.pytest("--sealed-agent=support.yaml")
    assert result.code == 4, result
    assert "Did you mean 'refund'?" in result.out


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_ref_has_its_tools_replaced_even_if_only_todays_file_lists_them(tmp_path):
    project = GitProject(tmp_path)
    refund_suite(
        project, 2, "from myapp.billing import refund\ndef run(order):\n    refund(order)\n    return 'old'", {}
    )
    project.commit()
    tools = TOOLS | {"myapp.billing.added": "refund", "newapp.added": "refund"}
    project.write({"support.yaml": {"python": "myapp.agent:run", "tools": tools}, "newapp.py": "def added(): ..."})
    project.write({"myapp/billing.py": f"{BILLING}\n    def added(): ..."})
    project.write({"myapp/agent.py": "from myapp import billing\ndef run(order):\n    billing.refund(order)"})
    result = project.pytest("--sealed-agent=support.yaml", "--sealed-baseline=git:main", "--sealed-record")
    assert result.code == 0, result
    baseline = project.records(result.report["run"], "baseline")
    assert {(record["answer"], len(record["steps"])) for record in baseline} == {("old", 1)}


def test_a_model_that_asks_for_tools_which_the_world_never_sees_tops_every_report(project):
    agent = """
        import os, httpx2

        def run(order):
            body = {"model": "m", "messages": [{"role": "user", "content": "Refund it."}]}
            httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
    """
    refund_suite(project, 2, agent, {})
    with serving_models(lambda _: Says(calls=[("pay_back", {}), ("final_result", {})])) as server:
        formats = ("--sealed-markdown=report.md", "--sealed-html=report.html")
        result = project.pytest("--sealed-agent=support.yaml", *formats, env=server.environment)
    assert result.report["findings"][0]["kind"] == "unseen-tools"
    for text in (result.out, *((project.root / f"report.{kind}").read_text() for kind in ("md", "html"))):
        text = text.replace("\\_", "_")
        assert text.index("asked for pay_back, and the world saw no such call") < text.rindex("check_refunded")


def test_file_tools_of_its_own_are_no_mistake_in_a_workspace(project):
    agent = """
        import os, httpx2

        def agent(input, tools):
            body = {"model": "m", "messages": [{"role": "user", "content": "Write it."}]}
            httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
            (tools.workdir / "out.txt").write_text(input)
    """
    cases = [{"id": id, "input": id, "fixture": {"in.txt": ""}, "reference": {"files": {"out.txt": id}}} for id in "ab"]
    verifier = {"verifier.py": "def check_written(case, after): assert after == {'out.txt': case.input}"}
    near_misses = [{"case": "a", "files": {"out.txt": "x"}}]
    project.suite(cases, near_misses, agent, verifier, world="workspace", verifier="verifier.py")
    with serving_models(lambda _: Says(calls=[("write_file", {})])) as server:
        result = project.pytest(env=server.environment)
    assert (result.code, "saw no such call" in result.out) == (0, False), result
