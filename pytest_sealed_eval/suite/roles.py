"""What each sealed file bears on, and from that what each case puts before an agent."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..core.case import Case
from ..core.conversation import UserPlan
from ..core.entries import parents
from ..core.files import MARKER
from ..core.values import Json, fingerprint
from ..worlds.world import WorldTraits
from .conversations import prompt_file
from .settings import normal_path
from .types import CLAIMS, Config, Role, Suite

_NOTES = (".gitattributes", ".gitignore", CLAIMS)
_LONGEST_PATH = 1024


def assign_roles(
    files: Mapping[str, str],
    config: Config,
    world: WorldTraits,
    cases: Sequence[Case],
    data: Collection[str],
    code: Collection[str],
    world_code: Collection[str],
    plans: Mapping[str, UserPlan],
) -> tuple[dict[str, Role], dict[str, str]]:
    """The role of each file, and the fingerprint of what each case faces.

    `data` are the files of rows, `code` all the Python that is run, and `world_code` the world's part of it.
    """
    fixed: dict[str, Role] = dict.fromkeys(code, "grading")
    fixed |= dict.fromkeys((MARKER, *data), "data")
    fixed |= dict.fromkeys(world_code, "faced")
    named = _NamedFiles({name: digest for name, digest in files.items() if name not in fixed})
    contents_by_case = [() if case.fixture is None else named.within(case.fixture) for case in cases]
    fixed |= dict.fromkeys(named.used, "faced")
    if prompt := prompt_file(config.conversation):
        fixed.setdefault(prompt, "faced")
    fixed |= {name: "notes" for name in files if name not in fixed and _is_note(name)}

    others = [name for name in files if name not in fixed]
    role_of_others: Role = "faced" if world.opens_any_file else "grading"
    roles = {name: fixed.get(name, role_of_others) for name in files}

    # With any world of the suite's own, the fingerprint covers the other files whatever their role. Locks and stored
    # trials hold it in that form.
    shared = {name: files[name] for name in (*world_code, *others)} if world_code or world.opens_any_file else {}
    common = fingerprint((config.world, float(config.timeout), shared))
    if config.workspace.mount or config.workspace.env:
        common = fingerprint((common, config.workspace.mount, sorted(config.workspace.env.items())))
    faced = {
        case.id: fingerprint((common, case.input, case.fixture, contents))
        for case, contents in zip(cases, contents_by_case, strict=True)
    }
    faced |= {name: fingerprint((faced[name], _user_side(plan))) for name, plan in plans.items()}
    return roles, faced


def _user_side(plan: UserPlan) -> Json:
    """All of a plan that an agent can meet. A script does not depend on the simulated user's settings."""
    settings = plan.settings
    stop_tools = sorted(settings.stop_tools) if settings else []
    if settings is None or settings.user is None or plan.instructions is None:
        return plan.turns, stop_tools
    user = settings.user
    return plan.turns, stop_tools, plan.instructions, user.model, user.stop, user.settings, settings.max_turns


def grading_files(suite: Suite) -> dict[str, str]:
    """The SHA-256 of each file that grades, without those that the `faced` fingerprints already cover."""
    paths = suite.code if suite.world_code else suite.files
    return {path: suite.files[path] for path in paths if suite.roles.get(path) == "grading"}


def _is_note(name: str) -> bool:
    return name in _NOTES or (name.upper().startswith("README") and "/" not in name)


def fixture_files(files: Mapping[str, str], cases: Sequence[Case]) -> set[str]:
    """The files that the fixtures of these cases name."""
    return named_files(files, [case.fixture for case in cases if case.fixture is not None])


def named_files(files: Mapping[str, str], value: Json) -> set[str]:
    """The files that a text anywhere in `value` names, by their own path or their folder's."""
    named = _NamedFiles(files)
    named.within(value)
    return named.used


class _NamedFiles:
    """Finds the files and folders that fixtures name."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._under: dict[str, dict[str, str]] = {}
        for name, digest in files.items():
            for path in (*parents(name), name):
                self._under.setdefault(path, {})[name] = digest
        self._fingerprints: dict[str, str] = {}
        self.used: set[str] = set()

    def within(self, fixture: Json) -> list[str]:
        """A fingerprint of the contents of each file or folder that a text in `fixture` names."""
        if not self._under:
            return []
        paths = {normal_path(text) for text in _texts(fixture)} & self._under.keys()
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
