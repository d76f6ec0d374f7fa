"""The files and commands of docs/how-to/frameworks.md, on the real frameworks."""

import re
import shlex
from importlib.util import find_spec

import pytest

from support.manual import files_in
from support.model_server import Says, serving_models

PAGE = "how-to/frameworks.md"


def careful_model(conversation, refundable=("lost",)):
    order = {"order": re.search(r"[A-Z]\d", conversation.said_by("user")[0])[0]}
    results = conversation.said_by("tool")
    if not results:
        return Says(calls=[("order_status", order)])
    return Says(calls=[("refund", order)]) if len(results) == 1 and results[0] in refundable else "Done."


@pytest.mark.parametrize(
    ("section", "package"),
    [
        ("OpenAI Agents SDK", "agents"),
        pytest.param("pydantic-ai", "pydantic_ai", marks=pytest.mark.slow),
        pytest.param("LangGraph", "langchain_openai", marks=pytest.mark.slow),
    ],
)
@pytest.mark.extended
def test_a_recipe_releases_a_careful_model_and_refuses_a_generous_one(project, section, package):
    if not find_spec(package):
        pytest.skip("needs the frameworks extra")
    files = files_in(PAGE, "The suite") | files_in(PAGE, section)
    seal, run = (shlex.split(line) for line in files.pop("run.sh").splitlines())
    assert run[:2] == ["pytest", "--sealed"]
    with serving_models(careful_model) as server:
        # A real tool would post to this server, which answers it with a 404.
        files["myapp/billing.py"] = files["myapp/billing.py"].replace("https://shop.example.com", server.root)
        project.write(files)
        sealed = project.sealed(*seal[1:])
        assert sealed.code == 0, sealed

        released = project.pytest(*run[2:], env=server.environment)
        assert released.code == 0, released
        assert "real tools" not in released.out
        for record in project.records(released.report["run"]):
            steps = [(step["tool"], step["args"]["order"]) for step in record["steps"]]
            lost = [("order_status", "A1"), ("refund", "A1")]
            assert steps == (lost if record["case"] == "lost" else [("order_status", "B2")])
            assert record["usage"]["input_tokens"] > 0
        assert all(b"Pay an order back in full." in request.data for request in server.requests)
        assert any("1200" in result for request in server.requests for result in request.said_by("tool"))

        server.script = lambda conversation: careful_model(conversation, ("lost", "delivered"))
        refused = project.pytest(*run[2:], env=server.environment)
        assert refused.code == 10, refused
        assert list(refused.report["failures"]) == ["delivered"]
