"""A file of settings that says where an index is built, and perhaps how."""

import re
from collections.abc import Collection
from pathlib import PurePath

from ...core.secrets.settings import parsed_settings, settings_tree
from ...core.values import Json

_KEY_OF_PROMPT = re.compile(r"(?i)prompt|instruction|persona|greeting|^system")


def keys_of_paths(path: str, text: str, names: Collection[str]) -> set[str]:
    """The keys under which the file at `path` gives a path that has one of the `names` in it."""
    if not any(name in text for name in names):
        return set()
    settings = parsed_settings(text, PurePath(path).suffix)
    return {each.name for each in settings if each.name and is_path_with(each.text, names)}


def is_path_with(value: str, names: Collection[str]) -> bool:
    """Whether a value is a path or a URL, and one of its parts is among the `names`."""
    return " " not in value and any(part in names for part in value.split("/"))


def read_by(words: Collection[str], path: str, text: str) -> Json:
    """What code with these `words`, in lower case, may read: the top keys that it names, less other prompts."""

    def is_read(key: str, value: Json, *, is_top: bool) -> bool:
        is_prompt = isinstance(value, str) and bool(_KEY_OF_PROMPT.search(str(key)))
        return str(key).lower() in words or not (is_top or is_prompt)

    def kept(value: Json, *, is_top: bool) -> Json:
        if isinstance(value, list):
            return [kept(each, is_top=is_top) for each in value]
        if not isinstance(value, dict):
            return value
        named = {key: each for key, each in value.items() if is_read(key, each, is_top=is_top)}
        return {key: kept(each, is_top=False) for key, each in named.items()}

    return kept(settings_tree(text, PurePath(path).suffix), is_top=True)
