"""Python and Node fall back on an installed copy of a module that is missing, and that may have the fix already.

So a module that fails is put in their way, beside the workspace, for any runner and any process that it starts.
"""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from ...worlds.files.trees import Link, Tree

_PYTHON_MODULE = re.compile(r"(?:(.*?)/)??([^\W\d]\w*)(?:/__init__)?\.py")
_NODE_PACKAGE = re.compile(r"(?:.*/)?node_modules/((?:@[^/]+/)?[^/.@][^/]*)")


def block_installed_copies(
    expected: Tree, present: Collection[str], home: Path, roots: Collection[Path], environment: Mapping[str, str]
) -> dict[str, str]:
    """Do so in `home` for the `expected` files that are not `present`, and return the variables that it takes.

    `roots` are the paths at which the workspace appears.
    """
    missing = [name for name in expected if name not in present]
    for package in _node_packages(expected, missing):
        (folder := home / "node_modules" / package).mkdir(parents=True)
        (folder / "package.json").write_text(json.dumps({"exports": dict.fromkeys((".", "./*"), "./index.js")}))
        (folder / "index.js").write_text(f"throw new Error({json.dumps(f'{package} is missing from the workspace')})")
    if not (modules := _python_modules(expected, missing)):
        return {}
    (blockers := home / "missing_modules").mkdir()
    for path in _in_namespace_packages(modules, present):
        (file := blockers / f"{path}.py").parent.mkdir(parents=True, exist_ok=True)
        message = f"{path} is missing from the workspace"
        file.write_text(f"raise ModuleNotFoundError({message!a}, name=__name__)")
    for name, folders in modules.items():
        (blockers / f"{name}.py").write_bytes(Path(__file__).with_name("missing_module.py").read_bytes())
        paths = (os.fsencode(root / folder) for root in roots for folder in folders)
        (blockers / f"{name}.folders").write_bytes(b"\0".join(paths))
    entries = list(filter(None, environment.get("PYTHONPATH", "").split(os.pathsep)))
    is_own = [not os.path.isabs(entry) or any(map(Path(entry).is_relative_to, roots)) for entry in entries]
    entries.insert([*is_own, False].index(False), str(blockers))
    return {"PYTHONPATH": os.pathsep.join(entries)}


def _python_modules(expected: Tree, missing: list[str]) -> dict[str, list[str]]:
    """The missing modules that are in no package, each with the folders in which it should be."""
    modules = defaultdict(list)
    for found in filter(None, map(_PYTHON_MODULE.fullmatch, missing)):
        folder, name = found.groups("")
        if f"{folder}/__init__.py" not in expected:
            modules[name].append(folder)
    return modules


def _in_namespace_packages(modules: Mapping[str, list[str]], present: Collection[str]) -> Iterator[str]:
    """Each path under which a module may be imported through folders that have no `__init__.py`.

    Python merges such folders from the whole search path, an installed copy's among them.
    """
    for name, folders in modules.items():
        for folder in filter(None, folders):
            if not any(file == f"{folder}/{name}.py" or file.startswith(f"{folder}/{name}/") for file in present):
                parts = folder.split("/")
                yield from ("/".join([*parts[start:], name]) for start in range(len(parts)))


def _node_packages(expected: Tree, missing: list[str]) -> set[str]:
    """The packages of the workspace's own `node_modules` that lack a file, there or where their link leads."""
    damaged = {str(path) for name in map(PurePosixPath, missing) for path in (name, *name.parents)}
    links = {name: entry.target for name, entry in expected.items() if isinstance(entry, Link)}
    damaged |= {name for name, target in links.items() if posixpath.normpath(f"{name}/../{target}") in damaged}
    return {found[1] for found in map(_NODE_PACKAGE.fullmatch, damaged) if found}
