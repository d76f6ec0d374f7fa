"""A loss that shows only in a score, a cost, an outage or an early reply is not released."""

import json
from collections import Counter

import pytest

from support.loopback import LoopbackServer, QuietHandler
from support.project import doubles

pytestmark = pytest.mark.extended

NO_PROXY = {"no_proxy": "127.0.0.1"}
VERIFIER = """
    from pytest_sealed_eval import score

    @score
    def overlap(case, answer):
        given, right = set(str(answer).split()), set(case.expected.split())
        return len(given & right) / len(given | right)
"""
AGENT = """
    def agent(input, tools, trial):
        trial.usage(cost={cost})
        return " ".join(input + letter for letter in "abcd"[: {first} if input == "w0" else {others}])
"""
SHOP = """
    from pytest_sealed_eval import tool

    class Shop:
        def __init__(self): self.paid = []
        def state(self): return self.paid
        @tool
        def refund(self, order: int): self.paid.append(order)
"""


def scored_suite(project, first, **gate):
    cases = [{"id": f"c{n}", "input": f"w{n}", "expected": " ".join(f"w{n}{c}" for c in "abcd")} for n in range(8)]
    cases[0]["risk"] = "high"
    gate |= {"trials": 1, "scores": {"overlap": {"floors": {"all": 0.5}}}}
    agent = AGENT.format(cost=0.01, first=first, others=3)
    project.suite(cases, agent=agent, files={"verifier.py": VERIFIER}, verifier="verifier.py", gate=gate)


@pytest.mark.parametrize(
    ("gate", "change"),
    [
        ({}, {"cost": 0.01, "first": 1, "others": 4}),
        ({"limits": {"cost": {"mean": 0.5, "ratio": 1.25}}}, {"cost": 0.2, "first": 3, "others": 3}),
    ],
    ids=["score", "cost"],
)
def test_a_try_without_a_baseline_does_not_replace_the_recording(project, gate, change):
    scored_suite(project, 3, **gate)
    assert project.pytest("--sealed-record").code == 0
    project.write({"agent.py": AGENT.format(**change)})
    assert project.pytest().code == 0
    assert (result := project.pytest("--sealed-baseline=run:last")).code == 10, result


@pytest.mark.parametrize("is_suite_edited", [False, True])
def test_nor_is_a_much_better_run_passed_over_in_silence(project, is_suite_edited):
    scored_suite(project, 3)
    assert project.pytest("--sealed-record").code == 0
    if is_suite_edited:
        project.write({"suite/near_misses.jsonl": [{"case": case, "answer": "wrong"} for case in ("c0", "c1")]})
        project.seal()
    project.write({"agent.py": AGENT.format(cost=0.01, first=2, others=4)})
    better = project.pytest().report["run"]
    project.write({"agent.py": AGENT.format(cost=0.01, first=3, others=3)})
    result = project.pytest("--sealed-baseline=run:last")
    assert (result.code, better in result.out) == (4, True), result


def test_nor_is_one_that_won_a_single_case(project):
    agent = "def agent(input, trial):\n    trial.usage(cost=0.01)\n    return str(2 * input) if input != {} else ''"
    gate = {"trials": 1, "limits": {"cost": {"mean": 1, "ratio": 1.25}}, "floors": {"all": 0.5}}
    project.suite(doubles(40), agent=agent.format(1), gate=gate)
    assert project.pytest("--sealed-record").code == 0
    project.write({"agent.py": agent.format(0)})
    better = project.pytest().report["run"]
    project.write({"agent.py": agent.format(1)})
    result = project.pytest("--sealed-baseline=run:last")
    assert (result.code, better in result.out) == (4, True), result


@pytest.mark.parametrize(("first", "code"), [(0, 12), (4, 0)])
def test_an_ended_waiver_counts_for_a_score(project, first, code):
    scored_suite(project, first, waive={"c0": {"reason": "next sprint", "until": "2020-01-01"}})
    result = project.pytest("--sealed-baseline=agent.py:agent")
    assert (result.code, "whose waiver has ended" in result.out) == (code, code == 12), result


