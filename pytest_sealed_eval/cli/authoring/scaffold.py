"""A new suite, from a template and perhaps the user's own cases."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...core.errors import Problem, UsageError
from ...core.files import LOCK, MARKER, relative
from ...core.text import some
from ...suite.json_schema import SCHEMAS
from .new_suite import AGENT_FILE, SCHEMA_FOLDER, SCHEMA_OF, NewSuite, create, template_files


def write_suite(new_suite: NewSuite) -> tuple[list[Path], list[str]]:
    """Write the suite, and return its files and lines to tell the user. Raises `UsageError` rather than overwrite."""
    _check(new_suite)
    folder, source = new_suite.folder, new_suite.file
    agent_file = folder.parent / (re.sub(r"\W+", "_", folder.name) + "_agent.py")
    spec = f"../{agent_file.name}:agent"
    for_agent = {}
    if new_suite.agent:
        from ...agents.kinds import parse_spec

        named = parse_spec(new_suite.agent, Path.cwd())
        if text := named.as_agent_file():
            path = Path(agent_file.name).with_suffix(".yaml")
            for_agent, spec = {path: text.encode()}, relative(path.absolute(), folder)
        else:
            spec = named.written_from(folder)
    imported = None
    if source:
        from .imports.sources import import_file
        from .own_cases import imported_files, use_own_cases

        imported = import_file(source)
    if source and imported:
        planned, notes = imported_files(imported, source, new_suite, agent_file, spec)
    else:
        files = template_files(new_suite.template, spec)
        notes = use_own_cases(files, source, new_suite, spec) if source else []
        agent_code = files.pop(AGENT_FILE)
        planned = {} if new_suite.agent else {agent_file: agent_code}
        planned |= {folder / name: data for name, data in files.items()}
    if source and not imported:
        # The user's file may be in the folder already.
        planned = {path: data for path, data in planned.items() if path.resolve() != source.resolve()}
    planned |= for_agent
    _refuse_to_overwrite(planned, agent_file)
    if others := [path.name for path in sorted(folder.glob("*")) if path != source]:
        notes.append(f"Everything in {folder} will be sealed, and that includes {some(others)}.")
    _copy_schemas(folder.parent / SCHEMA_FOLDER)
    for path, data in planned.items():
        create(path, data)

    if new_suite.template == "judge":
        notes.append("The judge needs `pip install 'pytest-sealed-eval[chat]'` and OPENAI_API_KEY, or, for a server")
        notes.append(f"of your own, SEALED_JUDGE_BASE_URL. Name its model in {folder / 'verifier.py'}.")
    if source and not imported and not new_suite.agent:
        notes.append(f"Call your agent from {agent_file}.")
    return list(planned), notes


def _refuse_to_overwrite(planned: Iterable[Path], agent_file: Path) -> None:
    if taken := [str(path) for path in planned if os.path.lexists(path)]:
        keep = f", or keep it with --agent={agent_file}:agent" if str(agent_file) in taken else ""
        advice = f"Choose another folder{keep}."
        raise UsageError(Problem(f"nothing was written, as this would overwrite {some(taken)}", advice=advice))


def _copy_schemas(target: Path) -> None:
    for name in SCHEMA_OF.values():
        if not os.path.lexists(target / name):
            create(target / name, (SCHEMAS / name).read_bytes())


def _check(new_suite: NewSuite) -> None:
    folder, absolute = new_suite.folder, new_suite.folder.resolve()
    if Path.cwd().resolve().is_relative_to(absolute):
        advice = "Name a new folder for it, as in: sealed init evals/first"
        raise UsageError(Problem("a suite needs a folder of its own, with the agent outside it", advice=advice))
    for each in (absolute, *absolute.parents):
        if (each / MARKER).exists() or (each / LOCK).exists():
            raise UsageError(Problem(f"{relative(each)} is already a suite", advice="Choose a folder outside it."))
    if folder.is_file():
        raise UsageError(Problem(f"{folder} is a file", advice=f"To use its cases: sealed init DIR --from={folder}"))
    if new_suite.file and new_suite.template not in ("answers", "judge"):
        message = f"--from reads questions and answers, which the {new_suite.template} template cannot use"
        raise UsageError(Problem(message, advice="Leave out --from, or use --template=answers or --template=judge."))
    if not new_suite.file and (new_suite.inputs or new_suite.expected):
        raise UsageError(Problem("--input and --expected name columns of a file", advice="Add --from=FILE."))
