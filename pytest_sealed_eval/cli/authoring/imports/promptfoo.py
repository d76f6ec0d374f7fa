"""A config of promptfoo, or one of its files of tests."""

from collections.abc import Iterator
from pathlib import Path

from ....core.values import Json, as_text
from .promptfoo_agents import read_agents
from .promptfoo_assertions import translate
from .promptfoo_tests import Test, combinations, read_tests
from .promptfoo_values import items_of
from .types import Imported, ImportedCase, Item, NotCarried, leftover

_MODELS = {"rubric": "gpt-4.1-2025-04-14", "similar": "text-embedding-3-large"}
_READ_KEYS = ("tests", "defaultTest", "scenarios", "prompts", "providers", "targets", "assertionTemplates")
_LEFT_KEYS = {
    "extensions": "hooks may change tests and results",
    "redteam": "attacks are not generated here: import the file that `promptfoo redteam generate` writes",
    "env": "set these variables yourself, and check where the agent and the judge are served",
}
_TEST_KEYS = ("description", "vars", "assert", "options", "threshold", "metadata", "assertScoringFunction")
_OPTIONS = (
    "provider",
    "rubricPrompt",
    "disableVarExpansion",
    "transform",
    "runSerially",
    "disableDefaultAsserts",
)
_OBSTACLES = {
    "threshold": "a test's `threshold` lets its assertions make up for each other: keep those that must hold",
    "assertScoringFunction": "an `assertScoringFunction` decides the verdict: write it as a check",
}


def is_config(document: Json) -> bool:
    """Whether a document is a config. It may leave out its prompts and providers, or its tests."""
    if not isinstance(document, dict):
        return False
    has_prompt = any(isinstance(each, str) for each in items_of(document.get("prompts")))
    has_agent = has_prompt or "providers" in document or "targets" in document
    is_whole = has_agent and not document.keys().isdisjoint(("prompts", "tests", "scenarios", "redteam"))
    return is_whole or "defaultTest" in document or are_tests(document.get("tests"))


def are_tests(rows: Json) -> bool:
    """Whether any row is a test with assertions, which have a `type` where ours have none."""
    assertions = [each for row in items_of(rows) if isinstance(row, dict) for each in items_of(row.get("assert"))]
    return any(isinstance(each, dict) and each.keys() & {"type", "$ref"} for each in assertions)


def import_config(config: dict[str, Json], folder: Path) -> Imported:
    """Translate a config, whose files are named from `folder`."""
    leftovers = [leftover(f"the config has `{key}`: {why}") for key, why in _LEFT_KEYS.items() if config.get(key)]
    unused = [key for key in config if key not in (*_READ_KEYS, *_LEFT_KEYS)]
    default: Test = next(read_tests(config.get("defaultTest"), folder, leftovers), {"vars": {}, "options": {}})
    modules: dict[str, str] = {}
    cases: list[ImportedCase] = []
    for number, own in enumerate(list(_tests(config, folder, leftovers)), 1):
        name = as_text(own.get("description") or f"test-{number}")
        test = _merged(default, own)
        unused += ["metadata"] if test.get("metadata") else []
        left = [key for key in test if key not in _TEST_KEYS] + [key for key in test["options"] if key not in _OPTIONS]
        gaps = [leftover(f"a test's `{key}` has no equivalent") for key in left]
        obstacle = next((why for key, why in _OBSTACLES.items() if test.get(key)), "")
        try:
            inputs = combinations(test, folder)
        except NotCarried as why:
            inputs = [test["vars"]]
            gaps.append(leftover(f"the input is not filled in, as {why}"))
        for variables in inputs:
            filled = test | {"vars": variables}
            defaults = None if test["options"].get("disableDefaultAsserts") else default.get("assert")
            shared, items = (
                list(translate(each, filled, folder, modules, obstacle)) for each in (defaults, own.get("assert"))
            )
            cases.append(ImportedCase(name, variables, shared, items + gaps))
    if not cases:
        leftovers += translate(default.get("assert"), default, folder, modules, "it has no test to apply to")
    agents, agent_gaps = read_agents(config, folder, [case.input for case in cases])
    return Imported("promptfoo", cases, leftovers, _MODELS, unused, modules, agents, agent_gaps)


def _tests(config: dict[str, Json], folder: Path, leftovers: list[Item]) -> Iterator[Test]:
    """The tests, then each scenario's tests under each of its settings. A config with neither has one empty test."""
    yield from read_tests(config.get("tests") or (None if config.get("scenarios") else {}), folder, leftovers)
    for scenario in read_tests(config.get("scenarios"), folder, leftovers):
        tests = list(read_tests(scenario.get("tests") or {}, folder, leftovers))
        for setting in read_tests(scenario.get("config") or {}, folder, leftovers):
            for test in tests:
                assertions = items_of(setting.get("assert")) + items_of(test.get("assert"))
                yield _merged(setting, test) | {"options": test["options"], "assert": assertions}


def _merged(general: Test, test: Test) -> Test:
    return general | test | {key: general[key] | test[key] for key in ("vars", "options")}
