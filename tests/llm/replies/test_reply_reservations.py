"""Two trials that send the same request, through a real client to a real server."""

import itertools
import math
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import httpx2
import pytest

from pytest_sealed_eval.core.secrets.hiding import Secrets
from pytest_sealed_eval.llm.calls.clients import patch_clients
from pytest_sealed_eval.llm.calls.log import CURRENT_LOG, CallLog, calls_of
from pytest_sealed_eval.llm.calls.types import CallSettings, Prices
from pytest_sealed_eval.llm.replies.entries import read_entry, reply_texts
from pytest_sealed_eval.llm.replies.reservations import TrialReplies
from pytest_sealed_eval.llm.replies.rounds import RoundFolder
from pytest_sealed_eval.llm.replies.types import ReplySettings
from pytest_sealed_eval.llm.replies.unshared import why_little_is_shared
from support.made_up_keys import token
from support.model_server import Fails, Says, serving_models
from support.project import wait_until

HOLDER = """
import sys, time
import httpx2
from pytest_sealed_eval.llm.apis.table import read_request
from pytest_sealed_eval.llm.calls.client_settings import as_headers
from pytest_sealed_eval.llm.replies.reservations import TrialReplies
from pytest_sealed_eval.llm.replies.rounds import RoundFolder
from pytest_sealed_eval.llm.replies.types import ReplySettings

settings = ReplySettings(sys.argv[1])
trial = TrialReplies(settings, RoundFolder.of(settings, "c1", "faced", 1), 0, lambda: float("inf"))
body = b'{"model": "small", "messages": [{"role": "user", "content": "Hi"}]}'
client = httpx2.Client(verify=False)
request = client.build_request("POST", sys.argv[2], json={})
headers = request.headers.multi_items() + as_headers(client, request, {})
trial.reserve(read_request("POST", sys.argv[2], body), headers).recall()
print("reserved", flush=True)
time.sleep(60)
"""


class Trials:
    """Makes trials of one run, and asks the model for them. By default each reply is a new number."""

    def __init__(self, folder, server, client):
        self.folder, self.server, self.client = str(folder), server, client
        self.url = f"{server.url}/chat/completions"

    def new(self, arm="candidate", case="c1", round=1, seed=0, seconds=math.inf):
        settings = ReplySettings(self.folder, arm, notes_requests=True)
        log = CallLog(CallSettings(self.folder, 1), Prices(1, 1))
        limit = cache(lambda: log.clock() + seconds)  # From the first request, however long that takes to make.
        folder = RoundFolder.of(settings, case, "faced", round)
        log.replies = TrialReplies(settings, folder, seed, lambda: limit() - log.clock())
        return log

    def pair(self):
        return self.new(), self.new("baseline")

    def ask(self, trial, text="Hi", options=None, **fields):
        body = {"model": "small", "messages": [{"role": "user", "content": text}], **fields}
        with calls_of(trial):
            return self.client.post(self.url, json=body, **options or {})

    def findings(self, trial):
        return [each.message for each in why_little_is_shared({"c1": trial.replies.folder}, Secrets())]


@pytest.fixture
def trials(tmp_path, monkeypatch):
    for client_type in (httpx2.Client, httpx2.AsyncClient):
        monkeypatch.setattr(client_type, "send", client_type.send)
    patch_clients(httpx2, lambda: CURRENT_LOG.get(None))
    numbers = itertools.count()
    with serving_models(lambda _: str(next(numbers))) as server, httpx2.Client(trust_env=False, verify=False) as client:
        yield Trials(tmp_path, server, client)


def said(response):
    return response.json()["choices"][0]["message"]["content"]


def test_a_reply_is_shared_only_within_a_case_and_a_round_and_a_repeat_is_a_new_sample(trials):
    candidate, baseline = trials.pair()
    assert [said(trials.ask(each)) for each in (candidate, candidate, baseline, baseline, baseline)] == list("01012")
    assert [said(trials.ask(each)) for each in (trials.new(round=2), trials.new(case="c2"))] == ["3", "4"]
    assert [call.shared for call in baseline.calls] == [True, True, False]
    paid, shared = candidate.calls[0], baseline.calls[0]
    assert (shared.input_tokens, shared.cost, shared.seconds) == (paid.input_tokens, paid.cost, paid.seconds)
    assert paid.cost
    assert trials.findings(candidate) == []


def test_the_trials_own_seed_does_not_stop_sharing_but_another_seed_does(trials):
    candidate, baseline = trials.new(seed=11), trials.new("baseline", seed=22)
    assert said(trials.ask(candidate, seed=11)) == said(trials.ask(baseline, seed=22))
    assert said(trials.ask(candidate, seed=1)) != said(trials.ask(baseline, seed=2))
    assert trials.server.requests[0].body["seed"] == 11


def test_a_trial_that_starts_over_gets_its_replies_once_more(trials):
    assert [said(trials.ask(trials.new())) for _ in range(3)] == ["0", "0", "1"]


@pytest.mark.parametrize("first", [Says("Late.", delay=0.15), Fails(401, delay=0.15)])
def test_the_second_waits_for_the_first_and_is_charged_only_a_reply(trials, first):
    replies = iter([first, "Own."])
    trials.server.script = lambda _: next(replies)
    candidate, baseline = trials.pair()
    with ThreadPoolExecutor() as pool:
        pool.submit(trials.ask, candidate)
        wait_until(lambda: trials.server.requests)
        began = baseline.clock()
        answer = said(trials.ask(baseline))
    if isinstance(first, Says):
        assert (answer, len(trials.server.requests)) == ("Late.", 1)
        assert baseline.clock() - began >= 0.149
    else:
        assert answer == "Own."
        assert not baseline.calls[0].shared


