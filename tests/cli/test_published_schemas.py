import json

import pytest
from jsonschema import Draft202012Validator

from pytest_sealed_eval.cli.authoring.schemas import SCHEMAS, generated_schemas


@pytest.mark.parametrize("path", sorted(SCHEMAS.glob("*.json")), ids=lambda path: path.name)
def test_the_schemas_are_valid(path):
    Draft202012Validator.check_schema(json.loads(path.read_text()))


def test_the_published_schemas_are_those_of_the_structs():
    for name, text in generated_schemas().items():
        assert (SCHEMAS / name).read_text() == text, "run: python -m pytest_sealed_eval.cli.authoring.schemas"
