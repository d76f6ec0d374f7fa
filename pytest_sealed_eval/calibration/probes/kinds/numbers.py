"""Wrong versions of an answer that is or holds a number."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

from msgspec.structs import replace

from ..types import Variation
from .mutations import altered
from .plain_answer import PlainAnswer, is_listed
from .programs import Mutation, mutants

_SMALL = 20
"""Half a unit is more than a usual tolerance of a whole number below this."""

_DIGITS = re.compile(r"[0-9]+")
_SIGNED_MATH = re.compile(r"-|(?:[1-9]|\\d?frac|\\sqrt|\\pi)(?!.*(?:\^\{?\\circ|\\pm|=))")
_MATH_MUTATIONS = (
    Mutation("bracket", r"^((?:\\left)?)\[(?=.*,)", r"\1("),
    Mutation("bracket", r"^((?:\\left)?)\((?=.*,)(?=.*(?:\]|\\infty))(?! ?-\\infty)", r"\1["),
    Mutation(
        "order", r"^((?:\\left)?\( ?+)([^,()]+), ?+(?!\2 ?(?:\\right)?\))([^,()]+?)( ?(?:\\right)?\))$", r"\1\3, \2\4"
    ),
    Mutation("symbol", r"\\sqrt(?=\{|[2-9])|(?<=[0-9]) ?(?:\\pi|[a-z])\b", ""),
    Mutation("operator", r"(?<=.)\+", "-"),
)


def changed_number(answer: PlainAnswer) -> Iterator[Variation]:
    """A number off by one in its last place, or a text with another digit in its last number and in its first."""
    right = answer.reference.attempt.answer
    if isinstance(right, bool):
        yield answer.saying(not right, plainly_different=True)
    elif number := answer.number:
        step = Decimal(1).scaleb(-number.places)
        yield from _with_numbers(answer, [number.value + step, number.value - step])
    elif answer.is_required and answer.sort in ("phrase", "math", "prose"):
        runs = list(_DIGITS.finditer(answer.value))
        # The first number of a long text is more often a list's than part of the answer.
        for run in runs[-1:] + (runs[:1] if len(runs) > 1 and answer.sort != "prose" else []):
            yield answer.with_value(answer.value[: run.start()] + altered(run[0])[0] + answer.value[run.end() :])


def flipped_sign(answer: PlainAnswer) -> Iterator[Variation]:
    """The number with the other sign, or a formula with the other sign on its first term."""
    if answer.number:
        yield from _with_numbers(answer, [-answer.number.value])
    elif answer.sort == "math" and answer.is_required and _SIGNED_MATH.match(answer.value):
        flipped = answer.value[1:] if answer.value.startswith("-") else f"-{answer.value}"
        yield answer.with_value(flipped, plainly_different=True)


def moved_point(answer: PlainAnswer) -> Iterator[Variation]:
    """The same digits without their point or with one, and a hundredth of the number, as if it were a percentage."""
    if number := answer.number:
        shifts = [number.places or -1] if number.unit == "%" else [number.places or -1, -2]
        yield from _with_numbers(answer, [number.value.scaleb(shift) for shift in shifts])


def longer_number(answer: PlainAnswer) -> Iterator[Variation]:
    """The number with a digit before it, and with one after it, where that makes a real difference."""
    if number := answer.number:
        digits = format(abs(number.value), "f")
        longer = [f"1{digits}"] if number.places else [f"1{digits}", f"{digits}1"]
        if not number.places and abs(number.value) < _SMALL:
            longer.append(f"{digits}.5")
        yield from _with_numbers(answer, [Decimal(each).copy_sign(number.value) for each in longer])


def changed_math(answer: PlainAnswer) -> Iterator[Variation]:
    """A formula with another bracket or operator, without a root or a factor, or a pair in the other order."""
    if answer.sort == "math" and answer.is_required:
        for mutant in mutants(answer.value, answer.value, _MATH_MUTATIONS):
            yield answer.with_value(mutant.text)


def _with_numbers(answer: PlainAnswer, values: Iterable[Decimal]) -> Iterator[Variation]:
    """The answer with each of the values that is not right too. It stays a JSON number if it was one."""
    number, right = answer.number, answer.reference.attempt.answer
    for value in values:
        if number and value != number.value and not is_listed(number.write(value), answer.reference.case.expected):
            variation = answer.with_value(number.write(value), plainly_different=number.is_far_from(value))
            if not isinstance(right, str):
                typed = int(value) if isinstance(right, int) and value == int(value) else float(value)
                variation = replace(variation, attempt=replace(variation.attempt, answer=typed))
            yield variation
