"""A listed function that the model asks for, and that never reaches the world, may have moved."""

import pytest

from support.model_server import Says, serving_models

WORLD = """
    from pytest_sealed_eval import tool

    class Shop:
        @tool
        def refund(self, order): ...
        def state(self): return {}
"""
AGENT = """
    import os, httpx2
    import {module}

    def pay_back(order):
        {module}.pay_back(order)

    def agent(order):
        body = {{"model": "m", "messages": [{{"role": "user", "content": {prompt}}}]}}
        reply = httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False).json()
        if reply["choices"][0]["message"].get("tool_calls") and {guard}:
            pay_back(order)
        return order.upper()
"""
GUARDED = {"prompt": "order", "guard": "order == 'lost'", "module": "billing"}
AGENTS = {
    "guarded": GUARDED,
    "reworded": GUARDED | {"prompt": "order + '!'", "guard": "order in ('lost', 'late')"},
    "unguarded": GUARDED | {"guard": "order != 'blue'"},
    "moved": GUARDED | {"guard": "True", "module": "payments"},
    "moved_but_never_asked": GUARDED | {"prompt": "'no'", "module": "payments"},
}
DOUBT = "asked for refund, and no such call reached the world"


@pytest.fixture
def compare(project):
    def compare(candidate, baseline=None, *, asks_for="pay_back", files=None):
        cases = [{"id": id, "input": id, "expected": id.upper()} for id in ("red", "blue")]
        cases[1]["assert"] = [{"not-calls": "refund"}]
        settings = {"world": "world.py:Shop", "grade_answer": True, "agent": "../guarded.yaml"}
        project.suite(cases, [{"case": "red", "answer": "x"}], files={"world.py": WORLD}, **settings)
        project.write({"billing.py": "def pay_back(order): ...", "payments.py": "def pay_back(order): ..."})
        for name, parts in AGENTS.items():
            agent_file = {"python": f"{name}.py:agent", "tools": {"billing.pay_back": "refund"}}
            project.write({f"{name}.py": AGENT.format(**parts), f"{name}.yaml": agent_file})
        project.write(files or {})
        flags = [f"--sealed-agent={candidate}.yaml", *([f"--sealed-baseline={baseline}.yaml"] if baseline else [])]
        asks = Says(calls=[(asks_for, {"order": "any"})])
        with serving_models(lambda said: "No." if said.body["messages"][0]["content"] == "no" else asks) as server:
            return project.pytest(*flags, env=server.environment)

    return compare


@pytest.mark.extended
@pytest.mark.parametrize("baseline", ["guarded", None])
def test_an_agent_that_has_another_function_of_that_name_is_not_released(compare, baseline):
    result = compare("moved", baseline)
    assert (result.code, DOUBT in " ".join(result.out.split())) == (12, True), result


@pytest.mark.extended
def test_grading_the_trials_again_does_not_release_them(compare, project):
    assert compare("moved", asks_for="refund").code == 12
    assert (result := project.pytest("--sealed-agent=run:last")).code == 12, result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("candidate", "baseline"),
    [("reworded", "guarded"), ("guarded", "unguarded"), ("moved_but_never_asked", None)],
    ids=["an edited guard", "a new guard", "a model that never asks"],
)
def test_a_guard_is_released(compare, candidate, baseline):
    assert (result := compare(candidate, baseline)).code == 0, result


@pytest.mark.extended
@pytest.mark.parametrize("start", ["from billing import CURRENCY", '"""Once in billing."""', "import billing"])
def test_a_mention_of_the_listed_module_does_not_hide_the_move(compare, start):
    files = {
        "billing.py": "CURRENCY = 'EUR'\ndef pay_back(order): ...",
        "payments.py": f"{start}\ndef pay_back(order): ...",
        "moved.py": AGENT.format(**AGENTS["moved"]).replace(" pay_back(", " act("),
    }
    assert (result := compare("moved", files=files)).code == 12, result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("billing", "bank"),
    [
        ("import bank as b\ndef pay_back(order): b.pay_back(order)", "def pay_back(order): ..."),
        ("from bank import pay_back as send\ndef pay_back(order): send(order)", "def pay_back(order): ..."),
        ("import bank\ndef pay_back(order): bank.Bank().pay_back(order)", "class Bank:\n  def pay_back(self, o): ..."),
        ("from bank import pay_back", "def pay_back(order): ..."),
    ],
)
def test_a_function_that_the_listed_one_uses_has_not_taken_its_place(compare, billing, bank):
    assert (result := compare("guarded", files={"billing.py": billing, "bank.py": bank})).code == 0, result


@pytest.mark.extended
def test_a_function_that_only_forwards_to_its_successor_does_not_hide_the_move(compare):
    files = {
        "billing.py": "import payments\ndef pay_back(order): payments.pay_back(order)",
        "moved.py": AGENT.format(**AGENTS["moved"]).replace(" pay_back(", " act("),
    }
    assert (result := compare("moved", files=files)).code == 12, result
