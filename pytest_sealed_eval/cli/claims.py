"""`sealed claims`."""

import argparse
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from ..claims.history import witnesses
from ..claims.plan import Plan, cheapest
from ..claims.standing import ClaimStanding, ClaimStatus, PremiseStatus, assess
from ..model.claim import AGENT, CLAIMS, covers
from ..model.decision import EXIT_CODES, Verdict, worst
from ..model.errors import Problem, UsageError
from ..model.files import write_atomically
from ..model.nodes import item_name
from ..model.suite import MARKER, Suite
from ..model.text import count, one_line
from ..model.values import fingerprint
from ..opening import open_suite
from ..reports import terminal, verdict
from ..reports.blocks import Note, Panel
from ..store.runs import Source, Store
from ..suite.claims import unknown_dependency
from ..suite.settings import normal_path
from .console import rendered, suites_in

_VERDICTS: dict[ClaimStatus, Verdict] = {
    "supported": "released",
    "open": "undecided",
    "expired": "undecided",
    "withdrawn": "refused",
}
_MOST_IN_A_COMMAND = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", type=Path, nargs="?", default=Path(), help="a suite, or a folder of suites")
    parser.add_argument("--agent", metavar="SPEC", help="the agent that the claims are about (default: the suite's)")
    parser.add_argument(
        "--if-changed",
        action="append",
        default=[],
        metavar="WHAT",
        help="forecast a change to `agent`, or to a file or folder of the suite; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    # A broken seal counts too, so that deleting claims.yaml does not make a withdrawn claim vanish.
    found = map(open_suite, suites_in(arguments.suite))
    opened = [each for each in found if each.report.verdict or (each.suite and CLAIMS in each.suite.files)]
    if not opened:
        advice = "Write one beside sealed.yaml, and seal the suite."
        raise UsageError(Problem(f"no suite in {arguments.suite} has a {CLAIMS}", advice=advice))
    suites = [each.suite for each in opened if each.suite]
    supposed = [_supposed(name, suites) for name in arguments.if_changed if len(suites) == len(opened)]
    store, verdicts, texts = Store.nearest(Path.cwd()), list[Verdict](), []
    for each in opened:
        if each.suite is None or each.lock is None or each.report.verdict == "invalid":
            verdicts.append("invalid")
            texts.append(rendered(each.report))
            continue
        cases = (replace(case, stance=each.lock.cases[case.id].stance) for case in each.suite.cases)
        suite = replace(each.suite, cases=tuple(cases))
        agent, changes = _agent(arguments.agent, suite), [path for its in supposed for path in its[suite.folder]]
        history = list(witnesses(store, suite, each.lock, agent, changes))
        standings = {name: assess(claim, suite, history, date.today()) for name, claim in suite.claims.items()}
        verdicts += [_VERDICTS[standing.status] for standing in standings.values()]

        page = terminal.Page(*terminal.screen())
        page.add([Note(f"{verdict.identity(each.report)}, agent {agent.spec}", "strong")])
        if arguments.if_changed:
            page.add([Note(f"A forecast, as if this had changed: {', '.join(arguments.if_changed)}", "warning")])
        _describe(page, standings)
        if plan := cheapest(standings.values(), suite, agent, history, changes):
            page.add([Note(_price(plan))])
            command = shlex.join(_command(plan, suite, each.report.path, agent, store))
            page.line(f"{page.paint('then:' if changes else 'next:', 'strong')} {one_line(command, 100_000)}")
        texts.append(str(page))
    print("\n\n".join(texts))
    return EXIT_CODES[worst(verdicts)]


def _agent(flagged: str | None, suite: Suite) -> Source:
    spec = flagged or suite.config.agent
    if not spec or spec.startswith(("git:", "run:")):
        message = f"the claims of {suite.config.name} need an agent as it is today" + (f", not {spec}" if spec else "")
        raise UsageError(Problem(message, advice="Pass --agent=path.py:function, or set `agent:` in sealed.yaml."))
    return Source(spec, default=not flagged)


def _supposed(name: str, suites: list[Suite]) -> dict[Path, list[str]]:
    """What `--if-changed` means in each suite. A path starts at the suite's folder, or else at the current one."""
    found = {}
    for suite in suites:
        spellings = (normal_path(name), normal_path(os.path.relpath(name or ".", suite.folder)))
        files = (path for path, role in suite.roles.items() if role != "notes")
        found[suite.folder] = [path for path in (AGENT, *files) if any(covers(each, path) for each in spellings)]
    if not any(found.values()):
        advice = unknown_dependency(name, suites[0].files) or ""
        raise UsageError(Problem(f"--if-changed={name} names nothing that a premise can depend on", advice=advice))
    return found


def _describe(page: terminal.Page, standings: dict[str, ClaimStanding]) -> None:
    for name, standing in standings.items():
        claim, word = standing.claim, page.paint(standing.status.upper(), _VERDICTS[standing.status])
        page.gap()
        page.line(f"{word}  {one_line(name)}" + (f" (until {claim.until})" if claim.until else ""))
        page.add([Note(f"  {claim.says}")])
        if claim.any_of:
            page.add([Note("  It needs " + "; or ".join(", ".join(names) for names in claim.any_of) + ".", "quiet")])
        page.gap()
        for key, premise in claim.premises.items():
            found = standing.premises[key]
            rows = (("says", premise.says), (found.status, found.reason))[not premise.says :]
            aside = (premise.slice or "no slice") + (f", floor {premise.floor:g}" if premise.floor < 1 else "")
            page.add([Panel(key, aside, rows, (len(rows) - 1,) if found.status == "withdrawn" else ())])
    claims = _tally((each.status for each in standings.values()), get_args(ClaimStatus))
    premises = _tally(
        (p.status for each in standings.values() for p in each.premises.values()), get_args(PremiseStatus)
    )
    page.add([Note(f"Claims: {claims}."), Note(f"Premises: {premises}.")])


def _tally(statuses: Iterable[str], order: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[status]:,} {status}" for status in order)


def _price(plan: Plan) -> str:
    text = f"The cheapest run that can close what is open: {count(len(plan.cases), 'case')}"
    if not plan.calls:
        return f"{text}, graded anew with no agent call."
    parts = [text, count(plan.calls, "agent call")]
    parts += [f"about {plan.seconds:,.1f} s of agent time"] if plan.seconds and plan.seconds >= 0.05 else []
    parts += [f"a cost of about {plan.cost:,.4g}"] if plan.cost is not None else ["no cost on record"]
    return ", ".join(parts) + "."


def _command(plan: Plan, suite: Suite, path: str, agent: Source, store: Store) -> Iterator[str]:
    yield from ("pytest", "--sealed")
    nodes = [f"{path}/{MARKER}::{item_name(case)}" for case in plan.cases]
    if len(nodes) == len(suite.cases):
        yield path
        if suite.config.gate.trials == "auto":
            yield f"--sealed-budget={plan.calls}"  # Left to itself, the gate would go on to more rounds.
    elif len(nodes) <= _MOST_IN_A_COMMAND:
        yield from nodes
    else:
        listing = store.prepare() / f"cases-{fingerprint(nodes)}.txt"
        write_atomically(listing, "".join(f"{node}\n" for node in nodes).encode())
        yield f"@{os.path.relpath(listing)}"
    if not agent.default:
        yield f"--sealed-agent={agent.spec}"
    if plan.resume:
        yield f"--sealed-resume={plan.resume}"
