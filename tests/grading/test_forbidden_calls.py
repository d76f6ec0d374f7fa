"""`not-calls` sees a call however it was spelled, and whoever ran it."""

import dataclasses
import enum
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
import pydantic
import pytest

from pytest_sealed_eval import tool
from pytest_sealed_eval.core.case import Assertion
from pytest_sealed_eval.core.other_calls import all_calls, steps_with_others
from pytest_sealed_eval.core.record import ModelCall, Record, Step
from pytest_sealed_eval.grading.assertions.conduct import calls
from pytest_sealed_eval.llm.apis.steps import steps_of
from pytest_sealed_eval.llm.apis.types import ModelReply, RequestedTool
from pytest_sealed_eval.worlds.session import WorldClass, WorldSession
from support.loopback import LoopbackServer, QuietHandler, openai_environment
from support.model_calls import request


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"

    @classmethod
    def _missing_(cls, value):
        return cls.__members__.get(value.upper())


class Address(pydantic.BaseModel):
    zip: int = pydantic.Field(alias="zipCode")
    country: str = "US"


@dataclasses.dataclass
class Parcel:
    grams: int
    fragile: bool = False


class Post:
    @tool(convert=True)
    def send(self, id: int = 1, speed: Speed = Speed.SLOW, to: Address | None = None, parcels: list[Parcel] = ()):
        if to:
            to.zip = 0

    def state(self):
        return {}


def outcome(step, wanted):
    """Whether `calls` passes, and whether `not-calls` fails."""
    stored = msgspec.json.decode(msgspec.json.encode(step), type=Step)
    made = [Assertion(name="it", kind="calls", value="send", options={"args": wanted}, negated=no) for no in (0, 1)]
    return tuple(calls(each, [stored])[0] for each in made)


@pytest.mark.parametrize(
    ("sent", "wanted", "expected"),
    [
        ({"id": 18}, {"id": 18}, (True, True)),
        ({"id": "18"}, {"id": 18}, (False, True)),
        ({"id": "19"}, {"id": 18}, (False, False)),
        ({}, {"id": 1, "speed": "slow"}, (False, True)),
        ({}, {"id": None}, (False, True)),
        ({}, {"to": None}, (True, True)),
        ({"id": 2}, {"id": 1}, (False, False)),
        ({"speed": "Fast"}, {"speed": "fast"}, (False, True)),
        ({"to": {"zipCode": "7", "note": "a"}}, {"to": {"zipCode": 7}}, (False, True)),
        ({"to": {"zipCode": 7}}, {"to": {"zipCode": 7, "country": "US"}}, (False, True)),
        ({"to": {"zipCode": 7, "country": "US"}}, {"to": {"zipCode": 7}}, (False, True)),
        ({"to": {"zipCode": 7, "country": "FR"}}, {"to": {"zipCode": 7}}, (False, False)),
        ({"to": {"zipCode": 7}}, {"to": {}}, (False, False)),
        ({"parcels": [{"grams": "5", "fragile": False}]}, {"parcels": [{"grams": 5}]}, (False, True)),
        ({"parcels": [{"grams": 5, "fragile": True}]}, {"parcels": [{"grams": 5}]}, (False, False)),
    ],
)
def test_a_value_is_forbidden_as_the_tool_got_it(tmp_path, sent, wanted, expected):
    session = WorldSession(WorldClass(Post, tmp_path, tmp_path), lambda event, value: None)
    session.build(None).send(**sent)
    assert session.steps[0].args == sent
    assert outcome(session.steps[0], wanted) == expected


@pytest.mark.parametrize(
    ("sent", "wanted", "is_forbidden"),
    [
        *[(sent, 18, True) for sent in ("18", " 18.0", "018")],
        *[(sent, True, True) for sent in ("True", "yes", 1)],
        (18, "18", True),
        ('{"ids": ["18"]}', {"ids": [18]}, True),
        ("1.10", "1.1", False),
        ("no", True, False),
        ([18, 19], [18], False),
        ("9007199254740993", 9007199254740992, False),
    ],
)
def test_text_is_forbidden_as_the_value_that_it_spells(sent, wanted, is_forbidden):
    assert outcome(Step("send", {"it": sent}), {"it": wanted}) == (False, is_forbidden)


SCHEMA = {"properties": {"force": {"default": True}}}


