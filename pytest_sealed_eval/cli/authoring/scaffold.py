"""A new suite, from a template and perhaps the user's own cases."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ...agents.kinds import parse_spec
from ...core.errors import Problem, UsageError
from ...core.files import LOCK, MARKER, relative
from ...core.text import count, some
from ...core.values import Frozen, Json
from ...grading.builtins import BUILTIN_VERIFIERS
from ...suite.formats.rows import read_file
from ...suite.formats.writing import to_yaml
from ...suite.load import load_suite
from ...suite.snapshot import take
from ...suite.types import Suite
from ...worlds.folders import Files
from .columns import Proposal, propose
from .imports.sources import import_file
from .imports.suite_files import SuiteFiles, agent_notes
from .imports.types import Imported
from .schemas import SCHEMAS

_TEMPLATES = Path(__file__).with_name("templates")
_AGENT_FILE = "agent.py"
_SCHEMA_FOLDER = ".sealed-schemas"
_SCHEMA_OF = {MARKER: "sealed.json", "cases.yaml": "cases.json", "near_misses.yaml": "near-misses.json"}
_NEAR_MISS_NOTE = """\
# Answers that are almost right. The suite is not sealed unless the verifier rejects them.
# This one is only a draft: replace it with mistakes that your agent could really make.
"""


class NewSuite(Frozen):
    """The suite to write. `file` holds the user's cases, and `inputs` and `expected` name its columns."""

    folder: Path
    template: str
    agent: str | None
    file: Path | None
    inputs: list[str]
    expected: str | None


def write_suite(new_suite: NewSuite) -> tuple[list[Path], list[str]]:
    """Write the suite, and return its files and lines to tell the user. Raises `UsageError` rather than overwrite."""
    _check(new_suite)
    folder, source = new_suite.folder, new_suite.file
    agent_file = folder.parent / (re.sub(r"\W+", "_", folder.name) + "_agent.py")
    spec = f"../{agent_file.name}:agent"
    if new_suite.agent:
        spec = parse_spec(new_suite.agent, Path.cwd()).written_from(folder)
    imported = import_file(source) if source else None
    if source and imported:
        planned, notes = _imported_files(imported, source, new_suite, agent_file, spec)
    else:
        files = _template(new_suite.template, spec)
        notes = _use_own_cases(files, source, new_suite, spec) if source else []
        agent_code = files.pop(_AGENT_FILE)
        planned = {} if new_suite.agent else {agent_file: agent_code}
        planned |= {folder / name: data for name, data in files.items()}
    if source and not imported:
        # The user's file may be in the folder already.
        planned = {path: data for path, data in planned.items() if path.resolve() != source.resolve()}
    _refuse_to_overwrite(planned, agent_file)
    if others := [path.name for path in sorted(folder.glob("*")) if path != source]:
        notes.append(f"Everything in {folder} will be sealed, and that includes {some(others)}.")
    _copy_schemas(folder.parent / _SCHEMA_FOLDER)
    for path, data in planned.items():
        _create(path, data)

    if new_suite.template == "judge":
        notes.append("The judge needs `pip install 'pytest-sealed-eval[chat]'` and OPENAI_API_KEY, or, for a server")
        notes.append(f"of your own, SEALED_JUDGE_BASE_URL. Name its model in {folder / 'verifier.py'}.")
    if source and not imported and not new_suite.agent:
        notes.append(f"Call your agent from {agent_file}.")
    return list(planned), notes


def _imported_files(
    imported: Imported, source: Path, new_suite: NewSuite, agent_file: Path, spec: str
) -> tuple[dict[Path, bytes], list[str]]:
    """The suite that another tool's file describes, with the agents beside it, and lines to tell the user."""
    if new_suite.inputs or new_suite.expected or new_suite.template != "answers":
        message = f"this file of {imported.tool} has checks of its own, which would be lost"
        raise UsageError(Problem(message, str(source), advice="Leave out --input, --expected and --template."))
    agents: dict[Path, bytes] = {}
    advice = []
    if not new_suite.agent:
        for number, keys in enumerate(imported.agents, 1):
            agents[agent_file.with_name(f"{agent_file.stem}_{number}.yaml")] = to_yaml(keys).encode()
        advice = list(agent_notes(imported, list(agents), agent_file))
        if agents:
            spec = f"../{next(iter(agents)).name}"
        else:
            agents[agent_file] = _template("own", spec)[_AGENT_FILE]
    suite = SuiteFiles(imported, spec)
    files = {new_suite.folder / name: _with_schema_line(name, text) for name, text in suite.texts.items()}
    return agents | files, [*suite.notes(source, new_suite.folder), *advice]


