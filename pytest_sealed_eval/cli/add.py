"""`sealed add`."""

import argparse
from pathlib import Path

from msgspec.structs import replace

from ..core.commands import seal_command
from ..core.errors import Problem, UsageError
from ..core.text import count, printable, some
from ..suite.load import load_suite
from ..suite.rows.row_files import ADDED
from ..suite.snapshot import take
from ..suite.types import Suite
from .authoring.additions import add
from .authoring.corrections import Correction, attempt_of, read_corrections, stored_trial
from .console import positive, suites_in


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed add`."""
    parser.add_argument("suite", type=Path, help="the suite to add to")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--from", dest="file", type=Path, metavar="FILE", help="rows of input, draft, sent and reason")
    source.add_argument("--case", metavar="ID", help="the case of a stored trial")
    trial = parser.add_argument_group("with --case")
    trial.add_argument("--run", help="a run's id or folder, also of another suite (default: this suite's last)")
    trial.add_argument("--trial", type=positive, metavar="N", help="its number, from 1 (default: the first to fail)")
    trial.add_argument("--verdict", choices=("fail", "pass"), help="what the trial deserves (default: fail)")
    trial.add_argument("--correction", metavar="TEXT", help="the right answer, or an attempt as JSON")
    trial.add_argument("--reason", metavar="TEXT", help="what was wrong with it")


def run(arguments: argparse.Namespace) -> int:
    """Append the corrections to the suite's files of added cases and near misses, and say what was added."""
    folder, *others = suites_in(arguments.suite)
    if others:
        raise UsageError(Problem(f"{arguments.suite} holds several suites", advice=f"Name one, such as {folder}."))
    suite = load_suite(take(folder), sealed=False)
    lines: list[str] = []
    if arguments.case is not None:
        corrections = [_from_trial(arguments, suite, lines)]
    elif given := [name for name in ("run", "trial", "verdict", "correction", "reason") if vars(arguments)[name]]:
        raise UsageError(Problem(f"--{given[0]} is for a stored trial", advice="Leave it out, or use --case=ID."))
    else:
        corrections = read_corrections(arguments.file, suite)
    rows = add(suite, corrections)
    if not rows:
        print("Nothing was added: the suite has all of this already.")
        return 0
    for key, each in rows.items():
        noun = "case" if key == "cases" else "near miss"
        ids = dict.fromkeys(row.get("id") or row["case"] for row in each)
        lines.append(f"Added {count(len(each), noun)} to {folder / ADDED[key]}: {some(list(ids))}")
    print(printable("\n".join([*lines, f"next: {seal_command(str(folder))}"])))
    return 0


def _from_trial(arguments: argparse.Namespace, suite: Suite, notes: list[str]) -> Correction:
    case, attempt, passed = stored_trial(suite, arguments.case, arguments.run, arguments.trial)
    is_right = arguments.verdict == "pass"
    if is_right and arguments.correction is not None:
        raise UsageError(Problem("a trial that deserves to pass needs no correction", advice="Give only one of them."))
    if passed is not None and passed != is_right:
        did = "passed" if passed else "failed"
        notes.append(f"The verifier {did} this trial. The suite will not seal until the verifier agrees with you.")
    try:
        sent = None if arguments.correction is None else attempt_of(arguments.correction, suite)
    except ValueError as error:
        raise UsageError(Problem(f"--correction: {error}", advice="Nothing was added.")) from None
    if sent and not suite.config.world:
        case = replace(case, expected=None)
    return Correction(case, None if is_right else attempt, attempt if is_right else sent, arguments.reason or "")
