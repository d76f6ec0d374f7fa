"""The credentials in a file of settings, a module or a key file."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path

from .names import (
    as_variable,
    ends_in_credential,
    is_key_of_data,
    may_hold_credential,
    names_no_credential,
    words_apart,
)
from .settings import Setting, parsed_settings
from .shapes import find_credentials, hinted, looks_random

_LARGEST_FILE = 2**16
_DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".html", ".htm", ".csv", ".tsv", ".jsonl", ".log", ".pdf")
_SETTINGS_FILES = ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".cnf", ".properties", ".sh")
"""A value in these needs no quotes. In any other file, what has none may be code."""
_NETRC_PASSWORD = r"(password)\s++(\S++)"
_PASSWORD_FILES = {".netrc": _NETRC_PASSWORD, "_netrc": _NETRC_PASSWORD, ".pgpass": r"(?m)^(?:[^:\n]*+:){4}()(.+)"}
_NAME = r"[\w.-]++"
_ASSIGNED = r"""["']?[ \t]*+[:=][ \t]*+"""
_BY_DEFAULT = r"""(?:["'],|["']?[])]?\s*+(?:\|\||\?\?|or))\s*+"""
"""As in `getenv("API_KEY", "...")` and `env.API_KEY || "..."`."""
_VALUE = r"""([^\s"'`,]{8,}+)"""
_IN_SETTINGS = rf"""{_ASSIGNED}["']?{_VALUE}"""
_IN_SOURCE = rf"""(?i)(?:{_ASSIGNED}(?:str(?:ing)? = |> )?|{_BY_DEFAULT})["'`]{_VALUE}["'`]"""
_IN_LIST = rf"""{_ASSIGNED}\[((?:\s*+["'`][^\s"'`]++["'`]\s*+,?)++)"""
_IN_XML = r"""(?i)(?:>\s*+|["']\s++value=["'])([^\s"'<]{8,}+)"""
_IN_ANY_FILE = (_IN_SOURCE, _IN_LIST, _IN_XML)
"""What may follow a name, for files and parts of files that no parser reads."""
_PLAIN_NAME = r"(?i)((?:(?:api|secret|access|private)[_.-]?)?key|secret|passw(?:or)?d|token)\d?$"
"""The part of a name that a marker shows. Stored trials are regraded by it."""
_OPAQUE = r"[\w+/-]{20,}+=*"
_ALSO_NAMES_DATA = r"(?i)(?:(?<!api_)keys|tokens|pats?|sk|auths?|authorization|cookies?|credentials?|^pass)\d*$"
_SLUG_OR_PLACE = r"[a-z\d]{1,10}(?:[-_.][a-z\d]{1,10})+$|[~.]*/[\w.-]+/|\w+://"
_LONG_RUN = r"[A-Za-z\d]{12}"
_IDENTIFIER = r"(?:[A-Z]{0,5}+[a-z]{2,}+|Id|By|Of|To|In|Is|On|At|Or|[_.-])++"
"""Words in camel case, as the names of classes and fields are."""
_ODD_LETTER = r"\d[A-Z]|[A-Z]$"
"""What such a name may hold once, as `sampler2DArray` does."""
_UUID = r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_SHORTEST_VALUE = 8


def credentials_in_file(path: Path, *, is_key_file: bool = False) -> list[tuple[str, str]]:
    """Each with a name. Documents and large files have none. A key file is also known by its name or its folder's."""
    is_key_file = is_key_file or any(map(may_hold_credential, (path.name, path.parent.name)))
    if path.suffix in _DOCUMENTS and not is_key_file:
        return []
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            return []
        text = path.read_text("utf-8-sig", "replace")
    except (OSError, ValueError):
        return []
    if path.suffix == ".py" or not (is_key_file or path.suffix in _SETTINGS_FILES):
        return credential_settings(text, path.suffix, needs_quotes=True)
    if path.name in _PASSWORD_FILES:
        return [("password", password) for _, password in re.findall(_PASSWORD_FILES[path.name], text)]
    found = credential_settings(text, path.suffix)
    if not found and is_key_file and len(text.split()) == 1 and looks_random(text.strip()):
        return [(path.stem if may_hold_credential(path.stem) else "secret", text.strip())]
    # An error may quote the password of a URL or a connection string alone, where it has no shape to be known by.
    return found + [("secret", each) for each in _by_shape(text) if not _by_shape(each)]


def _by_shape(text: str) -> list[str]:
    return [text[start:end] for start, end in find_credentials(text, hinted(text))]


def credential_settings(text: str, suffix: str, *, needs_quotes: bool = False) -> list[tuple[str, str]]:
    """Settings such as `api_key: ...` in a file with this suffix, unless they are words or name a variable."""
    names = [name for name in re.finditer(_NAME, text) if _may_hold(name[0])]
    if not names:
        return []
    patterns = _IN_ANY_FILE if needs_quotes else (_IN_SETTINGS, *_IN_ANY_FILE)
    # Plain names are also sought within the values of the others, as in `auth: user=app;password=...`.
    plain_names = [name for name in names if re.search(_PLAIN_NAME, name[0])]
    groups = product((plain_names, names), patterns)
    settings = [each for group, pattern in groups for each in _settings_after(group, pattern)]
    settings += parsed_settings(text, suffix)
    found = list(dict.fromkeys(each for setting in settings for each in _credentials_in(setting)))
    named = {value for _, value in found}
    near = {value: name for setting in settings for name, value in _credentials_near(setting) if value not in named}
    return found + [(name, value) for value, name in near.items()]


def _settings_after(names: Iterable[re.Match[str]], pattern: str) -> Iterator[Setting]:
    follows, reached = re.compile(pattern), 0
    for name in names:
        if name.start() >= reached and (found := follows.match(name.string, name.end())):
            reached = found.end()
            yield from (Setting("", name[0], value, pattern == _IN_LIST) for value in re.findall(_VALUE, found[1]))


def is_opaque(value: str) -> bool:
    """Whether a value is long and random enough to be taken for a credential when its name leaves that open."""
    return bool(re.fullmatch(_OPAQUE, value)) and looks_random(value)


def _credentials_in(setting: Setting) -> Iterator[tuple[str, str]]:
    name, section, text = as_variable(setting.name), as_variable(setting.section), setting.text.strip()
    if setting.is_listed and re.fullmatch(_IDENTIFIER, text):
        return
    words = re.findall(_VALUE, text)
    if _may_hold(name):
        plain_name = re.search(_PLAIN_NAME, setting.name)
        shown = plain_name[1] if plain_name else name
        if len(text.split()) == 1 and _is_credential(name, text):
            yield shown, text
        if words != [text]:  # As in `Bearer ...`, or a list that is written as text.
            yield from ((shown, word) for word in words if _is_unmistakable(name, word))
    elif _may_hold(section) and ends_in_credential(section) and not is_key_of_data(section):
        yield from ((section, word) for word in words if _is_unmistakable(name, word))


def _credentials_near(setting: Setting) -> Iterator[tuple[str, str]]:
    """Text that is only somewhere under or beside a credential's name has to look like nothing but a key."""
    if not setting.owner or _may_hold(setting.name):
        return
    may_be_an_id = re.search(_ALSO_NAMES_DATA, words_apart(setting.owner))
    for word in re.findall(_VALUE, setting.text):
        is_an_id = may_be_an_id and re.search(_UUID, word)
        is_words = re.fullmatch(_IDENTIFIER, re.sub(_ODD_LETTER, "", word, count=1))
        if _is_unmistakable("", word) and not is_an_id and not is_words:
            yield setting.owner, word


def _is_credential(name: str, value: str) -> bool:
    """The less a name says, the more the value has to look like a key."""
    if len(value) < _SHORTEST_VALUE or value[0] in "$<{[!" or is_key_of_data(name):
        return False
    if plain_name := re.search(_PLAIN_NAME, name):
        return is_opaque(value) if plain_name[1].lower() == "key" else looks_random(value)
    if ends_in_credential(name) and not re.search(_ALSO_NAMES_DATA, words_apart(name)):
        return _is_unmistakable(name, value) or (looks_random(value) and not re.match(_SLUG_OR_PLACE, value))
    return _is_unmistakable(name, value)


def _is_unmistakable(name: str, value: str) -> bool:
    if names_no_credential(name) or "://" in value:
        return False
    # A key may have several parts, as `user:password` has, or stand in a cookie.
    parts = re.split(r"[.:;]|=(?=\w)", value)
    return any(is_opaque(part) and re.search(_LONG_RUN, part) and not re.fullmatch(_IDENTIFIER, part) for part in parts)


@lru_cache(maxsize=4096)
def _may_hold(name: str) -> bool:
    return may_hold_credential(as_variable(name))
