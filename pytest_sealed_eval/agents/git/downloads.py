"""Ignored files that a job gets from elsewhere, and that are therefore not built from the change."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath

RUNS_COMMANDS = re.compile(r".*\.(ya?ml|sh)|(.*/)?(Makefile|[Jj]ustfile|Jenkinsfile)")
_DOWNLOAD = re.compile(r"\b(?:curl|wget|(?:hf|huggingface-cli) download|(?:aws s3|gsutil|gcloud storage) cp) .*")
_BEFORE_TARGET = ("-o", "-O", "-Lo", "-qO", "--output", "--local-dir", ">")
_SECRET_TO_FILE = re.compile(r"""\becho ["']?\$\{\{ *secrets\.\w+ *\}\}["']? *(?:\| *base64 [-\w]+ *)?> *([\w./-]+)""")


def downloaded(paths: Iterable[str], root: Path, checkout: Path, tracked: Iterable[str]) -> set[str]:
    """The paths that a job or script fetches from a fixed address or a CI secret, with the same line in both trees."""
    scripts = list(filter(RUNS_COMMANDS.fullmatch, tracked))
    old, new = ({each for script in scripts for each in _fetches(tree / script)} for tree in (checkout, root))
    targets = {PurePosixPath(target) for target, _ in old} - {PurePosixPath(target) for target, _ in old ^ new}
    return {path for path in paths if not targets.isdisjoint([PurePosixPath(path), *PurePosixPath(path).parents[:-1]])}


def _fetches(script: Path) -> Iterator[tuple[str, str]]:
    """Each file or folder that a script fetches, and the command that does."""
    text = script.read_text("utf-8", "replace").replace("\\\n", " ") if script.is_file() else ""
    yield from ((found[1], found[0]) for found in _SECRET_TO_FILE.finditer(text))
    for command in _DOWNLOAD.findall(text):
        # A variable may name another address today, and a further program may be the change's.
        if not re.search(r"[$`|;]|&&", command):
            with suppress(ValueError):
                words = shlex.split(command, comments=True)
                yield from ((target, command) for flag, target in pairwise(words) if flag in _BEFORE_TARGET)
                if "cp" in words and "://" in words[-2] and not words[-1].endswith("/"):
                    yield words[-1], command
