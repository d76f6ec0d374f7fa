"""Reading `sealed.yaml`, and the checks of it that its shape cannot express."""

import posixpath
import unicodedata
from collections.abc import Collection, Iterator

import msgspec

from ..core.errors import Invalid, Problem, did_you_mean, shown
from ..core.files import MARKER
from ..core.values import Json, JsonPath, listed
from ..gate.policy import members
from ..grading.builtins import BUILTIN_VERIFIERS
from ..worlds.builtins import BUILTIN_WORLDS
from .formats.documents import parse_document
from .formats.rows import SUFFIXES, USUAL_SUFFIXES
from .rows.assertions import KEY as ASSERT
from .rows.assertions import assertion_faults, tidied
from .rows.attempts import reaches_outside
from .rows.row_files import ADDED, RowFile, matching
from .shapes import SETTINGS_FILE
from .snapshot import Snapshot
from .types import Config
from .validation import Fault, Validator

MOVE_INSIDE = "Only what is inside the suite's folder is sealed. Move it there."
_MOST_COMPARED = 2000
"""Searching more file names than this for a similar one would be slow."""
_COMMON_SLICES = ("all", "act", "hold", "risk:low", "risk:medium", "risk:high")


def normal_path(path: str) -> str:
    """A path as a snapshot spells it."""
    return unicodedata.normalize("NFC", posixpath.normpath(path.replace("\\", "/")))


