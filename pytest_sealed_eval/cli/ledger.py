"""Verify the ledger, record predictions and their outcomes, and report how they have held."""

import argparse
import json
import math
from collections.abc import Sequence

import msgspec

from ..analysis.ledger import Ledger
from ..analysis.track_record import SPOT_CHECKED, UNATTENDED, TrackRecord
from ..model.errors import UsageError
from ..model.text import count, one_line, percent, printable

_MOST_OVERDUE = 20


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    verify, predict, settle, report = (
        actions.add_parser(action.__name__[1:], help=action.__doc__, description=action.__doc__) for action in _ACTIONS
    )
    for each, action in zip((verify, predict, settle, report), _ACTIONS, strict=True):
        each.set_defaults(act=action)
        each.add_argument("--ledger", metavar="FILE", help="default: the one that pytest uses here")

    verify.add_argument("--kept", metavar="HASH", help="a last hash from an earlier time, which must still be there")

    predict.add_argument("claim", nargs="?", help="a statement that will turn out true or false")
    predict.add_argument("--due", metavar="DATE", help="when that will be known: YYYY-MM-DD, or days as in 14d")
    predict.add_argument("--confidence", metavar="P", help="the probability that it holds, from 0 to 1")
    predict.add_argument("--step", help="the step of the workflow that it is about")
    predict.add_argument("--tag", action="append", dest="tags", metavar="TAG", help="may be repeated")
    predict.add_argument("--id", help="default: a new one")
    predict.add_argument("--made", metavar="DATE", help="default: today")

    settle.add_argument("id", nargs="?", help="the prediction's id")
    settle.add_argument("outcome", nargs="?", help="held, missed or void")
    settle.add_argument("--observed", metavar="DATE", help="default: today")
    settle.add_argument("--note", help="what happened")

    for each in (predict, settle):
        each.add_argument("--correction", metavar="WHY", help="replace the earlier entry with this id")
        each.add_argument("--from", dest="file", metavar="FILE", help="read many from a CSV file")

    report.add_argument("--by", choices=("step", "tag"), default="step", help="default: step")
    for flag, least in (("--unattended", UNATTENDED), ("--spot-checked", SPOT_CHECKED)):
        report.add_argument(flag, type=float, default=least, metavar="P", help=f"least lower bound (default: {least})")
    report.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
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
    return "\n".join([_table(arguments.by, records), *_notes(records)])


def _table(by: str, records: Sequence[TrackRecord]) -> str:
    from ..reports.blocks import Table
    from ..reports.terminal import tabulated

    rows = tuple(
        (
            each.name or f"(no {by})",
            *(f"{number:,}" for number in (each.predictions, each.held, each.missed, each.void, len(each.overdue))),
            "-" if each.hit_rate is None else percent(each.hit_rate),
            f"{math.floor(each.lower * 1000) / 1000:.1%}",
            "-" if each.brier is None else f"{each.brier:.3f}",
            each.band,
        )
        for each in records
    )
    header = (by, "made", "held", "missed", "void", "overdue", "hit rate", "at least", "Brier", "autonomy")
    return tabulated(Table(header, rows, "lrrrrrrrrl"), "plain")


def _notes(records: Sequence[TrackRecord]) -> list[str]:
    lines = [
        f"{one_line(each.name) or '(none)'}: {number:,} of {count(each.predictions, 'prediction')} {what}"
        for each in records
        for number, what in ((each.backdated, "entered after the outcome"), (each.corrected, "corrected"))
        if number
    ]
    overdue = sorted({each for record in records for each in record.overdue}, key=lambda each: (each.due, each.id))
    if overdue:
        lines.append(f"{len(overdue):,} overdue, counted as missed in `at least` until settled:")
        lines += (f"  {each.due}  {one_line(each.id)}  {one_line(each.claim, 70)}" for each in overdue[:_MOST_OVERDUE])
        lines += [f"  and {len(overdue) - _MOST_OVERDUE:,} more (see --json)"] * (len(overdue) > _MOST_OVERDUE)
        lines.append("next: sealed ledger settle ID held|missed|void")
    return ["", *lines] if lines else []


_ACTIONS = (_verify, _predict, _settle, _report)
