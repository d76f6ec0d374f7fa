"""From a snapshot to a `Suite`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from ..core.case import Case, NearMiss
from ..core.errors import Finding, Invalid, Problem, did_you_mean, shown
from ..core.files import MARKER
from ..core.text import some
from ..grading.builtins import BUILTIN_VERIFIERS, verifier_traits
from .claims import read_claims
from .conversations import read_plans
from .formats.limits import MAX_PROBLEMS, capped
from .python.imports import Imports
from .python.world_traits import world_traits
from .roles import assign_roles
from .rows.cases import CASE_KEYS, NEAR_MISS_KEYS, listed_near_misses, name_cases, read_cases, read_near_misses
from .rows.inputs import Inputs
from .rows.row_files import RowFile, Sheet
from .settings import Settings
from .shapes import CASE_ROW, NEAR_MISS_ROW
from .snapshot import Snapshot
from .types import CLAIMS, Suite
from .validation import Validator
from .workspaces import fixture_problems, read_patch_files, repository_findings, workspace_problems

T = TypeVar("T")


def load_suite(snapshot: Snapshot, *, sealed: bool) -> Suite:
    """Read a suite without running any of its code. Raises `Invalid` with every problem that it has.

    `sealed` says that the bytes match the lock. They were validated when they were sealed, so that is skipped.
    """
    validate = not sealed
    try:
        settings = Settings(snapshot, validate=validate)
    except Invalid as error:
        raise capped(list(error.problems)) from None
    config, problems = settings.config, settings.problems
    case_files, near_miss_files = settings.entries("cases"), settings.entries("near_misses")
    data = [entry.path for entry in case_files + near_miss_files]
    if validate:
        problems += settings.unread(data)

    imports = Imports(snapshot)
    world_code = imports.closure([_file(config.world or "")])
    imports.closure([config.verifier, *map(_file, config.audit.agents.values())])
    world = world_traits(config.world, imports, world_code)

    validator = Validator(CASE_ROW) if validate else None
    cases, case_faults, case_findings = _read_files(
        snapshot, case_files, CASE_KEYS, validator, lambda sheet: read_cases(sheet, config, validate)
    )
    name_cases(cases)
    # An id cannot be called unknown while the row that may hold it is unreadable.
    all_read = not case_faults and "cases" not in settings.broken
    problems += case_faults
    if validate:
        problems += _duplicate_ids(cases)
        problems += fixture_problems(snapshot, cases, world) if config.world else ()
    if validate and all_read and not config.verifier and settings.broken.isdisjoint(("verifier", "assert")):
        problems += _unchecked(cases, settings)
    if all_read and not cases:
        advice = "Write them in cases.yaml, or list their files under `cases`."
        problems.append(settings.source.problem(("cases",), "the suite has no cases", advice))

    validator = Validator(NEAR_MISS_ROW) if validate else None
    near_misses, near_miss_faults, near_miss_findings = _read_files(
        snapshot, near_miss_files, NEAR_MISS_KEYS, validator, lambda sheet: read_near_misses(sheet, config)
    )
    problems += near_miss_faults
    if all_read and cases:
        problems += _link_near_misses(near_misses, cases)
        problems += _waiver_problems(settings, cases)
        try:
            claims = read_claims(snapshot, cases, validate) if CLAIMS in snapshot.files else {}
        except Invalid as error:
            problems += error.problems

    plans, plan_problems = read_plans(snapshot, settings, cases)
    problems += plan_problems
    problems += imports.problems
    if validate:
        problems += workspace_problems(snapshot, settings, world, cases, near_misses)
        case_findings += repository_findings(snapshot, world)
    if config.world:
        patch_files, patch_problems = read_patch_files(snapshot, cases, near_misses)
        data, problems = data + patch_files, problems + patch_problems
    problems += _code_problems(snapshot, settings, world_code)
    if problems:
        raise capped(problems)

    near_misses += listed_near_misses(cases, verifier_traits(config.verifier))
    roles, faced = assign_roles(snapshot.files, config, world, cases, data, imports.code, world_code, plans)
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
        findings=tuple(dict.fromkeys(case_findings + near_miss_findings)),
        world=world,
        plans=plans,
    )


def _file(spec: str) -> str:
    return spec.rpartition(":")[0]


def _read_files(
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


def _code_problems(
    snapshot: Snapshot, settings: Settings, world_code: Mapping[str, tuple[str, int]]
) -> Iterator[Problem]:
    if settings.config.verifier in world_code:
        file, line = world_code[settings.config.verifier]
        message = "the world imports the verifier" if file else "the world and the verifier are in the same file"
        advice = "An agent's process receives the world and must never see the checks. Share code through a third file."
        yield Problem(message, file or MARKER, line or settings.source.line(("verifier",)), advice)
    if "conftest.py" in snapshot.files:
        advice = "Move it to the folder above."
        yield Problem("pytest would run this file before the seal is checked", "conftest.py", advice=advice)


def _duplicate_ids(cases: Sequence[Case]) -> Iterator[Problem]:
    first_by_id: dict[str, Case] = {}
    for case in cases:
        first = first_by_id.setdefault(case.id, case)
        if first is not case:
            message = f"the id {shown(case.id)} is already used at {first.file}:{first.line}"
            yield Problem(message, case.file, case.line, "Give each case an id of its own.")


def _unchecked(cases: Sequence[Case], settings: Settings) -> Iterator[Problem]:
    """In a suite with no verifier, a case without assertions would pass whatever the agent did."""
    unchecked = [case for case in cases if not case.assertions]
    if len(unchecked) == len(cases):
        advice = f"Add it: a Python file of check_* functions, or one of {', '.join(BUILTIN_VERIFIERS)}."
        yield settings.source.problem((), "`verifier` is missing", f"{advice} Or give each case an `assert`.")
        return
    for case in unchecked:
        advice = f"Give it an `assert`, or set `verifier` or `assert` in {MARKER}."
        yield Problem(f"nothing checks the case {shown(case.id)}", case.file, case.line, advice)


def _link_near_misses(near_misses: list[NearMiss], cases: Sequence[Case]) -> Iterator[Problem]:
    """Check each near miss's case id. A unique input may stand in for one, and is replaced by it in the list."""
    ids = {case.id for case in cases}
    unlinked = [position for position, each in enumerate(near_misses) if each.case not in ids]
    inputs = Inputs(cases if unlinked else ())
    unknown = 0
    for position in unlinked:
        near_miss = near_misses[position]
        name, file, line = near_miss.case, near_miss.file, near_miss.line
        match inputs.ids(name):
            case [only]:
                near_misses[position] = replace(near_miss, case=only)
            case []:
                yield Problem(f"no case has the id {shown(name)}", file, line, _id_advice(name, cases, unknown))
                unknown += 1
            case several:
                advice = f"Give one of their ids: {some(several)}."
                yield Problem(f"several cases have the input {shown(name)}", file, line, advice)


def _waiver_problems(settings: Settings, cases: Sequence[Case]) -> Iterator[Problem]:
    ids = {case.id for case in cases}
    unknown = [name for name in settings.config.gate.waive if name not in ids]
    for earlier, name in enumerate(unknown):
        message = f"no case has the id {shown(name)}"
        yield settings.source.problem(("gate", "waive", name), message, _id_advice(name, cases, earlier))


def _id_advice(name: str, cases: Sequence[Case], earlier: int) -> str:
    """What to write for an unknown id, after `earlier` others."""
    # Searching a large suite for a similar id is slow, so only the first few get it.
    may_search = earlier * len(cases) < MAX_PROBLEMS * 1000
    if may_search and (similar := did_you_mean(name[:100], {case.id for case in cases})):
        return similar
    ending = ", ..." if len(cases) > 6 else "."
    return f"The ids are: {some([case.id for case in cases[:6]], 6)}{ending}"
