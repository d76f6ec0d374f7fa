"""Probes that the verifier got wrong, grouped so that each hole is told once."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec

from ...core.case import Attempt, Case
from ...core.errors import Finding
from ...core.text import count, one_line, printable, some
from ...core.values import Json, encode
from ...suite.types import Suite
from ..types import Survivor
from . import states
from .mutations import shown
from .probe import Probe, key_of
from .steps import CHANGE_ARGUMENT

ANY_CHANGE = "any-change"
SIBLINGS = 3


class _Group(msgspec.Struct):
    """Probes of one kind on one field. `touched` are the fields of the state in which they differ from references."""

    kind: str
    field: str
    case: str
    example: Probe
    size: tuple[bool, int]
    cases: dict[str, None] = {}
    touched: set[str] = set()
    written: bool = False


_Holes = dict[tuple[str, str], list[_Group]]


class Survivors:
    """A running tally that keeps one example of each group."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._survived: dict[tuple[str, str], _Group] = {}
        self._rejected: dict[tuple[str, str], _Group] = {}
        self._caught: set[tuple[str, str]] = set()
        self._right: dict[str, list[Attempt]] = defaultdict(list)
        self._answered = set(suite.config.calibration.accept)
        for near_miss in suite.near_misses:
            if near_miss.verdict == "pass":
                self._right[near_miss.case].append(near_miss.attempt)
                self._answered.add(near_miss.name)

    def add(self, case: Case, probe: Probe, passed: bool, touched: Iterable[str] = ()) -> None:
        key = probe.kind, probe.field
        if passed == probe.harmless:
            self._caught.add(key)
            return
        # One that an agent's tools can reach makes the better example.
        size = bool(probe.attempt.tamper), len(encode(probe.attempt))
        groups = self._rejected if probe.harmless else self._survived
        group = groups.setdefault(key, _Group(*key, case.id, probe, size))
        if size < group.size:
            group.case, group.example, group.size = case.id, probe, size
        group.cases[case.id] = None
        group.touched.update(touched)
        group.written |= probe.attempt in self._right.get(case.id, ())

    def survivors(self) -> tuple[Survivor, ...]:
        """Those that the suite has not answered: first those that tools can reach, and the most widespread."""
        found = {}
        for (kind, place), groups in self._holes().items():
            unanswered = [group for group in groups if not self._is_answered(group)]
            if unanswered and not any(group.written for group in groups):
                best = min(unanswered, key=lambda group: group.size)
                cases = len({case for group in unanswered for case in group.cases})
                key = key_of(kind, place)
                survivor = Survivor(kind, place, cases, key, _example(best), self._near_miss(best, key))
                found[bool(best.example.attempt.tamper), -cases, key] = survivor
        return tuple(found[rank] for rank in sorted(found))

    def findings(self) -> Iterator[Finding]:
        for group in self._rejected.values():
            if not self._is_answered(group):
                key = key_of(group.kind, group.field)
                yield Finding(
                    "brittle-verifier",
                    f"The verifier rejects a harmless variation ({one_line(key)}) on "
                    f"{count(len(group.cases), 'case')}, for example {_example(group)}.",
                    f"Make the check accept it, or say why not: `calibration: {{accept: {{{shown(key)}: WHY}}}}`.",
                    tuple(group.cases),
                )

    def stale(self) -> Iterator[Finding]:
        """The accepted keys that answer nothing. It only has a meaning once every case has been probed."""
        groups = [*self._survived.values(), *self._rejected.values()]
        keys = [key for key in self._suite.config.calibration.accept if not any(_covers(key, g) for g in groups)]
        if keys:
            message = f"`calibration.accept` names {some(keys)}, which no probe gets past."
            yield Finding("stale-acceptance", message, "Remove it, or it will hide that hole if it ever opens.")

    def _is_answered(self, group: _Group) -> bool:
        return any(_covers(key, group) for key in self._answered)

    def _holes(self) -> _Holes:
        """The groups, merged where they show the same thing.

        All that changes only a part of the state that the verifier ignores is one hole. So are the probes of one kind
        in a part where that kind is never caught. A changed effect that a changed argument also shows is left out.
        """
        groups = list(self._survived.values())
        tampered = [group for group in groups if group.kind in states.KINDS]
        caught = [(kind, place) for kind, place in self._caught if kind in states.KINDS]
        ignored = _blind_spots([group.field for group in tampered], [place for _, place in caught])
        by_kind = {
            kind: _blind_spots(
                [group.field for group in tampered if group.kind == kind], [place for of, place in caught if of == kind]
            )
            for kind in states.KINDS
        }
        arguments = {min(each.touched) for each in groups if each.kind == CHANGE_ARGUMENT and len(each.touched) == 1}
        holes = defaultdict(list)
        for group in groups:
            spots = {_spot(place, ignored) for place in _places(group)}
            if len(spots) == 1 and all(spots):
                holes[ANY_CHANGE, spots.pop()].append(group)
            elif not (group.kind == states.CHANGE_EFFECT and group.field in arguments):
                holes[group.kind, _spot(group.field, by_kind.get(group.kind, ())) or group.field].append(group)
        return _with_siblings_merged(holes)

    def _near_miss(self, group: _Group, name: str) -> str:
        attempt = group.example.attempt
        row: dict[str, Json] = {"case": group.case, "name": name, **msgspec.to_builtins(attempt)}
        if attempt.steps:
            row["steps"] = [{call.tool: call.args} for call in attempt.steps]
        if not self._suite.config.grades_answer:
            row.pop("answer", None)
        if len(row) == 2:
            row["answer"] = ""
        # JSON is YAML that every reader takes the same way.
        return printable("- " + "\n  ".join(f"{key}: {json.dumps(row[key], ensure_ascii=False)}" for key in row))


