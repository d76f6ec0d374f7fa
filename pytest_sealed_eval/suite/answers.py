"""Which of a suite's files an agent's process may read. All the others may give the answers away."""

import ast
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ..core.entries import parents
from ..core.env_files import is_env_file
from ..core.python_source import parse_python
from ..core.values import encode
from .roles import fixture_files, named_files
from .types import Suite

_POSSIBLE_PATH = re.compile(r"[\w./-]+")


def files_for_agents(suite: Suite, named: Collection[str], *, holds_agent: bool) -> set[str]:
    """The world's files, those that an input names, and those that the agent's spec has `named`.

    Where it cannot be told what is needed, since the world may open any file or the suite `holds_agent`, it is every
    file that the grading side does not name. Rows, settings and the code that grades are never among them.
    """
    never = {path for path, role in suite.roles.items() if role == "data"} | (suite.code.keys() - {*suite.world_code})
    needed = {*suite.world_code, *named, *fixture_files(suite.files, suite.cases)}
    needed |= {path for path in suite.files if "/" not in path and is_env_file(path)}
    others = {path for path, role in suite.roles.items() if role != "notes"} - never - needed
    if holds_agent or suite.world.opens_any_file:
        others = suite.files.keys() - never - needed
        needed |= others - _named_for_grading(suite) if others else set()
    elif others and suite.config.world is None:
        needed |= _named_by_inputs(suite, others)
    return (needed & suite.files.keys()) - never


def covering_paths(wanted: Collection[str], files: Iterable[str]) -> list[str]:
    """The fewest files and folders that hold all of `wanted`, and no other of the `files`."""
    mixed = {folder for path in files if path not in wanted for folder in (*parents(path), path)}
    return sorted({next(part for part in (*parents(path), path) if part not in mixed) for path in wanted})


def within(folder: Path, files: Iterable[str]) -> list[str]:
    """Those of the absolute paths that lead into a folder, as paths from there."""
    real = (Path(os.path.realpath(file)) for file in files)
    return [path.relative_to(folder.resolve()).as_posix() for path in real if path.is_relative_to(folder.resolve())]


def _named_for_grading(suite: Suite) -> set[str]:
    """The files that `expected`, an attempt or the code that grades names, unless the world's code names them too."""
    attempts = [*(case.reference for case in suite.cases), *(each.attempt for each in suite.near_misses)]
    scripts = [attempt.run for attempt in attempts if attempt]
    of_grading = _texts_in(code for path, code in suite.code.items() if path not in suite.world_code)
    of_world = _texts_in(suite.code[path] for path in suite.world_code)
    named = named_files(suite.files, [[case.expected for case in suite.cases], scripts, of_grading])
    return named - named_files(suite.files, of_world)


def _texts_in(modules: Iterable[bytes]) -> list[str]:
    nodes = (node for module in modules for node in ast.walk(parse_python(module)))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _named_by_inputs(suite: Suite, files: Collection[str]) -> set[str]:
    """An input may name a file, such as a picture to describe, by a path from the suite or from further up."""
    inputs = encode([case.input for case in suite.cases]).decode()
    words = {word.rstrip(".") for word in set(_POSSIBLE_PATH.findall(inputs))}
    tails = {word.split("/", depth)[-1] for word in words for depth in range(word.count("/") + 1)}
    return {path for path in files if path in tails or (not _POSSIBLE_PATH.fullmatch(path) and path in inputs)}
