import json
from datetime import date
from typing import Annotated

import pytest
from jsonschema import Draft202012Validator
from msgspec import Meta

from pytest_sealed_eval.cli.authoring.schemas import SCHEMAS, generated_schemas
from pytest_sealed_eval.core.values import Frozen
from pytest_sealed_eval.suite.validation import Validator


@pytest.mark.parametrize("path", sorted(SCHEMAS.glob("*.json")), ids=lambda path: path.name)
def test_the_schemas_are_valid(path):
    Draft202012Validator.check_schema(json.loads(path.read_text()))


def test_the_published_schemas_are_those_of_the_structs():
    published = {path.name: json.loads(path.read_text()) for path in SCHEMAS.glob("*.json")}
    generated = {name: json.loads(text) for name, text in generated_schemas().items()}
    assert published == generated, "run: python -m pytest_sealed_eval.cli.authoring.schemas"


class Inner(Frozen):
    """Not for editors."""

    size: Annotated[int, Meta(ge=1, description="How big.")]


class Outer(Frozen):
    inner: Inner | None = None
    note: str | None = ""
    day: date | None = None


def test_a_struct_is_all_that_a_new_key_needs():
    validator = Validator(Outer)
    assert validator.faults({"inner": {"size": 1}, "note": None, "day": "2027-03-01"}) == []
    assert validator.faults({"inner": {"size": 0}, "day": "soon", "notes": ""}) == [
        (("inner", "size"), "`inner.size` must be at least 1, not 0", "How big."),
        (("day",), "`day` must be a date, not 'soon'", "Write it as year-month-day: 2027-03-01."),
        (("notes",), "unknown key 'notes'", "Did you mean 'note'?"),
    ]
    assert validator.faults({"inner": None}) == [(("inner",), "`inner` must be a mapping, not nothing", "")]
