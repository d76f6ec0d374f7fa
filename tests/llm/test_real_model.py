"""A real model as agent and as judge, behind llama.cpp's server. docs/reference/judges.md says how to run this."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from pytest_sealed_eval.runs.store import Store

pytestmark = pytest.mark.slow

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Australia": "Canberra"}
CASES = [{"id": land, "input": f"What is the capital of {land}?", "expected": city} for land, city in CAPITALS.items()]
NEAR_MISSES = [{"case": land, "answer": "It is Geneva."} for land in CAPITALS]


@pytest.fixture(scope="module")
def environment():
    model, program = os.environ.get("SEALED_EVAL_GGUF"), shutil.which("llama-server")
    if not model or not program:
        pytest.skip("put llama-server on PATH, and set SEALED_EVAL_GGUF to a small chat model")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    options = ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--threads-batch", "1", "--parallel", "1"]
    command = [program, "--model", model, "--alias", "local", "--ctx-size", "2048", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_healthy(address, process)
            yield {
                "OPENAI_BASE_URL": f"{address}/v1",
                "OPENAI_API_KEY": "",
                "SEALED_JUDGE_BASE_URL": f"{address}/v1",
                "SEALED_JUDGE_API_KEY": "",
                "SEALED_USER_BASE_URL": f"{address}/v1",
                "SEALED_USER_API_KEY": "",
                "no_proxy": "127.0.0.1",
            }
        finally:
            process.kill()


def wait_until_healthy(address, process):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(240):
        assert process.poll() is None, "llama-server stopped"
        try:
            return direct.open(f"{address}/health", timeout=5).close()
        except OSError:
            time.sleep(0.5)
    pytest.fail("llama-server did not start")


def test_a_real_model_is_gated_as_the_agent(project, environment):
    project.suite(CASES, NEAR_MISSES, verifier="contains", audit={"accept": {"list-all": "contains allows lists"}})
    project.write({"agent.yaml": "model: local\nsettings: {temperature: 0, max_tokens: 24}\n"})
    result = project.pytest("--sealed-agent=agent.yaml", env=environment, timeout=600)
    records = list(Store(project.root).find("last").records("candidate"))
    print(result, *(f"{record.answer!r} {record.usage}" for record in records), sep="\n")

    right = {record.case: [CAPITALS[record.case] in record.answer] for record in records}
    assert {id: case["candidate"] for id, case in result.report["cases"].items()} == right
    assert right["France"] == [True]
    assert result.code == (0 if all(passed for (passed,) in right.values()) else 10)
    assert all(each.usage.model and each.usage.output_tokens and each.usage.cost is None for each in records)


def test_a_real_models_calls_are_seen_whole_and_streamed(project, environment):
    agent = """
        import openai

        client = openai.OpenAI(api_key="none")

        def agent(input, trial):
            request = {"model": "local", "messages": [{"role": "user", "content": input}], "max_tokens": 12}
            if "France" in input:
                reply = client.chat.completions.create(**request)
                text = reply.choices[0].message.content
            else:
                *chunks, reply = client.chat.completions.create(
                    **request, stream=True, stream_options={"include_usage": True}
                )
                text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
            trial.note([reply.usage.prompt_tokens, reply.usage.completion_tokens])
            return text
    """
    project.suite(CASES, NEAR_MISSES, agent, verifier="contains", audit={"accept": {"list-all": "it allows lists"}})
    project.pytest(env=environment, timeout=600)
    print(project.sealed("show", "Japan"))
    records = list(Store(project.root).find("last").records("candidate"))
    assert len(records) == len(CASES)
    for record in records:
        (call,) = record.calls
        assert (call.text, call.error) == (record.answer, None)
        assert record.notes == ([record.usage.input_tokens, record.usage.output_tokens],)


def test_a_tiny_model_does_not_qualify_as_a_judge(project, environment):
    verifier = """
        from pytest_sealed_eval import judge

        check_right = judge("The answer names {expected}.", model="local", settings={"max_tokens": 64})
    """
    cases = [case | {"reference": {"answer": f"It is {case['expected']}."}} for case in CASES]
    project.suite(cases, NEAR_MISSES, verifier="verifier.py", files={"verifier.py": verifier}, seal=False)
    result = project.sealed("seal", "suite", "-m", "first", "--concurrency=1", env=environment, timeout=600)
    print(result)
    assert result.code == 11
    assert "NoVerdict" in result.out or "kappa" in result.out
    assert not (project.root / "suite/sealed.lock").exists()


def test_a_real_model_plays_the_user(project, environment):
    cases = [{"id": "France", "persona": "You want to know the capital of France.", "expected": "Paris"}]
    # So small a model never ends a message by itself.
    user = {"model": "local", "settings": {"temperature": 0, "max_tokens": 40, "stop": [".", "?", "!"]}, "timeout": 300}
    audit = {"accept": dict.fromkeys(("constant", "list-all"), "there is one case")}
    project.suite(
        cases, agent="def agent(input): return 'Paris'", audit=audit, conversation={"user": user, "max_turns": 2}
    )
    result = project.pytest(env=environment, timeout=600)
    (record,) = Store(project.root).find("last").records("candidate")
    print(result, *record.transcript, sep="\n")

    assert [message.role for message in record.transcript[:2]] == ["user", "assistant"]
    assert record.usage is None
    assert result.report["model_calls"]["paid"] >= 2
