"""The built-in verifiers, and their table.

Each function takes `(answer, expected)` and gives a verdict on any JSON answer. An `expected` that could not tell
right from wrong, such as an empty one, raises `ValueError`.
"""

from types import MappingProxyType

import msgspec

from ..core.text import one_line
from ..core.values import Json, as_text
from .numbers import last_number
from .preregistered import PreregisteredVerifier
from .preregistered import preregistered as preregistered
from .verifier import BuiltinVerifier, VerifierTraits, folded, quoted


def exact(answer: Json, expected: Json) -> bool:
    """The same text, apart from white space around it, or the same value. Text equals the value that it spells."""
    _require(expected)
    if isinstance(answer, str) and isinstance(expected, str):
        return answer.strip() == expected.strip()
    return same(_spelled(answer), _spelled(expected))


def number(answer: Json, expected: Json) -> bool:
    """The last number in the answer has exactly the value of the last number in `expected`."""
    wanted = None if isinstance(expected, list | dict) else last_number(as_text(expected))
    if wanted is None:
        raise ValueError(f"`expected` must be a number such as 1234.5, but is {quoted(expected)}")
    return last_number(as_text(answer)) == wanted


def choice(answer: Json, expected: Json) -> bool:
    """The answer commits to the expected option, a letter or a few words, and to no other."""
    from .choices import commits, label

    _require(expected)
    option = label(as_text(expected))
    if not option or isinstance(expected, list | dict):
        raise ValueError(f"`expected` must be one option, such as B or yes, but is {quoted(expected)}")
    return isinstance(answer, str | int | float) and commits(as_text(answer), option)


def contains(answer: Json, expected: Json) -> bool:
    """The expected text, or each of a list, is a substring of the answer, whatever the letter case and spacing."""
    parts = expected if isinstance(expected, list) and expected else [expected]
    for part in parts:
        _require(part)
    text = "" if answer is None else folded(answer)
    return same(answer, parts) or all(folded(part) in text for part in parts)


def json(answer: Json, expected: Json) -> bool:
    """The same JSON value, whatever the key order. Text is parsed, and may hold the value in one code fence."""
    if expected != []:
        _require(expected)
    return same(answer, expected) or same(_unfenced(answer), _spelled(expected))


class _ExactVerifier(BuiltinVerifier):
    compares_text = True


class _NumberVerifier(BuiltinVerifier):
    def explain(self, answer: Json, expected: Json) -> str:
        found, wanted = last_number(as_text(answer)), last_number(as_text(expected))
        if found is None:
            return f"expected {wanted}, got no clear number in {quoted(answer)}"
        return f"expected {wanted}, but the last number is {one_line(str(found), 60)}"

    def final_answer(self, answer: Json) -> Json:
        is_worked_solution = isinstance(answer, str) and " " in answer
        result = last_number(answer) if is_worked_solution else None
        return answer if result is None else str(result)


class _ChoiceVerifier(BuiltinVerifier):
    compares_text = True

    def explain(self, answer: Json, expected: Json) -> str:
        return f"expected {quoted(expected)} and no other option, got {quoted(answer)}"


class _ContainsVerifier(BuiltinVerifier):
    compares_text = True

    def explain(self, answer: Json, expected: Json) -> str:
        parts = expected if isinstance(expected, list) else [expected]
        missing = next((part for part in parts if not contains(answer, part)), expected)
        return f"{quoted(missing)} is not in {quoted(answer)}"


_TABLE = (
    _ExactVerifier(exact),
    _NumberVerifier(number),
    _ChoiceVerifier(choice),
    _ContainsVerifier(contains),
    BuiltinVerifier(json),
    PreregisteredVerifier(preregistered),
)
BUILTIN_VERIFIERS = MappingProxyType({verifier.name: verifier for verifier in _TABLE})
"""Each under the name that `sealed.yaml` gives it."""


def verifier_traits(spec: str) -> VerifierTraits:
    """What is known of the verifier that `sealed.yaml` names: a built-in one, or a file."""
    return BUILTIN_VERIFIERS.get(spec) or VerifierTraits()


def _require(expected: Json) -> None:
    if expected is None or expected == [] or (isinstance(expected, str) and not expected.strip()):
        raise ValueError("`expected` is missing or empty, so there is nothing to compare the answer with")


def same(one: Json, other: Json) -> bool:
    """Equality as JSON has it, where true is not 1."""
    if one != other:
        return False
    pairs = [(one, other)]
    for left, right in pairs:
        if isinstance(left, dict):
            pairs.extend((value, right[key]) for key, value in left.items())
        elif isinstance(left, list):
            pairs.extend(zip(left, right, strict=True))
        elif isinstance(left, bool) != isinstance(right, bool):
            return False
    return True


def _spelled(value: Json) -> Json:
    """The value that a text spells, since table cells and the output of commands are always text."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    try:
        return msgspec.json.decode(text.lower() if text in ("True", "TRUE", "False", "FALSE") else text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return text


def _unfenced(answer: Json) -> Json:
    value = _spelled(answer)
    if isinstance(value, str) and value.count("```") == 2:
        return _spelled(value.split("```")[1].removeprefix("json").removeprefix("JSON"))
    return value
