"""`sealed.yaml`."""

import posixpath
import unicodedata
from collections.abc import Collection, Iterator

import msgspec

from ..core.errors import Invalid, Problem, did_you_mean, shown
from ..core.files import MARKER
from ..core.state import Path
from ..core.values import Json
from ..gate.policy import members
from .attempts import reaches_outside
from .formats.documents import parse_document
from .formats.rows import SUFFIXES
from .row_files import ADDED, RowFile, matching
from .snapshot import Snapshot
from .types import BUILTIN_VERIFIERS, BUILTIN_WORLDS, Config
from .validation import Fault, Validator, date_faults

_INSIDE = "Only what is inside the suite's folder is sealed. Move it there."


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
        faults = Validator("sealed").faults(written) if validate else []
        if not isinstance(written, dict):
            raise Invalid(*(self.source.problem(*fault) for fault in faults))
        self.broken = {fault.path[0] for fault in faults if fault.path}
        """The top-level keys that could not be used."""
        self._written = {key: value for key, value in written.items() if key not in self.broken and value is not None}
        if validate:
            faults += self._gate_faults(written.get("gate"))
            faults += self._code_faults()
        self.problems = [self.source.problem(*fault) for fault in faults]
        if any(fault.path[:2] == ("gate", "waive") for fault in faults):
            self._written.pop("gate", None)
        values = {"name": snapshot.folder.resolve().name, "verifier": ""} | self._written
        if "world" in self.broken:
            values["world"] = ""
        self.config = msgspec.convert(_normal_specs(values), Config, strict=False)

    def entries(self, key: str) -> list[RowFile]:
        """The files that `cases` or `near_misses` stands for."""
        listed = [entry for entry in self._listed(key) if entry.path != ADDED[key]]
        return [*listed, RowFile(ADDED[key])] if ADDED[key] in self._files else listed

    def unread(self, read: Collection[str]) -> Iterator[Problem]:
        """Files that would be read by default, had another not taken their place."""
        for key in (key for key in ADDED if key not in self.broken):
            for name in (name for name in self._default_files(key) if name not in read):
                advice = f"List it under `{key}` in {MARKER}, with the others. Or rename it, or move it out."
                yield Problem(f"nothing reads this file, since `{key}` stands for others", name, advice=advice)

    def _default_files(self, key: str) -> list[str]:
        return [key + suffix for suffix in SUFFIXES if key + suffix in self._files]

    def _listed(self, key: str) -> list[RowFile]:
        if key in self.broken:
            return []
        if key not in self._written:
            return [RowFile(name) for name in self._default_files(key)[:1]]
        listed = self._written[key]
        entries: dict[bytes, RowFile] = {}
        for position, item in enumerate(listed if isinstance(listed, list) else [listed]):
            item = {"path": item} if isinstance(item, str) else item
            names = matching(normal_path(item["path"]), self._files)
            if not names:
                self.broken.add(key)
                self.problems.append(self.source.problem(*self._missing((key, position), item["path"])))
            for name in names:
                entry = RowFile(name, item.get("rows"), item.get("fields", {}))
                entries.setdefault(msgspec.json.encode(entry), entry)
        return list(entries.values())

    def _missing(self, path: Path, file: str, known: Collection[str] = ()) -> Fault:
        if reaches_outside(file):
            return Fault(path, f"{shown(file)} is outside the suite", _INSIDE)
        advice = did_you_mean(file, [*known, *list(self._files)[:2000]]) or "Paths start at the suite's folder."
        return Fault(path, f"no file in the suite matches {shown(file)}", advice)

    def _gate_faults(self, gate: Json) -> Iterator[Fault]:
        for key, group in gate.items() if isinstance(gate, dict) else ():
            if key in ("floors", "margins", "protect") and isinstance(group, dict | list):
                for position, name in enumerate(group):
                    try:
                        members(name if isinstance(name, str) else "all", ())
                    except ValueError as error:
                        advice = did_you_mean(name, ("all", "act", "hold", "risk:low", "risk:medium", "risk:high"))
                        path = ("gate", key, name if isinstance(group, dict) else position)
                        yield Fault(path, str(error), advice or "Join several with +, as in risk:high+act.")
        for case, waiver in self._written.get("gate", {}).get("waive", {}).items():
            yield from date_faults(("gate", "waive", case, "until"), waiver["until"])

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

    def _spec_faults(self, path: Path, spec: str, member: str, built_in: Collection[str]) -> Iterator[Fault]:
        file, _, name = spec.rpartition(":") if member else (spec, "", "")
        if not file.endswith(".py") or (member and not name.isidentifier()):
            choices = f", or one of {', '.join(built_in)}" if built_in else ""
            advice = did_you_mean(spec, built_in) or f"Write FILE.py{member}{choices}."
            yield Fault(path, f"`{path[0]}` cannot be {shown(spec)}", advice)
        elif normal_path(file) not in self._files:
            yield self._missing(path, file)


def _normal_specs(values: dict[str, Json]) -> dict[str, Json]:
    """`./world.py:Shop` and `world.py:Shop` are the same world."""
    values = values | {key: normal_path(values[key]) for key in ("verifier", "world") if values.get(key)}
    if agents := values.get("audit", {}).get("agents"):
        values["audit"] = values["audit"] | {"agents": {name: normal_path(spec) for name, spec in agents.items()}}
    return values