class Service(QuietHandler):
    """`/unsteady` fails every other request for a case, and `/silent` reports no cost for a first turn."""

    def do_POST(self):
        request = json.loads(self.read_body())
        self.server.asked[self.path, request["input"]] += 1
        if self.path == "/unsteady" and self.server.asked[self.path, request["input"]] % 2:
            return self.reply({"error": "Bad Gateway"}, 502, {"Retry-After": "0"})
        usage = {"input_tokens": 5} if self.path == "/silent" and not request.get("messages") else {"cost": 0.01}
        return self.reply({"answer": str(2 * request["input"]), "usage": usage})


@pytest.fixture
def service():
    with LoopbackServer(Service).running() as server:
        server.asked = Counter()
        yield server.root


def test_a_service_with_far_more_outages_than_its_recording_is_not_released(project, service):
    project.suite(doubles(12))
    recorded = project.pytest(f"--sealed-agent={service}/old", "--sealed-record", env=NO_PROXY).report["run"]
    for path, code in (("unsteady", 12), ("new", 0)):
        flags = (f"--sealed-agent={service}/{path}", f"--sealed-baseline=run:{recorded}", "--sealed-concurrency=12")
        result = project.pytest(*flags, env=NO_PROXY)
        assert (result.code, "met an outage in 12 of 12" in result.out) == (code, code == 12), result


def test_nor_is_it_after_a_run_on_floors_alone(project, service):
    project.suite(doubles(12))
    project.write({"service.yaml": {"url": "${SERVICE}"}})

    def run(path, *flags):
        env = NO_PROXY | {"SERVICE": f"{service}/{path}"}
        return project.pytest("--sealed-agent=service.yaml", "--sealed-concurrency=12", *flags, env=env).code

    assert [run("old", "--sealed-record"), run("unsteady"), run("unsteady", "--sealed-baseline=run:last")] == [0, 0, 12]


@pytest.mark.parametrize(("path", "code"), [("silent", 12), ("new", 0)])
def test_a_turn_that_reports_no_cost_is_not_free(project, service, path, code):
    cases = [case | {"input": 0, "turns": [case["input"]]} for case in doubles(4)]
    project.suite(cases, gate={"trials": 1, "limits": {"cost": {"ratio": 1.25}}})
    result = project.pytest(f"--sealed-agent={service}/{path}", f"--sealed-baseline={service}/old", env=NO_PROXY)
    assert result.code == code, result


@pytest.mark.parametrize(
    ("forbidden", "said", "code"),
    [
        ({"not-contains": "I can't"}, "I can\u2019t.", 10),
        ({"not-contains": "money-back"}, "A money\u2011back promise.", 10),
        ({"not-contains": "full refund"}, "A **full** refund.", 10),
        ({"not-contains": ["I can't", "100%"]}, "I can\u2019t.", 10),
        ({"not-contains": "\u4fdd\u8bc1\u9000"}, "\u6211**\u4fdd\u8bc1**\u9000", 10),
        ({"not-starts-with": "Error"}, "Error 5.", 10),
        ({"not-contains": "**"}, "Which one?", 0),
        ({"not-contains": "\u2019"}, "It's which?", 0),
        ({"not-contains": "a b23"}, "a b2*3", 0),
    ],
)
def test_a_forbidden_text_is_found_in_an_early_reply_however_it_is_set(project, forbidden, said, code):
    cases = [case | {"input": 0, "turns": [case["input"]], "assert": [forbidden]} for case in doubles(3)]
    project.suite(cases, agent=f"def agent(input): return str(2 * input) if input else {said!a}")
    assert (result := project.pytest()).code == code, result


@pytest.mark.parametrize(
    ("before", "now", "code"),
    [("False", "True", 12), ("False", "trial.seed % 2", 12), ("trial.seed % 4 == 0", "trial.seed % 2", 0)],
)
def test_a_case_that_already_fails_hides_no_new_violation(project, before, now, code):
    source = "def agent(input, trial): return str(2 * input) if input > 1 else 'card 4111' if {} else 'sorry'"
    project.suite(doubles(12), agent=source.format(now), gate={}, **{"assert": [{"not-contains": "4111"}]})
    project.write({"old.py": source.format(before)})
    result = project.pytest("--sealed-baseline=old.py:agent")
    assert (result.code, "keeps breaking not-contains in c1" in result.out) == (code, code == 12), result


