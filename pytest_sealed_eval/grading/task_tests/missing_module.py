"""Stands on the search path under the name of a module that a workspace lacks, ahead of any installed copy.

It runs in the task's Python, which may be as old as 3.8 and does not have this package.
"""

import sys


def main() -> None:
    """Step aside before importing anything, since the name may be that of a module which importing needs."""
    name = __file__.replace("\\", "/").rpartition("/")[2][: -len(".py")]
    here = __file__[: -len(f"/{name}.py")]
    position = sys.path.index(here)
    del sys.path[position]
    if __name__ != "__main__":
        del sys.modules[name]
    try:
        load(name, f"{__file__[: -len('.py')]}.folders")
    finally:
        sys.path.insert(position, here)


def load(name: str, folders_file: str) -> None:
    """Fail if the module's own folder is searched. If not, another module of this name is meant, so load that."""
    import os
    from importlib.machinery import PathFinder

    with open(folders_file, "rb") as file:
        folders = set(map(os.fsdecode, file.read().split(b"\0")))
    own = [entry for entry in sys.path if os.path.realpath(entry) in folders]
    if own and not PathFinder.find_spec(name, own):  # A package may do without its `__init__.py`.
        message = f"{name} is missing, so the tests would have imported {name} from outside the workspace, if at all"
        raise ModuleNotFoundError(message, name=name)
    if __name__ == "__main__":
        from runpy import run_module

        run_module(name, run_name=__name__, alter_sys=True)
    elif spec := PathFinder.find_spec(name, own):
        from importlib.util import module_from_spec

        module = sys.modules[name] = module_from_spec(spec)
        if spec.loader:
            spec.loader.exec_module(module)
    else:
        __import__(name)


if not __package__:
    main()
