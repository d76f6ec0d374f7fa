"""A verifier and a file of cases, laid out as a suite for one audit."""

import json
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import Problem, UsageError, did_you_mean
from ..core.files import MARKER
from ..grading.builtins import BUILTIN_VERIFIERS
from .authoring.columns import propose

_STAND_IN = """\
_code = compile({source!r}, __file__, "exec", optimize=0)
__file__ = {path!r}
exec(_code)
"""
"""Runs the verifier under its real path, so that it finds the files beside it. Errors keep their line numbers."""


def lay_out(folder: Path, cases: Path, verifier: str, inputs: Sequence[str], expected: str | None) -> list[Path]:
    """Write the suite into the empty `folder`, and return the folders from which its verifier may import.

    `verifier` is a Python file or the name of a built-in one. Raises `UsageError` or `Invalid` if one is unusable.
    """
    data = _read(cases, "Give a file of cases, such as cases.jsonl or cases.csv.")
    (folder / cases.name).write_bytes(data)
    proposal = propose(cases, data, inputs, expected)
    entry = {
        "path": cases.name,
        "rows": proposal.rows,
        "fields": proposal.fields,
        "json_columns": proposal.json_columns,
    }
    file = Path(verifier)
    settings = {"verifier": file.name, "cases": [{key: value for key, value in entry.items() if value}]}
    (folder / MARKER).write_text(json.dumps(settings))
    if verifier in BUILTIN_VERIFIERS:
        return []
    advice = (
        f"Give a Python file with a function `check_answer(case, answer)`, or one of {', '.join(BUILTIN_VERIFIERS)}."
    )
    if file.suffix != ".py":
        message = f"--verifier {verifier} is neither a Python file nor built in"
        raise UsageError(Problem(message, advice=did_you_mean(verifier, BUILTIN_VERIFIERS) or advice))
    (folder / file.name).write_text(_STAND_IN.format(source=_read(file, advice), path=str(file.resolve())), "utf-8")
    return [file.resolve().parent, Path.cwd()]


def _read(file: Path, advice: str) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(Problem(f"cannot be read: {error.strerror}", str(file), advice=advice)) from None