def _with_siblings_merged(holes: _Holes) -> _Holes:
    """Several fields of one record that let the same kind of probe through become `record.{one,two,three}`."""
    families = defaultdict(list)
    for kind, place in holes:
        parent, dot, name = place.rpartition(".")
        families[kind, parent + dot].append(name)
    merged = {}
    for (kind, parent), names in families.items():
        if parent and len(names) >= SIBLINGS:
            place = f"{parent}{{{','.join(sorted(names))}}}"
            merged[kind, place] = [group for name in names for group in holes[kind, parent + name]]
        else:
            merged |= {(kind, parent + name): holes[kind, parent + name] for name in names}
    return merged


def _blind_spots(survived: Sequence[str], caught: Sequence[str]) -> list[str]:
    """The widest parts of the state in which several groups of probes survived and none was caught."""
    parts = sorted({part for place in survived for part in _parts(place)}, key=len)
    watched = {part for place in caught for part in _parts(place)}
    return [part for part in parts if part not in watched and sum(_within(each, part) for each in survived) > 1]


def _parts(place: str) -> Iterator[str]:
    keys = place.split(".")
    return (".".join(keys[:depth]) for depth in range(1, len(keys) + 1))


def _spot(place: str, spots: Iterable[str]) -> str:
    return next((spot for spot in spots if _within(place, spot)), "")


def _within(place: str, part: str) -> bool:
    return place == part or place.startswith(f"{part}.")


def _places(group: _Group) -> Collection[str]:
    return [group.field] if group.kind in states.KINDS else group.touched


def _covers(key: str, group: _Group) -> bool:
    """A key also covers the fields inside its own, and a bare kind covers every field."""
    kind, _, place = key.partition(":")
    parent, brace, names = place.partition("{")
    parts = [parent + name for name in names.removesuffix("}").split(",")] if brace else [place]
    if kind == ANY_CHANGE:
        places = _places(group)
        return bool(places) and all(_spot(each, parts) for each in places)
    return kind == group.kind and (not place or bool(_spot(group.field, parts)))


def _example(group: _Group) -> str:
    probe = group.example
    description = probe.description or (
        f"the answer is {shown(probe.attempt.answer)}" if not probe.attempt.files else probe.field
    )
    return one_line(f"{group.case}: {description}", 200)
