"""One case's files, on which any changes can be run. The results of tests are kept for all workers of a run."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from ...core.file_locks import lock
from ...core.files import write_atomically
from ...core.machine import full_disk, trouble_in
from ...core.text import some
from ...core.values import Frozen, Json, fingerprint
from ...worlds.files.changes import with_changes
from ...worlds.files.trees import Tree, contents, file_at, read_tree
from ...worlds.folders import relative
from .guarded import (
    PYTEST_FILES,
    TESTS,
    clean_tree,
    counted_changes,
    further_pytest_files,
    likely_tests,
    matching,
    named_like,
)
from .installed_copies import hidden_copies_note
from .plugins import InstalledPlugin, asked_for
from .results import (
    NO_TEST,
    Expected,
    ReportedTest,
    no_report,
    read_imports,
    read_junit,
    read_pytest,
    stated_failures,
    with_output,
)
from .runner import CleanCopy, CodeRunner, install_script
from .types import Duration, Finished, TimeLimit

Changes = Mapping[str, Json]
_Kept = TypeVar("_Kept")

_DEFINES_TESTS = re.compile(rb"^[ \t]*(?:async )?def test", re.MULTILINE)
_PYTEST_OPTIONS = (
    *("--rootdir=.", "--confcutdir=.", "-p", "no:sealed", "--capture=no", "--maxfail=0"),
    *("--continue-on-collection-errors", "--tb=short", "--color=no", "-q"),
    # Where a task makes warnings errors, its verdicts would otherwise depend on what this pytest has deprecated.
    *("-W", "default::pytest.PytestDeprecationWarning"),
)
_LISTING_SECONDS = 60


class RunOptions(Frozen):
    """What a check asked of `workspace.run` or `assert_tests_pass`. Without `words`, pytest is run."""

    words: list[str] | None
    hidden: Json
    restore: Sequence[str]
    keep: Sequence[str]
    mounts: Mapping[str, str]
    expect: Expected = None
    junit: str | None = None
    python: str = ""
    plugins: Sequence[str] | None = None
    repeat: int = 0
    """How often the checks of this record have asked the same before. They do so in order to get another run."""


class Outcome(Frozen):
    """What a run of the tests showed. Without `results`, `problem` says why. `duration` is None if time ran out."""

    results: list[ReportedTest] | None
    problem: str = ""
    output: str = ""
    """The end of the runner's own output, if no test can say what went wrong."""
    duration: Duration | None = None
    code: int = 0
    stated_failures: int = 0
    """As Node counts them in its report, which names only some."""
    imported: dict[str, bool] = msgspec.field(default_factory=dict)
    """Under pytest, each top-level module that was loaded, and whether it came from the workspace."""


