"""What a test runner reported, and whether that shows that the expected tests passed."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from ..core.text import one_line
from ..core.values import Frozen

Expected = Sequence[str] | None
"""The names of the tests that must pass. None means all that were reported."""

NO_TEST = "gave no test"
"""The problem of a test file from which nothing was collected."""
_SHOWN = 5


class ReportedTest(Frozen):
    """One test, under each name that it goes by. `problem` is None if it passed."""

    names: tuple[str, ...]
    problem: str | None


class _CollectedResults(Frozen):
    results: dict[str, str | None]
    files: list[str]
    rigged: bool


def read_pytest(report: Path, files: Iterable[str]) -> list[ReportedTest] | None:
    """What `result_collector.py` wrote, or None if it did not finish. Each of `files` must have given a test."""
    try:
        collected = msgspec.json.decode(report.read_bytes(), type=_CollectedResults)
    except (OSError, msgspec.DecodeError):
        return None
    if collected.rigged:
        raise AssertionError("pytest was tampered with: it passed a test that was made to fail")
    empty = {name: NO_TEST for name in files if name not in collected.files}
    return [ReportedTest(_selectors(name), problem) for name, problem in (empty | collected.results).items()]


def read_junit(reports: Sequence[Path]) -> list[ReportedTest] | None:
    """The test cases in JUnit XML files, or None if there is no file or one is unreadable."""
    try:
        cases = [case for report in reports for case in ElementTree.parse(report).iter("testcase")]
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return None
    return [_junit_result(case) for case in cases] if reports else None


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


def _junit_result(case: ElementTree.Element) -> ReportedTest:
    name, group = case.get("name", ""), case.get("classname")
    names = (f"{group}.{name}", f"{group}::{name}", name) if group else (name,)
    for child in case:
        if child.tag in ("failure", "error"):
            return ReportedTest(names, f"failed: {child.get('message') or (child.text or '').strip()}")
    skipped = case.find("skipped") is not None or case.get("status") in ("notrun", "disabled", "skipped")
    return ReportedTest(names, "was skipped" if skipped else None)
