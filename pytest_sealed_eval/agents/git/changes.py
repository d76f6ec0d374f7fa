"""The files that a change edits, sorted by what they can affect. One of an unknown kind can affect anything."""

import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType

from ...core.files import MARKER
from ..mentions import SCRIPT, Mentions
from ..types import UNRELATED
from . import repository
from .paths import CheckoutPaths

_HOOK = re.compile(r"(.*/)?(conftest|noxfile|sitecustomize)\.py")
_SET_UP = re.compile(
    r"\.github/workflows/.*|(.*/)?((Docker|Container)file[^/]*|Makefile|[Jj]ustfile|Jenkinsfile|Procfile"
    r"|pyproject\.toml|(tox|pytest)\.ini|setup\.cfg)"
)
"""Files that are meant for a job, even if an agent reads them too."""
_JOB = re.compile(rf"{_SET_UP.pattern}|{_HOOK.pattern}|.*\.(ya?ml|sh)|(.*/)?package\.json")
_OF_THE_REPOSITORY = re.compile(
    r"(.*/)?(\.(git(ignore|attributes|keep)|editorconfig|pre-commit-config\.yaml)|CODEOWNERS|[^/]+\.retired)"
    r"|\.(vscode|idea)/.*|\.github/(ISSUE_TEMPLATE|dependabot|pull_request_template).*",
    re.IGNORECASE,
)
_ABOUT_THE_PROJECT = re.compile(
    r"(README|CHANGE(LOG|S)|HISTORY|CONTRIBUTING|SECURITY|CODE_OF_CONDUCT|LICEN[CS]E(-\w+)?)(\.(md|rst|txt))?"
    r"|\.github/[^/]+\.md",
    re.IGNORECASE,
)
_TEST = re.compile(r"(.*/)?(test_[^/]*\.py|[^/]*_test\.(py|go)|[^/]*\.(test|spec)\.[cm]?[jt]sx?)")
_AMONG_TESTS = re.compile(r"(.*/)?(tests?|__tests__)/.*")
_PROSE = re.compile(r".*\.(mdx?|rst)")
_CODE = re.compile(r".*\.(pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|swift|cs|c|cpp|h|rb|php)")
_CONTENT = re.compile(r".*\.(html|s?css|svg|png|jpe?g|gif|webp|ico|woff2?|pdf|csv|tsv|jsonl|parquet|sql|po)")
_OF_ANOTHER_LANGUAGE = re.compile(r"(.*/)?((yarn|bun|Gemfile|composer)\.lock|(package|pnpm)-lock\.(json|yaml))")
"""Lock files that are compared if an agent runs that language."""
_ABOUT_THE_CODE = {"ruff", "mypy", "pyright", "ty", "pylint", "black", "isort", "coverage", "codespell", "setuptools"}
"""The tables under `tool` in pyproject.toml that start nothing and set no variable."""
_LIBRARIES_OF_UV = {"dev-dependencies", "constraint-dependencies", "override-dependencies", "sources", "workspace"}
_IMPORT = re.compile(r"^[ \t]*(?:import|from) (?:[^(\n]*\([^)]*\)|.*)|\b(?:require\(|from ['\"]).*", re.MULTILINE)
_MODULE = re.compile(r".*\.(py|[cm]?[jt]s)")
_RUNNERS = {"Makefile": "make", "justfile": "just", "Justfile": "just", "tox.ini": "tox", "noxfile.py": "nox"} | {
    "package.json": r"(npm|yarn|pnpm|bun) (?!ci|install)\w+"
}
"""For each file of tasks, the command that runs it without naming it."""
_PIN = re.compile(r"[\w\]]==\d[\w.]*")
_NAMES_THE_AGENT = re.compile(r"--sealed-(agent|baseline).*")
_MOST_CHARACTERS = 2**20


