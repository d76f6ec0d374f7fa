import gzip
import re
import shutil
import socket
import ssl
import subprocess
import sys
import time

import pytest

from pytest_sealed_eval.agents.external import http_client
from pytest_sealed_eval.core.errors import NoAnswer, Unavailable, UsageError
from pytest_sealed_eval.workers.trials.agent_arguments import Trial
from pytest_sealed_eval.worlds.tools import Tools
from support.agent_calls import call, load
from support.agent_service import service
from support.manual import blocks_in

KEY = "hunter2-0123456789"


def answer_ok(request):
    request.reply({"answer": "ok"})


def test_a_url_is_posted_the_standard_request(tmp_path):
    with service(lambda request: request.reply({"answer": [1, "é"]})) as server:
        assert call(tmp_path, server.url, {"q": "naïve"}) == [1, "é"]
    (request,) = server.requests
    assert request.json == {"input": {"q": "naïve"}, "seed": 7, "tools_url": None, "workdir": None}
    assert request.headers["Content-Type"] == "application/json"


def test_json_as_python_and_javascript_write_it_is_read(tmp_path):
    body = rb'{"answer": "ok", "score": NaN, "preview": "\ud83d", "usage": {"cost": NaN, "input_tokens": -1}}'
    trial = Trial(0)
    with service(lambda request: request.reply(body)) as server:
        assert call(tmp_path, server.url, trial=trial) == "ok"
    assert trial._usage is None


def test_a_template_is_filled_once_and_keeps_types(tmp_path, monkeypatch):
    monkeypatch.setenv("TENANT", "acme")
    question = 'say "${TENANT}" and {{seed}}\r\nX-Evil: 1'
    template = {"q": "{{ input.q }}", "n": "{input.n[1]}", "text": "${TENANT}: {{input.n}}", "id": "{{session}}"}
    with service(lambda request: request.reply({"choices": [{"text": "no"}, {"text": "yes"}]})) as server:
        options = {"url": server.url, "request": template, "answer": "choices[-1].text", "headers": {"X-N": "{{seed}}"}}
        for _ in range(2):
            assert call(tmp_path, options, {"q": question, "n": [1, 2]}) == "yes"
    first, second = server.requests
    assert first.json | {"id": 0} == {"q": question, "n": 2, "text": "acme: [1, 2]", "id": 0}
    assert first.json["id"] != second.json["id"]
    assert first.headers["X-N"] == "7"


def test_the_agent_files_in_the_docs_work(tmp_path, monkeypatch):
    support, coder = (body for *head, body in blocks_in("reference/agents.md") if head == ["yaml", "", ""])
    monkeypatch.setenv("SUPPORT_TOKEN", KEY)
    with service(lambda request: request.reply({"choices": [{"message": request.json["messages"][0]}]})) as server:
        (tmp_path / "support.yaml").write_text(re.sub("https://.*", server.url, support))
        assert call(tmp_path, "support.yaml", {"question": "Why?"}) == "Why?"
    (tmp_path / "coder.yaml").write_text(coder.replace("[python,", f"['{sys.executable}',"))
    (tmp_path / "coder.py").write_text("import sys; print(input(), sys.argv[2])")
    assert call(tmp_path, "coder.yaml", workdir=tmp_path.parent) == "Fix this: hello 7"


