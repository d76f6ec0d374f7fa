"""The messages of failed asserts in a suite's code.

They are pytest's, except that a failed `==` of large values names the paths that differ. Rewritten code calls this
module in place of pytest's, so the text does not depend on whether a pytest item is running, or on its options.
"""

import ast
import reprlib
from collections.abc import Sequence
from itertools import islice
from typing import Any

import msgspec

from ..core.dotted import written_path
from ..core.states.changes import Change, diff
from ..core.text import count, shared_start
from .checks import WORDED

_PYTEST_HELPERS = "_pytest.assertion.rewrite"
_MOST_SHOWN = 5
_MOST_COUNTED = 1000
_SMALL = 60
"""Values of up to about so many characters are easy to compare by eye."""
_HUGE = 5000
"""Of a value of more characters than this, only the top level is shown."""


def rewrite_asserts(tree: ast.Module, source: bytes, path: str) -> None:
    """Give a module's asserts their messages."""
    if not any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        return
    from _pytest.assertion import rewrite

    rewrite.rewrite_asserts(tree, source, path, None)
    for node in tree.body:
        for alias in node.names if isinstance(node, ast.Import) else ():
            if alias.name == _PYTEST_HELPERS and alias.asname == "@pytest_ar":
                alias.name = __name__


def __getattr__(name: str) -> Any:
    """Rewritten code gets pytest's own helpers, but for the two below."""
    if name.startswith("__"):
        raise AttributeError(name)
    from _pytest.assertion import rewrite

    return getattr(rewrite, name)


def _saferepr(value: object) -> str:
    if not WORDED.get():
        return ""
    from _pytest._io.saferepr import saferepr

    if callable(value) and hasattr(value, "__self__"):
        return str(getattr(value, "__name__", "method"))
    text = _outline(value) if _is_longer(value, _HUGE) else saferepr(value)
    return text.replace("\n", "\\n")


def _call_reprcompare(
    operators: Sequence[str], results: Sequence[object], explanations: Sequence[str], operands: Sequence[object]
) -> str:
    """Explain the first link of a chain of comparisons that failed, or else its last."""
    if not WORDED.get():
        return ""
    last = len(operators) - 1
    link = next((number for number in range(last) if results[number] is not True), last)
    left, right = operands[link : link + 2]
    are_alike = any(isinstance(left, kind) and isinstance(right, kind) for kind in (dict, list))
    if operators[link] == "==" and are_alike and (_is_longer(left, _SMALL) or _is_longer(right, _SMALL)):
        # Rewritten code takes the result for a format string.
        return _differences(left, right).replace("%", "%%") or explanations[link]
    return explanations[link]


def _differences(left: Any, right: Any) -> str:
    try:
        changes = list(islice(diff(left, right), _MOST_COUNTED + 1))
    except (TypeError, ValueError, RecursionError):
        return ""  # They are not JSON.
    if not changes:
        return ""
    total = f"over {_MOST_COUNTED:,} paths" if len(changes) > _MOST_COUNTED else count(len(changes), "path")
    shown = [_difference(change) for change in changes[:_MOST_SHOWN]]
    more = ["..."] if len(changes) > _MOST_SHOWN else []
    return f"left == right, but they differ at {total}: {'; '.join(shown + more)}"


def _difference(change: Change) -> str:
    path = written_path(change.path, _brief)
    if change.op == "remove":
        return f"{path}: only on the left, {_brief(change.was)}"
    if change.op == "add":
        return f"{path}: only on the right, {_brief(change.value)}"
    left, right = change.was, change.value
    if isinstance(left, str) and isinstance(right, str):
        left, right = _from_first_difference(left, right)
    return f"{path}: {_brief(left)} != {_brief(right)}"


def _from_first_difference(left: str, right: str) -> tuple[str, str]:
    """Long texts would otherwise be cut before they differ."""
    same = shared_start(left, right)
    return (left, right) if same < 40 else (f"...{left[same - 20 :]}", f"...{right[same - 20 :]}")


def _brief(value: object) -> str:
    text = repr(value[: _SMALL * 2]) if isinstance(value, str) else _saferepr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _outline(value: object) -> str:
    if isinstance(value, msgspec.Struct):
        return f"{type(value).__name__}(...)"
    outline = _Outline()
    outline.maxlevel = 1
    return outline.repr(value)


class _Outline(reprlib.Repr):
    def repr_instance(self, value: object, level: int) -> str:
        return _outline(value) if isinstance(value, msgspec.Struct) else super().repr_instance(value, level)


def _is_longer(value: object, characters: int) -> bool:
    """Whether a value's text is roughly longer than that. It reads no more of the value than it must."""
    pending = [value]
    while pending and characters >= 0:
        each = pending.pop()
        if isinstance(each, msgspec.Struct):
            each = msgspec.structs.astuple(each)
        characters -= 3 + (len(each) if isinstance(each, str | dict | list | tuple) else 0)
        if characters >= 0 and isinstance(each, dict | list | tuple):
            pending += [*each, *each.values()] if isinstance(each, dict) else each
    return characters < 0