class Task:
    """`folder` is the suite's, and `fixture` and `reference` the case's. None stands for no reference that applies."""

    def __init__(self, runner: CodeRunner, folder: Path, fixture: Json, reference: Changes | None) -> None:
        self._runner, self._folder, self._source = runner, folder, fixture
        self.reference = reference
        self._further_pytest_files: dict[str, list[str]] = {}

    @cached_property
    def fixture(self) -> Tree:
        """What the agent started from."""
        return self._read(self._source)

    def key(self, options: RunOptions, changes: Changes) -> str:
        """The same for any changes that give the same clean copy."""
        counted = counted_changes(changes, self._restored(options), options.keep)
        return fingerprint((self._source, self.reference, options, counted, self._runner.variables()))

    def kept(self, key: str, kind: type[_Kept]) -> _Kept | None:
        """What any worker has kept under this key."""
        with suppress(FileNotFoundError):
            return msgspec.msgpack.decode((self._runner.scratch / f"{key}.kept").read_bytes(), type=kind)
        return None

    def keep(self, key: str, value: object) -> None:
        """Keep a value for the rest of the run, where code under test cannot reach it."""
        write_atomically(self._runner.scratch / f"{key}.kept", msgspec.msgpack.encode(value))

    def run(self, options: RunOptions, changes: Changes, limit: TimeLimit) -> tuple[Finished, Duration]:
        """Run a command. Raises `TimeoutError` at the limit."""
        with self._copy(options, changes) as (copy, trusted):
            finished, duration = self._execute(options.words or [], copy, trusted, limit)
            if finished.code and (note := hidden_copies_note(copy.home)):
                finished = Finished(finished.code, f"{finished.output}\n{note}\n")
            return finished, duration

    def test(self, options: RunOptions, changes: Changes, limit: TimeLimit, stop_at: Sequence[str] = ()) -> Outcome:
        """Run the tests. pytest stops as soon as one of `stop_at` does not pass."""
        with self._copy(options, changes) as (copy, trusted):
            report = copy.home / f"{os.urandom(8).hex()}.json"
            problem, failures = "", 0
            try:
                if options.words is None:
                    results, problem, finished, duration = self._pytest(options, copy, trusted, limit, stop_at, report)
                else:
                    results, failures, finished, duration = self._junit(options, options.words, copy, trusted, limit)
            except TimeoutError as error:
                return Outcome(None, str(error))
            imported, note = read_imports(report), hidden_copies_note(copy.home)
        output = finished.output[-20_000:].replace(f"{copy.root}{os.sep}", "")
        output = "\n".join(filter(None, (output, note)))
        if results is None:
            return Outcome(None, problem or with_output(no_report(finished), output), duration=duration)
        results = [_without_path(result, copy.root) for result in results]
        ran = any(result.problem != NO_TEST for result in results)
        shown = note if ran else output
        return Outcome(
            results, output=shown, duration=duration, code=finished.code, stated_failures=failures, imported=imported
        )

    def _restored(self, options: RunOptions) -> tuple[str, ...]:
        given = [options.restore] if isinstance(options.restore, str) else options.restore
        if (hidden := fingerprint(options.hidden)) not in self._further_pytest_files:
            self._further_pytest_files[hidden] = further_pytest_files(self.fixture | self._read(options.hidden))
        of_tests = likely_tests(self.fixture, options.expect or (), solved=self.reference or ())
        return (*given, *self._further_pytest_files[hidden], *of_tests)

    def _read(self, source: Json) -> Tree:
        return read_tree(self._folder, source, self._runner.scratch)

    @contextmanager
    def _copy(self, options: RunOptions, changes: Changes) -> Iterator[tuple[CleanCopy, Tree]]:
        """A clean copy, and the files that the suite's author wrote."""
        hidden = self._read(options.hidden)
        restore = self._restored(options)
        tree = clean_tree(self.fixture, changes, hidden, restore, options.keep)
        expected = with_changes(self.fixture, counted_changes(self.reference or {}, restore, options.keep))
        with self._runner.copy(self.fixture, tree, options.mounts, expected) as copy:
            yield copy, self.fixture | hidden

    def _pytest(
        self,
        options: RunOptions,
        copy: CleanCopy,
        trusted: Tree,
        limit: TimeLimit,
        stop_at: Sequence[str],
        report: Path,
    ) -> tuple[list[ReportedTest] | None, str, Finished, Duration]:
        paths, files = _test_files(trusted, options.expect)
        stop_list = copy.home / "stop_at.json"
        stop_list.write_text(json.dumps(stop_at))
        # pytest would otherwise look for settings further up, where an agent may have left some.
        (copy.home / "pytest.ini").write_text("[pytest]\n")
        self._runner.prepare_pytest(options.python, copy)
        plugins = asked_for(self._installed(options.python), trusted) if options.plugins is None else options.plugins
        arguments = [str(report), str(stop_list), *_PYTEST_OPTIONS, f"--basetemp={copy.home / 'pytest'}"]
        arguments += [word for name in plugins for word in ("-p", name)] + [f"./{name}" for name in paths]
        finished, duration = _checked(
            lambda: self._runner.pytest(options.python, arguments, copy, limit), options.python, copy, trusted
        )
        return *read_pytest(report, files), finished, duration

    def _junit(
        self, options: RunOptions, words: list[str], copy: CleanCopy, trusted: Tree, limit: TimeLimit
    ) -> tuple[list[ReportedTest] | None, int, Finished, Duration]:
        folder, pattern = (
            (copy.root, relative(options.junit)) if options.junit else (copy.home, f"{os.urandom(8).hex()}.xml")
        )
        for planted in filter(Path.is_file, list(folder.glob(pattern))):
            planted.unlink()
        words = [word.replace("{junit}", str(folder / pattern)) for word in words]
        finished, duration = self._execute(words, copy, trusted, limit)
        reports = sorted(filter(Path.is_file, folder.glob(pattern)))
        results = read_junit(reports, lambda: _text({name: trusted[name] for name in matching(trusted, TESTS)}))
        return results, stated_failures(reports) if results else 0, finished, duration

    def _execute(self, words: list[str], copy: CleanCopy, trusted: Tree, limit: TimeLimit) -> tuple[Finished, Duration]:
        return _checked(lambda: self._runner.execute(words, copy, limit), words[0], copy, trusted)

    def _installed(self, python: str) -> list[InstalledPlugin]:
        """The plugins of an interpreter. They are listed in an empty copy, so that no submission has a say."""
        key = fingerprint(("plugins", python))
        with (self._runner.scratch / f"{key}.lock").open("ab") as turn:
            with suppress(OSError):  # Importing every plugin can take seconds, so one worker does it for all.
                lock(turn.fileno(), write=True)
            if (plugins := self.kept(key, list[InstalledPlugin])) is not None:
                return plugins
            # An interpreter that does not work is reported when the tests run.
            with self._runner.copy({}, {}, {}, {}) as empty, suppress(OSError, msgspec.DecodeError):
                listing = empty.home / "plugins.json"
                words = [python, install_script("plugin_lister.py", empty), str(listing)]
                self._runner.execute(words, empty, TimeLimit(_LISTING_SECONDS))
                plugins = msgspec.json.decode(listing.read_bytes(), type=list[InstalledPlugin])
                self.keep(key, plugins)
        return plugins or []


