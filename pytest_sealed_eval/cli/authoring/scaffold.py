"""A new suite, from a template and perhaps the user's own cases."""

import json
import os
import re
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
from ...suite.validation import SCHEMAS
from ...worlds.folders import Files
from .columns import propose

_TEMPLATES = Path(__file__).with_name("templates")
_AGENT = "agent.py"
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


def write_suite(world_class: NewSuite) -> tuple[list[Path], list[str]]:
    """Returns the files written, and lines to tell the user. Raises `UsageError` rather than overwrite a file."""
    folder = world_class.folder
    _check(world_class)
    agent_file = folder.parent / (re.sub(r"\W+", "_", folder.name) + "_agent.py")
    spec = _from_suite(world_class.agent, folder) if world_class.agent else f"../{agent_file.name}:agent"
    files = _template(world_class.template, spec)
    notes = _adopt(files, world_class.file, world_class, spec) if world_class.file else []
    if world_class.agent:
        del files[_AGENT]

    planned = {agent_file if name == _AGENT else folder / name: data for name, data in files.items()}
    if world_class.file:
        planned = {path: data for path, data in planned.items() if path.resolve() != world_class.file.resolve()}
    if taken := [str(path) for path in planned if os.path.lexists(path)]:
        keep = f", or keep it with --agent={agent_file}:agent" if str(agent_file) in taken else ""
        advice = f"Choose another folder{keep}."
        raise UsageError(Problem(f"nothing was written, as this would overwrite {some(taken)}", advice=advice))
    if others := [path.name for path in sorted(folder.glob("*")) if path != world_class.file]:
        notes.append(f"Everything in {folder} will be sealed, and that includes {some(others)}.")
    for name in (*_SCHEMA_OF.values(), "attempt.json"):
        if not os.path.lexists(path := folder.parent / _SCHEMA_FOLDER / name):
            _create(path, (SCHEMAS / name).read_bytes())
    for path, data in planned.items():
        _create(path, data)

    if world_class.template == "judge":
        notes.append("The judge needs `pip install 'pytest-sealed-eval[chat]'` and OPENAI_API_KEY, or, for a server")
        notes.append(f"of your own, SEALED_JUDGE_BASE_URL. Name its model in {folder / 'verifier.py'}.")
    if world_class.file and not world_class.agent:
        notes.append(f"Call your agent from {agent_file}.")
    return list(planned), notes


def _check(world_class: NewSuite) -> None:
    folder, whole = world_class.folder, world_class.folder.resolve()
    if Path.cwd().resolve().is_relative_to(whole):
        advice = "Name a new folder for it, as in: sealed init evals/first"
        raise UsageError(Problem("a suite needs a folder of its own, with the agent outside it", advice=advice))
    for each in (whole, *whole.parents):
        if (each / MARKER).exists() or (each / LOCK).exists():
            raise UsageError(Problem(f"{relative(each)} is already a suite", advice="Choose a folder outside it."))
    if folder.is_file():
        raise UsageError(Problem(f"{folder} is a file", advice=f"To use its cases: sealed init DIR --from={folder}"))
    if world_class.file and world_class.template not in ("answers", "judge"):
        message = f"--from reads questions and answers, which the {world_class.template} template cannot use"
        raise UsageError(Problem(message, advice="Leave out --from, or use --template=answers or --template=judge."))
    if not world_class.file and (world_class.inputs or world_class.expected):
        raise UsageError(Problem("--input and --expected name columns of a file", advice="Add --from=FILE."))


def _from_suite(spec: str, folder: Path) -> str:
    """An agent spec with its paths starting at the suite."""
    return parse_spec(spec, Path.cwd()).written_from(folder)


def _template(name: str, agent: str) -> Files:
    files = {}
    for path in sorted((_TEMPLATES / name).rglob("*.tmpl")):
        file = path.relative_to(_TEMPLATES / name).as_posix().removesuffix(".tmpl")
        files[file] = _with_schema(file, path.read_text("utf-8").replace("{{agent}}", _inline(agent)))
    return files


def _with_schema(file: str, text: str) -> bytes:
    pointer = f"# yaml-language-server: $schema=../{_SCHEMA_FOLDER}/{_SCHEMA_OF[file]}\n" if file in _SCHEMA_OF else ""
    return (pointer + text).encode()


def _inline(text: str) -> str:
    return text if re.fullmatch(r"[\w./-]+:\w+", text) else json.dumps(text, ensure_ascii=False)


def _adopt(files: Files, source: Path, world_class: NewSuite, agent: str) -> list[str]:
    """Put the user's cases in place of the template's, and say how they were read."""
    data, name = read_file(source), source.name
    entry, verifier = propose(source, data, world_class.inputs, world_class.expected)
    if name in (MARKER, "near_misses.yaml"):
        name = "cases.yaml"
    settings = files[MARKER].decode().replace("exact  # or number,", f"{verifier}  # one of exact, number,")
    del files["cases.yaml"], files["near_misses.yaml"]
    files |= {MARKER: (settings + to_yaml({"cases": [{"path": name} | entry]})).encode(), name: data}
    files |= _template("own", agent)
    with TemporaryDirectory() as trial:
        for file in files.keys() - {_AGENT}:
            _create(Path(trial, file), files[file])
        suite = load_suite(take(Path(trial)), sealed=False)
    draft = {"case": suite.cases[0].id, "name": "draft", "answer": _wrong_answer(suite, verifier)}
    files["near_misses.yaml"] = _with_schema("near_misses.yaml", _NEAR_MISS_NOTE + to_yaml([draft]))

    notes = [f"Read {count(len(suite.cases), 'case')} from a copy of {source}:"]
    for key, column in entry["fields"].items():
        notes.append(f"  {key:9} from {column if isinstance(column, str) else ' and '.join(column)}")
    return [
        *notes,
        f"  verifier  {suite.config.verifier}",
        f"If that is wrong, change it in {world_class.folder / MARKER}.",
    ]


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
