"""A baseline's service that is started from a checkout of its own, and still gets a part of today's agent."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from ...agents.mentions import SCRIPT
from ...agents.types import Agent
from .services import as_sent, listeners, project_of

_FIND_PACKAGES = """
import importlib.util, json, sys
folders, names = json.loads(sys.argv[1])
sys.path[:1] = folders
print(json.dumps([getattr(importlib.util.find_spec(name), "origin", None) for name in names]))
"""
_SECONDS = 10


def borrowed_parts(baseline: Agent, root: Path) -> list[str]:
    """A doubt, with advice, if its process on this machine runs in today's folder, or imports today's package."""
    root = root.resolve()
    with suppress(psutil.Error, OSError, ValueError):
        for process in listeners(as_sent(baseline)["url"]):
            folder = project_of(process, root)
            if folder == root and (script := _copied_script(process, root)):
                return [
                    f"The baseline's service runs {script} in today's folder, so it may read today's files.",
                    "Start it in its own checkout's folder.",
                ]
            if folder != root and (package := next(_foreign_packages(process, folder), None)):
                return [
                    f"The baseline's service may import {package} from outside its checkout, so it may be today's.",
                    "Give it an environment of its own, or put its checkout's package on PYTHONPATH.",
                ]
    return []


def _copied_script(process: psutil.Process, root: Path) -> str | None:
    """One on its command line that is outside the project, and has a namesake in it."""
    scripts = (Path(process.cwd(), word).resolve() for word in process.cmdline() if SCRIPT.fullmatch(word))
    outside = (each for each in scripts if not each.is_relative_to(root))
    return next((str(each) for each in outside if any((root / tail).is_file() for tail in _tails(each))), None)


def _tails(path: Path) -> Iterator[Path]:
    return (Path(*path.parts[start:]) for start in range(1, len(path.parts)))


def _foreign_packages(process: psutil.Process, checkout: Path) -> Iterator[str]:
    """Those at the checkout's top or under `src` that its interpreter, asked with its settings, finds elsewhere.

    If it cannot be asked, that may be any of them.
    """
    python, *words = process.cmdline()
    found = (each.parent for pattern in ("*/__init__.py", "src/*/__init__.py") for each in checkout.glob(pattern))
    packages = sorted(each for each in found if each.name not in ("test", "tests"))
    if not packages or "python" not in os.path.basename(python):
        return
    given = (Path(process.cwd(), word.rpartition("=")[2]) for word in words)
    folders = [str(each.parent if each.suffix == ".py" else each) for each in given if os.path.exists(each)]
    if not any(word.endswith(".py") for word in words):  # A module, or a server such as uvicorn, looks here too.
        folders.append(process.cwd())
    question = json.dumps([folders, [each.name for each in packages]])
    command = [python, "-c", _FIND_PACKAGES, question]
    try:
        asked = subprocess.run(
            command, cwd=process.cwd(), env=process.environ(), capture_output=True, timeout=_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        yield from (each.name for each in packages)
        return
    for package, origin in zip(packages, json.loads(asked.stdout), strict=True):
        if origin and not _is_copy(package, Path(process.cwd(), origin).parent):
            yield package.name


def _is_copy(package: Path, found: Path) -> bool:
    """Whether it is that folder, or was installed from it."""
    files = ((each, found / each.relative_to(package)) for each in package.rglob("*") if each.is_file())
    pairs = ((ours, theirs) for ours, theirs in files if ours.suffix != ".pyc" and theirs.is_file())
    return all(ours.read_bytes() == theirs.read_bytes() for ours, theirs in pairs)
