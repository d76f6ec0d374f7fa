"""Python functions as agents: `package.module:function` or `path.py:function`."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import msgspec
from msgspec.structs import replace

from ..core.errors import Problem, UsageError, did_you_mean
from ..core.values import Frozen, Json
from .git.paths import CheckoutPaths
from .spec import AgentAtRef, LiveSpec, SpecContext
from .types import Agent, AgentFunction


class _Function(Frozen):
    """`target` is a module's name or, with `is_file`, an absolute path. `path` is the worker's `sys.path`."""

    target: str
    is_file: bool
    name: str
    path: list[str]


class PythonSpec(LiveSpec):
    """A function. Any spec that no other kind takes is read as one."""

    @property
    def file(self) -> str | None:
        """The path in `path.py:function`."""
        target = self.text.rpartition(":")[0]
        return target if target.endswith(".py") and "://" not in target else None

    def describe(self) -> Agent:
        """The agent. Raises `UsageError` if the text is no spec at all, or names a file that is not there."""
        return self._agent(self._function())

    def open(self, context: SpecContext) -> Agent:
        """The agent, whose file must be outside the suite."""
        function = self._function()
        if function.is_file and Path(function.target).is_relative_to(context.suite_folder.resolve()):
            advice = "Move it out: each edit to it would break the seal."
            raise UsageError(Problem(f"the agent {self.text} is inside the suite", advice=advice))
        return self._agent(function)

    def written_from(self, suite_folder: Path) -> str:
        """As for any spec, but a file without a function is refused."""
        if self.text.endswith(".py"):
            raise self._not_found()
        return super().written_from(suite_folder)

    def source_folder(self, suite_folder: Path) -> Path:
        """The folder of the function's file, if the spec names one."""
        function = self._function()
        return Path(function.target).parent if function.is_file else super().source_folder(suite_folder)

    def at_ref(self, paths: CheckoutPaths) -> AgentAtRef:
        """The function of the same name, with its file and the project's import path in the checkout."""
        function = self._function()
        function = replace(function, path=[paths.in_checkout(folder) for folder in function.path])
        if function.is_file:
            return AgentAtRef(self._agent(replace(function, target=paths.required_file(function.target))))
        return AgentAtRef(self._agent(function), module=function.target)

    def _function(self) -> _Function:
        target, _, name = self.text.rpartition(":")
        dotted = name if self.file else f"{target}.{name}"
        if not all(part.isidentifier() for part in dotted.split(".")):
            raise UsageError(Problem(f"{self.text!r} is not an agent spec", advice=_nearest_spec(self.text)))
        if self.file:
            target = str((self.base / self.file).resolve())
            if not Path(target).is_file():
                raise UsageError(Problem(f"the agent {self.text!r} names a file that does not exist: {target}"))
        folders = dict.fromkeys([str(Path.cwd()), *filter(None, sys.path)])
        return _Function(target, self.file is not None, name, list(folders))

    def _agent(self, function: _Function) -> Agent:
        files = (function.target,) if function.is_file else ()
        return Agent(self.text, f"{__name__}:load", msgspec.to_builtins(function), files)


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
    """In a worker: import the function. Raises `UsageError` if its module lacks it, and whatever the import raises."""
    wanted = msgspec.convert(options, _Function)
    # This interpreter's own libraries come last, for a worker on a machine that keeps them elsewhere.
    libraries = [entry for entry in sys.path if entry.startswith((sys.prefix, sys.base_prefix))]
    sys.path[:] = dict.fromkeys(wanted.path + libraries)
    target = wanted.target
    found: Json = _import_file(Path(target)) if wanted.is_file else import_module(target)
    for name in wanted.name.split("."):
        if not hasattr(found, name):
            raise UsageError(Problem(f"{target} defines no {name!r}", advice=did_you_mean(name, dir(found))))
        found = getattr(found, name)
    if not callable(found):
        raise UsageError(Problem(f"{wanted.name} in {target} is not a function"))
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
