"""Files that declare libraries which cannot be installed for a ref. They must be the same on both sides."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ...core.values import Frozen


def _whole(text: str) -> Any:
    return text.split()


def _locked_packages(text: str) -> Any:
    packages = tomllib.loads(text)
    listed = packages.get("package") or packages.get("packages") or []
    return sorted(
        (each["name"], each.get("version", ""), str(each.get("source") or each.get("vcs"))) for each in listed
    )


def _poetry_dependencies(text: str) -> Any:
    poetry = tomllib.loads(text).get("tool", {}).get("poetry", {})
    return {name: version for name, version in poetry.get("dependencies", {}).items() if name != "python"}


def _setup_requirements(text: str) -> Any:
    in_python = re.findall(r"""["']([A-Za-z][\w.\[\],-]*\s*[<>=~!]=?\s*\d[^"']*)["']""", text)
    in_config = re.findall(r"^install_requires\s*=(.*(?:\n[ \t]+.*)*)", text, re.M)
    return in_python + in_config


def _npm_lock(text: str) -> Any:
    lock = json.loads(text)
    packages = lock.get("packages") or lock.get("dependencies") or {}
    installed = {path: each for path, each in packages.items() if "packages" not in lock or "node_modules/" in path}
    return {path: (each.get("version"), each.get("integrity")) for path, each in installed.items()}


def _npm_dependencies(text: str) -> Any:
    package = json.loads(text)
    return [package[key] for key in ("dependencies", "optionalDependencies", "overrides") if package.get(key)]


class Ecosystem(Frozen):
    """The programs that run a language, the endings of its scripts, and what each of its files would install."""

    programs: tuple[str, ...]
    suffixes: tuple[str, ...]
    files: dict[str, Callable[[str], Any]]


PYTHON = Ecosystem(
    ("python", "python3", "uv", "poetry", "pipenv", "pdm", "conda"),
    (".py",),
    {
        **dict.fromkeys(("poetry.lock", "pdm.lock", "pylock.toml"), _locked_packages),
        **dict.fromkeys(("setup.py", "setup.cfg"), _setup_requirements),
        **dict.fromkeys(("environment.yml", "environment.yaml", "conda-lock.yml", "pixi.lock"), _whole),
        "Pipfile.lock": lambda text: json.loads(text).get("default"),
        "pyproject.toml": _poetry_dependencies,
    },
)
ECOSYSTEMS = (
    PYTHON,
    Ecosystem(
        ("node", "npm", "npx", "yarn", "pnpm", "bun", "deno", "tsx"),
        (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"),
        {
            **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json"), _npm_lock),
            **dict.fromkeys(("yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"), _whole),
            "package.json": _npm_dependencies,
            "patches/*.patch": _whole,
        },
    ),
    Ecosystem(("ruby", "bundle"), (".rb",), {"Gemfile.lock": _whole}),
    Ecosystem(("php",), (".php",), {"composer.lock": _whole}),
    Ecosystem(("Rscript",), (".R",), {"renv.lock": _whole}),
)


def differing_locks(ecosystem: Ecosystem, today: Path, then: Path, folders: Iterable[str]) -> Iterator[str]:
    """The ecosystem's files in `folders` that would install something else in one tree than in the other."""
    for folder in folders:
        for pattern, contents in ecosystem.files.items():
            paths = {file.relative_to(tree) for tree in (today, then) for file in (tree / folder).glob(pattern)}
            for path in sorted(paths):
                if _declared(today / path, contents) != _declared(then / path, contents):
                    yield path.as_posix()


def _declared(file: Path, contents: Callable[[str], Any]) -> Any:
    if not file.is_file():
        return None
    text = file.read_text("utf-8-sig", "replace")
    try:
        return contents(text) or None
    except (ValueError, LookupError, AttributeError, TypeError):
        return text
