"""The credentials in a file of settings, a module or a key file."""

import re
from pathlib import Path

from .names import may_hold_credential
from .shapes import find_credentials, hinted, looks_random

_LARGEST_FILE = 2**16
_DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".html", ".htm", ".csv", ".tsv", ".jsonl", ".log", ".pdf")
_SETTINGS_FILES = ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".cnf", ".properties", ".sh")
"""A value in these needs no quotes. In any other file, what has none may be code."""
_NETRC_PASSWORD = r"(password)\s++(\S++)"
_PASSWORD_FILES = {".netrc": _NETRC_PASSWORD, "_netrc": _NETRC_PASSWORD, ".pgpass": r"(?m)^(?:[^:\n]*+:){4}()(.+)"}
_NAME = r"((?:(?:api|secret|access|private)[_.-]?)?key|secret|passw(?:or)?d|token)\d?"
_ASSIGNED = r"""["']?[ \t]*+[:=][ \t]*+"""
_BY_DEFAULT = r"""(?:["'],|["']?[])]?\s*+(?:\|\||\?\?|or))\s*+"""
"""As in `getenv("API_KEY", "...")` and `env.API_KEY || "..."`."""
_VALUE = r"""([^\s"'`,]{8,}+)"""
_IN_SETTINGS = rf"""(?i){_NAME}{_ASSIGNED}["']?{_VALUE}"""
_IN_SOURCE = rf"""(?i){_NAME}(?:{_ASSIGNED}(?:str(?:ing)? = |> )?|{_BY_DEFAULT})["'`]{_VALUE}["'`]"""
_IN_XML = rf"""(?i){_NAME}(?:>\s*+|["']\s++value=["'])([^\s"'<]{{8,}}+)"""
_OPAQUE = r"[\w+/-]{20,}+=*"
_KEYS_OF_DATA = ("cache", "idempotency", "sort", "partition", "primary", "foreign", "public", "row", "object")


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
        return credential_settings(text, _IN_SOURCE) + credential_settings(text, _IN_XML)
    if path.name in _PASSWORD_FILES:
        return [("password", password) for _, password in re.findall(_PASSWORD_FILES[path.name], text)]
    found = credential_settings(text) + credential_settings(text, _IN_SOURCE) + credential_settings(text, _IN_XML)
    if not found and is_key_file and len(text.split()) == 1 and looks_random(text.strip()):
        return [(path.stem if may_hold_credential(path.stem) else "secret", text.strip())]
    # An error may quote the password of a URL or a connection string alone, where it has no shape to be known by.
    return found + [("secret", each) for each in _by_shape(text) if not _by_shape(each)]


def _by_shape(text: str) -> list[str]:
    return [text[start:end] for start, end in find_credentials(text, hinted(text))]


def credential_settings(text: str, pattern: str = _IN_SETTINGS) -> list[tuple[str, str]]:
    """Settings such as `api_key: ...` in JSON, YAML, TOML or INI, unless they are words or name a variable."""
    return [(found[1], found[2]) for found in re.finditer(pattern, text) if _is_credential(found)]


def is_opaque(value: str) -> bool:
    """Whether a value is long and random enough to be taken for a credential when its name leaves that open."""
    return bool(re.fullmatch(_OPAQUE, value)) and looks_random(value)


def _is_credential(setting: re.Match[str]) -> bool:
    name, value = setting.groups()
    if name.lower() != "key":
        return looks_random(value) and value[0] not in "$<{[!"
    before = setting.string[max(setting.start() - 20, 0) : setting.start()]
    return is_opaque(value) and not before.lower().rstrip("_.-").endswith(_KEYS_OF_DATA)
