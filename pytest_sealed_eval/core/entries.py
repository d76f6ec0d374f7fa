"""What a path in a workspace holds, in the form in which people write it and runs store it."""

from collections.abc import Iterator
from itertools import dropwhile
from typing import Annotated

import msgspec
from msgspec import Meta

from .text import one_line
from .values import Frozen, Json


class WrittenEntry(Frozen, forbid_unknown_fields=True):
    """More than a file's text: other bytes, a mode, a symbolic link, an empty folder, or changes to git's data."""

    text: Annotated[str | None, Meta(description="The file's text.")] = None
    base64: Annotated[str | None, Meta(description="The file's bytes.")] = None
    zlib: Annotated[str | None, Meta(description="The text that the file holds compressed, as git's do.")] = None
    link: Annotated[str | None, Meta(description="The target of a symbolic link, within the workspace.")] = None
    folder: Annotated[bool, Meta(description="It is a folder.")] = False
    mode: Annotated[
        Annotated[str, Meta(pattern="^[01]?[0-7]{3}$")] | None,
        Meta(description='Permissions, in quotes, such as "600". Alone, it leaves the content as it is.'),
    ] = None
    repository: Annotated[
        dict[str, Json] | None, Meta(description="For .git, as a run records it: the changed files within.")
    ] = None


def parse_entry(name: str, content: Json) -> WrittenEntry:
    """Raises `ValueError` unless `content` is a text or the mapping of a `WrittenEntry`."""
    if isinstance(content, str):
        return WrittenEntry(content)
    try:
        entry = msgspec.convert(content, WrittenEntry)
    except msgspec.ValidationError:
        entry = WrittenEntry()
    kinds = [entry.text, entry.base64, entry.zlib, entry.link, entry.folder or None, entry.repository]
    given = sum(kind is not None for kind in kinds)
    if given > 1 or not (given or entry.mode):
        forms = 'a text, {text: ..., mode: "600"}, {mode: "600"}, {link: TARGET} or {folder: true}'
        raise ValueError(f"{one_line(name)!r} must be {forms}")
    return entry


def stays_inside(name: str, target: str) -> bool:
    """Whether a link at the relative path `name` leads to a place under the same root, whatever links it meets.

    So `..` may stand only at the start of the target: after another link, it could lead anywhere.
    """
    parts = [part for part in target.split("/") if part not in ("", ".")]
    downwards = list(dropwhile("..".__eq__, parts))
    is_relative = bool(target) and not target.startswith("/") and "\\" not in target and target[1:2] != ":"
    return is_relative and ".." not in downwards and len(parts) - len(downwards) <= name.count("/")


def parents(name: str) -> Iterator[str]:
    """The folders above a path, from the top down."""
    end = -1
    while (end := name.find("/", end + 1)) > 0:
        yield name[:end]
