"""What an agent left in a workspace, as checks see it."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from ..core import launcher
from ..core.case import Case
from ..core.globs import WORKSPACE_GLOBS, compile_globs
from ..core.machine import full_disk, trouble_in
from ..core.text import some
from ..core.values import Frozen, Json
from ..worlds.folders import Files, overlay, read_files, relative, write_files
from ..worlds.workspace import rebuild
from .results import NO_TEST, Expected, ReportedTest, read_junit, read_pytest, shortfall

PYTEST_FILES = ("test_*.py", "*_test.py")
"""The files from which pytest collects tests."""
TESTS = (*PYTEST_FILES, "tests", "test", "__tests__", "*_test.go", "*.test.*", "*.spec.*")
"""Files and folders of tests, in any language. The agent's changes to them are undone before tests run."""
CONFIGURATION = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "setup.cfg"),
    *("tox.ini", "sitecustomize.py", "usercustomize.py", "*.dist-info", "*.egg-info", "run_tests.*", "runtests.*"),
    *("package.json", ".npmrc", "jest.config.*", "vitest.config.*", ".mocharc.*", "makefile"),
)
"""Files that can change how tests run. They are restored like `TESTS`."""

_DEFINES_TESTS = re.compile(rb"^[ \t]*(?:async )?def test", re.MULTILINE)
_UNSEALED_SETTINGS = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_CURRENT_TEST", "PYTHONOPTIMIZE", "PYTHONWARNINGS")
# The rest of the suite's time-out is kept in hand, so that a hang fails the trial and does not break the verifier.
_SHARE_OF_TIMEOUT = 0.8


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The paths that match a pattern, whatever the case: as a whole, by their name, or by a folder that they are in."""
    globs = [pattern.rstrip("/") for pattern in ([patterns] if isinstance(patterns, str) else patterns)]
    part = compile_globs([glob for glob in globs if "/" not in glob], WORKSPACE_GLOBS)
    whole = compile_globs([glob + below for glob in globs if "/" in glob for below in ("", "/*")], WORKSPACE_GLOBS)
    return [name for name in names if whole.match(name) or any(map(part.match, name.split("/")))]


_KEPT_OUTPUT = 2**20


class Finished(Frozen):
    """A command's exit code, and the last mebibyte of its standard output and standard error together."""

    code: int
    output: str


