"""The rules of docs/architecture.md that import-linter and ruff do not check."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter

import grimp

from support.project import REPOSITORY

PACKAGE = "pytest_sealed_eval"
TREES = {
    path.relative_to(REPOSITORY).as_posix(): ast.parse(path.read_bytes())
    for path in sorted((REPOSITORY / PACKAGE).rglob("*.py"))
}


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    in_order = list(TopologicalSorter(imports).static_order())  # A circle raises, and names its files.
    assert len(in_order) == len(TREES)


def test_each_path_in_the_architecture_page_exists():
    page = (REPOSITORY / "docs" / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", page)
    assert {"core/", "tests/support/project.py"} <= set(paths)
    starts = {path: REPOSITORY if path.startswith(("tests/", PACKAGE)) else REPOSITORY / PACKAGE for path in paths}
    assert [path for path, start in starts.items() if not (start / path).exists()] == []


def defined_names(tree):
    for node in tree.body:
        match node:
            case ast.Assign(value=ast.Call(func=ast.Name("TypeVar"))):
                continue
            case ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                yield name.lstrip("_")


def test_no_type_name_is_defined_twice():
    files = defaultdict(list)
    for path, tree in TREES.items():
        for name in defined_names(tree):
            if re.match("[A-Z].*[a-z]", name):
                files[name].append(path)
    assert "Case" in files
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