class Settings:
    """What `sealed.yaml` says. A key at fault is reported and then left out, so that the rest can still be checked."""

    def __init__(self, snapshot: Snapshot, validate: bool) -> None:
        if MARKER not in snapshot.files:
            raise Invalid(Problem(f"{snapshot.folder} has no {MARKER}", advice="Start a suite with `sealed init DIR`."))
        self._files = snapshot.files
        self.source = parse_document(MARKER, snapshot.read(MARKER))
        written = {} if self.source.value is None else self.source.value
        if isinstance(written, dict) and ASSERT in written:
            try:
                written = written | {ASSERT: tidied(written[ASSERT] or [], self.source.typed)}
            except ValueError as error:
                raise Invalid(self.source.problem((ASSERT,), str(error))) from None
        faults = Validator(SETTINGS_FILE).faults(written) if validate else []
        if not isinstance(written, dict):
            raise Invalid(*(self.source.problem(*fault) for fault in faults))
        self.broken = {fault.path[0] for fault in faults if fault.path}
        """The top-level keys that could not be used."""
        self._written = {key: value for key, value in written.items() if key not in self.broken and value is not None}
        if validate:
            faults += _slice_faults(written.get("gate"))
            faults += self._code_faults()
        self.problems = [self.source.problem(*fault) for fault in faults]
        values = {"name": snapshot.folder.resolve().name} | self._written
        if "world" in self.broken:
            values["world"] = ""
        self.config = msgspec.convert(_normal_specs(values), Config, strict=False)
        if validate and (faults := list(assertion_faults(self.config.assertions, self.config, None))):
            self.problems += [self.source.problem(*fault) for fault in faults]
            self.broken.add(ASSERT)
            self.config = msgspec.structs.replace(self.config, assertions=())

    def entries(self, key: str) -> list[RowFile]:
        """The files that `cases` or `near_misses` stands for."""
        named = [entry for entry in self._listed(key) if entry.path != ADDED[key]]
        return [*named, RowFile(ADDED[key])] if ADDED[key] in self._files else named

    def unread(self, read: Collection[str]) -> Iterator[Problem]:
        """Files that would be read by default, or by a pattern if their suffix were spelled as it is there."""
        for key in ADDED:
            if key in self.broken:
                continue
            advice = f"List it under `{key}` in {MARKER}, with the others. Or rename it, or move it out."
            for name in [*self._default_files(key, any_format=key not in self._written), *self._nearly_matched(key)]:
                if name not in read:
                    yield Problem(f"nothing reads this file, since `{key}` stands for others", name, advice=advice)

    def _nearly_matched(self, key: str) -> list[str]:
        written = (item if isinstance(item, str) else item["path"] for item in listed(self._written.get(key, [])))
        patterns = [_in_one_spelling(normal_path(path)) for path in written if "*" in path]
        files = {name: _in_one_spelling(name) for name in self._files if name != MARKER} if patterns else {}
        matched = {name for pattern in patterns for name in matching(pattern, set(files.values()))}
        return [name for name, spelled in files.items() if spelled in matched]

    def _default_files(self, key: str, any_format: bool) -> list[str]:
        """The files named after `key`. A workbook or a text file beside a usual one may be its source, or notes."""
        usual = [key + suffix for suffix in USUAL_SUFFIXES if key + suffix in self._files]
        if usual or not any_format:
            return usual
        return [name for suffix in SUFFIXES for name in self._files if name.lower() == key + suffix]

    def _listed(self, key: str) -> list[RowFile]:
        if key in self.broken:
            return []
        if key not in self._written:
            # A suite can be sealed with no file of near misses, and must not then come to read one.
            return [RowFile(name) for name in self._default_files(key, any_format=key == "cases")[:1]]
        entries: dict[bytes, RowFile] = {}
        for position, item in enumerate(listed(self._written[key])):
            item = {"path": item} if isinstance(item, str) else item
            names = matching(normal_path(item["path"]), self._files)
            if not names:
                self.broken.add(key)
                self.problems.append(self.source.problem(*self.missing((key, position), item["path"])))
            for name in names:
                entry = RowFile(name, item.get("rows"), item.get("fields", {}), item.get("json_columns", []))
                entries.setdefault(msgspec.json.encode(entry), entry)
        return list(entries.values())

    def missing(self, path: JsonPath, file: str) -> Fault:
        """The fault of the setting at `path`, which names a file that the suite lacks."""
        if reaches_outside(file):
            return Fault(path, f"{shown(file)} is outside the suite", MOVE_INSIDE)
        advice = did_you_mean(file, list(self._files)[:_MOST_COMPARED]) or "Paths start at the suite's folder."
        return Fault(path, f"no file in the suite matches {shown(file)}", advice)

    def _code_faults(self) -> Iterator[Fault]:
        written = self._written
        verifier, world = written.get("verifier"), written.get("world")
        if verifier and verifier not in BUILTIN_VERIFIERS:
            yield from self._spec_faults(("verifier",), verifier, "", BUILTIN_VERIFIERS)
        if world and world not in BUILTIN_WORLDS:
            yield from self._spec_faults(("world",), world, ":ClassName", BUILTIN_WORLDS)
        for name, spec in written.get("audit", {}).get("agents", {}).items():
            yield from self._spec_faults(("audit", "agents", name), spec, ":function", ())
        if world and verifier in BUILTIN_VERIFIERS and not written.get("grade_answer"):
            advice = "Write checks of the world's state in a verifier.py, or set `grade_answer: true`."
            yield Fault(("verifier",), f"`{verifier}` reads the answer, which a suite with a world hides", advice)
        agent = written.get("agent", "")
        file = normal_path(agent.rpartition(":")[0] or agent)
        if agent and file in self._files:
            advice = f"Everything in a suite is sealed. Move it beside the suite, and write `agent: ../{agent}`."
            yield Fault(("agent",), f"the agent {shown(file)} is inside the suite", advice)

    def _spec_faults(self, path: JsonPath, spec: str, member: str, built_in: Collection[str]) -> Iterator[Fault]:
        file, _, name = spec.rpartition(":") if member else (spec, "", "")
        if not file.endswith(".py") or (member and not name.isidentifier()):
            choices = f", or one of {', '.join(built_in)}" if built_in else ""
            advice = did_you_mean(spec, built_in) or f"Write FILE.py{member}{choices}."
            yield Fault(path, f"`{path[0]}` cannot be {shown(spec)}", advice)
        elif normal_path(file) not in self._files:
            yield self.missing(path, file)


def _in_one_spelling(path: str) -> str:
    stem, suffix = posixpath.splitext(path)
    return stem + {".yml": ".yaml", ".ndjson": ".jsonl"}.get(suffix.lower(), suffix.lower())


def _slice_faults(gate: Json) -> Iterator[Fault]:
    """`gate` may not fit its shape. Whatever names of slices it has are checked all the same."""
    for key in ("floors", "margins", "protect"):
        slices = gate.get(key) if isinstance(gate, dict) else None
        if not isinstance(slices, dict | list):
            continue
        for position, name in enumerate(slices):
            if not isinstance(name, str):
                continue
            try:
                members(name, ())
            except ValueError as error:
                path = ("gate", key, name if isinstance(slices, dict) else position)
                advice = did_you_mean(name, _COMMON_SLICES) or "Join several with +, as in risk:high+act."
                yield Fault(path, str(error), advice)


def _normal_specs(values: dict[str, Json]) -> dict[str, Json]:
    """`./world.py:Shop` and `world.py:Shop` are the same world."""
    values = values | {key: normal_path(values[key]) for key in ("verifier", "world") if values.get(key)}
    if agents := values.get("audit", {}).get("agents"):
        values["audit"] = values["audit"] | {"agents": {name: normal_path(spec) for name, spec in agents.items()}}
    return values
