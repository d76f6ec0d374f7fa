"""The files that a change edits, sorted by what they can affect. One of an unknown kind can affect anything."""

import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType

from ..mentions import SCRIPT
from ..types import UNRELATED
from . import file_kinds, repository
from .file_kinds import is_code
from .programs import Programs

_ABOUT_THE_CODE = {"ruff", "mypy", "pyright", "ty", "pylint", "black", "isort", "coverage", "codespell", "setuptools"}
"""The tables under `tool` in pyproject.toml that start nothing and set no variable."""
_LIBRARIES_OF_UV = {"dev-dependencies", "constraint-dependencies", "override-dependencies", "sources", "workspace"}
_PIN = re.compile(r"[\w\]]==\d[\w.]*")


class ChangedFiles:
    """Paths start at `root`. `declarations` are the files from which the ref got its own libraries."""

    def __init__(self, root: Path, changed: Sequence[str], declarations: Collection[str], programs: Programs) -> None:
        self._root, self._changed, self._declarations, self._programs = root, changed, declarations, programs

    @cached_property
    def relevant(self) -> list[str]:
        """All but suites, tests, the likes of a README or a licence, and the `unrelated`."""
        return [path for path in self._changed if path not in self.unrelated and not self._is_idle(path)]

    @cached_property
    def unrelated(self) -> set[str]:
        """Those that the user has marked. The job that runs the gate cannot be."""
        marked = repository.having_attribute(self._root, UNRELATED, self._changed)
        return {path for path in marked if not self._programs.runs_gate(path)}

    @cached_property
    def imported_by_pytest(self) -> list[str]:
        """The repository's modules, changed or not, that have run in this process, as a conftest.py does."""
        # Plain attribute access would make a lazy module load itself.
        modules = (each for each in sys.modules.copy().values() if issubclass(type(each), ModuleType))
        files = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
        paths = [path for path in self._programs.files if path.endswith(".py")]
        names = {Path(path).name for path in paths}
        loaded = {Path(file).resolve() for file in files if isinstance(file, str) and Path(file).name in names}
        return [path for path in paths if self._root / path in loaded]

    def edited_among(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that have changed and are not `unrelated`, even if they are tests."""
        return sorted(set(paths).intersection(self._changed) - self.unrelated)

    def sets_up_job(self, path: str) -> bool:
        """Whether a file may decide the variables, programs, libraries or flags with which pytest runs."""
        if path.endswith("pyproject.toml"):
            today, then = (_job_settings(text, path in self._declarations) for text in self._programs.texts(path))
            return today != then
        if path in self._declarations or file_kinds.OF_ANOTHER_LANGUAGE.fullmatch(path):
            return False
        if file_kinds.JOB.fullmatch(path):
            return True
        if file_kinds.acts_only_if_used(path):
            programs = self._programs
            return programs.may_start_gate(path) or programs.is_named_by_job(path) or programs.is_used_by_gate(path)
        return True

    def also_sets_up_job(self, path: str) -> bool:
        """The same for a file that an agent reads itself. A script may pin libraries, which a job then installs."""
        if file_kinds.HOOK.fullmatch(path) or file_kinds.SET_UP.fullmatch(path):
            return self.sets_up_job(path)
        today, then = (set(_PIN.findall(text)) for text in self._programs.texts(path))
        return bool(SCRIPT.fullmatch(path)) and bool(then - today)

    def own_data(self, used: Collection[str]) -> list[str]:
        """The relevant files, other than code, among those that an agent has `used`."""
        return [path for path in self.relevant if path in used and not is_code(path)]

    def regenerated(self, used: Collection[str]) -> list[str]:
        """Those of them that are uncommitted, and that the gate's job may have written. The ref has older versions."""
        modified = set(repository.list_files(self._root, "--modified"))
        return self._programs.named_by_gate([path for path in self.own_data(used) if path in modified], used)

    def edited_words(self, paths: Iterable[str]) -> set[str]:
        """The words on the lines that these files have gained or lost."""
        versions = (map(str.splitlines, self._programs.texts(path)) for path in paths)
        return {word for today, then in versions for line in {*today} ^ {*then} for word in re.findall(r"\w+", line)}

    def _is_idle(self, path: str) -> bool:
        if file_kinds.HOOK.fullmatch(path):
            return False
        if file_kinds.OF_THE_REPOSITORY.fullmatch(path) or self._programs.is_in_suite(path):
            return True
        if file_kinds.ABOUT_THE_PROJECT.fullmatch(path):
            return not self._programs.is_named_by_job(path) and not self._programs.may_read(Path(path))
        if not file_kinds.TEST.fullmatch(path) or self._programs.is_named_by_job(path):
            return False
        return bool(file_kinds.AMONG_TESTS.fullmatch(path)) or not self._programs.may_import(Path(path))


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
    installed = [project.get(key) for key in ("requires-python", "scripts", "gui-scripts", "entry-points")]
    return tools, installed, not are_libraries_installed and any(libraries) and libraries
