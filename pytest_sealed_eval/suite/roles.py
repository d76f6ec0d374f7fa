"""What each sealed file bears on, and from that what each case puts before an agent."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..core.case import Case
from ..core.files import MARKER
from ..core.values import Json, fingerprint
from .settings import normal_path
from .types import BUILTIN_WORLDS, CLAIMS, Config, Role

_NOTES = (".gitattributes", ".gitignore", CLAIMS)
_LONGEST_PATH = 1024


def assign_roles(
    files: Mapping[str, str],
    config: Config,
    cases: Sequence[Case],
    data: Collection[str],
    code: Collection[str],
    world_code: Collection[str],
) -> tuple[dict[str, Role], dict[str, str]]:
    """The role of each file, and the fingerprint of what each case faces."""
    fixed: dict[str, Role] = dict.fromkeys(code, "grading")
    fixed |= dict.fromkeys((MARKER, *data), "data")
    fixed |= dict.fromkeys(world_code, "faced")
    named = _NamedFiles({name: digest for name, digest in files.items() if name not in fixed})
    own = [() if case.fixture is None else named.within(case.fixture) for case in cases]

    # A world of the suite's own may open any file, so a file that nobody accounts for is faced by every case.
    others: Role = "faced" if config.world and config.world not in BUILTIN_WORLDS else "grading"
    roles: dict[str, Role] = {}
    for name in files:
        is_note = name in _NOTES or (name.upper().startswith("README") and "/" not in name)
        roles[name] = fixed.get(name) or ("faced" if name in named.used else "notes" if is_note else others)
    shared = {name: files[name] for name, role in roles.items() if role == "faced" and name not in named.used}
    common = fingerprint((config.world, float(config.timeout), shared))
    faced = {
        case.id: fingerprint((common, case.input, case.fixture, each)) for case, each in zip(cases, own, strict=True)
    }
    return roles, faced


def fixture_files(files: Mapping[str, str], cases: Sequence[Case]) -> set[str]:
    """The files that the fixtures of these cases name."""
    named = _NamedFiles(files)
    for case in cases:
        named.within(case.fixture)
    return named.used


class _NamedFiles:
    """Finds the files and folders that fixtures name."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._under: dict[str, dict[str, str]] = {}
        for name, digest in files.items():
            path = name
            while path:
                self._under.setdefault(path, {})[name] = digest
                path = path.rpartition("/")[0]
        self._fingerprints: dict[str, str] = {}
        self.used: set[str] = set()

    def within(self, fixture: Json) -> list[str]:
        """A fingerprint of the contents of each file or folder that a text in `fixture` names."""
        paths = {normal_path(text) for text in _texts(fixture)} & self._under.keys() if self._under else ()
        for path in paths:
            if path not in self._fingerprints:
                self._fingerprints[path] = fingerprint(self._under[path])
                self.used.update(self._under[path])
        return sorted(self._fingerprints[path] for path in paths)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        if len(value) <= _LONGEST_PATH:
            yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
