"""Which lines of a suite were edited after it was sealed. The lock has only hashes, so the old text comes from git."""

from collections.abc import Iterable, Iterator
from difflib import unified_diff
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from ...agents.git.command import run_git
from ...core.env_files import env_files_around, is_env_file
from ...core.errors import Problem, UsageError
from ...core.files import LOCK
from ...core.secrets.hiding import Secrets
from ...core.text import count, shared_start
from ...seal.types import Lock

_MOST_FILES = 5
_MOST_LINES = 6
_LARGEST_FILE = 2**20
_MOST_COMPARED = 2_000
_WIDTH = 100


def with_edited_lines(problems: Iterable[Problem], folder: Path, lock: Lock) -> Iterator[Problem]:
    """The problems of a broken seal. The first few that name an edited file gain its line and a short diff."""
    asked, secrets = 0, Secrets(files=env_files_around([folder]))
    for problem in problems:
        file = folder / problem.file
        if asked < _MOST_FILES and problem.file in lock.files and _can_be_shown(file) and not problem.advice:
            asked += 1
            if (sealed := _sealed_bytes(folder, problem.file, lock.files[problem.file])) is not None:
                # Hidden before any line is cut, since half a secret would not be found.
                old, new = (secrets.hide(data.decode(errors="replace")) for data in (sealed, file.read_bytes()))
                problem = _with_diff(problem, old.splitlines(), new.splitlines())
        yield problem


def _can_be_shown(file: Path) -> bool:
    is_small_file = file.is_file() and not file.is_symlink() and file.stat().st_size <= _LARGEST_FILE
    return is_small_file and not is_env_file(file.name)


def _sealed_bytes(folder: Path, path: str, digest: str) -> bytes | None:
    """The file as it was sealed, if it is staged so, or is so in the last commit that changed the lock."""
    try:
        sealed_in = run_git(folder, "rev-list", "-1", "HEAD", "--", LOCK).output.decode().strip()
        for revision in dict.fromkeys(("", sealed_in)):
            shown = run_git(folder, "cat-file", "blob", f"{revision}:./{path}", env={"GIT_NO_LAZY_FETCH": "1"})
            if not shown.code and sha256(shown.output).hexdigest() == digest:
                return shown.output
    except UsageError:
        pass
    return None


def _with_diff(problem: Problem, old: list[str], new: list[str]) -> Problem:
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) + len(new) > _MOST_COMPARED or any("\0" in line for line in (*old, *new)):
        return replace(problem, line=start + 1)
    edits = [line for line in list(unified_diff(old, new, n=0))[2:] if not line.startswith("@@")]
    if not edits:
        return problem
    # A row of a data file is one long line, whose edit may come late.
    column = shared_start(old[0], new[0]) if old and new else 0
    skipped = column - _WIDTH // 2 if column > _WIDTH * 3 // 4 else 0
    shown = [f"  {line[0]} {_window(line[1:], skipped)}" for line in edits[:_MOST_LINES]]
    if len(edits) > _MOST_LINES:
        shown.append(f"  and {count(len(edits) - _MOST_LINES, 'more line')}")
    return replace(problem, line=start + 1, message="\n".join((problem.message, *shown)))


def _window(line: str, skipped: int) -> str:
    start = skipped if len(line) > max(_WIDTH, skipped) else 0
    return "..." * bool(start) + line[start : start + _WIDTH] + "..." * (len(line) > start + _WIDTH)
