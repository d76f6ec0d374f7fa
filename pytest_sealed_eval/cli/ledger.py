"""`sealed ledger`."""

import argparse
import json
from collections.abc import Callable

import msgspec

from ..core.errors import UsageError
from ..core.text import count, printable
from ..evidence.predictions.ledger import Ledger
from ..evidence.predictions.track_record import SPOT_CHECKED, UNATTENDED


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sealed ledger`."""
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add_action(name: str, act: Callable[[Ledger, argparse.Namespace], str]) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=act.__doc__, description=act.__doc__)
        action.set_defaults(act=act)
        action.add_argument("--ledger", metavar="FILE", help="the ledger (default: the one that pytest uses here)")
        return action

    verify = add_action("verify", _verify)
    verify.add_argument("--kept", metavar="HASH", help="a last hash from an earlier time, which must still be there")

    predict = add_action("predict", _predict)
    predict.add_argument("claim", nargs="?", help="a statement that will turn out true or false")
    predict.add_argument("--due", metavar="DATE", help="when that will be known: YYYY-MM-DD, or days as in 14d")
    predict.add_argument("--confidence", metavar="P", help="the probability that it holds, from 0 to 1")
    predict.add_argument("--step", help="the step of the workflow that it is about")
    predict.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="a label; may be repeated")
    predict.add_argument("--id", help="its name (default: a new one)")
    predict.add_argument("--made", metavar="DATE", help="when it was made (default: today)")

    settle = add_action("settle", _settle)
    settle.add_argument("id", nargs="?", help="the prediction's id")
    settle.add_argument("outcome", nargs="?", help="held, missed or void")
    settle.add_argument("--observed", metavar="DATE", help="when that became known (default: today)")
    settle.add_argument("--note", help="what happened")

    for each in (predict, settle):
        each.add_argument("--correction", metavar="WHY", help="replace the earlier entry with this id")
        each.add_argument("--from", dest="file", metavar="FILE", help="read many from a CSV file")

    report = add_action("report", _report)
    report.add_argument(
        "--by", choices=("step", "tag"), default="step", help="how to group predictions (default: step)"
    )
    for flag, least in (("--unattended", UNATTENDED), ("--spot-checked", SPOT_CHECKED)):
        meaning = f"call a step {flag[2:]} if its hit rate is surely this high (default: {least})"
        report.add_argument(flag, type=float, default=least, metavar="P", help=meaning)
    report.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    """Carry out the chosen action, and print its result."""
    print(printable(arguments.act(Ledger(arguments.ledger), arguments)))
    return 0


def _verify(ledger: Ledger, arguments: argparse.Namespace) -> str:
    """find an edited, removed or reordered entry, and print the last hash"""
    number, last = ledger.verify(arguments.kept)
    return f"intact: {number:,} {'entry' if number == 1 else 'entries'} in {ledger.path}\nlast hash: {last}"


def _predict(ledger: Ledger, arguments: argparse.Namespace) -> str:
    """record a claim whose outcome is not known yet, and print its id"""
    given = _given(arguments, "claim", "due", "confidence", "step", "tags", "id", "made", "correction")
    if arguments.file:
        return f"recorded {count(ledger.predict_from(arguments.file), 'new prediction')}"
    return ledger.predict(**{"claim": "", "due": ""} | given)


def _settle(ledger: Ledger, arguments: argparse.Namespace) -> str:
    """record whether a prediction held"""
    given = _given(arguments, "id", "outcome", "observed", "note", "correction")
    if arguments.file:
        return f"recorded {count(ledger.settle_from(arguments.file), 'new outcome')}"
    ledger.settle(**{"id": "", "outcome": ""} | given)
    return f"settled {arguments.id}"


def _given(arguments: argparse.Namespace, *names: str) -> dict[str, str]:
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if given and arguments.file:
        raise UsageError(f"with --from, give {' and '.join(given)} as a column of the file")
    return given


def _report(ledger: Ledger, arguments: argparse.Namespace) -> str:
    """show hit rate, Brier score, overdue predictions and autonomy, by step or tag"""
    records = ledger.report(arguments.by, unattended=arguments.unattended, spot_checked=arguments.spot_checked)
    if arguments.json:
        return json.dumps({"format": 1, "by": arguments.by, "records": msgspec.to_builtins(records)}, indent=2)
    if not records:
        return f'no predictions in {ledger.path}\nnext: sealed ledger predict "CLAIM" --due=14d'
    from ..reports.track_records import render

    return render(arguments.by, records)
