"""An agent that is a program: the request on standard input, the answer on standard output."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from glob import glob
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ...core.errors import Problem, UsageError
from ...core.values import Frozen, Json, as_text
from ...llm.calls.types import PricesField
from ..git.paths import CheckoutPaths
from ..mentions import SCRIPT
from ..spec import AgentAtRef, LiveSpec, folder_in_repository
from ..types import Agent, AgentFunction
from .exchange import ExchangeOptions, Scalar, agent_function
from .templates import check_templates, fill_text, require_variables, secret_variables

_SHELL_SYNTAX = r"\|\|?|&&?|;|<|[12]?>>?(&[12]|/dev/null)?"
_QUOTED = r"""\\.|"(\\.|[^"\\])*"|'[^']*'"""


class CommandFile(ExchangeOptions, kw_only=True):
    """A program as an agent."""

    command: Annotated[
        str | list[str | int | float],
        Meta(description="The program and its arguments. Paths start at this file's folder."),
    ]
    env: Annotated[dict[str, Scalar], Meta(description="With command: environment variables to add.")] = {}
    shell: Annotated[bool, Meta(description="With command: run it through the system's shell.")] = False
    in_workdir: Annotated[bool, Meta(description="With command: run it in the trial's workspace.")] = False
    files: Annotated[
        list[str], Meta(description="With command: globs of the source files that the command does not name itself.")
    ] = []
    models: Annotated[
        dict[str, str],
        Meta(
            description="With command: for each variable from which the program reads a model's address, that address. "
            "The calls that it makes there are then seen."
        ),
    ] = {}
    prices: PricesField = None


class _Program(Frozen):
    """What a worker is sent: the options, the command split into `words`, and the folder where its paths start."""

    options: CommandFile
    words: list[str]
    base: str


class CommandSpec(LiveSpec):
    """`cmd:COMMAND` or, with `options`, the path of an agent file with `command`."""

    options: CommandFile | None = None

    prefix = "cmd:"
    runs_in_base = True
    file_key = "command"
    file_noun = "a program"
    file_type = CommandFile

    def describe(self) -> Agent:
        """The agent. Raises `UsageError` if its options cannot work. Its program is looked for only in the worker."""
        return self._agent(self._program(self.base))

    def as_agent_file(self) -> str:
        """Named in `sealed.yaml`, the command would run in the suite's folder, away from its files."""
        return f"command: {msgspec.json.encode(self.argument).decode()}  # runs in this file's folder\n"

    def source_folder(self, suite_folder: Path) -> Path:
        """The folder that the command runs in, if that is in a repository."""
        return folder_in_repository(self.base.absolute()) or suite_folder

    def at_ref(self, paths: CheckoutPaths) -> AgentAtRef:
        """The command, run in the checkout and with its absolute paths leading there."""
        program = self._program(Path(paths.in_checkout(str(self.base.absolute()))))
        options = program.options
        if options.shell and paths.repository in options.command:
            advice = "Write its paths relative to the agent file."
            raise UsageError(Problem(f"the shell command names the working tree, {paths.repository}", advice=advice))
        words = [_word_at_ref(word, program.base, paths) for word in program.words]
        env = dict(options.env)
        for name, value in options.env.items():
            if isinstance(value, str) and os.path.isabs(value):
                env[name] = _word_at_ref(value, program.base, paths)
        if "PYTHONPATH" in env:
            env["PYTHONPATH"] = os.pathsep.join([paths.site, str(env["PYTHONPATH"])])
        moved = _Program(replace(options, env=env), words, program.base)
        return AgentAtRef(self._agent(moved), must_import=not _names_a_source(moved, paths), program=words[0])

    @property
    def _agent_file(self) -> str:
        return self.text if self.options else ""

    def _program(self, base: Path) -> _Program:
        options, file = self.options or CommandFile(command=self.argument), self._agent_file
        check_templates(msgspec.to_builtins(options), list(options.env.items()), file)
        if both := sorted(options.models.keys() & options.env.keys()):
            raise UsageError(
                Problem(f"{both[0]} is under both `env` and `models`", file, advice="Remove it from `env`.")
            )
        words = _words(options.command, file)
        if not words:
            raise UsageError(Problem("the agent's command is empty", file, advice="Write it like cmd:node agent.js."))
        if options.shell:
            _check_for_shell(options.command, file)
        elif isinstance(options.command, str):
            _check_needs_no_shell(options.command, words[0], file)
        return _Program(options, words, str(base.absolute()))

    def _agent(self, program: _Program) -> Agent:
        options, base = program.options, Path(program.base)
        listed = [name for pattern in options.files for name in _matches(base, pattern, self._agent_file)]
        files = dict.fromkeys(_named_files([*program.words, *listed], base))
        secrets = secret_variables(msgspec.to_builtins(options), list(options.env.items()))
        loader, document = f"{__name__}:load", msgspec.to_builtins(program)
        return Agent(self.text, loader, document, tuple(files), secrets, stateless=True, prices=options.prices)