def test_a_killed_first_does_not_hold_up_the_second_whose_clock_stands_still(trials):
    baseline = trials.new("baseline", seconds=30)
    command = [sys.executable, "-c", HOLDER, trials.folder, trials.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder, ThreadPoolExecutor() as pool:
        try:
            holder.stdout.readline()
            asked = pool.submit(trials.ask, baseline)
            wait_until(lambda: time.perf_counter() - baseline.clock() > 0.1)
            assert not trials.server.requests
        finally:
            holder.kill()
        assert said(asked.result()) == "0"


def test_a_call_that_outlasted_its_trial_is_charged_to_the_next(trials):
    replies, answering = iter([None, "Quick."]), threading.Event()
    trials.server.script = lambda _: next(replies) or (answering.wait() and Fails(401))
    candidate, baseline = trials.new(seconds=0.25), trials.new("baseline")
    with ThreadPoolExecutor() as pool:
        pool.submit(trials.ask, candidate)
        try:
            wait_until(lambda: list(candidate.replies.folder.path.glob("*.reply")))
        finally:
            answering.set()
    began = baseline.clock()
    assert said(trials.ask(baseline)) == "Quick."
    (noted,) = candidate.replies.folder.path.glob("*.reply")
    kept = read_entry(noted)
    assert baseline.clock() - began >= kept.seconds - 0.001
    assert kept.seconds > kept.reply.call.seconds


@pytest.mark.parametrize("first_timeout", [None, 0.1])
def test_a_reply_that_the_client_would_not_have_waited_for_times_out_and_only_its_retry_is_sent(trials, first_timeout):
    slow = None if first_timeout else Says("Slow.", delay=0.3)
    trials.server.script = lambda asked: slow if asked is trials.server.requests[0] else "Retried."
    candidate, baseline = trials.pair()
    with suppress(httpx2.ReadTimeout):
        trials.ask(baseline, options={"timeout": first_timeout})
    wait_until(lambda: trials.server.requests)
    with pytest.raises(httpx2.ReadTimeout):
        trials.ask(candidate, options={"timeout": 0.1})
    assert (candidate.calls[0].shared, candidate.calls[0].error) == (True, "raised ReadTimeout")
    assert said(trials.ask(candidate)) == "Retried."


def test_a_models_rejection_meets_both_arms_and_so_does_its_retry(trials):
    replies = iter([Fails(400, code="tool_use_failed"), "Second try."])
    trials.server.script = lambda _: next(replies)
    for trial in trials.pair():
        assert "tool_use_failed" in trials.ask(trial).text
        assert said(trials.ask(trial)) == "Second try."
    assert [(call.shared, call.refused) for call in trial.calls] == [(True, True), (True, False)]


def test_mistakes_in_the_set_up_and_broken_streams_are_not_kept_and_a_retry_is_shared(trials):
    replies = iter([Fails(401), "Second try.", Says("Cut short.", cut_after=2), "Whole."])
    trials.server.script = lambda _: next(replies)
    candidate, baseline = trials.pair()
    assert trials.ask(candidate).status_code == 401
    assert said(trials.ask(candidate)) == said(trials.ask(baseline)) == "Second try."
    with pytest.raises(httpx2.HTTPError):
        trials.ask(candidate, stream=True)
    assert "Whole." in reply_texts(trials.ask(baseline, stream=True).content)


def test_a_stream_is_served_as_a_stream(trials):
    trials.server.script = lambda _: Says("One word after another.", before_event=lambda _: time.sleep(0.01))
    candidate, baseline = trials.pair()
    first = trials.ask(candidate, stream=True)
    began = time.monotonic()
    same = {"content": first.request.content, "headers": first.request.headers}
    with calls_of(baseline), trials.client.stream("POST", trials.url, **same) as second:
        events = list(second.iter_bytes())
    assert time.monotonic() - began >= candidate.calls[0].seconds - 0.001
    assert len(events) > 2
    assert b"".join(events) == first.content
    assert len(trials.server.requests) == 1
    assert second.headers["content-type"] == "text/event-stream"


@pytest.mark.parametrize("stream", [False, True])
def test_no_secret_reaches_the_disk(trials, monkeypatch, tmp_path, stream):
    in_variable, in_header = token("variable"), token("header")
    monkeypatch.setenv("SHOP_API_KEY", in_variable)
    replies = iter([f"It is {in_variable}.", f"You sent {in_header}.", "Fine."])
    trials.server.script = lambda _: next(replies)
    candidate, options = trials.new(), {"headers": {"authorization": f"Bearer {in_header}"}}
    for text in ("One", "Two", f"Use {in_variable}"):
        trials.ask(candidate, text, options, stream=stream)
    assert len(list(tmp_path.rglob("*.reply"))) == 1
    assert candidate.replies.folder.has_withheld()
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert in_variable.encode() not in stored
    assert in_header.encode() not in stored


def test_a_client_with_code_of_its_own_inside_shares_nothing(trials):
    candidate, baseline = trials.pair()
    trials.ask(baseline)
    trials.client.event_hooks = {"request": [lambda request: None]}
    assert said(trials.ask(candidate)) == "1"
    with httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(418))) as trials.client:
        assert trials.ask(candidate).status_code == 418
    assert "a transport of its own (MockTransport)" in trials.findings(candidate)[0]
