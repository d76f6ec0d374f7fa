"""Scripted attempts, as people write them."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec

from ...core.case import Attempt, Call
from ...core.entries import parse_entry, stays_inside
from ...core.errors import shown
from ...core.states.changes import Change
from ...core.text import one_line
from ...core.values import Json, as_text
from ..formats.json import parse_cell

WORLD_KEYS = ("files", "patch", "run", "tamper")
"""The keys of an attempt that need a world."""
KEYS = ("answer", "steps", *WORLD_KEYS)
STRUCTURED = ("steps", "files", "tamper")
"""The keys whose values are lists or mappings."""

_OUTCOME = {"result", "error", "changes", "read_only"}
"""What a stored step holds besides its call. Any other key might be the arguments under another name."""
_PATCHED = re.compile(r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+)|^(?:rename|copy) (?:from|to) (.+)", re.MULTILINE)


def parse_attempt(row: Mapping[str, Json], *, with_outcomes: bool = False) -> Attempt:
    """The attempt in a row, whose other keys are ignored. Raises `ValueError`.

    `steps`, `files` and `tamper` may be JSON text, as in a table's cell. `with_outcomes` keeps the `result` or
    `error` that a step is written with.
    """
    steps, files, tamper = (structure(key, row.get(key)) for key in STRUCTURED)
    patch = row.get("patch") or ""
    if not isinstance(steps or [], list):
        raise ValueError(f"`steps` must be a list of tool calls, not {shown(steps)}")
    if not isinstance(patch, str):
        raise ValueError(f"`patch` must be the text of a unified diff, not {shown(patch)}")
    files, run = _files(files or {}), row.get("run") or ""
    if not isinstance(run, str) or "\n" in run or (run and reaches_outside(run)):
        raise ValueError(f"`run` must be the path of a script in the suite, such as solve.sh, not {shown(run)}")
    try:
        tamper = msgspec.convert(tamper, tuple[Change, ...]) if tamper else ()
    except msgspec.ValidationError as error:
        raise ValueError(f"`tamper` must be a list of {{op, path, value}}: {error}") from None
    for path in (*files, *_patched_paths(patch)):
        if reaches_outside(path):
            raise ValueError(f"the path {one_line(path)!r} reaches outside the workspace")
    calls = tuple(map(_call_with_outcome if with_outcomes else _call, steps or ()))
    return Attempt(row.get("answer", ""), calls, files, patch, tamper, run)


def written_attempt(value: Json) -> dict[str, Json] | None:
    """The mapping that `value` is or spells as JSON, if it has one of an attempt's keys."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError):
            value = parse_cell(value)
    return value if isinstance(value, dict) and value.keys() & KEYS else None


def written_step(call: Call) -> dict[str, Json]:
    """A step in the shortest form that `parse_attempt` reads back."""
    if call.result is None and call.error is None:
        return {call.tool: call.args}
    return {"tool": call.tool, "args": call.args} | ({"error": call.error} if call.error else {"result": call.result})


def structure(key: str, value: Json) -> Json:
    """`value` or, if it is text, the JSON in it. Raises `ValueError`."""
    if not isinstance(value, str):
        return value
    try:
        return parse_cell(value) if value.strip() else None
    except ValueError as error:
        raise ValueError(f"`{key}` is text, so it must hold JSON, and {error}") from None


def reaches_outside(path: str) -> bool:
    """Whether a path leaves the folder that it starts in, on any operating system."""
    normal = posixpath.normpath(path.replace("\\", "/"))
    return normal.partition("/")[0] in ("", "..") or bool(re.match("[A-Za-z]:", path))


def _files(files: Json) -> dict[str, Json]:
    expected = "`files` must map each path to its text, or to null to delete it"
    if not isinstance(files, dict) or not all(isinstance(each, str | dict | None) for each in files.values()):
        raise ValueError(expected)
    for name, content in files.items():
        link = parse_entry(name, content).link if isinstance(content, dict) else None
        if link is not None and not stays_inside(name, link):
            raise ValueError(f"the link {one_line(name)!r} leads out of the workspace: give it a relative target")
    return files


def _patched_paths(patch: str) -> Iterator[str]:
    for paths in _PATCHED.findall(patch):
        for path in paths:
            if path not in ("", "/dev/null"):
                yield re.sub("^[ab]/", "", path.strip('"'))


def _call_with_outcome(step: Json) -> Call:
    call = _call(step)
    if not isinstance(step, dict) or step.get("tool") != call.tool:
        return call
    error = step.get("error")
    return Call(call.tool, call.args, step.get("result"), as_text(error) if error else None)


def _call(step: Json) -> Call:
    match step:
        case str(tool) if tool:
            return Call(tool)
        case {"tool": str(tool), "args": dict() | None as args}:
            return Call(tool, args or {})
        case {"tool": str(tool), **rest} if rest.keys() <= _OUTCOME:
            return Call(tool)
        case dict() if len(step) == 1:
            ((tool, args),) = step.items()
            if args is None or isinstance(args, dict):
                return Call(tool, args or {})
            raise ValueError(f"the arguments of {shown(tool)} must be a mapping by name, not {shown(args)}")
    found = f"a mapping with the keys {one_line(', '.join(step))}" if step and isinstance(step, dict) else shown(step)
    raise ValueError(
        f"a step must be one tool call, as in {{tool_name: {{argument: value}}}} or {{tool, args}}, not {found}"
    )