def test_text_can_be_sent_and_taken_as_it_is(tmp_path):
    with service(lambda request: request.reply(request.body.upper())) as server:
        assert call(tmp_path, {"url": server.url, "request": "{{input}}", "answer": None}) == "HELLO"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"headers": {"X-Case": "{{input}}"}}, "splice case text into `headers`"),
        ({"url": "http://127.0.0.1/{{input.id}}"}, "splice case text into `url`"),
        ({"request": {"q": "{{inptu}}"}}, "Did you mean 'input'"),
        ({"request": {"q": "fixed"}}, "would never see the case"),
        ({"headers": {"Authorization": f"Bearer {KEY}"}}, "credential as plain text"),
        ({"headers": {"X-Api-Key": KEY}}, "credential as plain text"),
        ({"url": f"http://127.0.0.1/?api_key={KEY}"}, "credential as plain text"),
        ({"url": f"http://me:{KEY}@127.0.0.1/"}, "user name or password"),
        ({"headers": {"Authorization": "Bearer ${NOT_SET_ANYWHERE}"}}, "unset or empty: NOT_SET_ANYWHERE"),
        ({"header": {}}, r"(?s)agent.yaml:1.*Did you mean 'headers'"),
        ({"command": "true"}, "has command and url"),
        ({"shell": True}, "`shell` has no effect"),
        ({"url": "127.0.0.1:8000"}, "not an HTTP address"),
        ({"url": "http://127.0.0.1:port"}, "not an HTTP address"),
    ],
)
def test_a_bad_agent_file_is_refused_before_any_request(tmp_path, options, message):
    with pytest.raises(UsageError, match=message) as raised:
        load(tmp_path, {"url": "http://127.0.0.1/"} | options)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "body", "error", "message"),
    [
        (500, b"boom", NoAnswer, "HTTP 500 boom"),
        (408, b"", NoAnswer, "HTTP 408"),
        (200, b"<html>", NoAnswer, "not JSON"),
        (200, b"[" * 100_000, NoAnswer, "not JSON"),
        (200, {"text": "hi"}, NoAnswer, "no 'answer', only text"),
        (401, b"who?", UsageError, "HTTP 401 who"),
        (404, b"", UsageError, "Check the address"),
        *[(status, b"", Unavailable, str(status)) for status in (429, 502, 503, 504, 529)],
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_reply_is_a_failure_an_outage_or_a_mistake(tmp_path, status, body, error, message):
    with service(lambda request: request.reply(body, status)) as server, pytest.raises(error, match=message):
        call(tmp_path, server.url)


def test_no_connection_is_an_outage(tmp_path):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="no connection"):
            call(tmp_path, f"http://127.0.0.1:{unlistened.getsockname()[1]}")


@pytest.mark.parametrize("behave", [lambda request: None, lambda r: r.reply(b"4", headers={"Content-Length": 2})])
def test_a_service_that_dies_on_a_case_fails_it(tmp_path, behave):
    with service(behave) as server, pytest.raises(NoAnswer, match="broke off"):
        call(tmp_path, {"url": server.url, "answer": None})
    assert len(server.requests) == 1


def test_the_limit_on_connecting_does_not_apply_to_a_slow_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(http_client, "CONNECT_SECONDS", 0.1)
    with service(lambda request: (time.sleep(0.3), answer_ok(request))) as server:
        assert call(tmp_path, server.url) == "ok"


def test_a_compressed_reply_is_read_up_to_the_limit(tmp_path):
    def compressed(body):
        return lambda request: request.reply(body, headers={"Content-Encoding": "gzip"})

    with service(compressed(gzip.compress(b'{"answer": "ok"}'))) as server:
        assert call(tmp_path, server.url) == "ok"
    with service(compressed(gzip.compress(bytes(17 * 2**20), 1))) as server, pytest.raises(NoAnswer, match="16 MiB"):
        call(tmp_path, server.url)
    with service(compressed(b"not gzip")) as server, pytest.raises(NoAnswer, match="broke off"):
        call(tmp_path, server.url)


