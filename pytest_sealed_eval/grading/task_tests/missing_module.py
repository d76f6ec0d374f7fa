"""Stands on the search path under the name of a module that a workspace lacks, ahead of any installed copy.

It runs in the task's Python, which may be as old as 3.8 and does not have this package.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from runpy import run_module


def main() -> None:
    """Fail if the module's own folder is searched. If not, another module of this name is meant, so load that."""
    here, name = os.path.dirname(__file__), os.path.basename(__file__)[: -len(".py")]
    with open(os.path.join(here, f"{name}.folders"), "rb") as file:
        folders = set(map(os.fsdecode, file.read().split(b"\0")))
    own = [entry for entry in sys.path if os.path.realpath(entry) in folders]
    spec = PathFinder.find_spec(name, own)  # A package may do without its `__init__.py`.
    if own and not spec:
        message = f"{name} is missing, so the tests would have imported {name} from outside the workspace, if at all"
        raise ModuleNotFoundError(message, name=name)
    position = sys.path.index(here)
    del sys.path[position]
    try:
        if __name__ == "__main__":
            run_module(name, run_name=__name__, alter_sys=True)
            return
        del sys.modules[name]
        spec = spec or find_spec(name)
    finally:
        sys.path.insert(position, here)
    if not spec:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    module = sys.modules[name] = module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)


if not __package__:
    main()
