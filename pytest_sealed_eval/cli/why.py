"""`sealed why`."""

import argparse
from pathlib import Path
from typing import get_args

from ..core.errors import Problem, Unavailable, UsageError, did_you_mean
from ..core.text import one_line, some
from ..evidence.why.inference import TRIALS
from ..evidence.why.question import Question, explain
from ..evidence.why.versions import Part
from ..gate.decision import EXIT_CODES
from ..pipeline import LoadedSuite, open_suite
from ..reports.attribution import render
from .console import add_concurrency, positive, progress_for, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed why`."""
    add = parser.add_argument
    add("case", nargs="?", metavar="CASE", help="a case's id (default: the whole suite, against another version)")
    add("--suite", type=Path, default=Path(), metavar="PATH", help="the suite's folder (default: search from here)")
    add("--agent", metavar="SPEC", help="the candidate (default: that of the suite's last run, or else its own)")
    add("--baseline", metavar="SPEC", help="an agent to swap with (default: that of the last run, unless --agent)")
    add("--against", metavar="VERSION", help="take the other world and verifier from git:REF or a suite's folder")
    add("--world", metavar="VERSION", help="the other world: git:REF, a suite's folder or a file")
    add("--verifier", metavar="VERSION", help="the other verifier: git:REF, a suite's folder, a file or a built-in")
    add("--trials", type=positive, metavar="N", help=f"trials of each case (default: {TRIALS} over all cases)")
    add_concurrency(parser)
    add("--dry-run", action="store_true", help="say how many agent calls it would make, and make none")


def run(arguments: argparse.Namespace) -> int:
    """Print the attribution. The exit code is that of an undecided run if it is unresolved, and else 0."""
    question = Question(
        arguments.case,
        _sources(arguments),
        arguments.agent,
        arguments.baseline,
        arguments.trials,
        arguments.concurrency,
    )
    loaded = _find_suite(arguments.suite, question.case)
    progress = progress_for(Path(loaded.report.path))
    try:
        answer = explain(loaded, question, progress, dry_run=arguments.dry_run)
    except Unavailable as outage:
        progress.say(f"the provider is down, so nothing can be said; try again later ({one_line(str(outage))})")
        return EXIT_CODES["undecided"]
    finally:
        progress.finish()
    if answer is None:
        return 0
    print(render(loaded.report, question, answer))
    return EXIT_CODES["undecided"] if answer.attribution.cause == "unresolved" else 0


def _sources(arguments: argparse.Namespace) -> dict[Part, str]:
    if arguments.against and Path(arguments.against).is_file():
        raise UsageError(Problem("--against takes a whole suite", advice="For one file, use --world or --verifier."))
    named = {part: getattr(arguments, part) or arguments.against for part in get_args(Part)}
    sources = {part: source for part, source in named.items() if source}
    if arguments.case is None and (not sources or arguments.baseline):
        advice = "Use `sealed why CASE`, or `sealed why --against=git:REF`."
        raise UsageError(Problem("without a case, it compares two versions of a suite on one agent", advice=advice))
    return sources


def _case_ids(loaded: LoadedSuite) -> list[str]:
    return [case.id for case in loaded.suite.cases] if loaded.suite else []


def _find_suite(path: Path, case: str | None) -> LoadedSuite:
    """The one suite that has the case, or else one that could not be read and so might have it."""
    suites = [open_suite(folder) for folder in suites_in(path)]
    fitting = [loaded for loaded in suites if case is None or case in _case_ids(loaded)]
    if len(fitting) > 1:
        paths = some([each.report.path for each in fitting])
        raise UsageError(Problem(f"this could mean several suites: {paths}", advice="Name one with --suite=PATH."))
    unreadable = [loaded for loaded in suites if loaded.suite is None]
    if found := fitting or unreadable:
        return found[0]
    known = [name for loaded in suites for name in _case_ids(loaded)]
    advice = did_you_mean(case or "", known) or f"The cases are: {some(known)}. A folder goes in --suite=PATH."
    raise UsageError(Problem(f"no suite in {path} has the case {case!r}", advice=advice))
