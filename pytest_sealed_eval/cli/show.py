"""Show a stored run, or one of its trials step by step."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from shlex import quote
from textwrap import dedent

from ..model.errors import Problem, UsageError, did_you_mean
from ..model.record import Arm, Grade, Record
from ..model.report import CaseResult, Readings
from ..model.text import count, one_line, some
from ..model.values import as_text
from ..reports import terminal, trials, verdict
from ..reports.blocks import Block, Panel, clip
from ..store.runs import Run, Store
from .console import positive, rendered

_ARMS: tuple[Arm, ...] = ("candidate", "baseline")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", nargs="?", metavar="CASE", help="a case's id (default: the whole run)")
    parser.add_argument("--run", help="a run's id or folder (default: the newest run that has the case)")
    parser.add_argument("--suite", metavar="NAME", help="look only at the runs of this suite")
    parser.add_argument(
        "--trial", type=positive, metavar="N", help="the trial's number, from 1 (default: the first to fail)"
    )
    parser.add_argument("--full", action="store_true", help="do not cut long values short")


def run(arguments: argparse.Namespace) -> int:
    store = Store.nearest(Path.cwd())
    named = store.find(arguments.run or "last", arguments.suite)
    if arguments.case is None:
        if arguments.trial is not None:
            raise UsageError(
                Problem("--trial needs a case", advice=f"Name one: sealed show CASE --trial={arguments.trial}")
            )
        report = named.report()
        print(rendered(report) if report else _unfinished(named))
        return 0
    found = _run_with(arguments.case, [named] if arguments.run else store.runs(arguments.suite))
    page = terminal.Page(*terminal.screen(), most_lines=sys.maxsize if arguments.full else 40)
    page.add(_case(found, arguments.case, arguments.trial, sys.maxsize if arguments.full else 2_000))
    print(dedent(str(page)))
    return 0


def _unfinished(run: Run) -> str:
    header, kept = run.header, sum(1 for arm in _ARMS for _ in run.records(arm))
    return (
        f"Run {header.id} of {one_line(header.suite)} has not finished, and holds {count(kept, 'trial')}.\n"
        f"next: pytest --sealed {one_line(quote(header.path), 1000)} --sealed-resume={header.id}"
    )


def _run_with(case: str, runs: Iterable[Run]) -> Run:
    known: dict[str, set[str]] = {}
    for each in runs:
        if report := each.report():
            results = report.readings.cases if report.readings else {}
            tried = {name for name, result in results.items() if result.candidate or result.baseline}
        else:
            tried = {record.case for arm in _ARMS for record in each.records(arm)}
        if case in tried:
            return each
        if tried:
            known.setdefault(each.header.suite, tried)
    names = sorted(set().union(*known.values()))
    listing = f"Cases with trials: {some(names)}." if names else "List the runs with: sealed log"
    raise UsageError(
        Problem(f"found no stored trial of the case {case!r}", advice=did_you_mean(case, names) or listing)
    )


def _case(run: Run, case: str, number: int | None, most: int) -> Iterator[Block]:
    report, grades = run.report(), run.grades()
    readings = report.readings if report and report.readings else Readings({})
    result = readings.cases.get(case, CaseResult())
    chosen: dict[Arm, tuple[Record, Grade | None]] = {}
    for arm, outcomes in zip(_ARMS, (result.candidate, result.baseline), strict=True):
        # What the reader is after is a failure of the candidate, beside the baseline doing it right.
        telling = arm == "baseline"
        wanted = number - 1 if number is not None else outcomes.index(telling) if telling in outcomes else 0
        if record := next((each for each in run.records(arm) if each.case == case and each.trial == wanted), None):
            chosen[arm] = record, trials.grade_of(record, grades.get(arm, {}).get(case, ()))
    if not chosen:
        advice = f"See its trials with: sealed show {quote(case)}"
        raise UsageError(Problem(f"run {run.header.id} has no trial {number or 1} of the case {case!r}", advice=advice))
    header, word = run.header, verdict.word(report) if report else "unfinished"
    rows = [
        ("run", f"{header.id}, {header.suite} {header.version or 'draft'}, {word}"),
        ("input", clip(as_text(next(iter(chosen.values()))[0].input), most)),
    ]
    rows += [("tags", ", ".join(result.tags))] if result.tags else []
    for arm, outcomes in zip(_ARMS, (result.candidate, result.baseline), strict=True):
        if source := header.agents.get(arm):
            failed = [str(n) for n, passed in enumerate(outcomes, 1) if not passed]
            mixed = f"; failed trials: {some(failed, 20)}" if failed and any(outcomes) else ""
            rows.append((arm, source.spec + mixed))
    yield Panel(f"{case} ({result.risk} risk)" if report else case, verdict.tally(result), tuple(rows))
    for arm, (record, grade) in chosen.items():
        yield trials.panel(arm, record, grade, answer_graded=readings.answer_graded, most=most)
