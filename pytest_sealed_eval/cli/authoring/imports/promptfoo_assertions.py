"""promptfoo's assertions as ours."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from textwrap import indent
from types import MappingProxyType

from ....core.errors import Invalid
from ....core.python_source import parse_python
from ....core.values import Frozen, Json, as_text, encode
from ....suite.formats.documents import parse_document
from .promptfoo_agents import openai_model
from .promptfoo_tests import Test, without_providers
from .promptfoo_values import FILE, as_javascript, is_file, items_of, read_text, read_value, render
from .types import CHECK, Item, NotCarried, leftover, with_plain_braces

_KEYS = (
    "type",
    "value",
    "threshold",
    "weight",
    "metric",
    "provider",
    "config",
    "description",
    "rubricPrompt",
    "transform",
)
_TEXT_KINDS = ("exact", "contains", "contains-all", "contains-any", "starts-with")
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_CONTEXT_KEYS = "prompt|logProbs|provider|providerResponse|trace|metadata|test"
_MORE_CONTEXT = re.compile(rf"""(?:(?<!vars)(?:\.|\[|\.get\()['"]?|[{{,]\s*)({_CONTEXT_KEYS})\b(?!\()""")
"""Such a key as a field, an index or a part of a pattern, unless it is a variable's name."""
_LAST_STATEMENT = re.compile(r"""((?:const|let|var)\s.*;)((?:[^;'"`\n]|'[^']*'|"[^"]*"|`[^`]*`)+);*""")
_FACTUALITY = "The answer does not disagree on facts with this reference, though it may say more or less: "


class WrittenAssertion(Frozen):
    """An assertion's `keys`, in a `test` with its variables filled. Python code is added to `modules`."""

    keys: dict[str, Json]
    test: Test
    folder: Path
    modules: dict[str, str]

    @property
    def value(self) -> Json:
        """The value, with files read and templates filled."""

        def filled(value: Json) -> Json:
            if is_file(value):
                return read_value(value, self.folder)
            if isinstance(value, str) and value.startswith("package:"):
                raise NotCarried("its value comes from a package")
            return render(value, self.test["vars"]) if isinstance(value, str) else value

        value = self.keys.get("value")
        return list(map(filled, value)) if isinstance(value, list) else filled(value)

    @property
    def text(self) -> str:
        """The value, which must be text or a number."""
        if isinstance(value := self.value, list | None):
            raise NotCarried("its value is not text")
        return as_javascript(value)

    def option(self, name: str) -> Json:
        """The assertion's own, or else the test's."""
        return self.keys.get(name) or self.test["options"].get(name)


def translate(assertions: Json, test: Test, folder: Path, modules: dict[str, str], obstacle: str) -> Iterator[Item]:
    """One item for each assertion. With an `obstacle`, which changes what they all mean, each is left over."""
    for keys in items_of(assertions):
        try:
            if not isinstance(keys, dict):
                raise NotCarried("an assertion is not a mapping")
            if keys.get("type") == "assert-set" and keys.get("assert"):
                why = "the `threshold` of an assert-set lets its assertions make up for each other"
                yield from translate(keys["assert"], test, folder, modules, why if keys.get("threshold") else obstacle)
            elif obstacle:
                raise NotCarried(obstacle)
            else:
                yield _translate(WrittenAssertion(keys, test, folder, modules))
        except NotCarried as why:
            yield leftover(why, without_providers(keys))


def _translate(assertion: WrittenAssertion) -> Item:
    keys = assertion.keys
    written = as_text(keys.get("type"))
    kind = written.removeprefix("not-")
    if other := next((key for key in keys if key not in _KEYS), None):
        raise NotCarried(f"an assertion's `{other}` has no equivalent: write a check")
    if kind not in _TRANSLATIONS:
        raise NotCarried(f"`{kind}` has no equivalent: write a check, or a `rubric`")
    if keys.get("weight") == 0:
        raise NotCarried("an assertion of weight 0 never fails: make it a score, or an advisory check")
    if not isinstance(keys.get("threshold", 0), int | float):
        raise NotCarried("its `threshold` is not a number")
    (ours, value), *options = _TRANSLATIONS[kind](assertion).items()
    if written != kind:
        if not _is_plain_negation(ours, value):
            raise NotCarried(f"in promptfoo, this `{written}` is not simply the opposite of `{kind}`")
        ours = f"not-{ours}"
    name = {"name": render(as_text(keys["metric"]), assertion.test["vars"])} if keys.get("metric") else {}
    return _after_transforms({ours: value, **dict(options)}, assertion) | name


def _after_transforms(item: Item, assertion: WrittenAssertion) -> Item:
    """A transform is JavaScript, so only the verifier can run it, and must then make the comparison as well."""
    transforms = [
        as_text(each["transform"]) for each in (assertion.test["options"], assertion.keys) if each.get("transform")
    ]
    (written, value), *_ = item.items()
    kind = written.removeprefix("not-")
    if not transforms or kind in ("max-cost", "max-seconds"):
        return item
    if any(is_file(code) or "context" in code for code in transforms) or kind not in (CHECK, *_TEXT_KINDS):
        raise NotCarried("this `transform` of the output cannot be imported: do it in the agent, or in a check")
    if kind != CHECK:
        if kind != "exact" and not (value and all(items_of(value))):
            raise NotCarried("its value is empty")
        flags = {"lowercase": item["compare"] == "lowercase", "negated": written != kind}
        item = {CHECK: "text", "kind": kind, "parts": items_of(value), **flags}
    return item | {"transforms": [_body(code) for code in transforms]}


def _body(javascript: str) -> str:
    """One line is an expression, and several are a function's body. One line may also start with declarations."""
    statements = _LAST_STATEMENT.fullmatch(javascript)
    return f"{statements[1]}\nreturn {statements[2].strip()}" if statements else javascript


def _is_plain_negation(kind: str, value: Json) -> bool:
    """For the others, promptfoo ignores `not-` in some versions, or applies it to only a part of the test."""
    if kind in ("is-json", "contains-json"):
        return not value
    if kind == "similar":
        return isinstance(value, str)
    return kind in (*_TEXT_KINDS, "regex", "rubric")


def _parts(assertion: WrittenAssertion) -> list[str]:
    value = assertion.value
    if isinstance(value, list):
        return list(map(as_javascript, value))
    if '"' in assertion.text:
        raise NotCarried("promptfoo's versions split a text with quotation marks in different ways: write a list")
    return [part.strip() for part in assertion.text.split(",")]


def _equals(assertion: WrittenAssertion) -> Item:
    value = assertion.value
    return ({"json": value} if isinstance(value, dict | list) else {"exact": assertion.text}) | {"compare": "verbatim"}


def _schema(assertion: WrittenAssertion) -> Json:
    schema = assertion.value or {}
    try:
        schema = parse_document("schema.yaml", schema.encode()).value if isinstance(schema, str) else schema
    except Invalid:
        schema = None
    if not isinstance(schema, dict):
        raise NotCarried("its value is not a JSON Schema")
    if b'"nullable":true' in encode(schema):
        raise NotCarried("`nullable` is not JSON Schema: add null to the `type`")
    return {"$schema": _DRAFT_7} | schema if schema else {}


def _model(assertion: WrittenAssertion, role: str) -> Item:
    provider = assertion.option("provider")
    if isinstance(provider, dict) and "id" not in provider and provider.keys() & {"text", "embedding"}:
        provider = provider.get(role)
    if not provider:
        return {}
    model, config = openai_model(provider)
    if config and config != {"temperature": 0}:
        raise NotCarried("the model that grades has settings of its own: use `judge`, or set the judge's address")
    # A model of the wrong sort gives way to the default.
    return {"model": model} if ("embedding" in model) == (role == "embedding") else {}


def _rubric(assertion: WrittenAssertion, opening: str = "") -> Item:
    if assertion.option("rubricPrompt"):
        raise NotCarried("a `rubricPrompt` has no equivalent: put what it asks for in a `rubric`")
    if assertion.keys.get("threshold"):
        raise NotCarried("a `rubric` passes or fails, and has no `threshold`: say in it what is good enough")
    return {"rubric": with_plain_braces(opening + assertion.text), **_model(assertion, "text")}


def _similar(assertion: WrittenAssertion) -> Item:
    threshold = assertion.keys.get("threshold", 0.75)
    return {"similar": assertion.value, "threshold": threshold, **_model(assertion, "embedding")}


def _limit(assertion: WrittenAssertion) -> Json:
    if "threshold" not in assertion.keys:
        raise NotCarried("it has no `threshold`")
    return assertion.keys["threshold"]


def _arguments(assertion: WrittenAssertion, code: str) -> Item:
    """What a check of the user's code needs besides that code."""
    if "context" in code and (more := _MORE_CONTEXT.search(code)):
        raise NotCarried(
            f"the code seems to read `{more[1]}` from its context, which has only `vars` and `config` here"
        )
    return {key: assertion.keys[key] for key in ("threshold", "config") if key in assertion.keys}


def _javascript(assertion: WrittenAssertion) -> Item:
    written = as_text(assertion.keys.get("value"))
    if found := re.fullmatch(rf"{FILE}(.+\.c?js)(?::(\w+))?", written):
        script = read_text(assertion.folder / found[1])
        if re.search(r"(?m)\b(require|import)\(|^(import|export)\b", script):
            raise NotCarried(f"{found[1]} uses modules: write it as a check")
        exported = f"module.exports.{found[2]}" if found[2] else "(module.exports.default ?? module.exports)"
        code = f"const module = {{exports: {{}}}}, exports = module.exports;\n{{\n{script}\n}}\n"
        code += f"return {exported}(output, context);"
    else:
        code = assertion.text.rstrip()
    return {CHECK: "javascript", "code": _body(code), **_arguments(assertion, code)}


def _python(assertion: WrittenAssertion) -> Item:
    written, function = as_text(assertion.keys.get("value")), "get_assert"
    if found := re.fullmatch(rf"{FILE}(.+\.py)(?::(\w+))?", written):
        code, function = read_text(assertion.folder / found[1]), found[2] or function
        arguments = _arguments(assertion, code + " context")
    else:
        body = assertion.text if "\n" in assertion.text else f"return {assertion.text}"
        arguments = _arguments(assertion, body)
        code = f"import json\n\n\ndef {function}(output, context):\n{indent(body, '    ').rstrip()}\n"
    try:
        parse_python(code)
    except (SyntaxError, ValueError) as error:
        raise NotCarried(f"it is not valid Python: {error}") from None
    modules = assertion.modules
    module = next((name for name in modules if modules[name] == code), f"assertion_{len(modules) + 1}")
    modules[module] = code
    return {CHECK: "python", "function": f"{module}.{function}", **arguments}


_TRANSLATIONS: Mapping[str, Callable[[WrittenAssertion], Item]] = MappingProxyType(
    {
        "equals": _equals,
        "contains": lambda each: {"contains": each.text, "compare": "verbatim"},
        "icontains": lambda each: {"contains": each.text, "compare": "lowercase"},
        "contains-all": lambda each: {"contains-all": _parts(each), "compare": "verbatim"},
        "icontains-all": lambda each: {"contains-all": _parts(each), "compare": "lowercase"},
        "contains-any": lambda each: {"contains-any": _parts(each), "compare": "verbatim"},
        "icontains-any": lambda each: {"contains-any": _parts(each), "compare": "lowercase"},
        "starts-with": lambda each: {"starts-with": each.text, "compare": "verbatim"},
        "regex": lambda each: {"regex": each.text, "dialect": "javascript"},
        "is-json": lambda each: {"is-json": _schema(each)},
        "contains-json": lambda each: {"contains-json": _schema(each), "lenient": True},
        "llm-rubric": _rubric,
        "model-graded-closedqa": lambda each: _rubric(each, "The answer meets this criterion: "),
        "factuality": lambda each: _rubric(each, _FACTUALITY),
        "model-graded-factuality": lambda each: _rubric(each, _FACTUALITY),
        "similar": _similar,
        "cost": lambda each: {"max-cost": _limit(each)},
        "latency": lambda each: {"max-seconds": _limit(each) / 1000},
        "javascript": _javascript,
        "python": _python,
    }
)
