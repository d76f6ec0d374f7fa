"""What differs between two locks, and which bump that takes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import get_args

from ..core.text import count, some
from ..core.values import Frozen
from .types import Bump, Lock, SealedProbes

BUMPS: tuple[Bump, ...] = get_args(Bump)
"""The largest first, as in a version."""
_MOST_NAMED = 20

_CASE_FIELDS: tuple[tuple[Bump, str, tuple[str, ...]], ...] = (
    ("major", "changed what the agent is given in", ("faced",)),
    ("minor", "changed `expected` or the reference of", ("graded",)),
    ("minor", "changed the assertions of", ("assertions",)),
    ("minor", "changed the near misses of", ("rejects", "accepts")),
    ("patch", "changed the risk of", ("risk",)),
    ("patch", "changed the tags of", ("tags",)),
    ("patch", "changed the lineage of", ("lineage",)),
    ("patch", "changed the stance of", ("stance",)),
)


class Difference(Frozen):
    """One change, in words for the history, and the bump that it takes."""

    bump: Bump
    text: str


def changes(old: Lock, new: Lock) -> list[Difference]:
    """Every difference, the costliest first. It is empty only if `new` would add nothing to `old`."""
    found = [*differences(old, new), *_results(old, new)]
    for how, paths in changed_files(old.files, new.files):
        found += _about("patch", how, paths, "file")
    return sorted(found, key=lambda each: BUMPS.index(each.bump))


def bump_of(found: Iterable[Difference]) -> Bump:
    """The largest bump among these, and at least a patch."""
    return min((each.bump for each in found), key=BUMPS.index, default="patch")


def version_numbers(version: str) -> tuple[int, ...]:
    """A version in a form that sorts."""
    return tuple(map(int, version.split(".")))


def next_version(version: str, bump: Bump) -> str:
    """The version after this bump: 1.2.3 after a minor one is 1.3.0."""
    major, minor, patch = version_numbers(version)
    bumped = {"major": (major + 1, 0, 0), "minor": (major, minor + 1, 0), "patch": (major, minor, patch + 1)}
    return ".".join(map(str, bumped[bump]))


def changed_files(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """The paths that were changed, added and removed."""
    yield "changed", [path for path, digest in new.items() if old.get(path, digest) != digest]
    yield "added", [path for path in new if path not in old]
    yield "removed", [path for path in old if path not in new]


def differences(old: Lock, new: Lock) -> Iterator[Difference]:
    """The differences in cases, grading and settings, which can be told without running any of the suite's code."""
    yield from _about("major", "added", [name for name in new.cases if name not in old.cases])
    yield from _about("major", "removed", [name for name in old.cases if name not in new.cases])
    edited = [(name, old.cases[name], now) for name, now in new.cases.items() if old.cases.get(name, now) != now]
    for bump, what, fields in _CASE_FIELDS:
        read = attrgetter(*fields)
        yield from _about(bump, what, [name for name, was, now in edited if read(was) != read(now)])
    if old.timeout != new.timeout:
        yield Difference("major", f"changed the timeout from {old.timeout:g} to {new.timeout:g} seconds")
    if old.max_turns and new.max_turns and old.max_turns != new.max_turns:
        yield Difference("major", f"changed max_turns from {old.max_turns} to {new.max_turns}")
    if (old.verifier, old.grading) != (new.verifier, new.grading):
        yield Difference("minor", "changed how trials are graded")
    for section in ("gate", "calibration", "audit"):
        was, now = getattr(old, section), getattr(new, section)
        for key in was.__struct_fields__:
            if getattr(was, key) != getattr(now, key):
                yield Difference("patch", f"changed {section}.{key}")
    claims = [name for name in old.claims | new.claims if old.claims.get(name) != new.claims.get(name)]
    yield from _about("patch", "changed", claims, "claim")


def named(what: str, names: Sequence[str], noun: str = "case") -> Iterator[str]:
    """One sentence that says `what` happened to these, or none if there are none."""
    if names:
        yield f"{what} {count(len(names), noun)}: {some(names, _MOST_NAMED)}"


def _about(bump: Bump, what: str, names: Sequence[str], noun: str = "case") -> list[Difference]:
    return [Difference(bump, sentence) for sentence in named(what, names, noun)]


def _results(old: Lock, new: Lock) -> Iterator[Difference]:
    """What calibration and the audit found, which a newer release can change although no file did."""
    if (old.checks, old.judges) != (new.checks, new.judges):
        yield Difference("minor", "changed the set of checks")
    if old.not_required != new.not_required:
        yield Difference("patch" if old.not_required is None else "minor", "changed which tests are required")
    if old.files == new.files and old.forbidden_tools != new.forbidden_tools:
        yield Difference("patch", "noted which forbidden tools the world has")
    if old.scores != new.scores:
        yield Difference("minor", "changed the set of scores, or a range")
    if (old.generators, old.degenerates) != (new.generators, new.degenerates):
        yield Difference("patch", "changed which probes and degenerate agents run")
    if old.files == new.files and old.graded_by != new.graded_by:
        yield Difference("patch", "upgraded the built-in verifiers or their libraries")
    if old.files == new.files and old.probes and new.probes and _found(old.probes) != _found(new.probes):
        yield Difference("patch", "changed what the probes find")
    names = [name for name, now in new.cases.items() if old.cases.get(name, now).passes != now.passes]
    yield from _about("patch", "changed which degenerate agents pass", names)
    names = [name for name, now in new.cases.items() if old.cases.get(name, now).scores != now.scores]
    yield from _about("patch", "changed what degenerate agents score on", names)


def _found(probes: SealedProbes) -> tuple[set[str], set[str], bool]:
    return {each.key for each in probes.survivors}, set(probes.rejected), bool(probes.broken)
