"""What an agent left in a workspace, as checks see it."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from ..core.text import some
from ..core.values import Json, fingerprint
from ..worlds.files.changes import changed_paths, is_omitted, with_changes
from ..worlds.files.trees import Tree, contents, file_at
from ..worlds.folders import relative
from .task_tests.results import Expected
from .task_tests.submission_runs import SubmissionRuns
from .task_tests.task import RunOptions, Task
from .task_tests.types import Finished, Shortcuts

# The rest of the suite's time-out is kept in hand, so that a hang fails the trial and does not break the verifier.
_SHARE_OF_TIMEOUT = 0.8


class Submission:
    """The `workspace` argument of a check: the fixture with the agent's changes, rebuilt from the record."""

    def __init__(
        self,
        task: Task,
        after: Json,
        timeout: float,
        shortcuts: Shortcuts,
        extend: Callable[[float], None],
    ) -> None:
        if not isinstance(after, dict):
            raise ValueError("a check can ask for `workspace` only in a suite with `world: workspace`")
        self._task, self._after = task, after
        self._runs = SubmissionRuns(task, after, shortcuts, _SHARE_OF_TIMEOUT * timeout, extend)
        self._calls: Counter[str] = Counter()

    @cached_property
    def changed(self) -> list[str]:
        """The paths that were added, edited or deleted."""
        return changed_paths(self._task.fixture, self._after)

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Every file's bytes, by path."""
        return contents(self._tree)

    def read(self, path: str) -> str:
        """A file's text. If there is no such file, the check fails."""
        if (file := file_at(self._tree, relative(path))) is None:
            raise AssertionError(f"the workspace has no file {path}{self._omissions()}")
        return file.read().decode(errors="replace")

    def run(
        self,
        command: str | Sequence[str],
        hidden: Json = None,
        *,
        restore: Sequence[str] = (),
        keep: Sequence[str] = (),
        timeout: float | None = None,
        mounts: Mapping[str, str] | None = None,
    ) -> Finished:
        """Run a command on a clean copy, made as for `assert_tests_pass`, and return its `code` and `output`.

        The agent's code can exit with any status, so check the output too. A time-out fails the check.
        """
        return self._runs.run(RunOptions(_words(command), hidden, restore, keep, mounts or {}), timeout)

    def assert_tests_pass(
        self,
        hidden: Json = None,
        *,
        expect: Expected = None,
        command: str | Sequence[str] | None = None,
        junit: str | None = None,
        python: str = sys.executable,
        plugins: Sequence[str] | None = None,
        restore: Sequence[str] = (),
        keep: Sequence[str] = (),
        timeout: float | None = None,
        mounts: Mapping[str, str] | None = None,
    ) -> None:
        """Fail the check unless the expected tests are seen to run and pass on a clean copy.

        In the copy, tests and their configuration (and `restore`, but not `keep`) are as in the fixture, and `hidden`,
        a folder in the suite or a mapping of path to text, is laid on top. `mounts` maps absolute paths to folders of
        the copy that appear there. `expect` names the tests that must pass; by default, all but those that the case's
        reference skips or leaves failing. pytest runs them, in `python`, with `plugins` or else those that the task's
        files use. Any other `command` writes JUnit XML to `{junit}`, or to the glob `junit`.
        """
        expect = [expect] if isinstance(expect, str) else expect
        # A count is no evidence: Node reports a test file that exits early as one test that passed.
        if expect is not None and not (isinstance(expect, list | tuple) and expect):
            raise ValueError(f"`expect` must list the names of the tests that must pass, but is {expect!r}")
        words = None if command is None else _words(command)
        if words is not None and not junit and not any("{junit}" in word for word in words):
            raise ValueError("the `command` must write JUnit XML: put {junit} in it, or give `junit`, a glob")
        plugins = [plugins] if isinstance(plugins, str) else plugins
        options = RunOptions(words, hidden, restore, keep, mounts or {}, expect, junit, str(python), plugins)
        asked = fingerprint(options)
        self._calls[asked] += 1
        if problem := self._runs.problem(replace(options, repeat=self._calls[asked] - 1), timeout):
            raise AssertionError(problem + self._omissions())

    @cached_property
    def _tree(self) -> Tree:
        return with_changes(self._task.fixture, self._after)

    def _omissions(self) -> str:
        omitted = [name for name, content in self._after.items() if is_omitted(content)]
        return f"\nnot recorded (too large, or no regular file): {some(omitted)}" if omitted else ""


def _words(command: str | Sequence[str]) -> list[str]:
    words = shlex.split(command) if isinstance(command, str) else command
    return [word.replace("{python}", sys.executable) for word in words]
