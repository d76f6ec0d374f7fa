"""promptfoo's tests, from a config, a sheet or another file, and their variables."""

import json
import mimetypes
import re
from base64 import b64encode
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from ....core.errors import SealedError
from ....core.values import Json
from ....suite.formats.documents import DOCUMENT_SUFFIXES
from ....suite.formats.rows import Rows, read_file
from ....suite.formats.table import TableFile
from .promptfoo_values import FILE, SCRIPT, files, is_file, items_of, read_data, read_text, render
from .types import Item, NotCarried, leftover

Test = dict[str, Json]

# A cell that starts with any other word is the text to equal, so the kinds that have no equal here are needed too.
_KINDS = """
    answer-relevance bleu classifier contains(?:-all|-any|-html|-json|-sql|-xml)? context-faithfulness context-recall
    context-relevance conversation-relevance cost equals factuality finish-reason g-eval gleu guardrails
    icontains(?:-all|-any)? is-(?:html|json|refusal|sql|xml|valid-[a-z-]+) javascript latency levenshtein llm-rubric
    meteor model-graded-[a-z]+ moderation perplexity(?:-score)? pi python regex rouge-n ruby search-rubric
    similar(?::(?:cosine|dot|euclidean))? skill-used starts-with tool-call-f1 trace-[a-z-]+ trajectory:[a-z0-9-]+
    agent-rubric webhook word-count fn eval grade
"""
_CELL = re.compile(rf"(not-)?({'|'.join(_KINDS.split())})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_OLDER_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_CELL_THRESHOLDS = {"similar": 0.8, "cost": 0.75, "latency": 0.75}
_MOST_COMBINATIONS = 10_000


def read_rows(path: Path) -> list[Test]:
    """The tests in a sheet or in JSON Lines. Raises `SealedError`."""
    data = read_file(path)
    # The first line is the header, unless a later one has `__expected`.
    first_line = data.partition(b"\n")[0].decode("utf-8-sig", "replace").replace('"', "").split(",")
    rows = Rows(str(path), data, None, ["__expected", "__expected1", *first_line])
    if rows.source.problems:
        raise SealedError(*rows.source.problems)
    if not isinstance(rows.source, TableFile):
        return rows.values
    headers = dict(zip(rows.source.columns, rows.source.header, strict=False))
    return [_from_row({headers[column].strip(): cell for column, cell in row.items()}) for row in rows.values]


def _from_row(row: dict[str, str]) -> Test:
    test: Test = {"vars": {}, "assert": []}
    for column, cell in row.items():
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not cell.strip():
            continue
        elif column.lower().startswith("__expected"):
            test["assert"].append(_from_cell(cell.strip()) | {"metric": row.get("__metric")})
        elif column != "__metric":
            test["metadata" if column.startswith("__metadata") else column[2:]] = cell
    return test


def _from_cell(cell: str) -> Item:
    if is_file(cell) and (script := SCRIPT.search(cell)):
        return {"type": "python" if script[1] == "py" else "javascript", "value": cell}
    found = _CELL.fullmatch(cell)
    if not found or cell in _OLDER_NAMES:
        return {"type": "equals", "value": cell}
    negation, kind, threshold, text = found.groups("")
    value = [part.strip() for part in text.split(",")] if kind.endswith(("-all", "-any")) else text.strip()
    assertion = {"type": negation + _OLDER_NAMES.get(kind, kind), "value": value or None}
    limit = float(threshold) if threshold else _CELL_THRESHOLDS.get(kind)
    return assertion if limit is None else assertion | {"threshold": limit}


def read_tests(written: Json, folder: Path, leftovers: list[Item]) -> Iterator[Test]:
    """The tests that are written or named, with files of variables read. The rest is added to `leftovers`."""
    for entry in items_of(written):
        try:
            if isinstance(entry, str):
                for path in files(entry, folder):
                    tests = items_of(read_data(path)) if path.suffix in DOCUMENT_SUFFIXES else read_rows(path)
                    yield from (_with_variables(test, path.parent) for test in tests)
            else:
                yield _with_variables(entry, folder)
        except (NotCarried, SealedError) as why:
            leftovers.append(leftover(f"tests are missing, as {why}", without_providers(entry)))


def _with_variables(test: Json, folder: Path) -> Test:
    if not isinstance(test, dict) or not isinstance(test.get("options") or {}, dict):
        raise NotCarried("a test or its options are not a mapping")
    if "path" in test:
        raise NotCarried(f"{test['path']} makes them, and an import runs no code")
    variables: Test = {}
    for entry in items_of(test.get("vars")):
        for part in map(read_data, files(entry, folder)) if isinstance(entry, str) else [entry]:
            if not isinstance(part, dict) or "$ref" in part:
                raise NotCarried("`vars` is not a mapping")
            variables |= part
    return test | {"vars": variables, "options": test.get("options") or {}}


def without_providers(source: Json) -> Json:
    """A provider's settings may hold a key, which must not be copied into the suite."""
    if isinstance(source, dict):
        return {key: without_providers(each) for key, each in source.items() if key not in ("provider", "providers")}
    return list(map(without_providers, source)) if isinstance(source, list) else source


def combinations(test: Test, folder: Path) -> list[dict[str, Json]]:
    """The variables of each case: a list of texts, or a glob, gives one case for each. Raises `NotCarried`."""
    choices, number = [], 1
    for value in test["vars"].values():
        if test["options"].get("disableVarExpansion"):
            choices.append([value])
        elif is_file(value):
            choices.append([f"{FILE}{path.absolute()}" for path in files(value, folder)])
        else:
            choices.append(value if isinstance(value, list) and value and isinstance(value[0], str) else [value])
        if (number := number * len(choices[-1])) > _MOST_COMBINATIONS:
            raise NotCarried(f"its lists of variables make over {_MOST_COMBINATIONS:,} cases")
    return [_filled(dict(zip(test["vars"], values, strict=True)), folder) for values in product(*choices)]


def _filled(variables: dict[str, Json], folder: Path) -> dict[str, Json]:
    loaded = {name: _loaded(value, folder) for name, value in variables.items()}
    filled = {name: render(value, loaded) if isinstance(value, str) else value for name, value in loaded.items()}
    if any(isinstance(value, str) and "{{" in value for value in filled.values()):
        raise NotCarried("a variable names one that names another")
    return filled


def _loaded(value: Json, folder: Path) -> Json:
    if not isinstance(value, str):
        return value
    if not value.startswith((FILE, "package:")):
        return value.removesuffix("\n")
    path = files(value, folder)[0]
    if path.suffix in (".yaml", ".yml"):
        return json.dumps(read_data(path), ensure_ascii=False, separators=(",", ":"))
    media_type = mimetypes.guess_type(path.name)[0] or ""
    if media_type.startswith(("image/", "audio/", "video/")):
        prefix = f"data:{media_type};base64," if media_type.startswith("image/") else ""
        return prefix + b64encode(read_file(path)).decode()
    return read_text(path).strip()
