"""What source code names. It is all that can be told, in any language, of the files and variables that it uses."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

SCRIPT = re.compile(r"(?!\w+://)[^=*?(){}$;\n]+\.([cm]?[jt]s|py|sh|rb|pl|php|lua|jar|go|R|jl|exs|ps1)")
"""Matches a word of a command that looks like the path of a source file."""

_MOST_BYTES = 2**20


class Mentions:
    """The names in some files. Those that are binary or cannot be read have none."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.words: set[str] = set()
        self.imports: set[str] = set()
        """The top-level modules in what looks like Python's import statements."""
        self._capitalised: set[str] = set()
        self._file_names: set[str] = set()
        self.folders: set[str] = set()
        self._suffixes: set[str] = set()
        self.add(files)

    def add(self, files: Iterable[Path]) -> None:
        """Read more files."""
        for file in files:
            with suppress(OSError), file.open("rb") as stream:
                if b"\0" not in (data := stream.read(_MOST_BYTES)):
                    self.add_text(data.decode(errors="replace"))

    def add_text(self, text: str) -> None:
        """Take in a piece of source code, or a command line."""
        words = set(re.findall(r"\w+", text))
        self.words |= words
        self._capitalised.update(map(str.upper, words))
        self.imports.update(re.findall(r"^[ \t]*(?:import|from) (\w+)", text, re.M))
        self._file_names.update(re.findall(r"[\w.-]+", text))
        self.folders.update(re.findall(r"""(?:(?<=["'/])|(?<![\w.-])(?=[\w.-]+/))([\w.-]+)["'/]""", text))
        self._suffixes.update(re.findall(r"""[*}"'](\.\w+)(?![\w(])""", text))

    def spells(self, path: PurePath) -> bool:
        """Whether the name of a file or folder is written out."""
        return self._file_names.issuperset(re.findall(r"[\w.-]+", path.name))

    def may_mean_variable(self, name: str) -> bool:
        """Whether a variable is named, in any letter case. A settings class has APP_MODEL as "APP_" and `model`."""
        name = name.upper()
        splits = ((name[: found.end()], name[found.end() :]) for found in re.finditer("_", name))
        return name in self._capitalised or any(map(self._capitalised.issuperset, splits))

    def may_mean(self, path: PurePath) -> bool:
        """Whether a file is named: in full, as a module, by its folder, or by a pattern such as `*.txt`."""
        folder, stem, suffix = path.parent.name, path.stem, path.suffix
        is_module = (stem in self.words or stem in self._file_names) and bool(SCRIPT.fullmatch(path.name))
        is_in_package = suffix == ".py" and folder in self.imports
        is_matched = folder in self.folders or suffix in self._suffixes
        return self.spells(path) or is_module or is_in_package or is_matched