class ChangedFiles:
    """Paths start at the repository's root. `declarations` are the files from which the ref got its own libraries."""

    def __init__(
        self, paths: CheckoutPaths, tracked: Sequence[str], changed: Sequence[str], declarations: Collection[str]
    ) -> None:
        self._root, self._checkout = Path(paths.repository), Path(paths.checkout)
        self._tracked, self._changed, self._declarations = sorted({*tracked, *changed}), changed, declarations

    @cached_property
    def relevant(self) -> list[str]:
        """All but suites, tests, the likes of a README or a licence, and the `unrelated`."""
        return [path for path in self._changed if path not in self.unrelated and not self._is_idle(path)]

    @cached_property
    def unrelated(self) -> set[str]:
        """Those that the user has marked. The job that runs the gate cannot be."""
        marked = repository.having_attribute(self._root, UNRELATED, self._changed)
        return {path for path in marked if not self.runs_gate(path)}

    @cached_property
    def imported_by_pytest(self) -> list[str]:
        """Those that have run in this process, as a plugin, a test module or whatever a conftest.py imports."""
        # Plain attribute access would make a lazy module load itself.
        modules = (each for each in sys.modules.copy().values() if issubclass(type(each), ModuleType))
        files = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
        names = {Path(path).name for path in self._changed}
        loaded = {Path(file).resolve() for file in files if isinstance(file, str) and Path(file).name in names}
        return [path for path in self._changed if self._root / path in loaded and path not in self.unrelated]

    def runs_gate(self, path: str) -> bool:
        """Whether a file is a workflow or script that calls `pytest --sealed`."""
        return bool(_JOB.fullmatch(path)) and any(re.search(r"--sealed\b", text) for text in self.texts(path))

    def sets_up_job(self, path: str) -> bool:
        """Whether a file may decide the variables, programs, libraries or flags with which pytest runs."""
        if path.endswith("pyproject.toml"):
            today, then = (_job_settings(text, path in self._declarations) for text in self.texts(path))
            return today != then
        if path in self._declarations or _OF_ANOTHER_LANGUAGE.fullmatch(path):
            return False
        if _JOB.fullmatch(path):
            return True
        if is_code(path) or is_prose(path) or _CONTENT.fullmatch(path) or _AMONG_TESTS.fullmatch(path):
            return self.is_named_by_job(path) or path in self._scripts_of_gate or _names(self._code_of_gate, path)
        return True

    def also_sets_up_job(self, path: str) -> bool:
        """The same for a file that an agent reads itself. A script may pin libraries, which a job then installs."""
        if _HOOK.fullmatch(path) or _SET_UP.fullmatch(path):
            return self.sets_up_job(path)
        today, then = (set(_PIN.findall(text)) for text in self.texts(path))
        return bool(SCRIPT.fullmatch(path)) and bool(then - today)

    def is_imported_by_job(self, path: str) -> bool:
        """Whether a script that a job names imports a file, directly or not."""
        return path in self._imported_by_jobs

    def regenerated(self, used: Collection[str]) -> list[str]:
        """The uncommitted data among `used` files that the gate's job may have written. The ref has older versions."""
        modified = set(repository.list_files(self._root, "--modified"))
        if not (data := [path for path in self.relevant if path in used and path in modified and not is_code(path)]):
            return []
        text = self._gate_jobs + self._text_of(self._scripts_of_gate.difference(used))
        return [path for path in data if _names(text, path)]

    def named_by_others(self, used: Collection[str], commands: str) -> list[str]:
        """The relevant settings and data among the agents' `used` files that other programs or `commands` name too."""
        if not (data := [path for path in self.relevant if path in used and not is_code(path)]):
            return []
        text = f"{self._other_programs(used)}\n{commands}"
        return [path for path in data if _names(text, path)]

    def in_folders_of_others(self, used: Collection[str], commands: str) -> list[str]:
        """The like, for those in a folder of data that is named, as when a service indexes or mounts all of it."""
        if not (data := [path for path in self.relevant if path in used and not is_code(path)]):
            return []
        text = f"{self._other_programs(used)}\n{commands}"
        of_code = {Path(), *(folder for path in used if is_code(path) for folder in Path(path).parents)}
        folders = {folder for path in data for folder in Path(path).parents} - of_code
        named = {folder for folder in folders if _names(text, folder.name)}
        return [path for path in data if named.intersection(Path(path).parents)]

    def edited_words(self, paths: Iterable[str]) -> set[str]:
        """The words on the lines that these files have gained or lost."""
        versions = (map(str.splitlines, self.texts(path)) for path in paths)
        return {word for today, then in versions for line in {*today} ^ {*then} for word in re.findall(r"\w+", line)}

    def is_named_by_job(self, path: str) -> bool:
        """Whether a workflow, a shell script or the like names a file, or a Python module that it runs or imports."""
        return _names(self._jobs, path)

    def is_run_by_others(self, used: Collection[str]) -> bool:
        """Whether one of the scripts among the `used` files also serves a program other than the agent."""
        scripts = [path for path in used if SCRIPT.fullmatch(path) and not self._is_in_suite(path)]
        others = (path for path in self._tracked if is_code(path) and path not in used and not _TEST.fullmatch(path))
        named = Mentions(self._root / path for path in others if not self._is_in_suite(path))
        is_program = any("__main__" in read_text(self._root / path) for path in scripts)
        return is_program or any(self.is_named_by_job(path) or named.may_mean(Path(path)) for path in scripts)

    def texts(self, path: str) -> tuple[str, str]:
        """A file as it is today, and as it was at the ref."""
        return read_text(self._root / path), read_text(self._checkout / path)

    def _is_idle(self, path: str) -> bool:
        if _HOOK.fullmatch(path):
            return False
        if _OF_THE_REPOSITORY.fullmatch(path) or self._is_in_suite(path):
            return True
        if _ABOUT_THE_PROJECT.fullmatch(path):
            return not self.is_named_by_job(path) and not self._may_be_read_by_code(Path(path))
        if not _TEST.fullmatch(path) or self.is_named_by_job(path):
            return False
        return bool(_AMONG_TESTS.fullmatch(path)) or not any(Path(path).stem in text for text in self._code)

    def _may_be_read_by_code(self, file: Path) -> bool:
        # Taking all the code of a large repository apart would take seconds.
        parts = list(filter(None, (file.name, file.suffix, file.parent.name)))
        named = Mentions()
        named.add_text("\n".join(text for text in self._code if any(part in text for part in parts)))
        return named.may_mean(file)

    def _other_programs(self, used: Collection[str]) -> str:
        others = (path for path in self._tracked if path not in used and not _TEST.fullmatch(path))
        programs = (path for path in others if is_code(path) or _JOB.fullmatch(path))
        return self._text_of(path for path in programs if not self._is_in_suite(path))

    def _is_in_suite(self, path: str) -> bool:
        folders = Path(path).parents
        return any((tree / folder / MARKER).is_file() for tree in (self._root, self._checkout) for folder in folders)

    @cached_property
    def _jobs(self) -> str:
        jobs = (path for path in filter(_JOB.fullmatch, self._tracked) if not _OF_ANOTHER_LANGUAGE.fullmatch(path))
        return self._text_of(path for path in jobs if _HOOK.fullmatch(path) or not self._is_in_suite(path))

    def _text_of(self, paths: Iterable[str]) -> str:
        """What files say, other than which is the agent and which describes the project."""
        text = "\n".join(read_text(self._root / path) for path in paths)
        return _NAMES_THE_AGENT.sub("", re.sub(r"(?m)^(readme|long_description)\b.*", "", text))

    @cached_property
    def _gate_jobs(self) -> str:
        """What the jobs that run the gate say, with the shell scripts and the files of tasks that they go on to run."""
        text, found = "", set(filter(self.runs_gate, self._tracked))
        others = {path for path in self._tracked if path.endswith(".sh") or Path(path).name in _RUNNERS}
        while found:
            text += f"{self._text_of(found)}\n"
            others -= found
            found = {path for path in others if _runs(text, path)}
        return text

    @cached_property
    def _code_of_gate(self) -> str:
        return self._text_of(self._scripts_of_gate)

    @cached_property
    def _scripts_of_gate(self) -> set[str]:
        """The modules that run in the job of the gate."""
        scripts = self._scripts_named(self._gate_jobs)
        return scripts | self._imported_by(scripts)

    @cached_property
    def _imported_by_jobs(self) -> set[str]:
        return self._imported_by(self._scripts_named(self._jobs))

    @cached_property
    def _modules(self) -> dict[str, str]:
        return {path: _module_name(Path(path)) for path in self._tracked if _MODULE.fullmatch(path)}

    def _scripts_named(self, text: str) -> set[str]:
        words = set(re.findall(r"[\w-]+", text))
        likely = (path for path, module in self._modules.items() if {module, Path(path).stem} & words)
        return {path for path in likely if _names(text, path)}

    def _imported_by(self, scripts: set[str]) -> set[str]:
        found: set[str] = set()
        while scripts:
            names = set(re.findall(r"[\w-]+", " ".join(_IMPORT.findall(self._text_of(scripts)))))
            scripts = {path for path, module in self._modules.items() if module in names} - found
            found |= scripts
        return found

    @cached_property
    def _code(self) -> list[str]:
        return [read_text(self._root / path) for path in self._tracked if is_code(path) and not _TEST.fullmatch(path)]


