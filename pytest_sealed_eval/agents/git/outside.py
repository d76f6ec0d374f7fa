"""Files outside the repository, which both agents share although they may have been built from the change."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...core.secrets.names import only_holds_credential

_SYSTEM = re.compile(
    r"/(etc|usr/(share|lib)|lib|lib64|run|var/run|nix|System|Library|opt/(hostedtoolcache|homebrew))/"
    r"|/usr/local/(s?bin|lib(64|exec)?|include|go|cargo|rustup|cuda[^/]*|Cellar|(etc/)?(open)?ssl[^/]*"
    r"|share/(ca-certificates|fonts|locale|zoneinfo))/"
)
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
        is_known = _SYSTEM.match(text) or any(kind.search(text) for kind in (_DOWNLOADS, _CREDENTIALS, _OF_THIS_RUN))
        if not is_known and inside.isdisjoint(real.parents):
            yield str(real)
