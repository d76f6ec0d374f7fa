"""Making a process load the rewritten modules, and refuse every other way to the real functions."""

import ast
import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from ...core.errors import Problem, UsageError
from ..running import refuse
from .locate import NotDefined, Reexported, find_definitions, find_module
from .rewrite import replace_body
from .types import OwnTool

_FRESH_INTERPRETERS = {f"multiprocessing.popen_{way}" for way in ("spawn_posix", "spawn_win32", "forkserver")}
_MOST_REEXPORTS = 10
_ONE_PROCESS = "Keep the tools in the agent's process, or run the agent as a command that calls `tools_url`."


class Replacements:
    """The rewritten modules. They go by file, since one file can be imported under several names.

    Making one imports nothing. It raises `UsageError`, with every function that cannot be replaced.
    """

    def __init__(self, own_tools: Sequence[OwnTool], agents_package: str) -> None:
        self._trees: dict[Path, ast.Module] = {}
        self._modules: dict[Path, str] = {}
        self._compiled: list[CodeType] = []
        problems: list[Problem] = []
        packages = {own.package for own in own_tools if not own.may_be_absent} | {agents_package}
        for own in own_tools:
            # At a ref, even a search for a package that only today's code has would count as using that code.
            if own.package not in packages and not PathFinder.find_spec(own.package):
                continue
            try:
                self._rewrite(own, own.function)
            except UsageError as error:
                if not (own.may_be_absent and isinstance(error, NotDefined)):
                    problems += error.problems
        self._file_names = {file.name for file in self._modules}
        problems += self._already_imported()
        if problems:
            raise UsageError(*problems)

    def install(self) -> None:
        """From now on, and for as long as the process lives, these files load in their rewritten form or not at all."""
        get_code = SourceFileLoader.get_code

        # Every finder ends at this loader. Going around its cache keeps the rewritten code out of __pycache__.
        def get_rewritten_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            return self.code_of(loader.path) or get_code(loader, name)

        SourceFileLoader.get_code = get_rewritten_code  # type: ignore[method-assign,assignment]
        sys.addaudithook(self._audit)

    def code_of(self, path: str) -> CodeType | None:
        """The rewritten module at `path`, compiled. None if nothing in that file is replaced."""
        if file := self._replaced_file(path):
            self._compiled.append(compile(self._trees[file], path, "exec", dont_inherit=True))
            return self._compiled[-1]
        return None

    def _rewrite(self, own: OwnTool, dotted: str, reexports: int = 0) -> None:
        module, file, names = find_module(dotted)
        if file not in self._trees:
            self._trees[file] = ast.parse(file.read_bytes(), file)
        try:
            definitions = find_definitions(self._trees[file], module, file, names)
        except Reexported as error:
            if reexports == _MOST_REEXPORTS:
                raise
            self._rewrite(own, error.origin, reexports + 1)
            return
        for definition in definitions:
            replace_body(definition, own)
        self._modules[file] = module

    def _replaced_file(self, path: object) -> Path | None:
        if not isinstance(path, str):
            return None
        # Resolving every imported file would slow the start, so only a link or a file of the same name is.
        if os.path.basename(path) not in self._file_names and not os.path.islink(path):
            return None
        file = Path(path).resolve()
        return file if file in self._modules else None

    def _already_imported(self) -> list[Problem]:
        paths = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
        advice = "If the world imports it, import what the world needs from a module that does not lead to it."
        return [
            Problem(f"{self._modules[file]} was imported before its tools could be replaced", str(file), advice=advice)
            for file in dict.fromkeys(filter(None, map(self._replaced_file, paths)))
        ]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            self._check_code(arguments[0])
        elif event == "import" and arguments[0] in _FRESH_INTERPRETERS:
            message = "the agent starts Python through multiprocessing, where its real tools could run"
            raise refuse(Problem(message, advice=_ONE_PROCESS))
        elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
            self._check_command(arguments[1])
        elif event == "os.system":
            self._check_command(arguments[0])

    def _check_code(self, code: Any) -> None:
        file = self._replaced_file(getattr(code, "co_filename", None))
        if file and not any(code is each for each in self._compiled):
            message = f"{self._modules[file]} is run in a way that would keep its real tools"
            raise refuse(Problem(message, str(file), advice="Load it with `import`, not with runpy or exec."))

    def _check_command(self, command: Any) -> None:
        """Refuse a command that names a replaced module or its file, as for an MCP server that holds the tools."""
        parts = [command] if isinstance(command, str | bytes | os.PathLike) else command
        text = " ".join(map(os.fsdecode, parts))
        for file, module in self._modules.items():
            package = re.escape(module.partition(".")[0])
            runs_package = re.search(rf"(?<![\w-])(-m|import|from) +{package}\b", text)
            if runs_package or (re.search(r"python|\buvx?\b|mcp", text) and _names_file(text, file)):
                message = f"the agent starts a process that runs {module}, where its real tools would run"
                raise refuse(Problem(message, advice=_ONE_PROCESS))


def _names_file(command: str, file: Path) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(file.name)}\b", command) is not None
