"""Which changed files may have given a variable the value that both agents get."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

import psutil

from ...core.env_files import env_files_around
from ...core.network import LOOPBACK
from ...core.secrets.variables import variables_in
from ..mentions import Mentions
from .changes import ChangedFiles
from .differences import Differences
from .file_kinds import is_code, is_prompt, is_prose
from .programs import Programs, read_text

_SHORTEST = 5
_SHORTEST_IN_PROSE = 40
"""A shorter value of a variable turns up in such a file by chance."""
_MOST_GROWTH = 20
"""A text that is so many times as long as a value is no template of it."""
_PLACEHOLDER_OR_BREAK = re.compile(r"(?s:\{[{%#].*?[}%#]\}|<!--.*?-->)|\$?\{\w[^}\n]*\}|\$\w+|__\w+__|@\w+@|\n")
_SETS_VARIABLES = re.compile(r"environ(\[.*\] *=|\.(setdefault|update)| *\|=)|putenv|setenv|load_dotenv")


class Variables:
    """Paths start at `root`. Each method takes the `names` of the variables, and the files, that the agents `used`."""

    def __init__(self, root: Path, differences: Differences, changes: ChangedFiles, programs: Programs) -> None:
        self._root, self._differences, self._changes, self._programs = root, differences, changes, programs

    def set_by_files(self, names: Collection[str], used: Collection[str]) -> dict[str, list[str]]:
        """For each changed file that has gained the values of variables, their names."""
        variables = [(name, os.environ.get(name, "").strip()) for name in names] + self._of_shared_env_files(used)
        found: dict[str, list[str]] = {}
        for path in [*self._changes.relevant, *sorted(self._changes.unrelated)]:
            today, then = self._programs.texts(path)
            gained = [(name, value) for name, value in variables if value and _is_gained(name, value, today, then)]
            if telling := sorted(name for name, value in gained if self._may_set(path, name, value, used)):
                found[path] = telling
        return found

    def set_in_pytest(self, names: Collection[str], used: Collection[str]) -> tuple[list[str], list[str]]:
        """Those that have been set in this process, and the changed files that may have decided them.

        Data that code of this process names counts if a value is worked out, and a prompt only if it has several words.
        """
        if not (names := _set_in_this_process(names)):
            return [], []
        modules = self._changes.imported_by_pytest
        texts = [read_text(self._root / path) for path in modules]
        setters = "\n".join(filter(_SETS_VARIABLES.search, texts))
        known = {value.strip() for file in self._env_files(used) for _, value in variables_in(file)}
        values = {os.environ.get(name, "").strip() for name in names} - known
        computed = [value for value in values if not _is_of_fixture(value) and not _is_spelled(value, setters)]
        has_text = any(len(value.split()) > 1 for value in computed)
        named = Mentions()
        named.add_text("\n".join(texts) if computed else "")
        data = (path for path in self._changes.relevant if not is_code(path) and (has_text or not is_prompt(path)))
        suspects = [path for path in data if named.may_mean(Path(path))]
        return names, [*self._changes.edited_among(modules), *suspects]

    def _env_files(self, used: Collection[str]) -> list[Path]:
        return env_files_around({(self._root / path).parent for path in (".env", *used)})

    def _of_shared_env_files(self, used: Collection[str]) -> list[tuple[str, str]]:
        of_today = (file for file in self._env_files(used) if not self._differences.has_own_copy(file))
        return [(name, value.strip()) for file in of_today for name, value in variables_in(file)]

    def _may_set(self, path: str, name: str, value: str, used: Collection[str]) -> bool:
        """Whether it is more than chance that a file has gained the value of a variable."""
        is_named = not is_prose(path) and Mentions([self._root / path]).may_mean_variable(name)
        if path in self._changes.unrelated:
            return is_named
        if self._programs.is_named_by_job(path) or self._programs.is_imported_by_job(path):
            return True
        if path in used and is_code(path):
            return False  # What the agent's own code sets or defaults to, the ref has set for itself.
        return is_named or len(value) >= (_SHORTEST_IN_PROSE if is_prose(path) else _SHORTEST)


def _set_in_this_process(names: Collection[str]) -> list[str]:
    """The variables that are not as they were when pytest started. If that cannot be told, all that are set."""
    at_start = {}
    with suppress(psutil.Error):
        at_start = psutil.Process().environ()
    return [name for name in sorted(names) if os.environ.get(name) != at_start.get(name)]


def _is_of_fixture(value: str) -> bool:
    """Whether it is a temporary path, or the address of a server on this machine."""
    return " " not in value and any(part in value for part in (gettempdir(), *LOOPBACK))


def _is_spelled(value: str, code: str) -> bool:
    return f'"{value}"' in code or f"'{value}'" in code


def _is_gained(name: str, value: str, today: str, then: str) -> bool:
    """Whether a text has the value more often, has a new line that sets it, or has become a part of it."""
    whole = rf"(?<![\w.-]){re.escape(value)}(?![\w.-])"
    if len(re.findall(whole, today)) > len(re.findall(whole, then)):
        return True
    text = today.strip()
    if text != then.strip() and _is_template_of(value, text):
        return True
    setting = re.compile(rf"(?i)(?<![a-z0-9]){re.escape(name)}\W+{whole}")
    return any(map(setting.search, {*today.splitlines()}.difference(then.splitlines())))


def _is_template_of(value: str, text: str) -> bool:
    """Whether the value has most of a text's wording. The rest may be placeholders, or a branch that was not taken."""
    if text == value or (text in value and len(text) >= _SHORTEST):
        return True
    if len(text) > _MOST_GROWTH * len(value):
        return False
    pieces = [piece.strip() for piece in _PLACEHOLDER_OR_BREAK.split(text)]
    found = sum(len(piece) for piece in pieces if piece in value)
    return found >= _SHORTEST and 2 * found > sum(map(len, pieces))
