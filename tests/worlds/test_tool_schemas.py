"""The JSON Schema that a tool gets from its signature and docstring."""

import sys
from dataclasses import dataclass
from typing import Annotated, Literal

import jsonschema
import pytest

from pytest_sealed_eval.worlds.schemas import tool_schema


@dataclass
class Seat:
    row: int


def test_a_schema_comes_from_signature_and_docstring():
    def book(
        who: "str",
        cabin: Literal["a", "b"],
        seats: list[Seat],
        note: Annotated[str | None, "Free text."] = None,
        bags: int = 2,
        odd: "Unknown" = None,  # noqa: F821
        bare=None,
    ):
        """Book a flight.

        It is charged at once.

        Args:
            who: The passenger's
                name.
        """

    schema = tool_schema(book)
    assert (schema["name"], schema["description"]) == ("book", "Book a flight.\n\nIt is charged at once.")
    fields = schema["parameters"]["properties"]
    assert fields["who"] == {"type": "string", "description": "The passenger's\nname."}
    assert fields["bags"] == {"type": "integer", "default": 2}
    assert fields["note"]["description"] == "Free text."
    assert fields["odd"] == fields["bare"] == {}
    fits = jsonschema.Draft202012Validator(schema["parameters"]).is_valid
    good = {"who": "Ann", "cabin": "a", "seats": [{"row": 1}], "note": None}
    assert fits(good)
    assert not any(fits(good | bad) for bad in [{"cabin": "c"}, {"seats": [{}]}, {"extra": 1}])
    assert not fits({"who": "Ann"})


@pytest.mark.parametrize("text", [":param a: The first.", "Parameters\n----------\na : int\n    The first."])
def test_sphinx_and_numpy_docstrings_describe_parameters(text):
    def tool(a, **more): ...

    tool.__doc__ = f"Do it.\n\n{text}"
    parameters = tool_schema(tool)["parameters"]
    assert (parameters["properties"], parameters["additionalProperties"]) == (
        {"a": {"description": "The first."}},
        True,
    )


def test_every_array_has_a_schema_for_its_items_as_openai_demands():
    def plot(rows: list[list], size: tuple[int, int]): ...

    parameters = tool_schema(plot)["parameters"]
    assert parameters["properties"]["rows"]["items"]["items"] == parameters["properties"]["size"]["items"] == {}
    fits = jsonschema.Draft202012Validator(parameters).is_valid
    assert [fits({"rows": [[1]], "size": size}) for size in ([1, 2], [1, 2, 3], [1, "2"])] == [True, False, False]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_a_type_that_only_the_type_checker_imports_takes_any_value():
    def pay(amount: int, to: Account, shares: list[Account]): ...  # noqa: F821

    assert tool_schema(pay)["parameters"]["properties"] == {"amount": {"type": "integer"}, "to": {}, "shares": {}}


def test_nested_pydantic_models_resolve():
    pydantic = pytest.importorskip("pydantic")

    class Leg(pydantic.BaseModel):
        to: str

    class Trip(pydantic.BaseModel):
        legs: list[Leg]

    def plan(trips: list[Trip]): ...

    fits = jsonschema.Draft202012Validator(tool_schema(plan)["parameters"]).is_valid
    assert fits({"trips": [{"legs": [{"to": "Oslo"}]}]})
    assert not fits({"trips": [{"legs": [{"to": 1}]}]})
