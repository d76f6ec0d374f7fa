"""Files outside the repository, which both agents share although they may have been built from the change."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from ...core.secrets.names import only_holds_credential

_SYSTEM = re.compile(
    r"/(run|var/run|nix|System|Library|private/etc|opt/(hostedtoolcache|homebrew))/"
    r"|/usr/local/(s?bin|lib(64|exec)?|include|go|cargo|rustup|cuda[^/]*|Cellar|(etc/)?(open)?ssl[^/]*"
    r"|share/(ca-certificates|fonts|locale|zoneinfo))/"
)
OF_PACKAGES = re.compile(r"/(etc|usr/share|(usr/)?lib(64)?)/")
"""Folders in which a job's files lie among those of the system's packages."""
_WRITTEN_BY_THE_SYSTEM = re.compile(
    r"/etc/(hosts|hostname|(resolv|nsswitch)\.conf|passwd|group|machine-id|localtime|timezone|ld\.so\.\w+"
    r"|(ssl|pki|ca-certificates|crypto-policies)/.*)|/usr/lib(64)?/(locale/.*|(.*/)?gconv-modules\.cache)"
)
_ASK_FOR_OWNER = (("dpkg-query", "--search"), ("rpm", "-qf"), ("apk", "info", "--who-owns"), ("pacman", "-Qo"))
_DOWNLOADS = re.compile(
    r"/(\.cache|\.config|\.local/share|Caches|te?mp)/(huggingface|torch|pip|uv|whisper|llama_index|matplotlib)/"
    r"|/(ms-playwright|onnx_models|fastembed_cache|nltk_data|fontconfig|data-gym-cache|tiktoken\w*"
    r"|(models|datasets)--[^/]+|\.keras|\.ollama|pytest-sealed-eval)/"
)
_CREDENTIALS = re.compile(
    r"/\.(aws|azure|ssh|kube|docker|config/(gcloud|gh))/|/\.(netrc|env[^/]*|gitconfig)$|\.(pem|crt|key)$"
    r"|[/._-](credentials?|creds|secrets?|token|key|auth|service.account)(\.\w+)?$",
    re.IGNORECASE,
)
_OF_THIS_RUN = re.compile(r"/sealed-(git-)?\w{8}/")


def data_outside(paths: Iterable[str], folders: Iterable[str]) -> Iterator[str]:
    """The real paths of the files that are in none of `folders`, and are no download, credential or system file."""
    inside = {Path(folder).resolve() for folder in (*folders, sys.prefix, sys.base_prefix)}
    credentials = {value for name, value in os.environ.items() if only_holds_credential(name.removesuffix("_FILE"))}
    for path in set(filter(os.path.isfile, paths)) - credentials:
        real = Path(path).resolve()
        text = real.as_posix()
        is_of_system = _SYSTEM.match(text) or _WRITTEN_BY_THE_SYSTEM.fullmatch(text)
        is_known = is_of_system or any(kind.search(text) for kind in (_DOWNLOADS, _CREDENTIALS, _OF_THIS_RUN))
        if not is_known and inside.isdisjoint(real.parents):
            yield str(real)


def without_packaged(files: Iterable[str]) -> list[str]:
    """All but those that a package of the system has installed. Asking is slow, so give only files that matter."""
    return [file for file in files if not (OF_PACKAGES.match(file) and _is_packaged(file))]


@cache
def _is_packaged(file: str) -> bool:
    names = dict.fromkeys((file, file.removeprefix("/usr")))  # A package may list /usr/lib/a as /lib/a.
    commands = ([*words, name] for words in _ASK_FOR_OWNER if shutil.which(words[0]) for name in names)
    return any(subprocess.run(command, capture_output=True, check=False).returncode == 0 for command in commands)
