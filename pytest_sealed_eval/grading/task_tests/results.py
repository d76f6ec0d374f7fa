"""What a test runner reported, and whether that shows that the expected tests passed."""

import codecs
import re
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from ...core.text import one_line, shorten
from ...core.values import Frozen
from .types import Finished

Expected = Sequence[str] | None
"""The names of the tests that must pass. None means all that were reported."""

NO_TEST = "gave no test"
"""The problem of a test file from which nothing was collected."""
SKIPPED = "was skipped"
"""The problem of a test that was skipped, expected to fail, or is yet to be written."""
_SHOWN = 5
_SHOWN_LINES = 12
_CONTROL = re.compile(rb"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_TODO = re.compile(r"""\.todo\(\s*(['"`])(.*?)(?<!\\)\1""")
_CAUSE = re.compile(r"^(?:E +|INTERNALERROR> )?([\w.]*(?:Error|Exception)\b.*:.*|.*\b(?:error|ERROR|panic): .*)", re.M)


class ReportedTest(Frozen):
    """One test, under each name that it goes by. `problem` is None if it passed."""

    names: tuple[str, ...]
    problem: str | None


class _CollectedResults(Frozen):
    results: dict[str, str | None]
    files: list[str]
    tampered: bool
    crash: str
    imported: dict[str, bool]


def read_pytest(report: Path, files: Iterable[str]) -> tuple[list[ReportedTest] | None, str]:
    """What `result_collector.py` wrote, or None if it did not finish or does not count, and then the reason if known.

    Each of `files` must have given a test.
    """
    try:
        collected = msgspec.json.decode(report.read_bytes(), type=_CollectedResults)
    except (OSError, msgspec.DecodeError):
        return None, ""
    if collected.tampered:
        return None, "pytest was tampered with: it passed a test that was made to fail"
    empty = {name: NO_TEST for name in files if name not in collected.files}
    results = [ReportedTest(_selectors(name), problem) for name, problem in (empty | collected.results).items()]
    # Tests that all passed stand, even if a plugin then fails to tidy up.
    if collected.crash and (not results or any(result.problem for result in results)):
        return None, f"pytest crashed: {shorten(collected.crash, 1000)}"
    return results, ""


def read_imports(report: Path) -> dict[str, bool]:
    """The top-level modules that a run of pytest loaded, each with whether it came from the workspace."""
    try:
        return msgspec.json.decode(report.read_bytes(), type=_CollectedResults).imported
    except (OSError, msgspec.DecodeError):
        return {}


def read_junit(reports: Sequence[Path], test_code: Callable[[], str] = str) -> list[ReportedTest] | None:
    """The test cases in JUnit XML files, or None if there is no file or one is unreadable.

    `test_code` gives the text of the task's tests, which is needed only where a report is unclear.
    """
    try:
        roots = [_parse_xml(report.read_bytes()) for report in reports]
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return None
    unwritten = {case for root in roots for suite in root.iter("testsuite") for case in _todos(suite, test_code)}
    cases = [case for root in roots for case in root.iter("testcase")]
    return [_junit_result(case, is_todo=case in unwritten) for case in cases] if reports else None


def stated_failures(reports: Sequence[Path]) -> int:
    """The number that Node writes in a comment. Unlike the test cases, it has the failures of parent tests."""
    return sum(int(number) for report in reports for number in re.findall(rb"<!-- fail (\d+) -->", report.read_bytes()))


def no_report(finished: Finished) -> str:
    """What to say of a run that left no report."""
    ending = f"exit code {finished.code}"
    if -finished.code in set(signal.Signals):
        ending = signal.Signals(-finished.code).name
    return f"the tests ended with {ending} and no report, so none is known to have run"


def with_output(problem: str, output: str) -> str:
    """The problem with the last error that the output names, then the last lines of the output, all in whole words."""
    causes = _CAUSE.findall(output)
    cause = f": {shorten(causes[-1].strip(), 300)}" if causes else ""
    lines = [shorten(line, 120) for line in output.strip().splitlines()[-_SHOWN_LINES:]]
    first, *rest = problem.splitlines()
    return "\n".join([first + cause, *rest, *lines])


def shortfall(results: Sequence[ReportedTest], expect: Expected) -> str:
    """Why the results do not show that the expected tests passed, or nothing if they do."""
    if expect:
        results = _expected_only(results, expect)
    if not results:
        return "no test ran"
    problems = [one_line(f"{result.names[0]} {result.problem}", 200) for result in results if result.problem]
    more = [f"and {len(problems) - _SHOWN:,} more"] if len(problems) > _SHOWN else []
    return "\n".join(problems[:_SHOWN] + more)


def _expected_only(results: Sequence[ReportedTest], expect: Sequence[str]) -> list[ReportedTest]:
    """The results of the expected tests, with a failure for each that was not reported."""
    expect = [name.strip() for name in expect]
    wanted = set(expect)
    seen = {name for result in results for name in result.names}
    missing = [ReportedTest((name,), "did not run") for name in expect if name not in seen]
    # A file that could not be imported explains why its tests are missing.
    their_files = {name.partition("::")[0] for name in wanted - seen}
    reported = [each for each in results if wanted.intersection(each.names) or each.names[0] in their_files]
    return reported + missing


def _selectors(node: str) -> tuple[str, ...]:
    """A node id, then those that select it: its function without parameters, its class and its file."""
    parts = node.partition("[")[0].split("::")
    return (node, *("::".join(parts[:end]) for end in range(len(parts), 0, -1)))


def _parse_xml(data: bytes) -> ElementTree.Element:
    """Node writes an error's colours and control characters as they are, which XML forbids."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return ElementTree.fromstring(data if is_utf16 else _CONTROL.sub(b"", data))


def _todos(suite: ElementTree.Element, test_code: Callable[[], str]) -> Iterator[ElementTree.Element]:
    """jest-junit writes a `test.todo` as a pass that took no time, and only leaves it out of the suite's count."""
    cases, counted = suite.findall("testcase"), suite.get("tests", "")
    if counted.isdecimal() and int(counted) < len(cases):
        titles = tuple(" " + re.sub(r"\\(.)", r"\1", title) for _, title in _TODO.findall(test_code()))
        for case in cases:
            if case.get("time") == "0" and (counted == "0" or f" {case.get('name')}".endswith(titles)):
                yield case


def _junit_result(case: ElementTree.Element, *, is_todo: bool) -> ReportedTest:
    name, group = case.get("name", ""), case.get("classname")
    qualified = (f"{group}.{name}", f"{group}::{name}") if group else ()
    # jest-junit repeats the name as the class, and starts both with a space unless the test is in a `describe`.
    names = tuple(each.strip() for each in ((name, *qualified) if group == name else (*qualified, name)))
    # Node escapes quotes twice.
    names += tuple(each.replace("&quot;", '"') for each in names if "&quot;" in each)
    for child in case:
        if child.tag in ("failure", "error"):
            return ReportedTest(names, f"failed: {child.get('message') or (child.text or '').strip()}")
    skipped = is_todo or case.find("skipped") is not None or case.get("status") in ("notrun", "disabled", "skipped")
    return ReportedTest(names, SKIPPED if skipped else None)
