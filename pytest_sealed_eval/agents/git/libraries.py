"""Giving a ref the libraries that it declared, where they are not today's."""

from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

from ...core.errors import Problem, Unproven
from ...core.text import some
from ...core.values import Frozen
from ..types import how_to_record
from .imports import imports_in
from .installed import bounds_set_by, brought_by, installed_libraries, is_editable, modules_of, with_dependencies
from .library_cache import BuildFailed, LibraryCache
from .other_locks import ECOSYSTEMS, PYTHON, differing_locks
from .paths import CheckoutPaths
from .requirements import Declarations, Declared
from .runtime import Runtime, folders_above


class UnknownLibraries(Unproven):
    """The ref cannot be given the libraries that it had."""


class Libraries(Frozen):
    """How a ref's libraries differ from those installed. `folder` has its own versions, and it lacks the `hidden`."""

    folder: str = ""
    hidden: list[str] = []
    """Top-level modules."""


def libraries_at_ref(paths: CheckoutPaths, runtime: Runtime) -> Libraries:
    """Build what the ref needs, if it declares other libraries than today's tree. Raises `Unproven` if that fails."""
    today, then = Path(paths.repository), Path(paths.checkout)
    folders, ecosystems = runtime.folders, runtime.ecosystems
    unsupported = [path for each in ecosystems for path in differing_locks(each, today, then, folders)]
    if PYTHON in ecosystems:
        old, new = Declarations(then, folders), Declarations(today, folders)
        unsupported += sorted({file for file, _ in old.others ^ new.others})
    if unsupported:
        raise _unknown(paths, f"has other libraries in {some(unsupported)}, which cannot be installed for it")
    if PYTHON not in ecosystems or old.declared == new.declared:
        return Libraries()
    installed = installed_libraries(runtime)
    project = (then / old.files[0]).parent if old.files else then
    try:
        return _build(paths, old, new, installed, LibraryCache(runtime.python, project, old.indexes))
    except BuildFailed as error:
        what = f"has other libraries than today, and uv could not install them: {error}"
        raise _unknown(paths, what, "If uv needs an index, set UV_DEFAULT_INDEX.") from None


def declaring_files(tree: Path, runtime: Runtime) -> list[str]:
    """The files of a tree from which `libraries_at_ref` reads what to install."""
    return Declarations(tree, runtime.folders).files if PYTHON in runtime.ecosystems else []


def other_libraries(paths: CheckoutPaths, runtime: Runtime, scripts: Sequence[str]) -> list[str]:
    """The changed files that declare libraries for scripts which the agent ran, in another language, folder or form."""
    today, then = Path(paths.repository), Path(paths.checkout)
    files: list[str] = []
    for ecosystem in ECOSYSTEMS:
        folders = folders_above(Path(script) for script in scripts if script.endswith(ecosystem.suffixes))
        unchecked = [each for each in folders if ecosystem not in runtime.ecosystems or each not in runtime.folders]
        files += differing_locks(ecosystem, today, then, unchecked)
        if ecosystem is PYTHON and unchecked:
            old, new = Declarations(then, unchecked), Declarations(today, unchecked)
            checked = declaring_files(then, runtime)
            if old.declared != new.declared:
                files += [file for file in old.files or new.files if file not in checked]
    return files


def _build(
    paths: CheckoutPaths,
    old: Declarations,
    new: Declarations,
    installed: Mapping[str, Distribution],
    cache: LibraryCache,
) -> Libraries:
    versions = {name: each.version for name, each in installed.items()}
    dropped = _dropped(paths, old, new, installed)

    def matters(each: Declared) -> bool:
        """Nobody says which extras and groups are in use, but what is installed shows it."""
        return each.need == "required" or each.name in versions or each in dropped

    before, after = ({(each.name, each.text) for each in side.declared if matters(each)} for side in (old, new))
    changed = {name for name, _ in before ^ after}
    if not changed:
        return Libraries()
    _require_todays_installed(paths, changed, after, versions)
    if not old.files:
        raise _unknown(paths, f"does not say which libraries it needs, and today's {new.files[0]} does")

    # An unchanged line that is not what is installed, as in a file for another platform, applies to neither agent.
    lines = [
        each for each in old.declared if each.name in changed or _is_met(each.text, versions) or each.need == "pin"
    ]
    requirements = {each.text for each in lines if matters(each)}
    constraints = {each.text for each in lines if each.need == "pin"}
    preferred = [f"{name}=={version}" for name, version in versions.items()]
    projects = {name for name, each in installed.items() if is_editable(each)}
    requirements = {text for text in requirements if Requirement(text).name not in projects - changed}
    pins = {Requirement(pin).name: pin for pin in cache.resolve(requirements, constraints, preferred)}

    def needs_own_copy(name: str, pin: str) -> bool:
        is_by_address = "@" in pin  # It has no version to compare with what is installed.
        return (name in changed or name not in versions) if is_by_address else not _is_met(pin, versions)

    own = {name: pin for name, pin in pins.items() if needs_own_copy(name, pin)}
    _require_proof(paths, (changed & pins.keys()) - own.keys(), before, after)
    if bounds := [each for each in bounds_set_by(changed, after, installed) if each.name in pins.keys() - own.keys()]:
        others = [pin for pin in preferred if Requirement(pin).name not in {each.name for each in bounds}]
        _require_none_held_back(paths, bounds, cache.resolve(requirements, constraints, others))
    brought = brought_by(changed, after, installed) - changed - pins.keys()
    added = (changed & installed.keys()) | (brought - _undeclared(paths, brought, installed))
    folder = cache.install(own.values()) if own else None
    of_ref = [installed[name] for name in pins if name in installed]
    of_ref += distributions(path=[str(folder)]) if folder else ()
    hidden = modules_of(installed[name] for name in added - pins.keys()) - modules_of(of_ref)
    return Libraries(str(folder or ""), sorted(hidden))


