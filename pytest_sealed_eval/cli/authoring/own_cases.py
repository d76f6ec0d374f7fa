"""A new suite from a file of the user's: a table of cases, or the tests of another tool."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.errors import Problem, UsageError
from ...core.files import MARKER
from ...core.text import count
from ...core.values import Json
from ...grading.builtins import BUILTIN_VERIFIERS
from ...suite.formats.rows import read_file
from ...suite.formats.writing import to_yaml
from ...suite.load import load_suite
from ...suite.snapshot import take
from ...suite.types import Suite
from .columns import Proposal, propose
from .imports.suite_files import SuiteFiles, agent_notes
from .imports.types import Imported
from .new_suite import AGENT_FILE, NewSuite, create, template_files, with_schema_line

_NEAR_MISS_NOTE = """\
# Answers that are almost right. The suite is not sealed unless the verifier rejects them.
# This one is only a draft: replace it with mistakes that your agent could really make.
"""


def imported_files(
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
            agents[agent_file] = template_files("own", spec)[AGENT_FILE]
    suite = SuiteFiles(imported, spec)
    files = {new_suite.folder / name: with_schema_line(name, text) for name, text in suite.texts.items()}
    return agents | files, [*suite.notes(source, new_suite.folder), *advice]


def use_own_cases(files: dict[str, bytes], source: Path, new_suite: NewSuite, agent: str) -> list[str]:
    """Put the user's cases in place of the template's, and say how they were read."""
    data = read_file(source)
    proposal = propose(source, data, new_suite.inputs, new_suite.expected)
    name = "cases.yaml" if source.name in (MARKER, "near_misses.yaml") else source.name
    del files["cases.yaml"], files["near_misses.yaml"]
    files[MARKER] = _settings_for(files[MARKER].decode(), name, proposal).encode()
    files[name] = data
    files |= template_files("own", agent)
    suite = _load(files)
    draft = {"case": suite.cases[0].id, "name": "draft", "answer": _wrong_answer(suite, proposal.verifier)}
    files["near_misses.yaml"] = with_schema_line("near_misses.yaml", _NEAR_MISS_NOTE + to_yaml([draft]))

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


def _load(files: dict[str, bytes]) -> Suite:
    """Read the suite in a temporary folder, so that nothing is written if it has a problem."""
    with TemporaryDirectory() as folder:
        for name in files.keys() - {AGENT_FILE}:
            create(Path(folder, name), files[name])
        return load_suite(take(Path(folder)), sealed=False)


def _wrong_answer(suite: Suite, verifier: str) -> Json:
    """Another case's answer that is wrong for the first one."""
    right = suite.cases[0].expected
    with suppress(ValueError):  # An `expected` that the verifier cannot use is for calibration to explain.
        for case in suite.cases[1:]:
            if case.expected is not None and not BUILTIN_VERIFIERS[verifier].compare(case.expected, right):
                return case.expected
    return "I cannot say."
