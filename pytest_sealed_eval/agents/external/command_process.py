"""In a worker: finding an agent's program, running it once, and what its exit means."""

import os
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from ...core import launcher
from ...core.errors import NoAnswer, Problem, Unavailable, UsageError
from ...core.machine import is_machine_trouble, trouble_in
from ...core.network import LOOPBACK
from ...core.text import shorten
from ...core.trial_value import TRIAL_DEADLINE
from ..mentions import SCRIPT
from ..types import MAX_REPLY, TOO_LONG

_INTERPRETER = re.compile(
    r"(python[\d.]*|node|deno|bun|tsx|(ba|z)?sh|ruby|perl|php|lua|java|go|uv|Rscript|julia)(\.exe)?", re.I
)
_BEFORE_SCRIPT = ("run", "python", "-u", "-jar")
_TEMPORARY_FAILURE = 75  # EX_TEMPFAIL of sysexits.h
_SHELL_COULD_NOT_RUN = (126, 127, 9009)
_KEPT_STDERR = 3000
_SHARE_OF_TIME = 0.9  # Waiting for output that never comes must not be what times a trial out.
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def find_program(name: str, base: Path, search: str | None) -> str:
    """The absolute path of a program, from `base` or on the `search` path. Raises `UsageError` if none can run."""
    if found := shutil.which(base / name if os.path.dirname(name) else name, path=search):
        return os.path.abspath(found)
    if (base / name).is_file():
        advice = (
            f"Make it executable and write it as a path, such as ./{Path(name).name}, or name its interpreter first."
        )
        raise UsageError(Problem(f"cannot run {base / name}", advice=advice))
    raise UsageError(Problem(f"found no program {name!r}", advice=f"Install it, or give its path from {base}."))


def with_absolute_script(words: list[str], base: Path) -> list[str]:
    """The words with the path of an interpreter's script made absolute. Raises `UsageError` if it is missing.

    Without its script, the interpreter would only fail every trial.
    """
    arguments = (at for at, word in enumerate(words) if at and word not in _BEFORE_SCRIPT)
    position = next(arguments, 0)
    script = words[position]
    if not _INTERPRETER.fullmatch(Path(words[0]).name) or not SCRIPT.fullmatch(script):
        return words
    if not (base / script).exists():
        raise UsageError(Problem(f"found no script {script!r}", advice=f"Give its path from {base}."))
    return [*words[:position], os.path.normpath(base / script), *words[position + 1 :]]


def execute(command: str | list[str], request: bytes, folder: Path, env: Mapping[str, str]) -> bytes:
    """Run words, or a text through the shell, with `request` as its input. Returns its output and prints its log.

    Raises `NoAnswer` if it fails, `Unavailable` for an outage or the machine's trouble, and `UsageError` if it cannot
    start.
    """
    late_seconds = _SHARE_OF_TIME * (TRIAL_DEADLINE.get() - time.monotonic())
    limits = launcher.ProcessLimits(_KEPT_STDERR, output_bytes=MAX_REPLY, late_seconds=late_seconds)
    try:
        exited = launcher.run(command, folder, {**env, **_proxy_exemptions(env)}, request, limits)
    except OSError as error:
        if is_machine_trouble(error) or isinstance(error, BlockingIOError):
            raise Unavailable(f"this machine cannot start the agent's command: {error}") from None
        advice = "Check that it runs in a terminal. A script needs a #! line that names an installed interpreter."
        raise UsageError(Problem(f"cannot start the agent's command: {error}", advice=advice)) from None
    said = exited.log.decode(errors="replace")
    if len(exited.log) >= _KEPT_STDERR:
        said = "".join(said.split(maxsplit=1)[1:])  # The tail of a secret would not be recognised and hidden.
    print(said, end="")
    if len(exited.output) > MAX_REPLY:
        raise NoAnswer(TOO_LONG)
    if exited.code or not exited.output.strip():
        last_output = exited.output[-_KEPT_STDERR:].decode(errors="replace")
        if trouble := trouble_in(said) or trouble_in(last_output):
            raise Unavailable(f"the command ran into this machine's limits: {trouble}")
    _check_exit(exited.code, said, shell=isinstance(command, str))
    return exited.output


def _proxy_exemptions(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep calls to loopback, and with them the token of the tools, away from a proxy."""
    if not any(value and name.lower() in _PROXY_VARIABLES for name, value in env.items()):
        return {}
    exemptions = {}
    for name in ("no_proxy", "NO_PROXY"):
        listed = env.get(name) or env.get(name.swapcase()) or ""
        hosts = [host.strip() for host in listed.split(",") if host.strip()]
        # The star stands for every host only where it stands alone.
        exemptions[name] = "*" if hosts == ["*"] else ",".join(dict.fromkeys([*hosts, *LOOPBACK]))
    return exemptions


def _check_exit(code: int, said: str, *, shell: bool) -> None:
    how = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
    lines = said.strip().splitlines()
    # Node ends a crash with its stack and version, so the last line is not always the one that names the error.
    error_lines = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)] or lines
    message = f"the command {how}"
    if error_lines:
        message += f": {shorten(error_lines[-1], 300)}"
    if code == _TEMPORARY_FAILURE:
        raise Unavailable(message)
    if shell and code in _SHELL_COULD_NOT_RUN:
        raise UsageError(Problem(message, advice="The shell could not run a program. Install it, or correct its name."))
    if code:
        raise NoAnswer(message)
