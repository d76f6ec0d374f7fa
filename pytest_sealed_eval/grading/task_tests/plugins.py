"""Which of the installed pytest plugins a task asks for. The others would make its verdicts depend on the machine."""

import re
from collections.abc import Iterable, Sequence

from ...core.values import Frozen
from ...worlds.files.trees import Tree, file_at
from .guarded import PYTEST_FILES, PYTEST_SETTINGS, TESTS, matching, named_like

_PYTEST_SECTION = re.compile(r"^\[(?:tool[.:])?pytest(?:\.ini_options)?\].*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_COMMENT = re.compile(r"^\s*[#;].*", re.MULTILINE)
_REQUIRED = re.compile(r"^required_plugins\s*=.*(?:\n[ \t]+.*)*", re.MULTILINE)
_FUNCTION = re.compile(r"def (\w+)\(([^)]*)")
_FIXTURES_BY_NAME = re.compile(r"(?:usefixtures|getfixturevalue)\(([^)]*)")
_MARKER = re.compile(r"mark\.(\w+)")
_IMPORT = re.compile(r"^\s*(?:import|from) (pytest_\w+)", re.MULTILINE)


class InstalledPlugin(Frozen):
    """What `plugin_lister.py` says of one plugin. `name` is what `-p` takes."""

    name: str
    package: str
    distribution: str
    fixtures: list[str]
    markers: list[str]
    options: list[str]
    settings: list[str]


def asked_for(installed: Sequence[InstalledPlugin], task: Tree) -> list[str]:
    """The plugins that the task's tests or pytest settings use. To be listed as a dependency is not enough."""
    if not installed:
        return []
    sections = _PYTEST_SECTION.findall(_text(task, named_like(task, PYTEST_SETTINGS)))
    settings = _COMMENT.sub("", "\n".join(sections))
    settings_words = set(re.findall(r"[\w:-]+", settings)) | set(re.findall(r"(?<![\w-])-\w", settings))
    keys = set(re.findall(r"^([\w-]+)\s*=", settings, re.MULTILINE))
    required = set(re.findall(r"[\w-]+", " ".join(_REQUIRED.findall(settings)).lower()))

    test_files = matching(task, (*TESTS, *PYTEST_FILES, "conftest.py"))
    code = _COMMENT.sub("", _text(task, (name for name in test_files if name.endswith(".py"))))
    functions = _FUNCTION.findall(code)
    requests = [parameters for _, parameters in functions] + _FIXTURES_BY_NAME.findall(code)
    fixtures = set(re.findall(r"\w+", " ".join(requests))) - {name for name, _ in functions}
    markers, imports = set(_MARKER.findall(code)), set(_IMPORT.findall(code))

    def is_used(plugin: InstalledPlugin) -> bool:
        in_code = fixtures & {*plugin.fixtures} or markers & {*plugin.markers, plugin.name} or plugin.package in imports
        in_settings = settings_words & {*plugin.options} or keys & {*plugin.settings}
        return bool(in_code or in_settings) or plugin.distribution.lower() in required

    return sorted(each.name for each in installed if is_used(each) and f"no:{each.name}" not in settings_words)


def _text(tree: Tree, names: Iterable[str]) -> str:
    files = (file_at(tree, name) for name in names)
    return "\n[]\n".join(file.read().decode("utf-8-sig", "replace") for file in files if file)
