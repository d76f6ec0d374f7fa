"""Fingerprints of what an agent depends on besides its files: environment variables and installed libraries."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import xxhash

from ..agents.mentions import Mentions
from ..core.env_files import env_assignments
from ..core.secrets.names import only_holds_credential

ALL_LIBRARIES = "*"
"""In place of a module's name: the name and version of everything that is installed."""

_OF_THE_MACHINE = r"""(?ix)
    _|CI|HOME|USER(NAME|PROFILE)?|LOGNAME|HOSTNAME|SHELL|SHLVL|COLUMNS|LINES|DISPLAY|LANG(UAGE)?|TE?MP(DIR)?
    |[a-z]*PATH|(NODE|PKG_CONFIG|\w*LIBRARY)_PATH|(HTTPS?|FTP|ALL|NO)_PROXY|(NO_|FORCE_|CLI|LS_|PY_)COLORS?
    |(COLOR)?TERM(INFO|_\w+)?|VIRTUAL_ENV\w*|PYTHON\w*|\w*_CA_(BUNDLE|CERTS)|TRACE(PARENT|STATE)
    |(GITHUB|GITLAB|RUNNER|ACTIONS|CI|CIRCLE|BUILDKITE|JENKINS|PYTEST|SEALED|XDG|LC|SSH|SSL|CONDA|UV|PIP|OTEL)
        _(?!\w*(MODEL|PROMPT))\w*
    |(BUILD|JOB)_(ID|NUMBER|TAG|URL|(BASE_|DISPLAY_)?NAME)
    |BUILD_(BUILD|SOURCE|REPOSITORY|REQUESTED)\w+|SYSTEM_(JOB|STAGE|PHASE|TEAM|PULLREQUEST|COLLECTION)\w+"""
"""Prefixes that are plain words, as in SYSTEM_PROMPT, count only in the names that Jenkins and Azure Pipelines set."""
_CHOOSES_A_MODEL = r"\w*(MODEL|MODEL_NAME|MODEL_ID|BASE_URL|API_BASE|API_VERSION|DEPLOYMENT|TEMPERATURE)"
_PASSING_PARTS = r"(?<=://)[^/@\s]*@|(?:(?<=localhost)|(?<=127\.0\.0\.1)):\d+"
"""The login in an address, and the port of a server that a fixture starts."""
_LARGEST_HASHED = 2**18


def is_setting(name: str) -> bool:
    """Whether a variable may change an agent's answers. Credentials, and those of the machine or CI job, do not."""
    return bool(name) and not only_holds_credential(name) and not re.fullmatch(_OF_THE_MACHINE, name)


def named_settings(named: Mentions, among: Iterable[str] = os.environ) -> Iterator[str]:
    """The variables, of those that are set, which some code may read without being seen to."""
    for name in filter(is_setting, among):
        if named.may_mean_variable(name) or re.fullmatch(_CHOOSES_A_MODEL, name):
            yield name


def of_variable(name: str, salt: str) -> str:
    """The fingerprint of a variable's value, or "" if it is unset."""
    return _of_value(os.environ[name], salt + name) if name in os.environ else ""


def of_env_file(path: Path, salt: str) -> str:
    """The fingerprint of the settings in a `.env` file, or "" if it cannot be read."""
    try:
        settings = [assignment for name, assignment in env_assignments(path) if is_setting(name)]
    except OSError:
        return ""
    return _of_value("\n".join(settings), salt)


def _of_value(value: str, salt: str) -> str:
    """Salted, slow and only 16 bits long: it misses one change in 65,536, and as many wrong guesses fit it."""
    lasting = os.fsencode(re.sub(_PASSING_PARTS, "", value))
    return hashlib.pbkdf2_hmac("sha256", lasting, os.fsencode(salt), 10_000, 2).hex()


def installed(module: str, search_path: Sequence[str] = ()) -> ModuleSpec | None:
    """Where a top-level module is installed, if it is."""
    return PathFinder.find_spec(module, [each for each in search_path or sys.path if each.endswith("-packages")])


def of_library(module: str, search_path: Sequence[str] = ()) -> str:
    """The fingerprint of an installed top-level module, wherever it is installed, or "" if it is not."""
    if module == ALL_LIBRARIES:
        names = {found.name for folder in sys.path for found in Path(folder).glob("*.dist-info")}
        return xxhash.xxh3_64_hexdigest(repr(sorted(names)).encode())
    if (spec := installed(module, search_path)) is None:
        return ""
    digest = xxhash.xxh3_64()
    folders = map(Path, spec.submodule_search_locations or ())
    files = [file for folder in folders for file in sorted(folder.rglob("*"))] or [Path(spec.origin or "")]
    for file in files:
        if "__pycache__" not in file.parts:
            with suppress(OSError):
                size = file.stat().st_size
                digest.update(file.read_bytes() if size <= _LARGEST_HASHED else str(size).encode())
    return digest.hexdigest()
