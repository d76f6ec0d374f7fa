"""The built-in verifiers.

Each takes `(answer, expected)` and gives a verdict on any JSON answer. An `expected` that could not tell right from
wrong, such as an empty one, raises `ValueError`.
"""

import msgspec

from ..core.text import one_line
from ..core.values import Json, as_text
from .checks import remark
from .choices import commits, label
from .numbers import last_number


def exact(answer: Json, expected: Json) -> bool:
    """The same text, apart from white space around it, or the same value. Text equals the value that it spells."""
    _require(expected)
    if isinstance(answer, str) and isinstance(expected, str):
        return answer.strip() == expected.strip()
    return _same(_spelled(answer), _spelled(expected))


def number(answer: Json, expected: Json) -> bool:
    """The last number in the answer has exactly the value of the last number in `expected`."""
    wanted = None if isinstance(expected, list | dict) else last_number(as_text(expected))
    if wanted is None:
        raise ValueError(f"`expected` must be a number such as 1234.5, but is {_shown(expected)}")
    return last_number(as_text(answer)) == wanted


def choice(answer: Json, expected: Json) -> bool:
    """The answer commits to the expected option, a letter or a few words, and to no other."""
    _require(expected)
    option = label(as_text(expected))
    if not option or isinstance(expected, list | dict):
        raise ValueError(f"`expected` must be one option, such as B or yes, but is {_shown(expected)}")
    return isinstance(answer, str | int | float) and commits(as_text(answer), option)


def contains(answer: Json, expected: Json) -> bool:
    """The expected text, or each of a list, is a substring of the answer, whatever the letter case and spacing."""
    parts = expected if isinstance(expected, list) and expected else [expected]
    for part in parts:
        _require(part)
    text = "" if answer is None else _folded(answer)
    return _same(answer, parts) or all(_folded(part) in text for part in parts)


def json(answer: Json, expected: Json) -> bool:
    """The same JSON value, whatever the key order. Text is parsed, and may hold the value in one code fence."""
    if expected != []:
        _require(expected)
    return _same(answer, expected) or _same(_unfenced(answer), _spelled(expected))


def preregistered(answer: Json, expected: Json) -> bool:
    """The answer is in `expected["accept"]`, whatever the letter case, spacing and final stop.

    An answer that is not in `expected["reject"]` either fails too, and is remarked on as unanticipated.
    """
    accept, reject = _registered(expected)
    said = _phrase(answer)
    if said not in accept and said not in reject:
        remark("unanticipated", True)
    return said in accept


def explain(name: str, answer: Json, expected: Json) -> str:
    """Why the built-in verifier `name` rejected the answer."""
    if name == "preregistered":
        lists = "a rejected answer" if _phrase(answer) in _registered(expected)[1] else "on neither list"
        return f"{_shown(answer)} is {lists}; accepted: {_shown(expected['accept'])}"
    if name == "number":
        found, wanted = last_number(as_text(answer)), last_number(as_text(expected))
        if found is None:
            return f"expected {wanted}, got no clear number in {_shown(answer)}"
        return f"expected {wanted}, but the last number is {one_line(str(found), 60)}"
    if name == "contains":
        parts = expected if isinstance(expected, list) else [expected]
        missing = next((part for part in parts if not contains(answer, part)), expected)
        return f"{_shown(missing)} is not in {_shown(answer)}"
    return f"expected {_shown(expected)}{' and no other option' if name == 'choice' else ''}, got {_shown(answer)}"


def _require(expected: Json) -> None:
    if expected is None or expected == [] or (isinstance(expected, str) and not expected.strip()):
        raise ValueError("`expected` is missing or empty, so there is nothing to compare the answer with")


def _registered(expected: Json) -> tuple[set[str], set[str]]:
    lists = [expected.get("accept"), expected.get("reject", [])] if isinstance(expected, dict) else [None]
    if not lists[0] or not all(isinstance(each, list) for each in lists):
        raise ValueError(f"`expected` must be {{accept: [...], reject: [...]}}, but is {_shown(expected)}")
    accept, reject = ({_phrase(entry) for entry in each or ()} for each in lists)
    if "" in accept:
        raise ValueError("`accept` holds an empty answer")
    if both := accept & reject:
        raise ValueError(f"{_shown(min(both))} is in both `accept` and `reject`")
    return accept, reject


def _same(one: Json, other: Json) -> bool:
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


def _folded(value: Json) -> str:
    return " ".join(as_text(value).casefold().split())


def _phrase(value: Json) -> str:
    return _folded(value).removesuffix(".")


def _shown(value: Json) -> str:
    text = one_line(as_text(value), 80)
    return f"'{text}'" if isinstance(value, str) else text
