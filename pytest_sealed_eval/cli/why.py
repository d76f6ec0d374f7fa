"""`sealed why`."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from typing import get_args

from ..attribution.inference import TRIALS, Attribution, of_failure, of_score
from ..attribution.swaps import Actor, Cell, Results, Swaps
from ..attribution.versions import Part, Version, other_versions
from ..comparison.entrants import Entry
from ..model.agent import Agent
from ..model.decision import EXIT_CODES
from ..model.errors import Invalid, Problem, Unavailable, UsageError, did_you_mean
from ..model.secrets import Secrets
from ..model.text import count, one_line, some
from ..opening import Opened, open_suite, require_unedited, secrets_of
from ..reports import terminal, verdict
from ..reports.blocks import Block, Note, Table
from ..running.request import Request
from ..store.runs import Store
from .console import positive, progress_for, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", nargs="?", metavar="CASE", help="a case's id (default: the whole suite, against another version)")
    add("--suite", type=Path, default=Path(), metavar="PATH", help="the suite's folder (default: search from here)")
    add("--agent", metavar="SPEC", help="the candidate (default: that of the suite's last run, or else its own)")
    add("--baseline", metavar="SPEC", help="an agent to swap with (default: that of the last run, unless --agent)")
    add("--against", metavar="VERSION", help="take the other world and verifier from git:REF or a suite's folder")
    add("--world", metavar="VERSION", help="the other world: git:REF, a suite's folder or a file")
    add("--verifier", metavar="VERSION", help="the other verifier: git:REF, a suite's folder, a file or a built-in")
    add("--trials", type=positive, metavar="N", help=f"trials of each case (default: {TRIALS} over all cases)")
    add("--concurrency", type=positive, default=4, metavar="N", help="jobs at a time (default: 4)")
    add("--dry-run", action="store_true", help="say how many agent calls it would make, and make none")


def run(arguments: argparse.Namespace) -> int:
    case, sources = arguments.case, _sources(arguments)
    opened = _opened(arguments.suite, case)
    progress = progress_for(Path(opened.report.path))
    with ExitStack() as stack:
        stack.callback(progress.finish)
        secrets = secrets_of(opened.suite) if opened.suite else Secrets()
        try:
            today = Version(opened, stack, arguments.concurrency, progress)
            others = other_versions(today.suite, sources, stack, arguments.concurrency, progress)
            cases = _shared_cases(case, today, others, sources)
            request = _request(arguments, today.suite.config.name)
            entrants = Entry(today.suite, today.instrument, request, stack).entrants()
            agents = [each.origin for each in entrants.values() if isinstance(each.origin, Agent)]
            secrets = secrets_of(today.suite, [name for agent in agents for name in agent.secrets])
            swaps = Swaps(today, others, entrants, cases, arguments.trials or ceil(TRIALS / len(cases)))
            specs = secrets.hide(", ".join(f"{arm} {each.source.spec}" for arm, each in entrants.items()))
            judges = ", and a judge grades each trial" * swaps.judged
            progress.say(f"this takes {count(swaps.calls, 'agent call')}{judges} ({specs})")
            if arguments.dry_run:
                return 0
            results = swaps.run(request, secrets, progress, near_misses=case is not None)
            require_unedited(today.suite)
        except (Invalid, UsageError) as error:
            raise type(error)(*secrets.hide(error.problems)) from None
        except Unavailable as outage:
            progress.say(f"the provider stayed away, so nothing can be said ({one_line(secrets.hide(str(outage)))})")
            return EXIT_CODES["undecided"]
    if Cell("candidate") not in results:
        raise UsageError(Problem("none of the candidate's stored trials applies today", advice="Name a live agent."))
    found: Attribution = (of_score if case is None else of_failure)(swaps, results)
    page = terminal.Page(*terminal.screen())
    word = page.paint(found.cause.upper(), "undecided" if found.cause == "unresolved" else "strong")
    subject = count(len(cases), "case") if case is None else one_line(case)
    page.line(f"{word}  {subject} in {verdict.identity(opened.report)}")
    page.add(secrets.hide([Note(found.reason), *_table(swaps, results, sources)]))
    if case is None and (left_out := len(today.cases) - len(cases)):
        page.add([Note(f"Left out: {count(left_out, 'case')} that the other version lacks.", "warning")])
    print(page)
    return EXIT_CODES["undecided"] if found.cause == "unresolved" else 0


def _sources(arguments: argparse.Namespace) -> dict[Part, str]:
    if arguments.against and Path(arguments.against).is_file():
        raise UsageError(Problem("--against takes a whole suite", advice="For one file, use --world or --verifier."))
    sources = {part: source for part in get_args(Part) if (source := getattr(arguments, part) or arguments.against)}
    if arguments.case is None and (not sources or arguments.baseline):
        advice = "Use `sealed why CASE`, or `sealed why --against=git:REF`."
        raise UsageError(Problem("without a case, it compares two versions of a suite on one agent", advice=advice))
    return sources


def _opened(path: Path, case: str | None) -> Opened:
    suites = [open_suite(folder) for folder in suites_in(path)]
    ids = [[each.id for each in opened.suite.cases] if opened.suite else [] for opened in suites]
    fitting = [opened for opened, its in zip(suites, ids, strict=True) if case is None or case in its]
    if len(fitting) > 1:
        paths = some([each.report.path for each in fitting])
        raise UsageError(Problem(f"this could mean several suites: {paths}", advice="Name one with --suite=PATH."))
    if found := fitting or [each for each in suites if each.suite is None]:
        return found[0]
    known = [name for its in ids for name in its]
    advice = did_you_mean(case or "", known) or f"The cases are: {some(known)}. A folder goes in --suite=PATH."
    raise UsageError(Problem(f"no suite in {path} has the case {case!r}", advice=advice))


def _shared_cases(case: str | None, today: Version, others: dict[Part, Version], sources: dict[Part, str]) -> list[str]:
    cases = list(today.cases) if case is None else [case]
    for part, version in others.items():
        if not (cases := [name for name in cases if name in version.cases]):
            lack = "none of this suite's cases" if case is None else f"no case {case!r}"
            raise UsageError(Problem(f"{sources[part]} has {lack}", advice=f"Name another, or one file: --{part}=FILE"))
    return cases


def _request(arguments: argparse.Namespace, suite: str) -> Request:
    """The question is usually about the last run, so its agents are the default."""
    store = Store.nearest(Path.cwd())
    last = None if arguments.agent else next(store.runs(suite), None)
    flagged = {arm: each.spec for arm, each in (last.header.agents if last else {}).items() if not each.default}
    baseline = None if arguments.case is None else arguments.baseline or flagged.get("baseline")
    return Request(store.root, arguments.agent or flagged.get("candidate"), baseline, arguments.concurrency)


def _table(swaps: Swaps, results: Results, sources: dict[Part, str]) -> Iterator[Block]:
    rows = []
    for cell in sorted(results, key=lambda cell: (get_args(Actor).index(cell.actor), cell.world, cell.verifier)):
        failed = [(key, grade) for key, grade in sorted(results[cell].items()) if not grade.passed]
        why = ""
        if failed and cell.actor != "near misses":
            key, grade = failed[0]
            record = swaps.records[Cell(cell.actor, cell.world)][key]
            why = grade.error or record.error or ", ".join(failure.check for failure in grade.failures)
        world, verifier = sources["world"] if cell.world else "today", sources["verifier"] if cell.verifier else "today"
        passed = f"{len(results[cell]) - len(failed):,}/{len(results[cell]):,}"
        rows.append((cell.actor, world, verifier, passed, one_line(why, 60)))
    yield Table(("who", "world", "verifier", "passed", "first failure"), tuple(rows), "lllrl")
    if "world" in sources and not swaps.moved:
        yield Note(f"An agent faces the same in {sources['world']} as today, so the world was not swapped.", "quiet")