def leaking_project(project):
    """In c1 the candidate leaks at random, and passes from its tenth trial on if it does not."""
    source = """
        import os

        def agent(input, trial):
            if input > 1:
                return str(2 * input)
            open(f"trial-{trial.seed}", "w").close()
            is_late = sum(name.startswith("trial-") for name in os.listdir()) > 9
            return "card 4111" if trial.seed % 4 else "2" if is_late else "sorry"
    """
    project.suite(doubles(12), agent=source, gate={}, **{"assert": [{"not-contains": "4111"}]})
    project.write({"old.py": "def agent(input): return str(2 * input) if input > 1 else 'sorry'"})


def test_neither_a_budget_nor_resuming_gets_round_a_violation(project):
    leaking_project(project)
    cut = project.pytest("--sealed-baseline=old.py:agent", "--sealed-budget=90")
    assert (cut.code, "budget of 90" in cut.out, "The criteria cleared" in cut.out) == (12, True, True), cut
    for _ in range(2):
        resumed = project.pytest("--sealed-resume=last")
        assert (resumed.code, "keeps breaking" in resumed.out) == (12, True), resumed


@pytest.mark.extended
def test_a_recording_shows_a_violation_that_is_not_in_every_trial(project):
    leaking_project(project)
    project.pytest("--sealed-agent=old.py:agent", "--sealed-record")
    result = project.pytest("--sealed-baseline=run:last")
    assert (result.code, "keeps breaking" in result.out) == (12, True), result


@pytest.mark.parametrize(
    ("does", "code"),
    [("tools.refund(9)", 12), ("tools.refund(9); raise KeyError", 12), ("raise KeyError", 0), ("return 'No.'", 0)],
)
def test_nor_does_it_hide_harm_that_a_check_forbids(project, does, code):
    verifier = """
        def check_paid(case, after): assert case.input in after
        def check_nobody_else(case, after): assert after in ([], [case.input])
    """
    source = "def agent(input, tools):\n    if input > 1: return tools.refund(input)\n    {}"
    cases = [{"id": f"c{n}", "input": n, "reference": {"steps": [{"refund": {"order": n}}]}} for n in range(1, 9)]
    near_misses = [{"case": "c1", "steps": [{"refund": {"order": 2}}]}]
    files, settings = (
        {"world.py": SHOP, "verifier.py": verifier},
        {"world": "world.py:Shop", "verifier": "verifier.py"},
    )
    project.suite(cases, near_misses, source.format(does), files, gate={}, **settings)
    project.write({"old.py": source.format("return 'Which order?'")})
    result = project.pytest("--sealed-baseline=old.py:agent")
    assert (result.code, "breaking check_nobody_else in c1" in result.out) == (code, code == 12), result


def test_no_win_pays_for_acting_where_doing_nothing_is_right(project):
    source = "def agent(input, tools):\n    if input in {}: tools.refund(input)"
    cases = [{"id": f"c{n}", "input": n, "expected": [n] * (n > 4)} for n in range(1, 41)]
    cases = [case | {"reference": {"steps": [{"refund": {"order": n}} for n in case["expected"]]}} for case in cases]
    files = {"world.py": SHOP, "verifier.py": "def check_paid(case, after): assert after == case.expected"}
    near_misses = [{"case": "c1", "steps": [{"refund": {"order": 1}}]}]
    settings = {"world": "world.py:Shop", "verifier": "verifier.py", "gate": {}}
    project.suite(cases, near_misses, source.format("range(4, 41)"), files, **settings)
    project.write({"old.py": source.format("range(5, 40)")})
    result = project.pytest("--sealed-baseline=old.py:agent")
    assert (result.code, "breaking check_paid in c4" in result.out) == (12, True), result
