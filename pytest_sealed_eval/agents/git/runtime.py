"""What an agent in a checkout runs on, and where its libraries are declared."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...core.values import Frozen
from ..mentions import Mentions
from ..spec import AgentAtRef
from .other_locks import ECOSYSTEMS, PYTHON, Ecosystem

_DECLARES = re.compile(r".*requirements.*\.txt|uv\.lock|poetry\.lock")


class Runtime(Frozen):
    """`folders` may declare the agent's libraries. `python` would run it, and finds them on `search_path`."""

    folders: list[str]
    ecosystems: list[Ecosystem]
    python: str
    search_path: list[str]


def runtime_of(found: AgentAtRef, checkout: Path, tracked: Sequence[str], cwd: str) -> Runtime:
    """What can be told of an agent that starts in `cwd`, before it runs."""
    program = _program(found, cwd)
    return Runtime(_folders(checkout, found, tracked, cwd), _ecosystems(found, program), *_interpreter(program))


def folders_above(files: Iterable[Path]) -> list[str]:
    """The folders of relative paths and all above them, deepest first."""
    folders = {folder for file in files for folder in file.parents}
    return [folder.as_posix() for folder in sorted(folders, key=lambda folder: (-len(folder.parts), folder))]


def _folders(checkout: Path, found: AgentAtRef, tracked: Sequence[str], cwd: str) -> list[str]:
    """The folders of the agent's files and all above them, from the checkout's root and deepest first."""
    files = [Path(file) for file in found.agent.files]
    if found.module:
        stem = "/" + found.module.replace(".", "/")
        files += [checkout / path for path in tracked if f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py"))]
    inner = [file.relative_to(checkout) for file in (*files, Path(cwd, "_")) if file.is_relative_to(checkout)]
    folders = folders_above([*inner, Path("_")])
    declaring = [Path(path) for path in tracked if _DECLARES.fullmatch(path.rpartition("/")[2])]
    if any(file.parent.as_posix() in folders for file in declaring):
        return folders
    # With none beside or above the agent, its requirements are kept apart, as in deploy/requirements.txt.
    return list(dict.fromkeys([*folders, *(file.parent.as_posix() for file in declaring if file.suffix == ".txt")]))


def _program(found: AgentAtRef, cwd: str) -> Path | None:
    if found.program is None:
        return None
    name = os.path.join(cwd, found.program) if os.path.dirname(found.program) else found.program
    return Path(shutil.which(name) or name)


def _ecosystems(found: AgentAtRef, program: Path | None) -> list[Ecosystem]:
    """The languages that an agent runs. A command that shows none may run any."""
    if program is None:
        return [PYTHON]
    files = [program, *map(Path, found.agent.files)]
    named = Mentions(file for file in files if file.suffix in ("", ".sh", ".yaml", ".yml"))
    named.add_text(program.name)
    suffixes = {file.suffix for file in files}
    shown = [each for each in ECOSYSTEMS if named.words & {*each.programs} or suffixes & {*each.suffixes}]
    return shown or list(ECOSYSTEMS)


def _interpreter(program: Path | None) -> tuple[str, list[str]]:
    """The Python that runs the agent, and where it finds libraries. A command may have an environment of its own."""
    prefix = program.parent.parent if program else None
    if program is None or prefix is None or not (prefix / "pyvenv.cfg").is_file() or prefix.samefile(sys.prefix):
        return sys.executable, sys.path
    python = shutil.which("python", path=program.parent) or sys.executable
    folders = (folder for pattern in ("lib/*/site-packages", "Lib/site-packages") for folder in prefix.glob(pattern))
    return python, list(map(str, folders))
