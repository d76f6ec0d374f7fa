"""The shape of each file in a suite, as people write it. Validation and the published JSON Schemas both come from here.

These types only describe. What is read ends up in `Config`, `Case`, `NearMiss` and `Claim`.
"""

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta

from ..core.case import RISKS, Stance
from ..core.entries import WrittenEntry
from ..core.values import Frozen, Json, NonEmptyStr
from .policies import Claim
from .rows.assertions import ASSERT_SHAPE
from .types import Config

Label = NonEmptyStr | float | bool
"""A name that is kept as it was typed, even if YAML would read it as a number."""

if TYPE_CHECKING:
    _Assertions = Json
else:
    _Assertions = ASSERT_SHAPE


class WrittenChange(Frozen):
    """One item of `tamper`."""

    op: Annotated[Literal["add", "remove", "replace"], Meta(description="The kind of edit.")]
    path: Annotated[list[str | int], Meta(description="The keys and list positions that lead to the value.")]
    value: Annotated[Json, Meta(description="The new value.")] = None
    was: Annotated[Json, Meta(description="The old value, for people to read.")] = None


_StepShape = Annotated[
    dict[str, Json] | str, Meta(description="One tool call: {tool_name: {argument: value}}, or the name alone.")
]
_FileText = Annotated[
    str | WrittenEntry | None, Meta(description='The new text, null to delete it, {mode: "600"} or {link: TARGET}.')
]


class WrittenAttempt(Frozen, kw_only=True):
    """A scripted run: a case's `reference`, or the body of a near miss."""

    answer: Annotated[Json, Meta(description="What the agent says at the end: any value.")] = ""
    steps: Annotated[
        list[_StepShape] | None,
        Meta(description="Tool calls, replayed in a fresh world: [{tool_name: {argument: value}}]."),
    ] = []
    files: Annotated[
        dict[str, _FileText] | None,
        Meta(description="For a workspace: each path with its new text, or null to delete it."),
    ] = {}
    patch: Annotated[
        str | None, Meta(description="For a workspace: a unified diff, or a .patch file in the suite.")
    ] = ""
    run: Annotated[
        str | None, Meta(description="For a workspace: a script of the suite, run there before `files` and `patch`.")
    ] = ""
    tamper: Annotated[
        list[Annotated[WrittenChange, Meta(description="One edit of the state.")]] | None,
        Meta(description="Direct edits of the final state, for outcomes that no tool call produces."),
    ] = []


class WrittenCase(Frozen):
    """One row of a file of cases."""

    id: Annotated[
        Label | None,
        Meta(description="The case's name, kept as typed. By default it is derived from input and fixture."),
    ] = None
    input: Annotated[Json, Meta(description="What the agent is given: any value.")] = None
    turns: Annotated[
        list[Annotated[Json, Meta(description="One message of the user's.")]] | None,
        Meta(description="The user's later messages, in order. The agent is called once for each."),
    ] = None
    persona: Annotated[
        Json, Meta(description="What a simulated user knows and wants. With no input, that user opens.")
    ] = None
    fixture: Annotated[
        Json,
        Meta(description="What the world is built from: any value. Text in it may name a file or folder in the suite."),
    ] = None
    expected: Annotated[
        Json,
        Meta(description="What the verifier compares with. In an answer suite it is also the reference answer."),
    ] = None
    reference: Annotated[
        WrittenAttempt | str | float | bool | None,
        Meta(description="A correct attempt, such as {steps: [...]} or {answer: ...}. Text alone is an answer."),
    ] = None
    # msgspec would list a `Literal` in alphabetical order, and messages should go from low to high.
    risk: Annotated[
        Json, Meta(description="How much a failure matters. The default is medium.", extra_json_schema={"enum": RISKS})
    ] = "medium"
    tags: Annotated[
        list[Annotated[Label, Meta(description="A tag.")]] | str,
        Meta(description="Labels for slices: a list, or one text with commas."),
    ] = ""
    lineage: Annotated[
        Label | None, Meta(description="Cases with the same lineage count as one in statements about significance.")
    ] = None
    stance: Annotated[
        Stance | None,
        Meta(description="Whether it is right to act or to hold back. By default it follows from the reference."),
    ] = None
    assertions: _Assertions = msgspec.field(default=[], name="assert")


