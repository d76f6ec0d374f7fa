"""The libraries that are installed today, and why they are."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import Distribution, distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .runtime import Runtime

_THIS_PACKAGE = "pytest-sealed-eval"


def is_editable(distribution: Distribution) -> bool:
    """Whether it was installed with `-e`."""
    return '"editable"' in (distribution.read_text("direct_url.json") or "")


def installed_libraries(runtime: Runtime) -> dict[str, Distribution]:
    """By their canonical names."""
    found = [each for each in distributions(path=runtime.search_path) if each.metadata and "Name" in each.metadata]
    return {canonicalize_name(each.name): each for each in reversed(found)}


def modules_of(libraries: Iterable[Distribution]) -> set[str]:
    """Those at the top level."""
    tops = {file.parts[0] for each in libraries for file in each.files or () if file.suffix in (".py", ".so", ".pyd")}
    return {top.partition(".")[0] for top in tops} - {""}


def brought_by(changed: set[str], declared: set[tuple[str, str]], installed: Mapping[str, Distribution]) -> set[str]:
    """The libraries that are installed only because today's `changed` requirements need them."""
    brought = with_dependencies([Requirement(text) for name, text in declared if name in changed], installed)
    others = [Requirement(name) for name in installed.keys() - brought]
    if this := installed.get(_THIS_PACKAGE):  # It may have been installed apart, with any of its extras.
        others.append(Requirement(f"{_THIS_PACKAGE}[{','.join(this.metadata.get_all('Provides-Extra', []))}]"))
    return brought - with_dependencies(others, installed, without=changed)


def bounds_set_by(
    changed: set[str], declared: set[tuple[str, str]], installed: Mapping[str, Distribution]
) -> Iterator[Requirement]:
    """The upper bounds that today's `changed` libraries, and those that they bring, put on others."""
    added = changed | brought_by(changed, declared, installed)
    needed = _with_extras([Requirement(text) for name, text in declared if name in changed], installed)
    for name, extra in sorted(each for each in needed if each[0] in added):
        for requirement in _dependencies(installed[name], extra):
            if any(each.operator not in (">", ">=") for each in requirement.specifier):
                yield Requirement(f"{canonicalize_name(requirement.name)}{requirement.specifier}")


def with_dependencies(
    requirements: list[Requirement], installed: Mapping[str, Distribution], without: Collection[str] = ()
) -> set[str]:
    """The names of those that are installed, and of all that they need, other than by way of those `without`."""
    return {name for name, _ in _with_extras(requirements, installed, without)}


def _with_extras(
    requirements: list[Requirement], installed: Mapping[str, Distribution], without: Collection[str] = ()
) -> set[tuple[str, str]]:
    """The same, each with "" and with every extra of it that is asked for."""
    seen: set[tuple[str, str]] = set()
    while requirements:
        requirement = requirements.pop()
        name = canonicalize_name(requirement.name)
        if name in installed and name not in without:
            extras = {extra for extra in ("", *requirement.extras) if (name, extra) not in seen}
            seen |= {(name, extra) for extra in extras}
            requirements += [each for extra in extras for each in _dependencies(installed[name], extra)]
    return seen


def _dependencies(library: Distribution, extra: str) -> Iterator[Requirement]:
    for text in library.requires or ():
        with suppress(ValueError):  # Old libraries have requirements that are no longer valid.
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                yield requirement