def _dropped(paths: CheckoutPaths, old: Declarations, new: Declarations, installed: Collection[str]) -> set[Declared]:
    """The optional ones that are gone. One that has moved to another group counts if the ref can do without it."""
    places_today, names_today = {(each.name, each.group) for each in new.declared}, {each.name for each in new.declared}
    left = {each for each in old.declared if each.need == "optional" and (each.name, each.group) not in places_today}
    moved = {each: each.name.replace("-", "_") for each in left if each.name in names_today.difference(installed)}
    tried = imports_in(Path(paths.checkout), set(moved.values()))[1] if moved else set()
    return {each for each in left if each not in moved or moved[each] in tried}


def _undeclared(paths: CheckoutPaths, names: set[str], installed: Mapping[str, Distribution]) -> set[str]:
    """Those that the ref's code imports, with their dependencies. Raises `Unproven` if it can do without one."""
    imported, tried = imports_in(Path(paths.checkout), modules_of(installed[name] for name in names))
    if optional := sorted(name for name in names if tried & modules_of([installed[name]])):
        message = f"tries to import {some(optional)}, which it does not declare and which may have come with the change"
        raise _unknown(paths, message, "If that ref has it, declare it there first.")
    used = [Requirement(name) for name in names if imported & modules_of([installed[name]])]
    return with_dependencies(used, installed)


def _require_todays_installed(
    paths: CheckoutPaths, changed: set[str], after: set[tuple[str, str]], versions: Mapping[str, str]
) -> None:
    for name in sorted(changed & versions.keys()):
        texts = sorted(text for each, text in after if each == name)
        if texts and not all(_is_met(text, versions) for text in texts):
            message = f"cannot be compared with today's agent, which asks for {some(texts)} but has {versions[name]}"
            raise Unproven(Problem(f"git:{paths.ref} {message}", advice="Install today's dependencies, and run again."))


def _require_proof(
    paths: CheckoutPaths, names: set[str], before: set[tuple[str, str]], after: set[tuple[str, str]]
) -> None:
    """These libraries came out as today's version. That is the ref's only if it said so, or no bound has moved."""
    for name in sorted(names):
        old, new = (
            {spec for each, text in side if each == name for spec in Requirement(text).specifier}
            for side in (before, after)
        )
        is_pinned = any(spec.operator in ("==", "===") and "*" not in spec.version for spec in old)
        if not is_pinned and old != new:
            message = f"does not pin {name}, whose requirement has changed, so its version at that ref is unknown"
            raise _unknown(paths, message, "Pin the old version on that ref first.")


def _require_none_held_back(paths: CheckoutPaths, bounds: Sequence[Requirement], newest: Sequence[str]) -> None:
    """`newest` pins what the ref would get by itself. Today's version may be older only because of the change."""
    versions = {name: version for name, _, version in (pin.partition("==") for pin in newest)}
    if names := sorted({each.name for each in bounds if each.name in versions and not _is_met(str(each), versions)}):
        message = f"does not pin {some(names)}, which the change holds back, so its version at that ref is unknown"
        raise _unknown(paths, message, "Pin the old version on that ref first.")


def _unknown(paths: CheckoutPaths, what: str, advice: str = "") -> UnknownLibraries:
    return UnknownLibraries(Problem(f"git:{paths.ref} {what}", advice=f"{advice} {how_to_record(paths.ref)}".strip()))


def _is_met(text: str, versions: Mapping[str, str]) -> bool:
    requirement = Requirement(text)
    return requirement.name in versions and requirement.specifier.contains(versions[requirement.name], prereleases=True)
