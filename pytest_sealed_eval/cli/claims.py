"""`sealed claims`."""

import argparse
from pathlib import Path

from ..core.errors import Problem, UsageError
from ..evidence.claims.review import require_dependencies, review
from ..evidence.claims.status import VERDICTS
from ..gate.decision import EXIT_CODES, Verdict, worst
from ..pipeline import open_suite
from ..reports.claims import render
from ..runs.store import Store
from ..suite.types import CLAIMS
from .console import add_suite_argument, rendered, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed claims`."""
    add_suite_argument(parser)
    parser.add_argument("--agent", metavar="SPEC", help="the agent that the claims are about (default: the suite's)")
    parser.add_argument(
        "--if-changed",
        action="append",
        default=[],
        metavar="WHAT",
        help="forecast a change to `agent`, or to a file or folder of the suite; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    """Print the status of each claim. The exit code is that of the worst."""
    # A broken seal counts too, so that deleting claims.yaml does not make a withdrawn claim vanish.
    found = map(open_suite, suites_in(arguments.suite))
    loaded = [each for each in found if each.report.verdict or (each.suite and each.suite.claims)]
    if not loaded:
        advice = "Write one beside sealed.yaml, and seal the suite."
        raise UsageError(Problem(f"no suite in {arguments.suite} has a {CLAIMS}", advice=advice))
    suites = [each.suite for each in loaded if each.suite]
    if len(suites) == len(loaded):
        require_dependencies(arguments.if_changed, suites)
    store = Store.nearest(Path.cwd())
    verdicts: list[Verdict] = []
    texts = []
    for each in loaded:
        if each.suite is None or each.lock is None or each.report.verdict == "invalid":
            verdicts.append("invalid")
            texts.append(rendered(each.report))
        else:
            reviewed = review(each.suite, each.lock, store, arguments.agent, arguments.if_changed)
            verdicts += [VERDICTS[claim.status] for claim in reviewed.claims.values()]
            texts.append(render(each.report, reviewed, arguments.if_changed))
    print("\n\n".join(texts))
    return EXIT_CODES[worst(verdicts)]
