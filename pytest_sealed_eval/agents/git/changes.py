"""The files that a change edits, sorted by what they can affect. One of an unknown kind can affect anything."""

import re
import tomllib
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...core.files import MARKER
from ..mentions import SCRIPT, Mentions
from ..types import UNRELATED
from . import repository
from .downloads import RUNS_COMMANDS
from .paths import CheckoutPaths

_HOOK = re.compile(r"(.*/)?(conftest|noxfile|sitecustomize)\.py")
_JOB = re.compile(
    rf"{RUNS_COMMANDS.pattern}|{_HOOK.pattern}"
    r"|(.*/)?((Docker|Container)file[^/]*|Procfile|package\.json|pyproject\.toml|(tox|pytest)\.ini|setup\.cfg)"
)
_OF_THE_REPOSITORY = re.compile(
    r"(.*/)?(\.(git(ignore|attributes|keep)|editorconfig|pre-commit-config\.yaml)|LICEN[CS]E[^/]*|CODEOWNERS"
    r"|[^/]+\.retired)|\.(vscode|idea|github/(ISSUE_TEMPLATE|dependabot|pull_request_template)).*",
    re.IGNORECASE,
)
_ABOUT_THE_PROJECT = re.compile(r"(README|CHANGE(LOG|S)|HISTORY|CONTRIBUTING|SECURITY|CODE_OF_CONDUCT)(\.\w+)?", re.I)
_TEST = re.compile(r"(.*/)?(tests?/.*|__tests__/.*|test_[^/]*\.py|[^/]*(_test|\.test|\.spec)\.\w+)")
_PROSE = re.compile(r".*\.(mdx?|rst)")
_CODE = re.compile(r".*\.(pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|swift|cs|c|cpp|h|rb|php)")
_CONTENT = re.compile(r".*\.(html|s?css|svg|png|jpe?g|gif|webp|ico|woff2?|pdf|csv|tsv|jsonl|parquet|sql|po)")
_LOCK_FILE = re.compile(r".*(\.lock|-lock\.(json|yaml))")
_ABOUT_THE_CODE = {"uv", "ruff", "mypy", "pyright", "black", "isort", "coverage", "setuptools"}
"""The tables under `tool` in pyproject.toml that start nothing and set no variable."""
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
        """All but suites, tests, the likes of a README or a licence, and what the user has marked as unrelated."""
        unrelated = repository.having_attribute(self._root, UNRELATED, self._changed)
        return [path for path in self._changed if path not in unrelated and not self._is_idle(path)]

    def sets_up_job(self, path: str) -> bool:
        """Whether a file may decide the variables, programs, libraries or flags with which pytest runs."""
        if _HOOK.fullmatch(path):
            return True
        if path.endswith("pyproject.toml"):
            today, then = map(_job_settings, self.texts(path))
            return today != then
        if path in self._declarations or _LOCK_FILE.fullmatch(path):
            return False
        if is_code(path) or is_prose(path) or _CONTENT.fullmatch(path):
            return self.is_named_by_job(path)
        return True

    def also_sets_up_job(self, path: str) -> bool:
        """The same for a file that an agent reads itself. A script may pin libraries, which a job then installs."""
        today, then = (set(_PIN.findall(text)) for text in self.texts(path))
        return bool(_HOOK.fullmatch(path)) or (bool(SCRIPT.fullmatch(path)) and bool(then - today))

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
            return not self.is_named_by_job(path) and not self._in_code.may_mean(Path(path))
        return bool(_TEST.fullmatch(path)) and not self.is_named_by_job(path)

    def _is_in_suite(self, path: str) -> bool:
        folders = Path(path).parents
        return any((tree / folder / MARKER).is_file() for tree in (self._root, self._checkout) for folder in folders)

    @cached_property
    def _jobs(self) -> str:
        jobs = (path for path in filter(_JOB.fullmatch, self._tracked) if not _LOCK_FILE.fullmatch(path))
        jobs = (path for path in jobs if _HOOK.fullmatch(path) or not self._is_in_suite(path))
        # A project's description is no input of a job.
        lines = re.sub(
            r"(?m)^(readme|long_description)\b.*", "", "\n".join(read_text(self._root / each) for each in jobs)
        )
        return _NAMES_THE_AGENT.sub("", lines)

    @cached_property
    def _in_code(self) -> Mentions:
        return Mentions(self._root / path for path in self._tracked if is_code(path) and not _TEST.fullmatch(path))


def is_code(path: str) -> bool:
    """Whether a file is source code, other than a shell's."""
    return bool(_CODE.fullmatch(path))


def is_prose(path: str) -> bool:
    """Whether a file is text for people."""
    return bool(_PROSE.fullmatch(path))


def read_text(file: Path) -> str:
    """The start of a file, or "" if it cannot be read."""
    with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_MOST_CHARACTERS)
    return ""


def _names(text: str, path: str) -> bool:
    file = Path(path)
    forms = [rf"(?<![\w.-]){re.escape(file.name)}(?![\w-])"]
    if file.suffix == ".py":
        module = re.escape(file.parent.name if file.stem in ("__init__", "__main__") else file.stem)
        forms += [rf"(?:-m|\bimport|\bfrom) [\w., (]{{0,200}}\b{module}\b", rf"\b{module}:[a-z_]"]
    return bool(re.search("|".join(forms), text))


def _job_settings(pyproject: str) -> object:
    """What a pyproject.toml says besides the project's description and its libraries."""
    try:
        document = tomllib.loads(pyproject)
    except tomllib.TOMLDecodeError:
        return pyproject
    tools = {name: table for name, table in document.get("tool", {}).items() if name not in _ABOUT_THE_CODE}
    return tools, document.get("project", {}).get("requires-python")
