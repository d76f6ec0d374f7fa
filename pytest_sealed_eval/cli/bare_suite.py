"""A verifier and a file of cases, laid out as a suite for one audit."""

import json
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import Problem, UsageError, did_you_mean
from ..core.files import MARKER
from ..grading.builtins import BUILTIN_VERIFIERS
from ..suite.formats.rows import Rows
from .authoring.columns import column_for, columns_of, propose

_STAND_IN = """\
import sys
sys.path[:0] = {importable!r}
_code = compile({source!r}, __file__, "exec", optimize=0)
__file__ = {path!r}
exec(_code)
"""
"""Runs the verifier under its real path, so that it finds the files beside it. Errors keep their line numbers."""


def lay_out(folder: Path, cases: Path, verifier: str, inputs: Sequence[str], expected: str | None) -> str:
    """Write the suite into the empty `folder`, and return a sentence on which columns it reads.

    `verifier` is a Python file or the name of a built-in one. Raises `UsageError` or `Invalid` if one is unusable.
    """
    data = _read(cases, "Give a file of cases, such as cases.jsonl or cases.csv.")
    (folder / cases.name).write_bytes(data)
    proposal = propose(cases, data, inputs, expected)
    fields = dict(proposal.fields)
    columns = columns_of(Rows(str(cases), data, proposal.rows, [str(fields["expected"])]).values)
    if (reference := column_for(["reference"], columns)) and reference != fields["expected"]:
        fields["reference"] = reference
    entry = {"path": cases.name, "rows": proposal.rows, "fields": fields, "json_columns": proposal.json_columns}
    settings = {"verifier": Path(verifier).name, "cases": [{key: value for key, value in entry.items() if value}]}
    (folder / MARKER).write_text(json.dumps(settings))
    if verifier not in BUILTIN_VERIFIERS:
        _add_verifier(folder, Path(verifier))
    read = (f"{key} from {each if isinstance(each, str) else ' and '.join(each)}" for key, each in fields.items())
    return f"Columns: {', '.join(read)}."


def _add_verifier(folder: Path, file: Path) -> None:
    built_in = ", ".join(BUILTIN_VERIFIERS)
    advice = f"Give a Python file with a function `check_answer(case, answer)`, or one of {built_in}."
    if file.suffix != ".py":
        message = f"--verifier {file} is neither a Python file nor built in"
        raise UsageError(Problem(message, advice=did_you_mean(str(file), BUILTIN_VERIFIERS) or advice))
    path = file.resolve()
    code = _STAND_IN.format(source=_read(file, advice), path=str(path), importable=[str(path.parent), str(Path.cwd())])
    (folder / file.name).write_text(code, "utf-8")


def _read(file: Path, advice: str) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(Problem(f"cannot be read: {error.strerror}", str(file), advice=advice)) from None
