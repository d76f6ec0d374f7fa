"""The built-in verifiers, and their table.

Each function takes `(answer, expected)` and gives a verdict on any JSON answer. An `expected` that could not tell
right from wrong, such as an empty one, raises `ValueError`. None reads a model's reasoning. Those that look for a
final answer import their patterns on first use, since compiling them would slow every start.
"""

from decimal import Decimal
from importlib.util import find_spec
from types import MappingProxyType
from typing import TYPE_CHECKING

from ..core.errors import import_extra
from ..core.reasoning import without_reasoning
from ..core.text import one_line
from ..core.values import Json, as_text, is_blank, listed
from .preregistered import PreregisteredVerifier
from .preregistered import preregistered as preregistered
from .replies import without_sources
from .verifier import BuiltinVerifier, VerifierTraits, concluded, folded, quoted, same, spelled

if TYPE_CHECKING:
    from .answers.numerals import Number

REVISION = "3"
"""Raise it with every change that can alter a verdict. Locks keep it, to tell an upgrade from a fault."""


def exact(answer: Json, expected: Json) -> bool:
    """The same text, apart from white space around it, or the same value. Text equals the value that it spells."""
    _require(expected)
    if isinstance(answer, str) and isinstance(expected, str):
        return expected.strip() in (answer.strip(), without_reasoning(answer).strip())
    return same(spelled(concluded(answer, expected)), spelled(expected))


def number(answer: Json, expected: Json) -> bool:
    """The number that the answer commits to has exactly the value of the one in `expected`."""
    wanted = _expected_number(expected)
    if wanted is None:
        raise ValueError(". ".join(_number_fault(expected)))
    return _number_in(answer) == wanted


def math(answer: Json, expected: Json) -> bool:
    """The expression that the answer commits to equals `expected`, by Math-Verify. It needs the `math` extra.

    Outside the main thread, nothing limits the time that a comparison takes.
    """
    from .answers.mathematics import parse_expected, states_expression

    _require(expected)
    wanted = None if isinstance(expected, list | dict | bool) else parse_expected(expected)
    if not wanted:
        raise ValueError(rf"`expected` must be one expression, such as 2\sqrt{{3}}, but is {quoted(expected)}")
    return answer is not None and states_expression(answer, wanted)


def choice(answer: Json, expected: Json) -> bool:
    """The answer commits to the expected option, a letter or a few words, and to no other."""
    from .answers.choices import commits, label

    _require(expected)
    option = label(as_text(expected))
    if not option or isinstance(expected, list | dict):
        raise ValueError(f"`expected` must be one option, such as B or yes, but is {quoted(expected)}")
    return answer is not None and not isinstance(answer, list) and commits(as_text(answer), option)


def contains(answer: Json, expected: Json) -> bool:
    """The expected text, or each of a list, is a substring of the answer, whatever the letter case and spacing."""
    parts = expected if isinstance(expected, list) and expected else [expected]
    for part in parts:
        _require(part)
    text = "" if answer is None else folded(concluded(without_sources(answer), expected))
    return same(answer, parts) or all(folded(part) in text for part in parts)


def json(answer: Json, expected: Json) -> bool:
    """The same JSON value, whatever the key order. Text is parsed, and may hold the value among other words."""
    if expected != []:
        _require(expected)
    if same(answer, expected) or same(spelled(answer), wanted := spelled(expected)):
        return True
    from .answers.documents import states_value

    return isinstance(answer, str) and states_value(answer, wanted)


class _ExactVerifier(BuiltinVerifier):
    compares_text = True


class _NumberVerifier(BuiltinVerifier):
    def explain(self, answer: Json, expected: Json) -> str:
        found, wanted = _number_in(answer), _number_in(expected)
        if found is None:
            return f"expected {wanted}, got no clear number in {quoted(answer)}"
        return f"expected {wanted}, but the answer is {one_line(str(found), 60)}"

    def expected_fault(self, expected: Json) -> tuple[str, str] | None:
        return _number_fault(expected) if _expected_number(expected) is None else None

    def final_answer(self, answer: Json) -> Json:
        is_worked_solution = isinstance(answer, str) and " " in answer
        result = _number_in(answer) if is_worked_solution else None
        return answer if result is None else str(result)


class _MathVerifier(BuiltinVerifier):
    compares_text = True
    may_hang = True
    packages = ("math-verify", "latex2sympy2-extended", "sympy")

    def require_installed(self) -> None:
        # Only workers pay for the import.
        if not find_spec("math_verify"):
            import_extra("math_verify", "math")


class _ChoiceVerifier(BuiltinVerifier):
    compares_text = True

    def explain(self, answer: Json, expected: Json) -> str:
        return f"expected {quoted(expected)} and no other option, got {quoted(answer)}"


class _ContainsVerifier(BuiltinVerifier):
    compares_text = True

    def explain(self, answer: Json, expected: Json) -> str:
        missing = next((part for part in listed(expected) if not contains(answer, part)), expected)
        return f"{quoted(missing)} is not in {quoted(answer)}"


_TABLE = (
    _ExactVerifier(exact),
    _NumberVerifier(number),
    _MathVerifier(math),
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
    if is_blank(expected) or expected == []:
        raise ValueError("`expected` is missing or empty, so there is nothing to compare the answer with")


def _number_in(answer: Json) -> "Number | None":
    text = as_text(answer)
    if text.isdecimal():
        return Decimal(text)
    from .answers.numbers import stated_number

    return stated_number(text)


def _expected_number(expected: Json) -> "Number | None":
    is_factorial = isinstance(expected, str) and expected.endswith("!") and " " not in expected
    return None if is_factorial or isinstance(expected, list | dict) else _number_in(expected)


def _number_fault(expected: Json) -> tuple[str, str]:
    advice = "Write one plain number. For roots, powers and other mathematics, use `verifier: math`."
    return f"`expected` must be a number such as 1234.5, but is {quoted(expected)}", advice
