"""Python functions as agents: `package.module:function` or `path.py:function`, alone or in an agent file."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Annotated, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ..core.errors import Problem, UsageError, did_you_mean
from ..core.values import Frozen, Json
from ..llm.calls.types import Prices, PricesField
from .bytecode import ignore_stale_bytecode
from .own_tools.types import OwnTool
from .spec import AgentAtRef, LiveSpec, SpecContext
from .types import Agent, AgentFunction

if TYPE_CHECKING:
    from .git.paths import CheckoutPaths


class PythonFile(Frozen):
    """A Python function as an agent."""

    python: Annotated[str, Meta(description="The agent: package.module:function or path.py:function.")]
    tools: Annotated[
        dict[str, str],
        Meta(
            description="With python: the agent's own functions, each with the world's tool that replaces it, "
            "such as myapp.billing.refund: refund."
        ),
    ] = {}
    prices: PricesField = None


class _Function(Frozen):
    """`target` is a module's name or, with `is_file`, an absolute path. `path` is the worker's `sys.path`."""

    target: str
    is_file: bool
    name: str
    path: list[str]
    own_tools: tuple[OwnTool, ...] = ()


class PythonSpec(LiveSpec):
    """A function. Any spec that no other kind takes is read as one. Only an `agent_file` gives `own_tools`."""

    agent_file: Path | None = None
    own_tools: tuple[OwnTool, ...] = ()
    prices: Prices | None = None

    file_key = "python"
    file_noun = "a function"
    file_type = PythonFile

    @classmethod
    def from_file(cls, path: Path, options: PythonFile) -> Self:
        """The function that an agent file names. Raises `UsageError` for a key of `tools` that is no dotted name."""
        own_tools = tuple(OwnTool(name.replace(":", "."), tool) for name, tool in options.tools.items())
        for own in own_tools:
            parts = own.function.split(".")
            if len(parts) < 2 or not all(part.isidentifier() for part in parts) or parts[1:2] == ["py"]:
                advice = "Write the module and function first, and then the world's tool: myapp.billing.refund: refund"
                raise UsageError(Problem(f"{own.function!r} in `tools` names no function", str(path), advice=advice))
        return cls(options.python, path.parent, path, own_tools, options.prices)

    def beside_todays(self, today: LiveSpec) -> Self:
        """With today's `tools` too: a function that the file did not yet list at that ref must not run either."""
        if not isinstance(today, PythonSpec):
            return self
        by_function = {own.function: own for own in self.own_tools}
        for own in today.own_tools:
            by_function[own.function] = replace(own, may_be_absent=own.function not in by_function)
        return replace(self, own_tools=tuple(by_function.values()))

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

    def at_ref(self, paths: "CheckoutPaths") -> AgentAtRef:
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
        beside_file = [str(self.base)] if self.agent_file else []
        folders = dict.fromkeys([*beside_file, str(Path.cwd()), *filter(None, sys.path)])
        return _Function(target, self.file is not None, name, list(folders), self.own_tools)

    def _agent(self, function: _Function) -> Agent:
        files = (function.target,) if function.is_file else ()
        spec = str(self.agent_file or self.text)
        options = msgspec.to_builtins(function)
        return Agent(spec, f"{__name__}:load", options, files, prices=self.prices, own_tools=self.own_tools)


def _nearest_spec(spec: str) -> str:
    if spec.endswith(".py"):
        return f"Name the function too: {spec}:FUNCTION"
    if spec.lower().endswith((".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet", ".eval")):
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
    if wanted.is_file:
        sys.path.insert(0, str(_import_root(Path(target))))
    ignore_stale_bytecode()
    rewritten = _replace_own_tools(wanted)
    found: Json = _import_file(Path(target), rewritten) if wanted.is_file else import_module(target)
    for name in wanted.name.split("."):
        if not hasattr(found, name):
            raise UsageError(Problem(f"{target} defines no {name!r}", advice=did_you_mean(name, dir(found))))
        found = getattr(found, name)
    if not callable(found):
        raise UsageError(Problem(f"{wanted.name} in {target} is not a function"))
    function: AgentFunction = found
    return function


def _replace_own_tools(wanted: _Function) -> Callable[[str], CodeType | None]:
    """Put the world's tools in place. What it returns gives the code of a file in which some are."""
    if not wanted.own_tools:
        return lambda path: None
    from .own_tools.install import Replacements

    replacements = Replacements(wanted.own_tools, wanted.target.partition(".")[0])
    replacements.install()
    return replacements.code_of


def _import_root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _import_file(file: Path, rewritten: Callable[[str], CodeType | None]) -> ModuleType:
    """Import a file under the name that its own package would use, so that its relative and sibling imports work."""
    root = _import_root(file)
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if root != file.parent:
        return import_module(name)
    # A lone file may be named like a module that is already loaded, and an edit within a second must not run stale.
    spec = spec_from_file_location(f"_{name}" if name in sys.modules else name, file)
    assert spec is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(rewritten(str(file)) or compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module
