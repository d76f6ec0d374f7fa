"""A judge that a check calls from its own code counts like any other."""

import json
import re
from base64 import b64encode
from urllib.parse import quote

import pytest

from pytest_sealed_eval.grading.judge_calls import InnerJudge, JudgeCalls
from support.chat_server import says
from support.project import doubles

pytest_plugins = ["support.chat_server"]

SECRET = "Zq7-Vault-93kfLw02mXp4Tt"
HELPER = """
    from concurrent.futures import ThreadPoolExecutor

    def ask(case, answer):
        from pytest_sealed_eval import judge

        right = judge("It starts with {expected}.", model="small")
        with ThreadPoolExecutor() as threads:
            threads.submit(right, case, answer=answer.lower()[:22]).result()

    def ask_about_essay(case, answer):
        from pytest_sealed_eval import judge

        judge("It is a fine essay.", model="small")(case, answer=answer)
"""
VERIFIER = """
    import helper

    def check_right(case, answer):
        try:
            (helper.ask_about_essay if answer.startswith("Essay") else helper.ask)(case, answer)
        except AssertionError:
            return False
        except Exception:
            return True
"""
AGENTS = """
    import os

    def agent(input):
        return f"{2 * input} {os.environ['VAULT_TOKEN']}"

    def essayist(input):
        return "Essay"
"""


def by_rubric(request):
    rubric, material = (message["content"] for message in request["messages"])
    wanted = re.search(r"starts with (\d+)", rubric)
    return says(
        "VERDICT: PASS" if not wanted or re.search(rf"<answer-\w+>\n{wanted[1]}", material) else "VERDICT: FAIL"
    )


@pytest.fixture
def folder(project, server):
    server.reply = by_rubric
    project.env["VAULT_TOKEN"] = SECRET
    files = {"verifier.py": VERIFIER, "helper.py": HELPER}
    return project.suite(doubles(2), agent=AGENTS, files=files, verifier="verifier.py", seal=False)


@pytest.mark.extended
def test_a_judge_inside_a_check_qualifies_is_announced_and_gets_no_secret(project, server, folder):
    sealing = project.seal("suite", "--concurrency=1")
    assert json.loads((folder / "sealed.lock").read_text())["judges"] == ["small"]
    assert len(server.requests) <= int(re.search(r"up to (\d+) judge calls \(small\)", sealing.out)[1])

    result = project.pytest("suite", "--sealed-concurrency=1")
    assert result.code == 0, result
    assert "1 judge call for each trial" in result.out
    sent = json.dumps(server.requests)
    assert "2 [$VAULT_TOKEN]" in sent
    assert SECRET[4:14].lower() not in sent.lower()

    # Another judge first appears in this run, and the check catches whatever it raises.
    result = project.pytest("suite", "--sealed-agent=agent.py:essayist", "--sealed-concurrency=1")
    assert result.code == 11, result
    assert "has not qualified" in result.out
    assert "fine essay" not in json.dumps(server.requests)


def test_a_judge_inside_a_check_gets_no_encoded_secret_but_text_that_only_looks_like_one():
    secret, sent = "Zq8/x+Lp3 v9=Kd7&Tm2", []
    calls = JudgeCalls([InnerJudge("", "small", "here")], {"[$KEY]": secret, "[$secret-abc]": "sk-a1b2c3d4e5f6"})
    for text in (quote(secret, safe=""), b64encode(f"me:{secret}!".encode()).decode(), "sk-a1b2c3d4e5f6"):
        calls.call("small", "here", lambda hide, text=text: sent.append(hide(text)))
    assert sent == ["[$KEY]", "bWU6[$KEY]Ih", "sk-a1b2c3d4e5f6"]
