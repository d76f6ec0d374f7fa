"""An agent that is a program: the request on standard input, the answer on standard output."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from glob import glob
from pathlib import Path

from ..core import launcher
from ..core.errors import NoAnswer, Problem, Unavailable, UsageError
from ..core.text import shorten
from ..core.values import Json, as_text
from . import exchange
from .exchange import MAX_REPLY, TOO_LONG
from .types import Agent, AgentFunction

LOADER = f"{__name__}:load"
TEMPORARY_FAILURE = 75  # EX_TEMPFAIL of sysexits.h
_KEPT_STDERR = 3000
_SHELL_SYNTAX = re.compile(r"\|\|?|&&?|;|<|[12]?>>?(&[12]|/dev/null)?")
_QUOTED = re.compile(r"""\\.|"(\\.|[^"\\])*"|'[^']*'""")
_INTERPRETER = re.compile(
    r"(python[\d.]*|node|deno|bun|tsx|(ba|z)?sh|ruby|perl|php|lua|java|go|uv|Rscript|julia)(\.exe)?", re.I
)
SCRIPT = re.compile(r"(?!\w+://)[^=*?(){}$;\n]+\.([cm]?[jt]s|py|sh|rb|pl|php|lua|jar|go|R|jl|exs|ps1)")


def describe(command: str, base: Path) -> Agent:
    return from_options(f"cmd:{command}", {"command": command}, base)


def from_options(spec: str, options: Mapping[str, Json], base: Path, file: str = "") -> Agent:
    """The agent that `options` configure. Its paths start at `base`, where it also runs."""
    exchange.check_options(options, file)
    words = _words(options["command"], file)
    if not words:
        raise UsageError(Problem("the agent's command is empty", file, advice="Write it like cmd:node agent.js."))
    if options.get("shell"):
        if not isinstance(options["command"], str) or re.search(r"\{\{\s*[a-z]", options["command"]):
            advice = 'Write one text, and pass values in `env`, as in `env: {TOOLS: "{{tools_url}}"}`.'
            raise UsageError(Problem("a shell command can be no list and hold no placeholder", file, advice=advice))
    elif isinstance(options["command"], str):
        unquoted = _QUOTED.sub("_", options["command"]).split()
        if syntax := [word for word in unquoted if _SHELL_SYNTAX.fullmatch(word)] or re.findall(r"^\w+=", words[0]):
            advice = "To ask for one, write the command in an agent file with `shell: true`."
            raise UsageError(Problem(f"the command has `{syntax[0]}`, but runs with no shell", file, advice=advice))
    base = base.absolute()
    listed = [name for pattern in options.get("files", ()) for name in _matches(base, pattern, file)]
    files = tuple(dict.fromkeys(named_files([*words, *listed], base)))
    return Agent(
        spec, LOADER, {**options, "words": words, "base": str(base)}, files, exchange.secret_variables(options)
    )


def named_files(words: Iterable[str], base: Path) -> list[str]:
    """The files that are among a command's words, alone or after `=`."""
    paths = (os.path.normpath(base / word.rpartition("=")[2]) for word in words)
    return [path for path in paths if os.path.isfile(path)]


def load(options: Json) -> AgentFunction:
    exchange.require_variables(options)
    base, shell = Path(options["base"]), options.get("shell", False)
    words = list(options["words"])
    if not shell:
        words[0] = _program(exchange.fill_text(words[0], {}), base, options.get("env", {}))
        _locate_script(words, base)
    if options.get("in_workdir"):
        words = [str(base / word) if word.startswith(("./", "../")) else word for word in words]

    def send(request: Json, values: Mapping[str, Json]) -> bytes:
        folder = values["workdir"] if options.get("in_workdir") else base
        if folder is None:
            raise UsageError(Problem("`in_workdir` needs a workspace suite", advice="Remove it from the agent file."))
        added = {name: exchange.fill_text(value, values) for name, value in options.get("env", {}).items()}
        command = options["command"] if shell else [exchange.fill_text(word, values) for word in words]
        # Python would use the locale's encoding on a pipe, which on Windows is not UTF-8.
        env = {"PYTHONIOENCODING": "utf-8", **os.environ, **added}
        return _execute(command, f"{as_text(request)}\n".encode(), folder, env)

    return exchange.converse(options, send, None)


def _words(command: str | Sequence[Json], file: str) -> list[str]:
    if not isinstance(command, str):
        return [as_text(word) for word in command]
    try:
        return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        advice = "Balance its quotes, or write it as a list in an agent file."
        raise UsageError(Problem(f"cannot split the agent's command: {error}".lower(), file, advice=advice)) from None


def _matches(base: Path, pattern: str, file: str) -> list[str]:
    if found := sorted(glob(pattern, root_dir=base, recursive=True)):
        return found
    raise UsageError(Problem(f"`files` lists {pattern!r}, which matches nothing", file, advice=f"It starts at {base}."))


def _program(name: str, base: Path, env: Mapping[str, Json]) -> str:
    search = exchange.fill_text(env["PATH"], {}) if "PATH" in env else None
    if found := shutil.which(base / name if os.path.dirname(name) else name, path=search):
        return os.path.abspath(found)
    if (base / name).is_file():
        advice = (
            f"Make it executable and write it as a path, such as ./{Path(name).name}, or name its interpreter first."
        )
        raise UsageError(Problem(f"cannot run {base / name}", advice=advice))
    raise UsageError(Problem(f"found no program {name!r}", advice=f"Install it, or give its path from {base}."))


def _locate_script(words: list[str], base: Path) -> None:
    """Make the path of an interpreter's script absolute. Without its script it would only fail every trial."""
    if not _INTERPRETER.fullmatch(Path(words[0]).name):
        return
    skipped = ("run", "python", "-u", "-jar")
    position = next((at for at, word in enumerate(words) if at and word not in skipped), 0)
    if SCRIPT.fullmatch(script := words[position]):
        if not (base / script).exists():
            raise UsageError(Problem(f"found no script {script!r}", advice=f"Give its path from {base}."))
        words[position] = os.path.normpath(base / script)


def _execute(command: str | list[str], request: bytes, folder: Path, env: Mapping[str, str]) -> bytes:
    try:
        exited = launcher.run(command, folder, env, request, launcher.Limits(_KEPT_STDERR, output_bytes=MAX_REPLY))
    except OSError as error:
        advice = "Check that it runs in a terminal. A script needs a #! line that names an installed interpreter."
        raise UsageError(Problem(f"cannot start the agent's command: {error}", advice=advice)) from None
    said = exited.log.decode(errors="replace")
    if len(exited.log) >= _KEPT_STDERR:
        said = "".join(said.split(maxsplit=1)[1:])  # The tail of a secret would not be recognised and hidden.
    print(said, end="")
    if len(exited.output) > MAX_REPLY:
        raise NoAnswer(TOO_LONG)
    _check_exit(exited.code, said, shell=isinstance(command, str))
    return exited.output


def _check_exit(code: int, said: str, *, shell: bool) -> None:
    how = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
    lines = said.strip().splitlines()
    # Node ends a crash with its stack and version, so the last line is not always the telling one.
    telling = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)] or lines
    message = f"the command {how}" + (f": {shorten(telling[-1], 300)}" if lines else "")
    if code == TEMPORARY_FAILURE:
        raise Unavailable(message)
    if shell and code in (126, 127, 9009):
        raise UsageError(Problem(message, advice="The shell could not run a program. Install it, or correct its name."))
    if code:
        raise NoAnswer(message)