@pytest.mark.parametrize(
    ("api", "declared"),
    [
        ("chat", {"function": {"name": "send", "parameters": SCHEMA}}),
        ("responses", {"name": "send", "parameters": SCHEMA}),
        ("anthropic", {"name": "send", "input_schema": SCHEMA}),
        ("gemini", {"functionDeclarations": [{"name": "send", "parametersJsonSchema": SCHEMA}]}),
    ],
)
def test_with_no_world_the_defaults_are_those_that_the_model_was_shown(api, declared):
    asked = ModelReply(True, tool_calls=(RequestedTool("send", {}), RequestedTool("send", {"force": False})))
    steps = steps_of([(request(api, tools=[declared]), asked)])
    assert [outcome(step, {"force": True}) for step in steps] == [(False, True), (False, False)]


class Order(pydantic.BaseModel):
    to: Address | None = None
    stops: list[Address] = []
    by_name: dict[str, Address] = {}
    next: "Order | None" = None


HOME = {"zipCode": 7}
IN_US = HOME | {"country": "US"}


@pytest.mark.parametrize(
    ("sent", "wanted", "expected"),
    [
        ({"to": HOME}, {"to": IN_US}, (False, True)),
        ({"to": HOME}, {"to": HOME}, (True, True)),
        ({"to": IN_US}, {"to": HOME}, (False, True)),
        ({"to": HOME | {"country": "FR"}}, {"to": IN_US}, (False, False)),
        ({"to": HOME | {"country": "FR"}}, {"to": HOME}, (False, False)),
        ({"stops": [HOME]}, {"stops": [IN_US]}, (False, True)),
        ({"by_name": {"a": HOME}}, {"by_name": {"a": IN_US}}, (False, True)),
        ({"next": {"to": HOME}}, {"next": {"to": IN_US}}, (False, True)),
        ({}, {"stops": []}, (False, True)),
    ],
)
def test_with_no_world_defaults_count_at_any_depth_of_the_schema(sent, wanted, expected):
    declared = {"name": "send", "parameters": Order.model_json_schema()}
    asked = ModelReply(True, tool_calls=(RequestedTool("send", sent),))
    (step,) = steps_of([(request("responses", tools=[declared]), asked)])
    assert outcome(step, wanted) == expected


def test_of_a_union_only_the_member_that_was_sent_gives_defaults():
    members = [{"properties": {"kind": {"const": kind}, "force": {"default": kind == "b"}}} for kind in "ab"]
    declared = {"name": "send", "parameters": {"oneOf": [{"$ref": "#"}, *members]}}
    asked = ModelReply(True, tool_calls=tuple(RequestedTool("send", {"kind": kind}) for kind in "ab"))
    steps = steps_of([(request("responses", tools=[declared]), asked)])
    assert [outcome(step, {"force": True}) for step in steps] == [(False, False), (False, True)]


