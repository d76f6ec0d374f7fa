"""The verdicts of a session, on the terminal and in the files that were asked for."""

import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pytest

from ..core.errors import SealedError, describe
from ..core.files import is_in_a_suite, relative
from ..core.text import printable
from ..reports import terminal
from ..reports.formats import FORMATS
from ..runs.report import Report
from ..runs.store import Store
from .outcomes import GateOutcome


def print_summary(reporter: pytest.TerminalReporter, outcomes: Mapping[str, GateOutcome]) -> None:
    """Print the report of each suite, then each distinct mistake in the command."""
    writer = reporter.config.get_terminal_writer()
    reporter.write_sep("=", "sealed")
    verbose = reporter.config.get_verbosity() > 0
    reports = _reports(reporter.config, outcomes)
    blocks = [terminal.render_all(reports, width=writer.fullwidth, color=writer.hasmarkup, verbose=verbose)]
    misuses = dict.fromkeys(outcome.misuse for outcome in outcomes.values() if outcome.misuse)
    blocks += [f"ERROR: {printable(misuse)}" for misuse in misuses]
    reporter.write_line("\n\n".join(filter(None, blocks)))


def clear_files(config: pytest.Config) -> None:
    """Empty the report files, so that a run which is killed does not leave an earlier release in them."""
    for kind, path in _files(config):
        if is_in_a_suite(path):
            raise pytest.UsageError(f"--sealed-{kind} names a file inside a suite, which would break its seal")
        with suppress(OSError):
            os.truncate(path, 0)


def write_files(config: pytest.Config, outcomes: Mapping[str, GateOutcome]) -> bool:
    """Write the report files and call the reporters' hook. Returns whether every file could be written."""
    reports, store = _reports(config, outcomes), Store(config.rootpath)
    written = True
    for kind, path in _files(config):
        try:
            runs = (store.find(report.run) for report in reports if report.run)
            FORMATS[kind].write(path, reports, runs)
        except SealedError as error:
            print(f"\nERROR: --sealed-{kind}: {printable(str(error))}", file=sys.stderr)
            written = False
    with suppress(SealedError):
        for run in (store.find(report.run) for report in reports if report.run):
            run.note_outputs(_outputs(config), store.root)
    try:
        config.hook.pytest_sealed_report(config=config, reports=reports)
    except Exception as error:
        print(f"\nERROR: pytest_sealed_report raised {printable(describe(error))}", file=sys.stderr)
    return written


def _files(config: pytest.Config) -> list[tuple[str, Path]]:
    names = {kind: config.getoption(f"sealed_{kind}") for kind in FORMATS}
    return [(kind, config.invocation_params.dir / name) for kind, name in names.items() if name]


def _outputs(config: pytest.Config) -> list[Path]:
    junit = config.getoption("xmlpath", None)
    return [path for _, path in _files(config)] + ([config.invocation_params.dir / junit] if junit else [])


def _reports(config: pytest.Config, outcomes: Mapping[str, GateOutcome]) -> list[Report]:
    return [each.report or _unreached(config, nodeid) for nodeid, each in outcomes.items() if not each.misuse]


def _unreached(config: pytest.Config, nodeid: str) -> Report:
    folder = (config.rootpath / nodeid.rpartition("::")[0]).parent
    path = relative(folder)
    if config.getoption("collectonly"):
        reason, arguments = "Only collected, so nothing ran.", ["--sealed", path]
    else:
        reason, arguments = "The gate did not run to its end.", list(config.invocation_params.args)
    return Report(folder.name, path, "undecided", reasons=(reason,), next=shlex.join(["pytest", *arguments]))
