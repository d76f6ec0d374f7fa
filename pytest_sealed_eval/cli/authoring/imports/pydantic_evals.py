"""A dataset of pydantic-evals, with its evaluators."""

from collections.abc import Callable, Mapping
from inspect import signature
from types import MappingProxyType

from ....core.values import Json, as_text, listed
from .types import CHECK, Imported, ImportedCase, Item, NotCarried, leftover, with_plain_braces

_JSON_TYPES = ("str", "int", "float", "bool", "list", "dict", "NoneType")
_DATASET_KEYS = ("cases", "evaluators", "report_evaluators", "$schema")
_CASE_KEYS = ("name", "inputs", "expected_output", "evaluators")


def is_dataset(document: Json) -> bool:
    """Whether it has cases and any evaluator. Without one, it is a plain file of cases."""
    cases = document.get("cases") if isinstance(document, dict) else None
    if not isinstance(cases, list) or not all(isinstance(case, dict) for case in cases):
        return False
    return any(each.get("evaluators") or each.get("report_evaluators") for each in (document, *cases))


def import_dataset(dataset: dict[str, Json]) -> Imported:
    """Translate a document for which `is_dataset` holds."""
    cases = []
    for number, case in enumerate(dataset["cases"], 1):
        expected = case.get("expected_output")
        shared, own = (_items(each.get("evaluators") or [], expected) for each in (dataset, case))
        name = as_text(case.get("name") or f"Case {number}")
        cases.append(ImportedCase(name, case.get("inputs"), shared, own, expected))
    why = "an evaluator of the whole report has no equivalent: use the gate's floors"
    leftovers = [leftover(why, each) for each in listed(dataset.get("report_evaluators") or [])]
    unused = [key for key in dataset if key not in _DATASET_KEYS]
    unused += [key for case in dataset["cases"] for key in case if key not in _CASE_KEYS and case[key] is not None]
    return Imported("pydantic-evals", cases, leftovers, {"rubric": "gpt-5.2"}, unused)


def _items(evaluators: Json, expected: Json) -> list[Item]:
    items = []
    for evaluator in listed(evaluators):
        try:
            items.append(_translate(evaluator, expected))
        except NotCarried as why:
            items.append(leftover(why, evaluator))
    return items


def _translate(evaluator: Json, expected: Json) -> Item:
    """An evaluator is written as its name, or as `{name: argument}` or `{name: {keyword: argument}}`."""
    is_call = isinstance(evaluator, dict) and len(evaluator) == 1
    name, given = next(iter(evaluator.items())) if is_call else (as_text(evaluator), {})
    if name not in _TRANSLATIONS:
        raise NotCarried(f"{name} has no equivalent: write it as a check")
    positional, keywords = ((), dict(given)) if isinstance(given, dict) else ((given,), {})
    keywords.pop("evaluation_name", None)
    try:
        call = signature(_TRANSLATIONS[name]).bind(expected, *positional, **keywords)
    except TypeError as error:
        raise NotCarried(f"{name} cannot be imported with these arguments ({error})") from None
    return _TRANSLATIONS[name](*call.args, **call.kwargs)


def _contains(_: Json, value: Json, case_sensitive: bool = True, as_strings: bool = False) -> Item:
    return {CHECK: "contains", "value": value, "case_sensitive": case_sensitive, "as_strings": as_strings}


def _is_instance(_: Json, type_name: Json) -> Item:
    if type_name not in _JSON_TYPES:
        raise NotCarried("IsInstance names a class, and answers are stored as JSON: use `is-json` with its schema")
    return {CHECK: "is_instance", "type_name": type_name}


def _judge(
    expected: Json, rubric: Json, model: Json = None, include_input: bool = False, include_expected_output: bool = False
) -> Item:
    """Our judge always sees the input."""
    text = as_text(rubric)
    if include_expected_output and expected is not None:
        text += f"\n\nThe expected output is:\n{as_text(expected)}"
    provider, _, name = as_text(model or "openai:").partition(":")
    if provider not in ("openai", "openai-chat", "openai-responses"):
        raise NotCarried(f"the judge {model} is not OpenAI's: write a `rubric` with a `model` at the judge's address")
    return {"rubric": with_plain_braces(text)} | ({"model": name} if name else {})


# The first three compare Python values, where "4" is not 4. Assertions read text as the value that it spells.
_TRANSLATIONS: Mapping[str, Callable[..., Item]] = MappingProxyType(
    {
        "Equals": lambda _, value: {CHECK: "equals", "value": value},
        "EqualsExpected": lambda _: {CHECK: "equals_expected"},
        "Contains": _contains,
        "IsInstance": _is_instance,
        "MaxDuration": lambda _, seconds: {"max-seconds": seconds},
        "LLMJudge": _judge,
    }
)
