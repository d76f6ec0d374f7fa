"""The Python libraries that one side of a comparison declares."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...core.errors import Problem, Unproven
from ...core.files import relative, sha256_of
from ...core.values import Frozen

Need = Literal["required", "optional", "pin"]
"""Extras, groups and files for developers are optional. A lock or a constraint only pins what something else needs."""

_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(.+)")
_INDEX = re.compile(r"(-i|--index-url|--extra-index-url|-f|--find-links)[\s=]*(.+)")
_EDITABLE = re.compile(r"^(-e|--editable)[\s=]*")
_LOCAL = re.compile(r"\..*|[^:@]+\.whl")
_FILES = ("*requirements*.txt", "requirements/*.txt", "requirements.lock")
_MAIN_FILES = ("requirements.txt", "requirements.lock", "base.txt")
_UV_SETTINGS = {"constraint-dependencies", "override-dependencies"}


class Declared(Frozen):
    """One requirement that applies to this machine. `text` is in normal form, with no marker."""

    name: str
    text: str
    need: Need
    group: str = ""
    """Of an optional one, the extra, group or file by which it is installed."""


class Declarations:
    """What the files in `folders`, the agent's own first, declare. Raises `Unproven` if one cannot be read.

    `indexes` has the options that say where to look. `others` has, by file, what cannot be installed by name.
    """

    def __init__(self, root: Path, folders: Iterable[str]) -> None:
        self.declared: set[Declared] = set()
        self.indexes: list[str] = []
        self.others: set[tuple[str, str]] = set()
        self.files: list[str] = []
        self._root = root
        self._seen: set[tuple[Path, Need]] = set()
        for folder in folders:
            is_nearest = not any(each.need == "required" for each in self.declared)
            self._read_folder(root / folder, "required" if is_nearest else "optional")

    def _read_folder(self, folder: Path, need: Need) -> None:
        self._read_project(folder / "pyproject.toml", need)
        self._read_lock(folder / "uv.lock")
        self._read_requirements(folder / "constraints.txt", "pin")
        for file in sorted(file for pattern in _FILES for file in folder.glob(pattern)):
            self._read_requirements(file, need if file.name in _MAIN_FILES else "optional")

    def _text(self, file: Path, need: Need) -> str:
        file = Path(os.path.normpath(file))
        if (file, need) in self._seen or not file.is_file():
            return ""
        self._seen.add((file, need))
        self.files.append(relative(file, self._root))
        data = file.read_bytes()
        # PowerShell saves the output of `pip freeze` as UTF-16.
        return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace")

    def _toml(self, file: Path, need: Need) -> dict[str, Any]:
        try:
            return tomllib.loads(self._text(file, need))
        except tomllib.TOMLDecodeError as error:
            message = f"git: cannot tell which libraries this file declares: {error}"
            raise Unproven(Problem(message, relative(file, self._root), advice="Repair it.")) from None

    def _read_project(self, file: Path, need: Need) -> None:
        document = self._toml(file, need)
        project, tools = document.get("project", {}), document.get("tool", {})
        uv = tools.get("uv", {})
        groups = [*project.get("optional-dependencies", {}).items(), *document.get("dependency-groups", {}).items()]
        lists: list[tuple[Need, str, list[Any]]] = [
            (need, "", project.get("dependencies", [])),
            ("optional", "dev", uv.get("dev-dependencies", [])),
            *(("optional", group, lines) for group, lines in groups),
            *(("pin", "", uv.get(setting, [])) for setting in _UV_SETTINGS),
        ]
        sources = {canonicalize_name(name): source for name, source in uv.get("sources", {}).items()}
        local = {name for name, source in sources.items() if "path" in source or "workspace" in source}
        local.add(canonicalize_name(project.get("name", "")))
        for kind, group, texts in lists:
            for text in texts:
                if isinstance(text, str):
                    self._add(text, kind, file, local, group)
        for name, source in sources.items():
            if "path" in source:
                self._add_path(source["path"], need, file)
            elif "workspace" not in source:
                self._add_source(name, source, file)
        dynamic = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
        for listed in [dynamic] if isinstance(dynamic, str) else dynamic:
            self._read_requirements(file.parent / listed, need)
        for pattern in uv.get("workspace", {}).get("members", []):
            for member in sorted(file.parent.glob(pattern)):
                self._read_project(member / "pyproject.toml", "optional")

    def _add_source(self, name: str, source: Any, file: Path) -> None:
        if file.with_name("uv.lock").is_file():
            return  # The lock says exactly what it stands for.
        self.others.add((relative(file, self._root), f"{name} {source}"))

    def _read_lock(self, file: Path) -> None:
        for package in self._toml(file, "pin").get("package", []):
            name, source = package["name"], package.get("source", {})
            marker = " or ".join(f"({each})" for each in package.get("resolution-markers", []))
            if "registry" in source:
                pin = f"{name}=={package['version']}"
            elif "git" in source:
                url = urlsplit(source["git"])
                inner = "".join(f"#{each}" for each in url.query.split("&") if each.startswith("subdirectory="))
                pin = f"{name} @ git+{url._replace(query='', fragment='').geturl()}@{url.fragment}{inner}"
            elif "url" in source:
                pin = f"{name} @ {source['url']}"
            else:
                self._add_path(source.get("path") or source.get("editable") or ".", "optional", file)
                continue
            self._add(f"{pin} ; {marker}" if marker else pin, "pin", file)

    def _read_requirements(self, file: Path, need: Need) -> None:
        for line in _logical_lines(self._text(file, need)):
            if include := _INCLUDE.fullmatch(line):
                is_constraint = include[1] in ("-c", "--constraint")
                if (file.parent / include[2]).is_file():
                    self._read_requirements(file.parent / include[2], "pin" if is_constraint else need)
                else:
                    self.others.add((relative(file, self._root), line))
            elif index := _INDEX.fullmatch(line):
                is_folder = (file.parent / index[2]).is_dir()
                self.indexes.append(f"{index[1]} {(file.parent / index[2]).as_uri() if is_folder else index[2]}")
            elif line == "--no-index":
                self.indexes.append(line)
            elif _LOCAL.fullmatch(target := _EDITABLE.sub("", line)):
                self._add_path(target.partition("[")[0], need, file)
            elif not target.startswith("-"):
                self._add(re.sub(r"^(\S+://\S+)#egg=([\w.-]+)$", r"\2 @ \1", target), need, file)

    def _add_path(self, path: str, need: Need, file: Path) -> None:
        """A project in the repository is imported from the checkout, so only what it requires counts."""
        target = file.parent / path
        if target.is_file():
            self.others.add((relative(target, self._root), sha256_of(target) or ""))
        else:
            self._read_project(target / "pyproject.toml", need)

    def _add(self, text: str, need: Need, file: Path, local: Iterable[str] = (), group: str = "") -> None:
        try:
            requirement = Requirement(text)
            applies = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
        except ValueError:  # Before version 26, packaging also cannot compare Linux's `platform_release`.
            self.others.add((relative(file, self._root), text))
            return
        requirement.name, requirement.marker = canonicalize_name(requirement.name), None
        if applies and requirement.name not in local:
            group = (group or file.name) if need == "optional" else ""
            self.declared.add(Declared(requirement.name, str(requirement), need, group))


def _logical_lines(text: str) -> Iterator[str]:
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if content := re.sub(r"(^|\s)(#.*|--hash[=\s]\S+)", "", line).strip():
            yield content