def test_interim_replies_are_skipped(tmp_path):
    def behave(request):
        request.wfile.write(b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
        answer_ok(request)

    with service(behave) as server:
        assert call(tmp_path, server.url) == "ok"


def test_no_cookie_carries_over_to_the_next_trial(tmp_path):
    with service(lambda request: request.reply({"answer": 1}, headers={"Set-Cookie": "user=first"})) as server:
        agent = load(tmp_path, server.url)
        for seed in range(2):
            agent("hello", Tools((), None, None), Trial(seed))
    assert [request.headers["Cookie"] for request in server.requests] == [None, None]


def test_a_header_replaces_a_standard_one_and_cannot_hold_a_line_break(tmp_path):
    with service(answer_ok) as server:
        call(tmp_path, {"url": server.url, "headers": {"content-type": "text/x-case", "X-Dir": "in {{workdir}}"}})
        with pytest.raises(UsageError, match="headers cannot be sent"):
            call(tmp_path, {"url": server.url, "headers": {"X-Note": "a\r\nX-Other: b"}})
    (request,) = server.requests
    assert (request.headers.get_all("Content-Type"), request.headers["X-Dir"]) == (["text/x-case"], "in")


def test_a_proxy_that_opens_no_tunnel_is_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(http_client, "CONNECT_SECONDS", 0.1)
    monkeypatch.setattr(http_client, "LOOPBACK", ())
    monkeypatch.setenv("no_proxy", "")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("https_proxy", address)
        with pytest.raises(Unavailable, match="no connection"):
            call(tmp_path, f"https://{address}/agent")
        assert silent.accept()[0].recv(7) == b"CONNECT"


def test_an_index_in_single_braces_is_filled_as_in_a_prompt(tmp_path):
    template = "{input[0]} {{input[1]}} {other}"
    with service(lambda request: request.reply(request.body)) as server:
        assert call(tmp_path, {"url": server.url, "request": template, "answer": None}, ["a", "b"]) == "a b {other}"


def test_a_gigabyte_reply_is_not_read(tmp_path):
    sent = []

    def flood(request):
        request.reply(b"", headers={"Content-Length": 2**30})
        for _ in range(1024):
            sent.append(request.wfile.write(b"x" * 2**20))

    with service(flood) as server, pytest.raises(NoAnswer, match="limit of 16 MiB"):
        call(tmp_path, server.url)
    assert len(sent) < 100


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_takes_no_request_to_another_origin(tmp_path, status):
    with service(answer_ok) as other, service(lambda r: r.reply(b"", status, {"Location": other.url})) as server:
        with pytest.raises(UsageError, match=f"redirects.*{other.url}"):
            call(tmp_path, server.url)
        assert not other.requests


def test_a_redirect_within_the_origin_keeps_body_and_headers(tmp_path, monkeypatch):
    monkeypatch.setenv("BADGE", f"{KEY}\n")
    with service(
        lambda r: answer_ok(r) if r.path == "/agent/" else r.reply(b"", 307, {"Location": "/agent/"})
    ) as server:
        assert call(tmp_path, {"url": server.url, "headers": {"Authorization": "${BADGE}"}}) == "ok"
    assert [(each.json["input"], each.headers["Authorization"]) for each in server.requests] == [("hello", KEY)] * 2


def test_a_proxy_is_used_except_for_loopback(tmp_path, monkeypatch):
    with service(lambda request: request.reply({"answer": request.path})) as proxy, service(answer_ok) as server:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/agent"))
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setattr(http_client, "LOOPBACK", ())
        assert call(tmp_path, server.url) == server.url
        monkeypatch.undo()
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/agent"))
        monkeypatch.setenv("no_proxy", "")
        assert call(tmp_path, server.url) == "ok"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_checks_the_certificate(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    names = ["-subj", "/CN=agent", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with service(answer_ok, context) as server:
        with pytest.raises(UsageError, match="SSL_CERT_FILE"):
            call(tmp_path, server.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert call(tmp_path, server.url) == "ok"


@pytest.mark.extended
def test_a_run_waits_out_a_rate_limit_and_fails_a_hang_and_leaks_no_key(project):
    project.suite(timeout=1.5)
    times = []

    def behave(request):
        input, echoed = request.json["input"], request.headers["Authorization"]
        if input == 1:
            times.append(time.monotonic())
            if len(times) == 1:
                return request.reply({"error": echoed}, 429, {"Retry-After": "1"})
            return request.reply({"answer": "2", "usage": {"input_tokens": 31337}})
        if input == 2:
            return request.reply({"error": f"bad header {echoed}"}, 500)
        if input == 3:
            return request.reply({"answer": f"my key is {echoed}"})
        return request.rfile.read(1)

    outputs = [f"--sealed-{kind}=out.{kind}" for kind in ("html", "markdown")] + ["--junitxml=out.xml"]
    with service(behave) as server:
        project.write({"agent.yaml": {"url": server.url, "headers": {"Authorization": "Bearer ${BADGE}"}}})
        result = project.pytest("suite", "--sealed-agent=agent.yaml", *outputs, env={"BADGE": KEY})
    assert result.code == 10, result
    assert [case["candidate"] for case in result.report["cases"].values()] == [[True], [False], [False], [False]]
    assert times[1] - times[0] >= 1
    written = b"".join(file.read_bytes() for file in project.root.rglob("*") if file.is_file()).decode(errors="replace")
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert KEY not in written + result.out
    for kept in ("bad header Bearer [$BADGE]", "timed out after 1.5 s", '"input_tokens":31337'):
        assert kept in written

    with service(lambda request: request.reply(f"unknown key {KEY}".encode(), 401)) as server:
        project.write({"agent.yaml": {"url": server.url, "headers": {"Authorization": "Bearer ${BADGE}"}}})
        result = project.pytest("suite", "--sealed-agent=agent.yaml", *outputs, env={"BADGE": KEY})
    assert result.code == 4, result
    assert "unknown key [$BADGE]" in result.out, result
    assert not [file for file in project.root.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