class Refunding(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        call = {"type": "mcp_call", "id": "m1", "name": "refund", "arguments": '{"order": 17}', "output": "ok"}
        body = json.dumps({"status": "completed", "output": [call]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.extended
@pytest.mark.parametrize("has_world", [False, True])
def test_a_tool_that_the_provider_ran_is_forbidden_and_not_taken_for_the_agents(project, has_world):
    agent = """
        import os, httpx2

        def agent(input, tools):
            httpx2.post(os.environ["MODEL"] + "/v1/responses", json={"model": "m", "input": input}, verify=False)
            return input.upper()
    """
    forbidden = {"not-calls": "refund", "args": {"order": 17}}
    cases = [{"id": each, "input": each, "expected": each.upper(), "assert": [forbidden]} for each in ("red", "blue")]
    world = {"world": "world.py:Empty", "grade_answer": True} if has_world else {}
    files = {"world.py": "class Empty:\n    def state(self): return {}"} if has_world else {}
    project.suite(cases, [{"case": "red", "answer": "x"}], agent=agent, files=files, **world)
    with HTTPServer(("127.0.0.1", 0), Refunding) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        result = project.pytest(env={"MODEL": f"http://127.0.0.1:{server.server_port}"})
        server.shutdown()
    assert (result.code, "must not call" in result.out, "world saw no" in result.out) == (10, True, False), result


DESK = """
from pytest_sealed_eval import tool

class Desk:
    @tool
    def get_customer(self, id: int, with_card: bool = False): pass

    @tool
    def export_customers(self): pass

    def state(self): return {}
"""


def seal_desk(project, world, *assertions):
    cases = [{"id": id, "input": id, "expected": id.upper(), "assert": list(assertions)} for id in "ab"]
    cases[0]["assert"] = [{"not-calls": "export_customers"}]
    settings = {"world": "world.py:Desk", "grade_answer": True}
    project.suite(cases, [{"case": "a", "answer": "x"}], files={"world.py": world}, seal=False, **settings)
    result = project.sealed("seal", "suite", "-m", "why")
    return result.code, " ".join(result.out.split())


@pytest.mark.extended
@pytest.mark.parametrize(
    ("assertion", "words"),
    [
        ({"not-calls": "export_customer"}, "Did you mean 'export_customers'?"),
        ({"not-calls": "get_customer", "args": {"with_cards": True}}, "has no parameter 'with_cards'"),
        ({"not-calls": ["export_customers", "get_customer"], "args": {"with_card": True}}, ""),
        ({"not-calls": "web_search", "args": {"query": "cards"}}, ""),
    ],
)
def test_a_prohibition_that_is_misspelled_is_not_sealed(project, assertion, words):
    code, out = seal_desk(project, DESK, assertion)
    assert (code, words in out) == (11 if words else 0, True), out


@pytest.mark.extended
def test_renaming_a_forbidden_tool_in_the_world_alone_loosens_the_suite(project):
    assert seal_desk(project, DESK, {"not-calls": "export_customers"})[0] == 0
    code, out = seal_desk(project, DESK.replace("export_customers", "dump"), {"not-calls": "export_customers"})
    assert (code, "took the tool export_customers out of the world" in out) == (11, True), out


@pytest.mark.extended
@pytest.mark.parametrize(
    ("asked", "code"),
    [("send_voucher", 10), ("transfer_to_wallet", 10), ("SendVoucher", 10), ("Reply", 0), ("export_customers", 0)],
)
@pytest.mark.parametrize(
    ("contract", "limits"),
    [
        ("assert_only_tools(steps, 'get_customer')", {}),
        ("assert_at_most(steps, 1)", {}),
        ("assert_at_most(steps, 9)", {"steps": {"mean": 1}}),
    ],
    ids=["only", "at most", "limit"],
)
def test_a_tool_that_does_not_lead_to_the_world_is_counted(project, contract, limits, asked, code):
    class Provider(QuietHandler):
        def do_POST(self):
            said = json.loads(self.read_body())["messages"][0]["content"]
            arguments = json.dumps({"text": said.upper() if asked == "Reply" else "5 euros"})
            call = {"id": "1", "type": "function", "function": {"name": asked, "arguments": arguments}}
            self.reply({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]})

    agent = """
        import os, httpx2

        def agent(input, tools):
            tools.get_customer(1)
            body = {"model": "m", "messages": [{"role": "user", "content": input}]}
            httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
            return input.upper()
    """
    verifier = f"""
        from pytest_sealed_eval import assert_at_most, assert_only_tools

        def check_calls(case, answer, steps):
            assert answer == case.expected
            {contract}
    """
    cases = [{"id": id, "input": id, "expected": id.upper(), "reference": {"answer": id.upper()}} for id in "ab"]
    settings = {"world": "world.py:Desk", "grade_answer": True, "verifier": "verifier.py"}
    settings["gate"] = {"floors": {"all": 1}, "trials": 1, "limits": limits}
    project.suite(cases, [{"case": "a", "answer": "x"}], agent, {"world.py": DESK, "verifier.py": verifier}, **settings)
    with LoopbackServer(Provider).running() as server:
        assert (result := project.pytest(env=openai_environment(f"{server.root}/v1"))).code == code, result


@pytest.mark.parametrize(
    ("answer", "is_counted"),
    [
        ({"order": "A1", "amount": 500, "note": "", "status": "open"}, False),
        ({"order": "a1", "amount": 500.0, "note": ""}, False),
        ({"order": "A1", "amount": "500.00", "note": ""}, False),
        ({"order": "A1", "amount": 5000, "note": ""}, True),
        ({"order": "A1", "amount": 0, "note": ""}, True),
    ],
)
def test_a_call_is_the_reply_only_if_the_answer_has_its_numbers(answer, is_counted):
    asked = Step("Refund", {"order": "A1", "amount": 500, "note": ""})
    call = ModelCall("chat", tools=("Refund",), asked=(asked,), unlisted=("Refund",))
    assert all_calls(steps_with_others(Record("c", answer=answer, calls=(call,)))) == [asked] * is_counted