class NoTestsError(ValueError):
    """pytest was to run test files that the task does not have."""


def _test_files(trusted: Tree, expect: Expected) -> tuple[list[str], list[str]]:
    """The files to give to pytest, and those of them that must yield a test."""
    if expect is not None:
        files = sorted({name.partition("::")[0] for name in expect})
        if unknown := [name for name in files if name not in trusted]:
            raise NoTestsError(f"`expect` takes node ids, but neither fixture nor hidden tests hold {some(unknown)}")
        return files, files

    def defines_tests(name: str) -> bool:
        return bool((file := file_at(trusted, name)) and _DEFINES_TESTS.search(file.read()))

    # Such a pattern may also match a script that runs the tests.
    further = (name for name in matching(trusted, further_pytest_files(trusted)) if name.endswith(".py"))
    if not (named := list(dict.fromkeys([*named_like(trusted, PYTEST_FILES), *filter(defines_tests, further)]))):
        raise NoTestsError("there is no test_*.py or *_test.py among the hidden tests or in the fixture")
    # A file can also inherit or import all of its tests.
    return named, list(filter(defines_tests, named))


def _checked(
    run: Callable[[], tuple[Finished, Duration]], program: str, copy: CleanCopy, trusted: Tree
) -> tuple[Finished, Duration]:
    """The result of `run`. What is the agent's fault fails the check, and what is the machine's raises `OSError`."""
    try:
        finished, duration = run()
    except OSError as error:
        # A program of the workspace is the agent's to break. Any other must be installed.
        if not isinstance(error, TimeoutError) and "/" in program and not os.path.isabs(program):
            raise AssertionError(f"cannot run {program}: {error.strerror}") from None
        raise
    if finished.code:
        reported = trouble_in(finished.output)
        # A task that is about such errors names them in its own files, and its tests print them when they fail.
        if trouble := reported if reported and not trouble_in(_text(trusted)) else full_disk(copy.root):
            raise OSError(f"the command ran into this machine's limits: {trouble}")
    return finished, duration


def _text(tree: Tree) -> str:
    return b"\n".join(contents(tree).values()).decode(errors="replace")


def _without_path(result: ReportedTest, root: Path) -> ReportedTest:
    return ReportedTest(result.names, result.problem and result.problem.replace(f"{root}{os.sep}", ""))
