"""From one version of a suite to the next."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from ..core.case import Case
from ..core.errors import Invalid, Problem
from ..core.files import LOCK, write_atomically
from ..core.record import Check, score_ranges
from ..suite.types import Suite
from .changes import BUMPS, Difference, bump_of, changes, next_version, version_numbers
from .contents import contents
from .loosening import loosenings
from .types import Bump, DegenerateScores, Lock, SealedProbes, SealedVersion
from .upgrades import grader_versions

_RULE = b"* -text"


def protect_line_endings(folder: Path) -> None:
    """Before a first seal, tell git to check the suite out byte for byte. Rules that are there already still win."""
    path = folder / ".gitattributes"
    if (folder / LOCK).exists() or path.is_symlink():
        return
    try:
        rules = path.read_bytes() if path.exists() else b""
        if _RULE not in rules.splitlines():
            write_atomically(path, b"# The seal covers exact bytes, line endings included.\n%s\n%s" % (_RULE, rules))
    except OSError as error:
        raise Invalid(Problem(f"cannot be written: {error.strerror}", path.name)) from None


def next_lock(
    parents: Sequence[Lock],
    suite: Suite,
    *,
    cases: Iterable[Case],
    checks: Sequence[Check],
    generators: Iterable[str],
    passes: Mapping[str, frozenset[str]],
    reason: str,
    loosen: bool,
    today: date,
    sample: int | None = None,
    probes: SealedProbes | None = None,
    scores: DegenerateScores | None = None,
    not_required: dict[str, tuple[str, ...]] | None = None,
    forbidden_tools: dict[str, bool] | None = None,
) -> Lock:
    """The lock that follows `parents`, or the only parent itself if nothing changed.

    `cases` have their stances, `generators` are those that calibration ran, and `passes` has the cases that each
    degenerate agent passed. Raises `Invalid` if the suite is easier to pass than any parent, unless `loosen` is given.
    """
    new = replace(
        contents(suite, cases, passes, scores or {}),
        generators=tuple(sorted(generators)),
        checks={check.name: "advisory" if check.advisory else "required" for check in checks if not check.range},
        scores=score_ranges(checks),
        judges=tuple(sorted({model for check in checks for model in check.judges})),
        reads_reference=any("reference" in check.arguments and not check.advisory for check in checks),
        sample=sample,
        probes=probes,
        not_required=not_required,
        forbidden_tools=forbidden_tools or {},
        graded_by=grader_versions(suite),
    )
    if not parents:
        return replace(new, version="1.0.0", history=(SealedVersion("1.0.0", new.digest, today.isoformat(), reason),))
    found = list(dict.fromkeys(change for old in parents for change in changes(old, new)))
    if len(parents) == 1 and not found:
        return parents[0]
    loosened = tuple(dict.fromkeys(each for old in parents for each in loosenings(old, new)))
    if loosened and not loosen:
        *others, last = (f"this loosens the suite: {each}" for each in loosened)
        raise Invalid(*others, Problem(last, advice="If you mean it, seal with --loosen. The history will say so."))
    past = dict.fromkeys(each for old in parents for each in old.history)
    if len(parents) > 1:
        found.insert(0, _merge(parents))
    bump = bump_of(found)
    version = next_version(max((old.version for old in parents), key=version_numbers), bump)
    texts = tuple(each.text for each in found)
    entry = SealedVersion(version, new.digest, today.isoformat(), reason, bump, texts, loosened)
    return replace(new, version=version, history=(*past, entry))


def _merge(parents: Sequence[Lock]) -> Difference:
    # Git has already merged much of each branch into the other's side, so only their histories tell its size.
    entries = [entry for parent in parents for entry in parent.history]
    on_one_side = [entry for entry in entries if not all(entry in parent.history for parent in parents)]
    bumps = [entry.bump for entry in on_one_side if entry.bump]
    bump: Bump = min(bumps, key=BUMPS.index, default="patch")
    both = " and ".join(f"{parent.version} ({parent.digest[:8]})" for parent in parents)
    return Difference(bump, f"merged {both}")
