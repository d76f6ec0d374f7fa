"""What a file outside git, such as an index, is built from."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from ...core.env_files import env_files_around
from ...core.secrets.variables import variables_in
from ..mentions import SCRIPT
from .building_code import building_code, constants_naming
from .building_settings import is_path_with, keys_of_paths, read_by
from .programs import Programs, read_text

_MAY_WRITE = re.compile(r"""(?i)["']wb?["']|\b(?:dump\(|write|save|persist|upsert|insert|add\w*\(|to_[a-z]+\()""")
"""It is wide, and for any language, since taking a separate script for a builder stops only edits to that script."""
_WRITES_IN_OTHER_LANGUAGES = re.compile(
    r"(?i)\b(write_?file|createWriteStream|(File|Bun|IO)\.write|os\.Create|file_put_contents|insert (or \w+ )?into)"
    r"|\.(save|persist|upsert|writeIndex|createTable|(from|add)_?(Documents|Texts))\w*\("
)
"""It is narrow, since each edit to such a module of the agent counts."""
_SETTINGS = re.compile(r".*\.(ya?ml|json|toml|ini|cfg|conf|properties)")


class Builders:
    """The code that makes some `built` files. Paths start at `root`, and `used` are the files of either agent."""

    def __init__(self, root: Path, programs: Programs, built: Collection[str], used: Collection[str]) -> None:
        self._root, self._programs, self._used = root, programs, used
        self._names = {part for path in built for part in Path(path).parts[-2:]}

    def is_input(self, path: str) -> bool:
        """Whether an edited file is their code, or data that this names.

        A Python module of an agent counts only for an edit to the statements that do the building.
        """
        if SCRIPT.fullmatch(path):
            today, at_ref = self._statements
            module_of = today | at_ref
            return path in self._whole or any(module_of[each] == path for each in today.keys() ^ at_ref.keys())
        if not self._is_named(path):
            return False
        if not self._keys.get(path):
            return True
        words = set(re.findall(r"[\w-]+", self._code.lower()))
        today, at_ref = (read_by(words, path, text) for text in self._programs.texts(path))
        return bool(today != at_ref) or not today

    def _is_named(self, path: str) -> bool:
        *folders, name = Path(path).parts
        # The code names the folder of what it builds in any case, and a prompt may lie there too.
        is_by_pattern = f"*{Path(path).suffix}" in self._code
        telling = set(folders) - self._names if path in self._used and not is_by_pattern else set(folders)
        if re.search(_in_quoted_path([name, *telling]), self._code):
            return True
        keys = {key for file in self._settings for key in self._keys_in(file, {name, *telling})}
        return bool(keys and re.search(_as_key(keys), self._code))

    @cached_property
    def _code(self) -> str:
        return "\n".join([self._programs.text_of(self._whole), *self._statements[0]])

    @cached_property
    def _statements(self) -> list[dict[str, str]]:
        """As from `building_code`, today and at the ref."""
        texts = {path: self._programs.texts(path) for path in self._python({*self._whole, *self._used})}
        sides = ({path: both[side] for path, both in texts.items()} for side in (0, 1))
        return [building_code(sources, self._naming, self._whole) for sources in sides]

    @cached_property
    def _whole(self) -> set[str]:
        """The modules that write something and name a file, with what they import, but for an agent's Python."""
        others = {path: self._text(path) for path in self._programs.other_modules(self._used)}
        writers = {path for path, text in others.items() if _MAY_WRITE.search(text)}
        scripts = (path for path in self._used if SCRIPT.fullmatch(path) and not path.endswith(".py"))
        writers |= {path for path in scripts if _WRITES_IN_OTHER_LANGUAGES.search(self._text(path))}
        found = {path for path in writers if self._names_built(path)}
        return (found | self._programs.imported_by(found)).difference(self._python(self._used))

    def _names_built(self, script: str) -> bool:
        """Whether it does so itself, or by a constant of a module that it imports."""
        text = self._text(script)
        if self._naming.search(text):
            return True
        imported = {path: self._text(path) for path in self._programs.imported_by({script})}
        return not constants_naming(imported, self._naming).isdisjoint(re.findall(r"\w+", text))

    @cached_property
    def _naming(self) -> re.Pattern[str]:
        """Finds a built file in code: its path, or a setting that holds this."""
        variables = (pair for file in env_files_around([self._root]) for pair in variables_in(file))
        keys = {name for name, value in variables if is_path_with(value, self._names)}.union(*self._keys.values())
        return re.compile("|".join([_in_quoted_path(self._names), *([_as_key(keys)] if keys else [])]))

    @cached_property
    def _keys(self) -> dict[str, set[str]]:
        """For each file of settings, the keys that hold the path of a built file."""
        return {path: self._keys_in(path, self._names) for path in self._settings}

    def _keys_in(self, path: str, names: Collection[str]) -> set[str]:
        keys = keys_of_paths(path, self._settings[path], names)
        return keys if path in self._used else set(filter(str.isupper, keys))  # Those may be a job's variables.

    @cached_property
    def _settings(self) -> dict[str, str]:
        files = filter(_SETTINGS.fullmatch, {*self._programs.files, *self._used})
        return {path: self._text(path) for path in files if not self._programs.is_in_suite(path)}

    def _python(self, paths: Iterable[str]) -> list[str]:
        return [path for path in sorted(paths) if path.endswith(".py") and not self._programs.is_in_suite(path)]

    def _text(self, path: str) -> str:
        return read_text(self._root / path)


def _in_quoted_path(names: Iterable[str]) -> str:
    return "[\"'/](?:" + "|".join(map(re.escape, set(names))) + ")[\"'/]"


def _as_key(keys: Iterable[str]) -> str:
    """In quotes, as an attribute, or as a field of a class of settings, which has a variable's name in lower case."""
    return rf"""(?i:(?<!\bos)(?<!\bsys)["'.](?:{"|".join(map(re.escape, keys))})\b(?!\())"""