class Submission:
    """The `workspace` argument of a check: the fixture with the agent's changes, rebuilt from the record.

    `changed` lists the paths that were added, edited or deleted.
    """

    def __init__(self, folder: Path, case: Case, after: Json, scratch: Path, timeout: float) -> None:
        if not isinstance(after, dict):
            raise ValueError("a check can ask for `workspace` only in a suite with `world: workspace`")
        self.changed = sorted(after)
        self._folder, self._fixture, self._after, self._scratch = folder, case.fixture, after, scratch
        self._task_files: Files = {}
        self._deadline = monotonic() + _SHARE_OF_TIMEOUT * timeout

    @cached_property
    def _original(self) -> Files:
        return read_files(self._folder, self._fixture)

    @cached_property
    def files(self) -> Files:
        """Every file's bytes, by path."""
        return rebuild(self._original, self._after)

    def read(self, path: str) -> str:
        """A file's text. If there is no such file, the check fails."""
        if (data := self.files.get(relative(path))) is None:
            raise AssertionError(f"the workspace has no file {path}{self._omissions()}")
        return data.decode(errors="replace")

    def run(
        self,
        command: str | Sequence[str],
        hidden: Json = None,
        *,
        restore: Sequence[str] = (),
        keep: Sequence[str] = (),
        timeout: float | None = None,
    ) -> Finished:
        """Run a command on a clean copy, made as for `assert_tests_pass`, and return its `code` and `output`.

        The agent's code can exit with any status, so check the output too. A time-out fails the check.
        """
        with self._copy(read_files(self._folder, hidden), restore, keep) as copy:
            return self._execute(_words(command), copy, timeout)

    def assert_tests_pass(
        self,
        hidden: Json = None,
        *,
        expect: Expected = None,
        command: str | Sequence[str] | None = None,
        junit: str | None = None,
        python: str = sys.executable,
        restore: Sequence[str] = (),
        keep: Sequence[str] = (),
        timeout: float | None = None,
    ) -> None:
        """Fail the check unless the expected tests are seen to run and pass on a clean copy.

        In the copy, tests and their configuration (and `restore`, but not `keep`) are as in the fixture, and `hidden`,
        a folder in the suite or a mapping of path to text, is laid on top. `expect` names the tests that must pass;
        by default it is every test in the copy. pytest runs them, in `python`. Any other `command` needs `expect`, and
        writes JUnit XML to `{junit}`, or to the glob `junit`.
        """
        expect = [expect] if isinstance(expect, str) else expect
        # A count is no evidence: Node reports a test file that exits early as one test that passed.
        if expect is not None and not (isinstance(expect, list | tuple) and expect):
            raise ValueError(f"`expect` must list the names of the tests that must pass, but is {expect!r}")
        tests = read_files(self._folder, hidden)
        with self._copy(tests, restore, keep) as copy:
            if command is None:
                results, finished = self._run_pytest(python, self._original | tests, expect, copy, timeout)
            else:
                results, finished = self._run_command(_words(command), junit, expect, copy, timeout)
            if results is None:
                problem = f"the tests ended with exit code {finished.code} and no report, so none is known to have run"
            else:
                problem = shortfall(results, expect)
            if problem:
                # The runner's own output helps only where no test can say what went wrong.
                ran = any(result.problem != NO_TEST for result in results or ())
                output = "" if ran else finished.output[-1000:]
                message = f"{problem}{self._omissions()}\n{output}".strip()
                raise AssertionError(message.replace(f"{copy}{os.sep}", ""))

    def _run_pytest(
        self, python: str, trusted: Files, expect: Expected, copy: Path, timeout: float | None
    ) -> tuple[list[ReportedTest] | None, Finished]:
        if expect is None:
            named = [name for name in trusted if matching([name.rpartition("/")[2]], PYTEST_FILES)]
            files = [name for name in named if _DEFINES_TESTS.search(trusted[name])]
            # A file can also inherit or import all of its tests.
            arguments = named
        else:
            files = arguments = sorted({name.partition("::")[0] for name in expect})
            if unknown := [name for name in files if name not in trusted]:
                raise ValueError(f"`expect` takes node ids, but neither fixture nor hidden tests hold {some(unknown)}")
        if not arguments:
            raise ValueError("there is no test_*.py or *_test.py among the hidden tests or in the fixture")
        home = copy.parent
        script, report = home / "result_collector.py", home / f"{os.urandom(8).hex()}.json"
        script.write_bytes(Path(__file__).with_name(script.name).read_bytes())
        # pytest would otherwise look for settings further up, where an agent may have left some.
        (home / "pytest.ini").write_text("[pytest]\n")
        options = ["--rootdir=.", "--confcutdir=.", f"--basetemp={home / 'pytest'}", "-p", "no:sealed"]
        options += ["--capture=no", "--maxfail=0", "--continue-on-collection-errors", "--tb=short", "--color=no", "-q"]
        paths = [f"./{name}" for name in arguments]
        finished = self._execute([python, str(script), str(report), *options, *paths], copy, timeout)
        return read_pytest(report, files), finished

    def _run_command(
        self, words: list[str], junit: str | None, expect: Expected, copy: Path, timeout: float | None
    ) -> tuple[list[ReportedTest] | None, Finished]:
        if expect is None:
            raise ValueError("with a `command`, give `expect`: the names of the tests that must pass")
        if not junit and not any("{junit}" in word for word in words):
            raise ValueError("the `command` must write JUnit XML: put {junit} in it, or give `junit`, a glob")
        if junit:
            folder, pattern = copy, relative(junit)
        else:
            folder, pattern = copy.parent, f"{os.urandom(8).hex()}.xml"
        for planted in filter(Path.is_file, list(folder.glob(pattern))):
            planted.unlink()
        finished = self._execute([word.replace("{junit}", str(folder / pattern)) for word in words], copy, timeout)
        return read_junit(sorted(filter(Path.is_file, folder.glob(pattern)))), finished

    @contextmanager
    def _copy(self, hidden: Files, restore: Sequence[str], keep: Sequence[str]) -> Iterator[Path]:
        self._task_files = self._original | hidden
        everything = self._original | self.files
        guarded = {*matching(everything, TESTS + CONFIGURATION), *matching(everything, restore)}
        guarded -= set(matching(everything, keep))
        restored = {name: data for name, data in self._original.items() if name in guarded}
        submitted = {name: data for name, data in self.files.items() if name not in guarded}
        files = overlay(submitted, overlay(restored, hidden))
        with TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as home:
            copy = Path(home).resolve() / "workspace"
            write_files(copy, files)
            yield copy

    def _execute(self, words: list[str], copy: Path, timeout: float | None) -> Finished:
        left = max(self._deadline - monotonic(), 0)
        environment = {name: value for name, value in os.environ.items() if name not in _UNSEALED_SETTINGS}
        environment |= {"PWD": str(copy), "PYTHONHASHSEED": "0"}
        limits = launcher.ProcessLimits(_KEPT_OUTPUT, seconds=left if timeout is None else min(timeout, left))
        try:
            exited = launcher.run(words, copy, environment, limits=limits)
        except TimeoutError as error:
            raise AssertionError(str(error)) from None
        except OSError as error:
            # A program of the workspace is the agent's to break. Any other must be installed.
            if "/" in words[0] and not os.path.isabs(words[0]):
                raise AssertionError(f"cannot run {words[0]}: {error.strerror}") from None
            raise
        output = exited.log.decode(errors="replace")
        if exited.code and (trouble := self._machine_trouble(output, copy)):
            raise OSError(f"the command ran into this machine's limits: {trouble}")
        return Finished(exited.code, output)

    def _machine_trouble(self, output: str, copy: Path) -> str | None:
        reported = trouble_in(output)
        # A task that is about such errors names them in its own files, and its tests print them when they fail.
        if reported and not any(trouble_in(data.decode(errors="replace")) for data in self._task_files.values()):
            return reported
        return full_disk(copy)

    def _omissions(self) -> str:
        omitted = [name for name, content in self._after.items() if isinstance(content, dict) and "omitted" in content]
        return f"\nnot recorded (too large, or no regular file): {some(omitted)}" if omitted else ""


def _words(command: str | Sequence[str]) -> list[str]:
    words = shlex.split(command) if isinstance(command, str) else command
    return [word.replace("{python}", sys.executable) for word in words]