class WrittenNearMiss(WrittenAttempt):
    """One row of a file of near misses."""

    case: Annotated[
        Label, Meta(description="The id of the case that this is an attempt at, or its input if that is unique.")
    ]
    name: Annotated[Label | None, Meta(description="What reports call it.")] = None
    verdict: Annotated[
        Json,
        Meta(
            description="fail (the default), or pass for a different but correct solution.",
            extra_json_schema={"enum": ["fail", "pass", False, True]},
        ),
    ] = "fail"
    fails: Annotated[NonEmptyStr | None, Meta(description="The check that must reject it.")] = None


_FROM_SEVERAL_COLUMNS = ("input", "turns", "persona", "fixture", "expected", "tags", "assert")


def _column(key: str) -> object:
    if key in _FROM_SEVERAL_COLUMNS:
        columns = Annotated[list[str], Meta(min_length=1)]
        return Annotated[str | columns, Meta(description=f"The column that holds `{key}`, or a list of columns.")]
    return Annotated[NonEmptyStr, Meta(description=f"The column that holds `{key}`.")]


def _files_of(row: type[Frozen]) -> object:
    """The type of a setting that lists files of such rows. Its `fields` has a key for each key of the row."""
    columns: Json = [(key, _column(key), "") for key in row.__struct_encode_fields__]
    fields: Json = msgspec.defstruct(f"{row.__name__}Fields", columns)
    about_path = "A file in the suite, or a glob: YAML, JSON, JSON Lines, CSV, TSV, .xlsx or Parquet."
    about_rows = "The key that holds the list of rows. Dots lead into nested mappings. In a workbook, the sheet."
    about_json = "Columns of a table whose cells hold JSON, such as text in quotes."
    about_fields = "Which column holds each key. Dots lead into nested values. Other columns are ignored."
    keys: Json = [
        ("path", Annotated[NonEmptyStr, Meta(description=about_path)]),
        ("rows", Annotated[NonEmptyStr, Meta(description=about_rows)], ""),
        ("fields", Annotated[fields | None, Meta(description=about_fields)], None),
        ("json_columns", Annotated[list[NonEmptyStr], Meta(description=about_json)], []),
    ]
    file: Json = NonEmptyStr | msgspec.defstruct(f"{row.__name__}File", keys)
    return list[Annotated[file, Meta(description="A file name, a glob, or {path, rows, fields}.")]] | file


if TYPE_CHECKING:
    # mypy cannot follow types that are made at run time.
    _CaseFiles = Json
    _NearMissFiles = Json
else:
    _CaseFiles, _NearMissFiles = _files_of(WrittenCase), _files_of(WrittenNearMiss)


class WrittenSettings(Config):
    """`sealed.yaml`: the keys of `Config`, and the two that only say which files to read."""

    cases: Annotated[_CaseFiles, Meta(description="The files of cases: names, globs or {path, rows, fields}.")] = (
        "cases.yaml"
    )
    near_misses: Annotated[
        _NearMissFiles, Meta(description="The files of near misses: names, globs or {path, rows, fields}.")
    ] = "near_misses.yaml"
    assertions: _Assertions = msgspec.field(default=[], name="assert")


SETTINGS_FILE = Annotated[WrittenSettings, Meta(description="The settings of a sealed suite.")]
CASE_ROW = Annotated[WrittenCase, Meta(description="One case.")]
NEAR_MISS_ROW = Annotated[WrittenNearMiss, Meta(description="One near miss.")]
CLAIMS_FILE = Annotated[
    dict[str, Annotated[Claim, Meta(description="A claim: {says, premises}.")]],
    Meta(min_length=1, description="Each claim under a name of its own, as in `one-retry: {says, premises}`."),
]