def _refuse_to_overwrite(planned: Iterable[Path], agent_file: Path) -> None:
    if taken := [str(path) for path in planned if os.path.lexists(path)]:
        keep = f", or keep it with --agent={agent_file}:agent" if str(agent_file) in taken else ""
        advice = f"Choose another folder{keep}."
        raise UsageError(Problem(f"nothing was written, as this would overwrite {some(taken)}", advice=advice))


def _copy_schemas(target: Path) -> None:
    for name in _SCHEMA_OF.values():
        if not os.path.lexists(target / name):
            _create(target / name, (SCHEMAS / name).read_bytes())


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


def _template(name: str, agent: str) -> Files:
    files = {}
    for path in sorted((_TEMPLATES / name).rglob("*.tmpl")):
        file = path.relative_to(_TEMPLATES / name).as_posix().removesuffix(".tmpl")
        text = path.read_text("utf-8").replace("{{agent}}", _yaml_scalar(agent))
        files[file] = _with_schema_line(file, text)
    return files


def _with_schema_line(file: str, text: str) -> bytes:
    if file in _SCHEMA_OF:
        text = f"# yaml-language-server: $schema=../{_SCHEMA_FOLDER}/{_SCHEMA_OF[file]}\n{text}"
    return text.encode()


def _yaml_scalar(text: str) -> str:
    return text if re.fullmatch(r"[\w./-]+:\w+", text) else json.dumps(text, ensure_ascii=False)


def _use_own_cases(files: Files, source: Path, new_suite: NewSuite, agent: str) -> list[str]:
    """Put the user's cases in place of the template's, and say how they were read."""
    data = read_file(source)
    proposal = propose(source, data, new_suite.inputs, new_suite.expected)
    name = "cases.yaml" if source.name in (MARKER, "near_misses.yaml") else source.name
    del files["cases.yaml"], files["near_misses.yaml"]
    files[MARKER] = _settings_for(files[MARKER].decode(), name, proposal).encode()
    files[name] = data
    files |= _template("own", agent)
    suite = _load(files)
    draft = {"case": suite.cases[0].id, "name": "draft", "answer": _wrong_answer(suite, proposal.verifier)}
    files["near_misses.yaml"] = _with_schema_line("near_misses.yaml", _NEAR_MISS_NOTE + to_yaml([draft]))

    notes = [f"Read {count(len(suite.cases), 'case')} from a copy of {source}:"]
    for key, column in proposal.fields.items():
        columns = column if isinstance(column, str) else " and ".join(column)
        notes.append(f"  {key:9} from {columns}")
    if proposal.json_columns:
        notes.append(f"  JSON      in the cells of {' and '.join(proposal.json_columns)}")
    notes.append(f"  verifier  {suite.config.verifier}")
    notes.append(f"If that is wrong, change it in {new_suite.folder / MARKER}.")
    return notes


def _settings_for(template: str, file: str, proposal: Proposal) -> str:
    """The template's `sealed.yaml`, made to read `file`. A verifier of the template's own, such as a judge, stays."""
    settings = template.replace("exact  # or number,", f"{proposal.verifier}  # one of exact, number,")
    rows = {"rows": proposal.rows} if proposal.rows else {}
    cells = {"json_columns": proposal.json_columns} if proposal.json_columns else {}
    return settings + to_yaml({"cases": [{"path": file, **rows, "fields": proposal.fields, **cells}]})


def _load(files: Files) -> Suite:
    """Read the suite in a temporary folder, so that nothing is written if it has a problem."""
    with TemporaryDirectory() as folder:
        for name in files.keys() - {_AGENT_FILE}:
            _create(Path(folder, name), files[name])
        return load_suite(take(Path(folder)), sealed=False)


def _wrong_answer(suite: Suite, verifier: str) -> Json:
    """Another case's answer that is wrong for the first one."""
    right = suite.cases[0].expected
    with suppress(ValueError):  # An `expected` that the verifier cannot use is for calibration to explain.
        for case in suite.cases[1:]:
            if case.expected is not None and not BUILTIN_VERIFIERS[verifier].compare(case.expected, right):
                return case.expected
    return "I cannot say."


def _create(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(data)
