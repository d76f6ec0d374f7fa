"""Python functions as agents: `package.module:function` or `path.py:function`."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from ..core.errors import Problem, UsageError, did_you_mean
from ..core.values import Json
from .types import Agent, AgentFunction


def describe(spec: str, base: Path) -> Agent:
    target, _, function = spec.rpartition(":")
    is_file = target.endswith(".py")
    if not all(part.isidentifier() for part in (function if is_file else f"{target}.{function}").split(".")):
        raise UsageError(Problem(f"{spec!r} is not an agent spec", advice=_nearest_spec(spec)))
    if is_file:
        target = str((base / target).resolve())
        if not Path(target).is_file():
            raise UsageError(Problem(f"the agent {spec!r} names a file that does not exist: {target}"))
    path = list(dict.fromkeys([str(Path.cwd()), *filter(None, sys.path)]))
    return Agent(
        spec, f"{__name__}:load", {"target": target, "function": function, "path": path}, (target,) if is_file else ()
    )


def _nearest_spec(spec: str) -> str:
    if spec.endswith(".py"):
        return f"Name the function too: {spec}:FUNCTION"
    if spec.lower().endswith((".jsonl", ".json", ".csv", ".tsv", ".eval")):
        return f"For recorded attempts, write replay:{spec}"
    if " " in spec:
        return f"For a program, write cmd:{spec}"
    return (
        f"For a branch or tag, write git:{spec}. Others: path.py:function, package.module:function, cmd:, a URL, run:."
    )


def load(options: Json) -> AgentFunction:
    # This interpreter's own libraries come last, for a worker on a machine that keeps them elsewhere.
    libraries = [entry for entry in sys.path if entry.startswith((sys.prefix, sys.base_prefix))]
    sys.path[:] = dict.fromkeys(options["path"] + libraries)
    target = options["target"]
    found: Json = _import_file(Path(target)) if target.endswith(".py") else import_module(target)
    for name in options["function"].split("."):
        if not hasattr(found, name):
            raise UsageError(Problem(f"{target} defines no {name!r}", advice=did_you_mean(name, dir(found))))
        found = getattr(found, name)
    if not callable(found):
        raise UsageError(Problem(f"{options['function']} in {target} is not a function"))
    function: AgentFunction = found
    return function


def _import_file(file: Path) -> ModuleType:
    """Import a file under the name that its own package would use, so that its relative and sibling imports work."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if root != file.parent:
        return import_module(name)
    # A lone file may be named like a module that is already loaded, and an edit within a second must not run stale.
    spec = spec_from_file_location(f"_{name}" if name in sys.modules else name, file)
    assert spec is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module