def load(document: Json) -> AgentFunction:
    """In a worker: the function that runs the program. Raises `UsageError` if it, or a variable, is missing."""
    from .command_models import relay_for
    from .command_process import execute, find_program, with_absolute_script

    program = msgspec.convert(document, _Program)
    options, base, words = program.options, Path(program.base), program.words
    require_variables(document["options"])
    if not options.shell:
        search = fill_text(options.env["PATH"], {}) if "PATH" in options.env else None
        executable = find_program(fill_text(words[0], {}), base, search)
        words = with_absolute_script([executable, *words[1:]], base)
    if options.in_workdir:
        words = [str(base / word) if word.startswith(("./", "../")) else word for word in words]

    relaying = relay_for(options.models)

    def send(request: Json, values: Mapping[str, Json]) -> bytes:
        folder = values["workdir"] if options.in_workdir else base
        if folder is None:
            raise UsageError(Problem("`in_workdir` needs a workspace suite", advice="Remove it from the agent file."))
        added = {name: fill_text(value, values) for name, value in options.env.items()}
        command = as_text(options.command) if options.shell else [fill_text(word, values) for word in words]
        # Python would use the locale's encoding on a pipe, which on Windows is not UTF-8.
        env = {"PYTHONIOENCODING": "utf-8", **os.environ, "PWD": str(folder), **added}
        with relaying() as addresses:
            return execute(command, f"{as_text(request)}\n".encode(), folder, env | addresses)

    return agent_function(options, send)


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


def _check_for_shell(command: str | Sequence[Json], file: str) -> None:
    if not isinstance(command, str) or re.search(r"\{\{\s*[a-z]", command):
        advice = 'Write one text, and pass values in `env`, as in `env: {TOOLS: "{{tools_url}}"}`.'
        raise UsageError(Problem("a shell command can be no list and hold no placeholder", file, advice=advice))


def _check_needs_no_shell(command: str, first_word: str, file: str) -> None:
    unquoted = re.sub(_QUOTED, "_", command).split()
    operators = [word for word in unquoted if re.fullmatch(_SHELL_SYNTAX, word)]
    assignments = re.findall(r"^\w+=", first_word)
    if syntax := operators + assignments:
        advice = "To ask for one, write the command in an agent file with `shell: true`."
        raise UsageError(Problem(f"the command has `{syntax[0]}`, but runs with no shell", file, advice=advice))


def _named_files(words: Iterable[str], base: Path) -> list[str]:
    """The files that are among a command's words, alone or after `=`."""
    paths = (os.path.normpath(base / word.rpartition("=")[2]) for word in words)
    return [path for path in paths if os.path.isfile(path)]


def _names_a_source(program: _Program, paths: CheckoutPaths) -> bool:
    """Whether a command runs a file of the checkout. Data that an installed program is given does not count."""
    runnable = [program.words[0], *filter(SCRIPT.fullmatch, program.words)]
    return bool(program.options.files) or any(map(paths.holds, _named_files(runnable, Path(program.base))))


def _word_at_ref(word: str, base: str, paths: CheckoutPaths) -> str:
    """Point an absolute path of the project into the checkout, and a relative one to an environment back out of it."""
    flag, equals, path = word.rpartition("=")
    today = os.path.normpath(os.path.join(paths.in_working_tree(base), path))
    if not os.path.dirname(path) or not os.path.lexists(today):
        return word
    if os.path.isdir(today):
        at_ref = paths.in_checkout(today)
    else:
        # The folder decides, since the python of a virtual environment is a link that must not be followed.
        folder, name = os.path.split(today)
        at_ref = os.path.join(paths.in_checkout(folder), name)
    already_leads_there = at_ref != today and not os.path.isabs(path)
    return word if already_leads_there else flag + equals + at_ref
