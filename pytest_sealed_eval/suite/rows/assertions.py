"""`assert`, as people write it in a case, in a table's cell or in `sealed.yaml`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, defstruct
from msgspec.structs import replace

from ...core.case import RUBRIC_FIELDS, Assertion, Case
from ...core.errors import Invalid, did_you_mean, shown
from ...core.placeholders import check_placeholders, fill
from ...core.values import Json, JsonPath
from ...grading.assertions.kinds import KINDS, OPTIONS, arguments
from ...grading.transcript import SPEECH
from ..formats.documents import parse_document
from ..types import Config
from ..validation import Fault

KEY = "assert"

Typed = Callable[[JsonPath], Json]
"""Gives the scalar at a path of the row as it was typed."""

_WRITTEN_KINDS = {f"{'not-' * negated}{kind}": (kind, negated) for negated in (False, True) for kind in KINDS}
_IN_QUOTES = re.compile("[\"'\u201c\u2018].*[\"'\u201d\u2019]")


def _shape() -> Json:
    keys = dict(OPTIONS)
    for written, (name, negated) in _WRITTEN_KINDS.items():
        keys[written] = KINDS[name].shape, f"The trial must {'not ' * negated}{KINDS[name].must}: see assertions.md."
    fields: Json = [(f"key{at}", _optional(*about), None) for at, about in enumerate(keys.values())]
    item: Json = defstruct("WrittenAssertion", fields, rename={f"key{at}": key for at, key in enumerate(keys)})
    items = list[Annotated[item | str, Meta(description="One kind with its value, and any options.")]]
    return Annotated[items, Meta(description="Checks without Python, as in [{contains: shipped}, is-json].")]


def _optional(shape: Json, description: str) -> Json:
    return Annotated[shape if shape is Json else shape | None, Meta(description=description)]


ASSERT_SHAPE = _shape()
"""The type of the key, for validation and the JSON Schemas."""


def tidied(written: Json, typed: Typed, path: JsonPath = (KEY,)) -> Json:
    """A list with a mapping or a bare kind for each assertion, for the schema to check. Raises `ValueError`."""
    if isinstance(written, str):
        return _from_cell(written)
    if not isinstance(written, list):
        return [_with_typed_text(written, typed, path)]
    items: list[Json] = []
    for position, item in enumerate(written):
        items += _from_cell(item) if isinstance(item, str) else [_with_typed_text(item, typed, (*path, position))]
    return items


def _from_cell(text: str) -> Json:
    """YAML in brackets, in braces or as a list. Otherwise, one `kind: value` to a line, with text taken as it is."""
    if text.lstrip().startswith(("[", "{", "- ")):
        return tidied(*_parse(text), ())
    items: list[Json] = []
    for line in filter(str.strip, text.splitlines()):
        key, colon, value = (part.strip() for part in line.partition(":"))
        kind = KINDS.get(key.removeprefix("not-"))
        item: Json = {key: value} if colon else key
        is_list = value.startswith("[") and kind and kind.takes_list
        if colon and kind and (is_list or not kind.is_text):
            with suppress(ValueError):  # It stays text, and its kind says whether that will do.
                parsed, typed = _parse(f"{key}: {value}")
                item = _with_typed_text(parsed, typed, ())
        if colon and kind and kind.is_text and key.startswith("not-") and item == {key: value}:
            _refuse_ambiguous(key, value, takes_list=kind.takes_list)
        items.append(item)
    return items


def _refuse_ambiguous(key: str, text: str, *, takes_list: bool) -> None:
    """No answer holds a text that was misread, so forbidding it would pass them all."""
    if takes_list and (text.startswith("[") or "," in text or ";" in text):
        advice = f'Write `{key}: [one, two]`, or `{key}: ["one, with a comma"]`'
        raise ValueError(f"{shown(text)} may be one text or several. {advice}")
    if _IN_QUOTES.fullmatch(text):
        advice = "Remove them, or start the cell with `- ` and write YAML"
        raise ValueError(f"the quotation marks after `{key}` would be part of its text. {advice}")


def _parse(text: str) -> tuple[Json, Typed]:
    try:
        source = parse_document("cell.yaml", text.encode())
    except Invalid as error:
        raise ValueError(f"`{KEY}` is not valid YAML: {error.problems[0].message}") from None
    return source.value, source.typed


def _with_typed_text(item: Json, typed: Typed, path: JsonPath) -> Json:
    def as_typed(value: Json, *keys: str | int) -> Json:
        if isinstance(value, list):
            return [as_typed(each, *keys, position) for position, each in enumerate(value)]
        return typed((*path, *keys)) if isinstance(value, int | float) else value

    for key, value in item.items() if isinstance(item, dict) else ():
        if type(value) is not str and key in _WRITTEN_KINDS and KINDS[_WRITTEN_KINDS[key][0]].is_text:
            return item | {key: as_typed(value, key)}
    return item


def read_assertions(items: Sequence[Json], config: Config, case: Case) -> tuple[Assertion, ...]:
    """The assertions of `case`, from tidied items that have no faults. A name that is taken gets a number."""
    taken, assertions = {config.verifier}, []
    for item in items:
        assertion = _assertion(item, config, case)
        name, number = assertion.name, 1
        while name in taken:
            number += 1
            name = f"{assertion.name}-{number}"
        taken.add(name)
        assertions.append(assertion if number == 1 else replace(assertion, name=name))
    return tuple(assertions)


def _assertion(item: Json, config: Config, case: Case) -> Assertion:
    options: dict[str, Json] = {item: None} if isinstance(item, str) else dict(item)
    written = next(key for key in options if key in _WRITTEN_KINDS)
    kind, negated = _WRITTEN_KINDS[written]
    value = options.pop(written)
    if isinstance(item, str) and KINDS[kind].takes_expected:
        value = case.expected
    if "model" in KINDS[kind].options:
        options.setdefault("model", getattr(config.assert_models, kind))
    return Assertion(options.pop("name", written), kind, value, negated, options)


def assertion_faults(items: Sequence[Json], config: Config, case: Case | None) -> Iterator[Fault]:
    """What is wrong with tidied items that fit the schema. Without a `case`, only what is wrong for any case."""
    for position, item in enumerate(items):
        for fault in _form_faults(item) or _faults(item, config, case):
            yield fault._replace(path=(KEY, position, *fault.path))


def _form_faults(item: Json) -> list[Fault]:
    keys = [item] if isinstance(item, str) else list(item)
    kinds = [key for key in keys if key in _WRITTEN_KINDS]
    if not kinds:
        advice = did_you_mean("".join(keys[:1]), _WRITTEN_KINDS) or f"The kinds are: {', '.join(KINDS)}."
        return [Fault((), f"{shown(keys[0]) if keys else 'this'} is not a kind of assertion", advice)]
    written, *others = kinds
    if others:
        return [Fault((others[0],), f"`{written}` and `{others[0]}` are in one item", "Start each with a dash.")]
    name, negated = _WRITTEN_KINDS[written]
    kind = KINDS[name]
    if isinstance(item, str) and kind.needs_value and (negated or not kind.takes_expected):
        return [Fault((), f"`{written}` has no value", f"Write `{written}: VALUE`.")]
    advice = f"It takes: {', '.join(('name', *kind.options))}."
    foreign = [key for key in keys if key in OPTIONS and key not in ("name", *kind.options)]
    return [Fault((key,), f"`{written}` has no option `{key}`", advice) for key in foreign]


def _faults(item: Json, config: Config, case: Case | None) -> Iterator[Fault]:
    assertion = _assertion(item, config, case or Case(""))
    kind, asked = KINDS[assertion.kind], arguments(assertion)
    subject = f"`{'not-' * assertion.negated}{assertion.kind}`"
    if assertion.options.get("model") == "":
        advice = f"Give it a `model`, or set `assert_models: {{{assertion.kind}: MODEL}}` in sealed.yaml."
        yield Fault((), f"{subject} names no model", advice)
    if not config.grades_answer and not SPEECH.isdisjoint(asked):
        yield Fault((), f"{subject} reads the answer, which a suite with a world hides", "Set `grade_answer: true`.")
    if config.world is None and "after" in asked:
        yield Fault(("of",), "`after` needs a world, and this suite has none", "Remove `of`.")
    if isinstance(item, str) and kind.takes_expected and assertion.value is None:
        if case:
            yield Fault((), f"{subject} has no value, and the case no `expected`", "Add one of the two.")
        return
    try:
        kind.validate(assertion)
        if "case" in asked:
            check_placeholders(assertion.value, RUBRIC_FIELDS)
        if "case" in asked and case:
            fill(assertion.value, case.rubric_values)
    except ValueError as error:
        yield Fault((), f"{subject} cannot be used: {str(error).replace('`expected`', 'its value')}")


def as_written(assertion: Assertion) -> dict[str, Json]:
    """An item that is read back as this assertion."""
    kind = f"{'not-' * assertion.negated}{assertion.kind}"
    name = {} if assertion.name == kind else {"name": assertion.name}
    return {kind: {} if assertion.value is None else assertion.value, **assertion.options, **name}
