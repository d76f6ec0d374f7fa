"""A script that writes down what each installed pytest plugin offers. Its argument is the file to write.

It runs in the Python of the project under test, so it imports nothing of ours, and works from Python 3.8 on.
"""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from importlib.metadata import EntryPoint, distributions
from unittest.mock import MagicMock


def describe(entry: EntryPoint, distribution: str) -> dict[str, object]:
    """The names by which a task can ask for a plugin. One that cannot be imported has only its own."""
    fixtures, recorder = [], MagicMock()
    with suppress(Exception):
        plugin = entry.load()
        for name, value in vars(plugin).items():
            if type(value).__name__ == "FixtureFunctionDefinition":
                fixtures.append(value._fixture_function_marker.name or name)  # `value.name` may be the function's.
            elif type(value).__name__ == "function" and hasattr(value, "_pytestfixturefunction"):  # Before pytest 8.4.
                fixtures.append(value._pytestfixturefunction.name or name)
        for name in ("pytest_addoption", "pytest_configure"):
            with suppress(Exception):
                hook = getattr(plugin, name)
                hook(*[recorder] * hook.__code__.co_argcount)
    calls = [(name.rpartition(".")[2], words or (named.get("name"),)) for name, words, named in recorder.mock_calls]
    markers = [words[-1] for name, words in calls if name == "addinivalue_line" and words[0] == "markers"]
    return {
        "name": entry.name,
        "package": entry.value.partition(":")[0].partition(".")[0].strip(),
        "distribution": distribution,
        "fixtures": fixtures,
        "markers": [str(line).partition(":")[0].partition("(")[0].strip() for line in markers],
        "options": [str(word) for name, words in calls if name.endswith("addoption") for word in words],
        "settings": [str(words[0]) for name, words in calls if name == "addini"],
    }


if __name__ == "__main__":
    plugins: dict[str, object] = {}
    for installed in distributions():
        for entry in installed.entry_points:
            # As in pytest, the first of a name counts.
            if entry.group == "pytest11" and entry.name not in ("sealed", *plugins):
                plugins[entry.name] = describe(entry, installed.metadata["Name"] or entry.name)
    with open(sys.argv[1], "w") as file:
        json.dump(list(plugins.values()), file)
