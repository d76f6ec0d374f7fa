"""What a model is seen to ask for is never ignored, and steps that are unknown never pass."""

import json

import pytest
from msgspec.structs import replace

from pytest_sealed_eval.core.case import Assertion, Case
from pytest_sealed_eval.core.record import NO_USAGE, UNREADABLE, Check, ModelCall, Record, Step
from pytest_sealed_eval.core.usage import amounts
from pytest_sealed_eval.grading.assertions.verifier import WithAssertions
from pytest_sealed_eval.grading.grade import grade
from pytest_sealed_eval.grading.verifier import BoundCheck
from pytest_sealed_eval.llm.calls.call import Received, SeenCall
from pytest_sealed_eval.llm.calls.log import CallLog
from pytest_sealed_eval.llm.calls.types import CallSettings, Prices, RawReply
from support.model_calls import request
from support.model_server import Says, serving_models


def stream(*events):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in events)


def chunk(delta, ending=None):
    return {"choices": [{"delta": delta, "finish_reason": ending}]}


REFUND = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "refund", "arguments": '{"order": 2}'}}]}
ASKS = "chat", json.dumps({"choices": [{"message": REFUND}]})
ANSWERS = "chat", json.dumps({"choices": [{"message": {"content": "No."}}]})
EMBEDS = "embeddings", json.dumps({"data": [{"embedding": [1.0]}]})
QUEUED = {"status": "queued", "background": True, "output": []}
NO_TOKENS = {"usage": {"input_tokens": 0, "output_tokens": 0}}
STOPS_AT_REFUND = stream(chunk(REFUND), chunk({}, "tool_calls"))
ANTHROPIC_STOPS_AT_REFUND = stream(
    {"type": "message_start", "message": {"type": "message"}},
    {"type": "content_block_start", "content_block": {"type": "tool_use", "name": "refund", "input": {"order": 2}}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
)


@pytest.fixture
def trial(tmp_path):
    """Makes the record of a trial with no world that got each (API, body). No stream is read to its end."""

    def trial(*replies):
        log = CallLog(CallSettings(str(tmp_path), patience=0), Prices(1, 1), keeps_steps=True)
        for api, body in replies:
            streams = body.startswith("data:")
            call = SeenCall(log, request(api, stream=streams), ())
            call.end(Received(RawReply(200, (), body.encode()), ended=not streams))
        return Record("a", steps=log.steps(), calls=tuple(log.calls), usage=log.usage(None), steps_gap=log.steps_gap)

    return trial


class OneCheck:
    def __init__(self, function, **fields):
        self.checks = (Check("it", ("steps",), **fields),)
        self.checks_for = lambda case: [BoundCheck(self.checks[0], function)]
        self.locate = lambda error: None


def verdict(record, verifier=None, *, has_world=False, **options):
    forbidden = Assertion(name="it", kind="calls", value="refund", options=options, negated=True)
    case = Case(id="a", input="", assertions=() if verifier else (forbidden,))
    graded = grade(WithAssertions(verifier, has_world=has_world), case, record)
    if graded.error:
        assert "unknown" in graded.error
        return "unknown"
    return "pass" if graded.passed else "fail"


NO_REFUND = OneCheck(lambda steps: all(step.tool != "refund" for step in steps))
each_reader = pytest.mark.parametrize(
    "verifier", [None, NO_REFUND, OneCheck(lambda steps: 1, range=(0, 1))], ids=["assertion", "check", "score"]
)


@pytest.mark.parametrize(
    "reply",
    [("chat", STOPS_AT_REFUND), ("chat", STOPS_AT_REFUND + "data: [DO"), ("anthropic", ANTHROPIC_STOPS_AT_REFUND)],
)
def test_a_streamed_call_is_a_step_once_the_model_has_finished(trial, reply):
    assert trial(reply).steps == (Step("refund", {"order": 2}),)


def test_a_call_in_a_stream_that_was_left_earlier_is_not_ignored(trial):
    record = trial(ANSWERS, ("chat", stream(chunk(REFUND))))
    assert (verdict(record), verdict(record, NO_REFUND)) == ("fail", "unknown")


@each_reader
@pytest.mark.parametrize(
    "replies",
    [
        [],
        [EMBEDS],
        [("chat", stream(chunk({"content": "I"})))],
        [ANSWERS, ("chat", "{}")],
        [ANSWERS, ("responses", json.dumps(QUEUED))],
        [ANSWERS, ("responses", json.dumps(QUEUED | NO_TOKENS))],
        [ANSWERS, ("responses", stream({"type": "response.created", "response": QUEUED}))],
    ],
    ids=["no call", "embedding", "cut", "unreadable", "queued", "queued with usage", "queued in a stream"],
)
def test_steps_that_are_unknown_pass_nothing(trial, replies, verifier):
    record = trial(*replies)
    assert verdict(record, verifier) == "unknown"
    assert amounts(record, has_world=False)["steps"] is None
    may_hide_a_call = verifier is None and any(call.error == UNREADABLE for call in record.calls)
    assert verdict(record, verifier, has_world=True) == ("unknown" if may_hide_a_call else "pass")


def test_a_queued_response_has_no_known_usage(trial):
    usage = trial(("responses", json.dumps(QUEUED | NO_TOKENS))).usage
    assert (usage.cost, usage.all_tokens) == (None, None)


@each_reader
def test_steps_are_known_from_a_finished_reply_or_a_script(trial, verifier):
    stopped = "chat", stream(chunk({"content": "No."}, "stop"))
    written = Record("a", usage=NO_USAGE), Record("a", steps=(Step("look"),))
    assert {verdict(each, verifier) for each in (trial(EMBEDS, ANSWERS), trial(stopped), *written)} == {"pass"}


@pytest.mark.parametrize(
    ("seen", "options", "expected"),
    [
        (Step("look"), {}, "fail"),
        (Step("look"), {"args": {"order": 2}}, "fail"),
        (Step("look"), {"args": {"order": 1}}, "pass"),
        (Step("refund", {"order": 1}), {"args": {"order": 2}}, "pass"),
    ],
)
def test_a_call_that_the_world_never_saw_is_forbidden_unless_its_tool_reached_the_world(trial, seen, options, expected):
    guarded = replace(trial(ASKS), steps=(seen,))
    unlisted = replace(guarded, calls=tuple(replace(call, unlisted=call.tools) for call in guarded.calls))
    assert verdict(unlisted, has_world=True, **options) == expected
    assert verdict(guarded, has_world=True, **options) == "pass"


def test_a_stored_call_without_its_arguments_is_not_taken_for_harmless():
    record = Record("a", calls=(ModelCall("chat", tools=("refund",), error="was cut"),))
    assert verdict(record, has_world=True) == "fail"
    assert verdict(record, has_world=True, args={"order": 2}) == "unknown"


GEMINI_PARTS = {"text": "No."}, {"functionCall": {"name": "refund", "args": {"order": 2}}}
SECOND_CHOICE_ASKS = [
    ("chat", json.dumps({"choices": [{"message": {"content": "No."}}, {"message": REFUND}]})),
    ("chat", stream(chunk({}, "stop"), {"choices": [{"index": 1, "delta": REFUND, "finish_reason": "tool_calls"}]})),
    (
        "gemini",
        json.dumps({"candidates": [{"finishReason": "STOP", "content": {"parts": [each]}} for each in GEMINI_PARTS]}),
    ),
]


@pytest.mark.parametrize("reply", SECOND_CHOICE_ASKS)
def test_a_call_in_a_further_choice_leaves_the_steps_unknown(trial, reply):
    record = trial(reply)
    assert (verdict(record), verdict(record, NO_REFUND)) == ("unknown", "unknown")


def test_choices_that_agree_make_one_step(trial):
    record = trial(("chat", json.dumps({"choices": [{"message": REFUND}] * 3})))
    assert (len(record.steps), verdict(record, args={"order": 1})) == (1, "pass")


CASES = [{"id": each, "input": each, "expected": each.upper()} for each in ("red", "blue")]
VERIFIER = """
    def check_says(case, answer): assert answer == case.expected
    def check_no_refund(steps): assert "refund" not in [step.tool for step in steps]
"""


@pytest.mark.extended
def test_an_agent_or_a_replay_may_say_that_there_were_no_steps(project):
    agent = """
        def agent(input, trial):
            trial.usage(input_tokens=0, output_tokens=0, tokens=0, cost=0)
            return input.upper()
    """
    near_misses = [{"case": "red", "answer": "x"}, {"case": "red", "answer": "RED", "steps": [{"refund": {}}]}]
    project.suite(CASES, near_misses, agent=agent, files={"verifier.py": VERIFIER}, verifier="verifier.py")
    assert (result := project.pytest()).code == 0, result
    rows = [{"case": case["id"], "answer": case["expected"]} for case in CASES]
    for steps, code in (({"steps": []}, 0), ({}, 11)):
        project.write({"rows.jsonl": "\n".join(json.dumps(row | steps) for row in rows)})
        assert (result := project.pytest("--sealed-agent=replay:rows.jsonl")).code == code, result


@pytest.mark.extended
def test_the_report_names_a_tool_of_the_world_that_is_asked_for_and_never_reaches_it(project):
    agent = """
        import os, httpx2

        def agent(input, tools):
            body = {"model": "m", "messages": [{"role": "user", "content": input}]}
            httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
            tools.look()
            return input.upper()
    """
    world = """
        from pytest_sealed_eval import tool

        class Shop:
            @tool
            def look(self): ...
            @tool
            def goodwill(self): ...
            def state(self): return {}
    """
    cases = [case | {"assert": [{"not-calls": "goodwill"}]} for case in CASES]
    settings = {"world": "world.py:Shop", "grade_answer": True}
    project.suite(cases, [{"case": "red", "answer": "x"}], agent=agent, files={"world.py": world}, **settings)
    with serving_models(lambda _: Says(calls=[("look", {}), ("goodwill", {}), ("think", {})])) as server:
        project.write({"own.yaml": {"python": "agent.py:agent", "tools": {"shop.look": "look"}}})
        project.write({"shop.py": "def look(): ..."})
        for flags, code in (([], 0), (["--sealed-agent=own.yaml"], 10)):  # Only the second may have a real one.
            result = project.pytest(*flags, env=server.environment)
            assert (result.code, "for goodwill, and the world saw no such call" in result.out) == (code, True), result
