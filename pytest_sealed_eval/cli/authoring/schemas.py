"""The JSON Schemas that editors read. To rewrite them: `python -m pytest_sealed_eval.cli.authoring.schemas`."""

import json

from ...agents.chat import ChatFile
from ...agents.kinds import KINDS
from ...agents.replay_file import ReplayLayout
from ...agents.spec import LiveSpec
from ...suite import shapes
from ...suite.json_schema import SCHEMAS, Schema, json_schema

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def generated_schemas() -> dict[str, str]:
    """The text that each file in `SCHEMAS` should have, by its name."""
    agent_files = [json_schema(kind.file_type) for kind in KINDS if issubclass(kind, LiveSpec) and kind.file_key]
    return {
        "sealed.json": _text("sealed.yaml", json_schema(shapes.SETTINGS_FILE)),
        "cases.json": _text("The cases of a suite", json_schema(list[shapes.CASE_ROW])),
        "near-misses.json": _text("Attempts with verdicts given in advance", json_schema(list[shapes.NEAR_MISS_ROW])),
        "attempt.json": _text("A scripted run", json_schema(shapes.WrittenAttempt)),
        "claims.json": _text("Claims", json_schema(shapes.CLAIMS_FILE)),
        "agent.json": _text("An agent file of any kind", {"anyOf": agent_files}),
        "chat-agent.json": _text("A chat model as an agent", json_schema(ChatFile)),
        "replay.json": _text("How to replay a file with columns of its own", json_schema(ReplayLayout)),
    }


def _text(title: str, schema: Schema) -> str:
    return json.dumps({"$schema": _DIALECT, "title": title, **schema}, indent=2) + "\n"


if __name__ == "__main__":
    for name, text in generated_schemas().items():
        (SCHEMAS / name).write_bytes(text.encode())
        print(f"Wrote {SCHEMAS / name}")
