"""Every kind of assertion, and every option. Validation, the JSON Schemas and grading all read these tables."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Annotated, Literal

from msgspec import Meta

from ...core.case import Assertion
from ...core.values import Json, NonEmptyStr
from ..builtins import BUILTIN_VERIFIERS
from ..verifier import VerifierTraits
from . import conduct, json_values, models, patterns, texts
from .types import Kind

_TextOrLiteral = NonEmptyStr | float | bool
_Texts = _TextOrLiteral | Annotated[list[Annotated[_TextOrLiteral, Meta(description="One text.")]], Meta(min_length=1)]
_Amount = Annotated[float, Meta(ge=0)]

_VERIFIER = Kind(texts.as_verifier, "be", Json, validate=texts.validate_expected, takes_expected=True)
_TEXTS = Kind(
    texts.contains,
    "contain",
    _Texts,
    ("compare",),
    validate=texts.validate_parts,
    is_text=True,
    takes_list=True,
    searches=True,
)
_SCHEMA = Kind(
    json_values.is_json,
    "be JSON",
    dict[str, Json],
    validate=json_values.validate_schema,
    needs_value=False,
    may_hang=json_values.may_hang,
)


def _kind_of(verifier: VerifierTraits) -> Kind:
    return _VERIFIER._replace(
        is_text=verifier.compares_text,
        takes_expected=not verifier.structured_expected,
        may_hang=lambda assertion: verifier.may_hang,
    )


KINDS: Mapping[str, Kind] = MappingProxyType(
    {
        **{name: _kind_of(verifier) for name, verifier in BUILTIN_VERIFIERS.items()},
        "exact": _VERIFIER._replace(test=texts.exact, options=("compare",), is_text=True),
        "json": _VERIFIER._replace(test=json_values.equals, options=("compare",)),
        "contains": _TEXTS._replace(takes_expected=True),
        "contains-all": _TEXTS._replace(test=texts.contains_all, must="contain all of"),
        "contains-any": _TEXTS._replace(test=texts.contains_any, must="contain any of"),
        "starts-with": _TEXTS._replace(test=texts.starts_with, must="start with"),
        "regex": Kind(
            patterns.matches,
            "match",
            _TextOrLiteral,
            ("dialect",),
            validate=patterns.validate_pattern,
            searches=True,
            is_text=True,
        ),
        "is-json": _SCHEMA,
        "contains-json": _SCHEMA._replace(test=json_values.contains_json, must="contain JSON", options=("lenient",)),
        "calls": Kind(
            conduct.calls,
            "call",
            _Texts,
            ("args",),
            ("steps", "model_calls", "unread_tools"),
            names_tools=True,
            is_text=True,
            takes_list=True,
        ),
        "rubric": Kind(
            models.rubric, "meet", NonEmptyStr, ("model", "of"), ("case", "answer", "transcript"), is_text=True
        ),
        "similar": Kind(
            models.similar,
            "be similar to",
            _Texts,
            ("model", "threshold"),
            is_text=True,
            takes_list=True,
            takes_expected=True,
        ),
        "max-cost": Kind(conduct.max_cost, "cost at most", _Amount, arguments=("usage",)),
        "max-seconds": Kind(conduct.max_seconds, "take, in seconds, at most", _Amount, arguments=("seconds",)),
    }
)

OPTIONS: Mapping[str, tuple[object, str]] = MappingProxyType(
    {
        "name": (NonEmptyStr, "What reports and `fails` call this check. The default is its kind."),
        "compare": (Literal["verbatim", "lowercase"], "Spacing counts, and so does letter case unless lowercase."),
        "dialect": (Literal["python", "javascript"], "Whose rules the pattern follows. The default is python."),
        "lenient": (bool, "Also take unquoted keys, single quotes, comments and braces that are left open."),
        "args": (dict[str, Json], "Arguments that the call must have, among any others."),
        "model": (NonEmptyStr, "The model to ask. The default is in `assert_models`."),
        "of": (
            Literal["answer", "transcript", "steps", "after"],
            "What the judge reads. The default is the answer, or a conversation's transcript.",
        ),
        "threshold": (Annotated[float, Meta(gt=0, le=1)], f"The least similarity. The default is {models.THRESHOLD}."),
    }
)
"""The type and the description of each. Every kind takes `name`."""


def arguments(assertion: Assertion) -> tuple[str, ...]:
    """What its check asks for."""
    if "of" in assertion.options:
        return "case", assertion.options["of"]
    kind = KINDS[assertion.kind]
    return (*kind.arguments, "earlier_replies") if kind.searches and assertion.negated else kind.arguments