def is_code(path: str) -> bool:
    """Whether a file is source code, other than a shell's."""
    return bool(_CODE.fullmatch(path))


def is_prose(path: str) -> bool:
    """Whether a file is text for people."""
    return bool(_PROSE.fullmatch(path))


def is_content(path: str) -> bool:
    """Whether a file is a document, a picture or a table, and not one that describes the project."""
    return (is_prose(path) or bool(_CONTENT.fullmatch(path))) and not _ABOUT_THE_PROJECT.fullmatch(path)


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
        forms += [rf"(?:-m|\bimport|\bfrom) [\w., (]{{0,200}}\b{module}\b", rf"\b{module}:[a-z_]"]
    return bool(re.search("|".join(forms), text))


def _runs(text: str, path: str) -> bool:
    runner = _RUNNERS.get(Path(path).name)
    return bool(runner and re.search(rf"\b{runner}\b", text)) or _names(text, path)


def _module_name(file: Path) -> str:
    return file.parent.name if file.name in ("__init__.py", "__main__.py", "index.js", "index.ts") else file.stem


def _job_settings(pyproject: str, are_libraries_installed: bool) -> object:
    """What a pyproject.toml says besides the project's description, and its libraries if the ref has got those."""
    try:
        document = tomllib.loads(pyproject)
    except tomllib.TOMLDecodeError:
        return pyproject
    project = document.get("project", {})
    tools = {name: table for name, table in document.get("tool", {}).items() if name not in _ABOUT_THE_CODE}
    libraries = [project.get("dependencies"), project.get("optional-dependencies"), document.get("dependency-groups")]
    if are_libraries_installed:
        tools["uv"] = {key: value for key, value in tools.get("uv", {}).items() if key not in _LIBRARIES_OF_UV}
    return tools, project.get("requires-python"), not are_libraries_installed and any(libraries) and libraries
