"""The JSON Schemas that editors read. To rewrite them: `python -m pytest_sealed_eval.cli.authoring.schemas`."""

import json
from pathlib import Path

from ...suite import shapes
from ...suite.json_schema import json_schema

SCHEMAS = Path(shapes.__file__).with_name("schemas")

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_TITLES_AND_SHAPES: dict[str, tuple[str, object]] = {
    "sealed.json": ("sealed.yaml", shapes.SETTINGS_FILE),
    "cases.json": ("The cases of a suite", list[shapes.CASE_ROW]),
    "near-misses.json": ("Attempts whose verdicts are committed in advance", list[shapes.NEAR_MISS_ROW]),
    "attempt.json": ("A scripted run", shapes.WrittenAttempt),
    "claims.json": ("Claims", shapes.CLAIMS_FILE),
}


def generated_schemas() -> dict[str, str]:
    """The text that each file in `SCHEMAS` should have, by its name."""
    texts = {}
    for name, (title, shape) in _TITLES_AND_SHAPES.items():
        schema = {"$schema": _DIALECT, "title": title, **json_schema(shape)}
        texts[name] = json.dumps(schema, indent=2) + "\n"
    return texts


if __name__ == "__main__":
    for name, text in generated_schemas().items():
        (SCHEMAS / name).write_bytes(text.encode())
        print(f"Wrote {SCHEMAS / name}")
