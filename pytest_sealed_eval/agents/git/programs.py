"""The repository's programs other than the agent, such as jobs and services, and the files that their text names."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...core.files import MARKER
from ..mentions import SCRIPT, Mentions
from . import file_kinds
from .file_kinds import is_code
from .paths import CheckoutPaths

_IMPORT = re.compile(r"^[ \t]*(?:import|from) (?:[^(\n]*\([^)]*\)|.*)|\b(?:require\(|from ['\"]).*", re.MULTILINE)
_MODULE = re.compile(r".*\.(py|[cm]?[jt]s)")
_RUNNERS = {"Makefile": "make", "justfile": "just", "Justfile": "just", "tox.ini": "tox", "noxfile.py": "nox"} | {
    "package.json": r"(npm|yarn|pnpm|bun) (?!ci|install)\w+"
}
"""For each file of tasks, the command that runs it without naming it."""
_NAMES_THE_AGENT = re.compile(r"--sealed-(agent|baseline).*")
_NO_COMMAND = re.compile(r"(^[ \t-]*(name|uses):|^\.PHONY|#).*", re.MULTILINE)
_FILLS_A_STORE = re.compile(r"(?<!uv )sync|upload|ingest|index(?!-url)|embed|seed|curl|\b(cp|copy|load|push)\b")
_MOST_CHARACTERS = 2**20


class Programs:
    """Paths start at the repository's root. `files` are those of either side, and `used` those that an agent used."""

    def __init__(self, paths: CheckoutPaths, files: Sequence[str]) -> None:
        self._root, self._checkout, self.files = Path(paths.repository), Path(paths.checkout), files

    def texts(self, path: str) -> tuple[str, str]:
        """A file as it is today, and as it was at the ref."""
        return read_text(self._root / path), read_text(self._checkout / path)

    def is_in_suite(self, path: str) -> bool:
        """Whether a file belongs to a suite, today or at the ref."""
        markers = (folder / MARKER for folder in Path(path).parents)
        return any(marker in self._markers or (self._root / marker).is_file() for marker in markers)

    def runs_gate(self, path: str) -> bool:
        """Whether a file is a workflow or script that calls `pytest --sealed`."""
        return bool(file_kinds.JOB.fullmatch(path)) and any(re.search(r"--sealed\b", text) for text in self.texts(path))

    def may_start_gate(self, path: str) -> bool:
        """Whether code, such as a file of tasks, has the gate's flag outside a comment."""
        return is_code(path) and any(re.search(r"(?m)^[^#\n]*--sealed(?![\w-])", text) for text in self.texts(path))

    def is_named_by_job(self, path: str) -> bool:
        """Whether a workflow, a shell script or the like names a file, or a Python module that it runs or imports."""
        return _names(self._jobs, path)

    def is_imported_by_job(self, path: str) -> bool:
        """Whether a script that a job names imports a file, directly or not."""
        return path in self._imported_by_jobs

    def run_by(self, commands: str) -> set[str]:
        """The modules that some command lines name, and those that these import."""
        scripts = self._scripts_named(commands)
        return scripts | self.imported_by(scripts)

    def imported_by_others(self, used: Collection[str]) -> set[str]:
        """The modules that a script other than the agent's imports, directly or not."""
        return self.imported_by(self.other_modules(used))

    def other_modules(self, used: Collection[str]) -> set[str]:
        """Those of no agent, test or suite."""
        others = (path for path in self._modules if path not in used and not file_kinds.TEST.fullmatch(path))
        return {path for path in others if not self.is_in_suite(path)}

    def in_given_folders(self, paths: Sequence[str], commands: str) -> list[str]:
        """Those in a folder that one of the `commands` names, or that a job mounts in a container."""
        mounted = re.findall(r"([\w.-]+)/?:/(?!/)", self._jobs) if paths else []
        given = {*mounted, *(Path(word.rpartition("=")[2]).name for word in commands.split())}
        return [path for path in paths if given.intersection(Path(path).parent.parts)]

    def is_used_by_gate(self, path: str) -> bool:
        """Whether the job that runs the gate imports a file, or has code that names it or, for content, its folder."""
        if path in self._scripts_of_gate or _names(self._code_of_gate, path):
            return True
        return file_kinds.is_content(path) and not self._folders_of_gate.isdisjoint(Path(path).parent.parts)

    def named_by_gate(self, paths: Sequence[str], used: Collection[str]) -> list[str]:
        """Those that the job which runs the gate names, other than in the agent's own code."""
        text = self._gate_jobs + self.text_of(self._scripts_of_gate.difference(used)) if paths else ""
        return [path for path in paths if _names(text, path)]

    def named_by_others(self, paths: Sequence[str], used: Collection[str], commands: str) -> list[str]:
        """Those that a program other than the agent names, or one of the `commands`."""
        text = f"{self._other_programs(used)}\n{commands}" if paths else ""
        return [path for path in paths if _names(text, path)]

    def named_in(self, scripts: Iterable[str], paths: Iterable[str]) -> list[str]:
        """Those of `paths` that one of the `scripts` names."""
        text = self.text_of(scripts)
        return [path for path in paths if _names(text, path)]

    def is_run_by_others(self, used: Collection[str]) -> bool:
        """Whether one of the scripts among the `used` files also serves a program other than the agent."""
        scripts = [path for path in used if SCRIPT.fullmatch(path) and not self.is_in_suite(path)]
        others = (
            path for path in self.files if is_code(path) and path not in used and not file_kinds.TEST.fullmatch(path)
        )
        named = Mentions(self._root / path for path in others if not self.is_in_suite(path))
        is_program = any("__main__" in read_text(self._root / path) for path in scripts)
        return is_program or any(self.is_named_by_job(path) or named.may_mean(Path(path)) for path in scripts)

    def may_read(self, file: Path) -> bool:
        """Whether any code may mean a file: by its name, its folder or a pattern."""
        # Taking all the code of a large repository apart would take seconds.
        parts = list(filter(None, (file.name, file.suffix, file.parent.name)))
        named = Mentions()
        named.add_text("\n".join(text for text in self._code if any(part in text for part in parts)))
        return named.may_mean(file)

    def may_import(self, file: Path) -> bool:
        """Whether any code has the name of a module."""
        return any(file.stem in text for text in self._code)

    def imported_by(self, scripts: set[str]) -> set[str]:
        """The modules that some scripts import, directly or not."""
        found: set[str] = set()
        while scripts:
            names = set(re.findall(r"[\w-]+", " ".join(_IMPORT.findall(self.text_of(scripts)))))
            scripts = {path for path, module in self._modules.items() if module in names} - found
            found |= scripts
        return found

    def text_of(self, paths: Iterable[str]) -> str:
        """What files say, other than which is the agent and which describes the project."""
        text = "\n".join(read_text(self._root / path) for path in paths)
        return _NAMES_THE_AGENT.sub("", re.sub(r"(?m)^(readme|long_description)\b.*", "", text))

    def _other_programs(self, used: Collection[str]) -> str:
        others = (path for path in self.files if path not in used and not file_kinds.TEST.fullmatch(path))
        programs = (path for path in others if is_code(path) or file_kinds.JOB.fullmatch(path))
        return self.text_of(path for path in programs if not self.is_in_suite(path))

    @cached_property
    def _markers(self) -> set[Path]:
        """The checkout cannot be asked, since its suites are deleted before its agent runs."""
        return {Path(path) for path in self.files if path.endswith(MARKER)}

    @cached_property
    def _jobs(self) -> str:
        jobs = (
            path
            for path in filter(file_kinds.JOB.fullmatch, self.files)
            if not file_kinds.OF_ANOTHER_LANGUAGE.fullmatch(path)
        )
        return self.text_of(path for path in jobs if file_kinds.HOOK.fullmatch(path) or not self.is_in_suite(path))

    @cached_property
    def _gate_jobs(self) -> str:
        """What the jobs that run the gate say, with the shell scripts and the files of tasks that they go on to run."""
        text, found = "", set(filter(self.runs_gate, self.files))
        others = {path for path in self.files if path.endswith(".sh") or Path(path).name in _RUNNERS}
        while found:
            text += f"{self.text_of(found)}\n"
            others -= found
            found = {path for path in others if _runs(text, path)}
        return text

    @cached_property
    def _code_of_gate(self) -> str:
        return self.text_of(self._scripts_of_gate)

    @cached_property
    def _folders_of_gate(self) -> set[str]:
        """Those that the gate's job may put in a store: `kb` in `Path("kb")`, or in `upload kb/**/*.md`."""
        in_code = Mentions()
        in_code.add_text(self._code_of_gate)
        commands = _NO_COMMAND.sub("", self._gate_jobs).replace("\\\n", " ").splitlines()
        return in_code.folders.union(re.findall(r"[\w.-]+", " ".join(filter(_FILLS_A_STORE.search, commands))))

    @cached_property
    def _scripts_of_gate(self) -> set[str]:
        """The modules that run in the job of the gate."""
        return self.run_by(self._gate_jobs)

    @cached_property
    def _imported_by_jobs(self) -> set[str]:
        return self.imported_by(self._scripts_named(self._jobs))

    @cached_property
    def _modules(self) -> dict[str, str]:
        return {path: _module_name(Path(path)) for path in self.files if _MODULE.fullmatch(path)}

    def _scripts_named(self, text: str) -> set[str]:
        words = set(re.findall(r"[\w-]+", text))
        likely = (path for path, module in self._modules.items() if {module, Path(path).stem} & words)
        return {path for path in likely if _names(text, path)}

    @cached_property
    def _code(self) -> list[str]:
        return [
            read_text(self._root / path) for path in self.files if is_code(path) and not file_kinds.TEST.fullmatch(path)
        ]


def read_text(file: Path) -> str:
    """The start of a file, or "" if it cannot be read."""
    with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_MOST_CHARACTERS)
    return ""


def _names(text: str, path: str) -> bool:
    file = Path(path)
    forms = [rf"(?<![\w.-]){re.escape(file.name)}(?![\w-])"]
    if file.suffix == ".py":
        module = re.escape(_module_name(file))
        forms += [rf"(?:-m[\"', ]+|\bimport |\bfrom )[\w., (]{{0,200}}\b{module}\b", rf"\b{module}:[a-z_]"]
    return bool(re.search("|".join(forms), text))


def _runs(text: str, path: str) -> bool:
    runner = _RUNNERS.get(Path(path).name)
    return bool(runner and re.search(rf"\b{runner}\b", text)) or _names(text, path)


def _module_name(file: Path) -> str:
    return file.parent.name if file.name in ("__init__.py", "__main__.py", "index.js", "index.ts") else file.stem
