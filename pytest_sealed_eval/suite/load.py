"""From a snapshot to a `Suite`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from ..core.case import Case, NearMiss
from ..core.errors import Finding, Invalid, Problem, did_you_mean, shown
from ..core.files import MARKER
from ..core.text import some
from ..grading.builtins import verifier_traits
from ..worlds.world import WorldTraits
from .attempts import reaches_outside
from .cases import CASE_KEYS, NEAR_MISS_KEYS, listed_near_misses, name_cases, read_cases, read_near_misses
from .claims import read_claims
from .formats.limits import MAX_PROBLEMS, capped
from .imports import Imports
from .inputs import Inputs
from .roles import assign_roles
from .row_files import RowFile, Sheet
from .settings import Settings, normal_path
from .shapes import CASE_ROW, NEAR_MISS_ROW
from .snapshot import Snapshot
from .types import CLAIMS, Config, Suite
from .validation import Validator
from .world_traits import world_traits

T = TypeVar("T")


def load_suite(snapshot: Snapshot, *, sealed: bool) -> Suite:
    """Read a suite without running any of its code. Raises `Invalid` with every problem that it has.

    `sealed` says that the bytes match the lock. They were validated when they were sealed, so that is skipped.
    """
    try:
        settings = Settings(snapshot, validate=not sealed)
    except Invalid as error:
        raise capped(list(error.problems)) from None
    config, problems = settings.config, settings.problems
    case_files, near_miss_files = settings.entries("cases"), settings.entries("near_misses")
    data = [entry.path for entry in case_files + near_miss_files]
    if not sealed:
        problems += settings.unread(data)

    imports = Imports(snapshot)
    world_code = imports.closure([_file(config.world or "")])
    world = world_traits(config.world, imports, world_code)

    validator = None if sealed else Validator(CASE_ROW)
    cases, faults, findings = _read(
        snapshot, case_files, CASE_KEYS, validator, lambda s: read_cases(s, config, not sealed)
    )
    name_cases(cases)
    # An id cannot be called unknown while the row that may hold it is unreadable.
    all_read = not faults and "cases" not in settings.broken
    problems += faults
    if not sealed:
        problems += _case_problems(cases, config, world, snapshot.files)
    if all_read and not cases:
        advice = "Write them in cases.yaml, or list their files under `cases`."
        problems.append(settings.source.problem(("cases",), "the suite has no cases", advice))

    validator = None if sealed else Validator(NEAR_MISS_ROW)
    near_misses, faults, more_findings = _read(
        snapshot, near_miss_files, NEAR_MISS_KEYS, validator, lambda sheet: read_near_misses(sheet, config)
    )
    problems += faults
    if all_read and cases:
        problems += _link(near_misses, cases, settings)
        try:
            claims = read_claims(snapshot, cases, not sealed) if CLAIMS in snapshot.files else {}
        except Invalid as error:
            problems += error.problems

    imports.closure([config.verifier, *map(_file, config.audit.agents.values())])
    problems += imports.problems
    if config.verifier in world_code:
        file, line = world_code[config.verifier]
        message = "the world imports the verifier" if file else "the world and the verifier are in the same file"
        advice = "An agent's process receives the world and must never see the checks. Share code through a third file."
        problems.append(Problem(message, file or MARKER, line or settings.source.line(("verifier",)), advice))
    if "conftest.py" in snapshot.files:
        advice = "Move it to the folder above."
        problems.append(Problem("pytest would run this file before the seal is checked", "conftest.py", advice=advice))
    if problems:
        raise capped(problems)

    near_misses += listed_near_misses(cases, verifier_traits(config.verifier))
    roles, faced = assign_roles(snapshot.files, config, world, cases, data, imports.code, world_code)
    return Suite(
        folder=snapshot.folder,
        digest=snapshot.digest,
        files=snapshot.files,
        roles=roles,
        config=config,
        cases=tuple(cases),
        near_misses=tuple(near_misses),
        code=imports.code,
        world_code=tuple(sorted(world_code)),
        faced=faced,
        claims=claims,
        findings=tuple(dict.fromkeys(findings + more_findings)),
        world=world,
    )


def _file(spec: str) -> str:
    return spec.rpartition(":")[0]


def _read(
    snapshot: Snapshot,
    entries: Sequence[RowFile],
    keys: Collection[str],
    validator: Validator | None,
    read: Callable[[Sheet], Iterable[T]],
) -> tuple[list[T], list[Problem], list[Finding]]:
    items: list[T] = []
    problems: list[Problem] = []
    findings: list[Finding] = []
    for entry in entries:
        try:
            sheet = Sheet(snapshot, entry, keys, validator)
            items += read(sheet)
            problems += sheet.problems
            findings += sheet.unread()
        except Invalid as error:
            problems += error.problems
    return items, problems, findings


def _case_problems(
    cases: Sequence[Case], config: Config, world: WorldTraits, files: Collection[str]
) -> Iterator[Problem]:
    first: dict[str, Case] = {}
    folders = {name[:at] for name in files for at, sign in enumerate(name) if sign == "/"}
    for case in cases:
        if (other := first.setdefault(case.id, case)) is not case:
            message = f"the id {shown(case.id)} is already used at {other.file}:{other.line}"
            yield Problem(message, case.file, case.line, "Give each case an id of its own.")
        fixture, in_workspace = case.fixture, world.fixture.holds_files
        if isinstance(fixture, str):
            paths = [fixture] if in_workspace or (config.world and fixture.startswith(("../", "..\\"))) else []
        else:
            paths = list(fixture) if in_workspace and isinstance(fixture, dict) else []
        if outside := [path for path in paths if reaches_outside(path)]:
            advice = "Only what is inside the suite's folder is sealed. Move it there."
            yield Problem(f"`fixture` reaches outside its folder: {some(outside)}", case.file, case.line, advice)
        elif in_workspace and isinstance(fixture, str) and normal_path(fixture) not in folders:
            advice = did_you_mean(fixture, sorted(folders)[:200]) or "Name a folder that holds at least one file."
            yield Problem(f"`fixture` names no folder in the suite: {shown(fixture)}", case.file, case.line, advice)


def _link(near_misses: list[NearMiss], cases: Sequence[Case], settings: Settings) -> Iterator[Problem]:
    """Check the case ids in near misses and waivers. A near miss may give a unique input in place of an id."""
    ids = {case.id for case in cases}
    strays = [position for position, each in enumerate(near_misses) if each.case not in ids]
    inputs = Inputs(cases if strays else ())

    def advice(name: str, rank: int) -> str:
        # Searching a large suite for a similar id is slow, so only the first few get it.
        close = did_you_mean(name[:100], ids) if rank * len(ids) < MAX_PROBLEMS * 1000 else ""
        return close or f"The ids are: {some([case.id for case in cases[:6]], 6)}{', ...' if len(cases) > 6 else '.'}"

    unknown = 0
    for position in strays:
        each = near_misses[position]
        match inputs.ids(each.case):
            case [only]:
                near_misses[position] = replace(each, case=only)
            case []:
                yield Problem(
                    f"no case has the id {shown(each.case)}", each.file, each.line, advice(each.case, unknown)
                )
                unknown += 1
            case several:
                message = f"several cases have the input {shown(each.case)}"
                yield Problem(message, each.file, each.line, f"Give one of their ids: {some(several)}.")
    for rank, name in enumerate(name for name in settings.config.gate.waive if name not in ids):
        yield settings.source.problem(("gate", "waive", name), f"no case has the id {shown(name)}", advice(name, rank))
