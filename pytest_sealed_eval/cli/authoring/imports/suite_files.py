"""The files of an imported suite, and what to tell the user about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from pprint import pformat

from ....core.case import Case
from ....core.files import MARKER
from ....core.text import count, one_line, some
from ....core.values import Json
from ....suite.formats.writing import to_yaml
from ....suite.rows.assertions import ASSERT_SHAPE, assertion_faults
from ....suite.types import AssertModels, Config
from ....suite.validation import LEFTOVER, Validator
from .types import CHECK, Imported, Item, leftover

_TEMPLATES = Path(__file__).with_name("templates")
_ANY_ANSWER = {"regex": r"\S", "name": "not-blank"}
"""The least that a case may ask for."""
_NEAR_MISS_NOTE = """\
# Write at least one answer that is almost right, but that must fail. The suite is not sealed without it.
# Take the marks off the lines below, and put in a mistake that your agent could really make.
"""


class SuiteFiles:
    """`texts` holds each file's content by its name. `leftovers` counts them by their reason."""

    def __init__(self, imported: Imported, agent: str) -> None:
        self._imported = imported
        self._config = Config(assert_models=AssertModels(**imported.models))
        self._validator = Validator(ASSERT_SHAPE)
        cases = imported.cases
        # What the source applies to every case also applies to the cases that are added later.
        is_same = bool(cases) and all(case.shared == cases[0].shared for case in cases)
        shared = self._usable(cases[0].shared if is_same else []) + imported.leftovers
        own = [self._usable(case.own if is_same else case.shared + case.own) for case in cases]
        unchecked = [items for items, case in zip(own, cases, strict=True) if not case.own and not case.shared]
        if len(unchecked) == len(cases):
            shared.append(leftover("no case has an assertion, so any answer would pass: write some"))
            unchecked = []
        self._items = [item for items in (shared, *own) for item in items]
        self._unchecked = len(unchecked)
        for items in unchecked:
            items.append(_ANY_ANSWER)
        self.leftovers = Counter(item[LEFTOVER]["why"] for item in self._items if LEFTOVER in item)
        self._has_checks = any(CHECK in item for item in self._items)
        self._models = {kind: model for kind, model in imported.models.items() if any(self._asking(kind))}

        ids = list(_unique([one_line(case.name, 100) for case in cases]))
        rows = [_row(id, case.input, case.expected, items) for id, case, items in zip(ids, cases, own, strict=True)]
        settings = {
            "agent": agent,
            "verifier": "verifier.py" if self._has_checks else None,
            "assert_models": self._models,
            "assert": [item for item in shared if CHECK not in item],
            "gate": {"floors": {"all": 1}},  # Both tools count a run with any failed test as failed.
        }
        example = to_yaml([{"case": ids[0] if ids else "ID", "answer": "A WRONG ANSWER"}])
        self.texts = {
            MARKER: to_yaml({key: value for key, value in settings.items() if value}),
            "cases.yaml": to_yaml(rows),
            "near_misses.yaml": _NEAR_MISS_NOTE + "".join(f"# {line}\n" for line in example.splitlines()),
        }
        if self._has_checks:
            self.texts["verifier.py"] = _verifier(imported, [item for item in shared if CHECK in item])
            self.texts |= {f"{module}.py": code for module, code in imported.modules.items()}

    def _usable(self, items: Sequence[Item]) -> list[Item]:
        """An assertion that would make the suite invalid, such as one with a broken pattern, is left over."""
        usable = []
        for item in items:
            if not item.keys() & {CHECK, LEFTOVER}:
                faults = list(self._validator.faults([item])) or list(assertion_faults([item], self._config, Case("")))
                item = leftover(faults[0].message, item) if faults else item
            usable.append(item)
        return usable

    def _asking(self, kind: str) -> Iterator[str]:
        """The model of each assertion of that kind."""
        default = self._imported.models[kind]
        return (item.get("model", default) for item in self._items if item.keys() & {kind, f"not-{kind}"})

    def notes(self, source: Path, folder: Path) -> Iterator[str]:
        """What was read, what was not, and what the suite needs before it can be sealed."""
        imported = self._imported
        carried = count(len(self._items) - self.leftovers.total(), "assertion")
        yield f"Imported {count(len(imported.cases), 'case')} and {carried} from {source} ({imported.tool})."
        if self._unchecked:
            yield f"{count(self._unchecked, 'case')} had no assertion, and got `not-blank`, which any text passes."
        if imported.unused:
            yield f"Not copied, since they decide no verdict: {', '.join(dict.fromkeys(imported.unused))}."
        if self.leftovers:
            yield "\nNot carried over:"
            yield from (f"  {number:3} x {one_line(why, 200)}" for why, number in self.leftovers.most_common())
        yield "\nBefore you seal:"
        if self.leftovers:
            yield f"- Rewrite or delete each `{LEFTOVER}` item in {folder / 'cases.yaml'} and {folder / MARKER}."
        yield f"- Write a wrong answer that must fail in {folder / 'near_misses.yaml'}. It shows how."
        if self._has_checks:
            yield f"  One must fail the checks that {folder / 'verifier.py'} runs."
        if models := sorted({model for kind in self._models for model in self._asking(kind)}):
            yield f"  Each model that grades must reject one: {some(models)}."
            yield "- For those models, run `pip install 'pytest-sealed-eval[chat]'` and set OPENAI_API_KEY."
        if any(item.get(CHECK) == "javascript" or "transforms" in item for item in self._items):
            yield "- Have `node` on the PATH, here and in CI. It runs your JavaScript."


def agent_notes(imported: Imported, agent_files: Sequence[Path], stub: Path) -> Iterator[str]:
    """How to run the agents that were written, or else where to call one's own."""
    yield "\nBefore you run it:"
    if agent_files:
        yield f"- The agent is {agent_files[0]}. It needs `pip install 'pytest-sealed-eval[chat]'` and its API key."
    else:
        yield f"- Call your agent from {stub}. It gets each case's `input`."
    if agent_files[1:]:
        yield f"- Each other prompt and provider has a file too. Compare one with --sealed-baseline={agent_files[1]}."
    yield from (f"  No agent file for a part of it: {one_line(why, 200)}." for why in imported.agent_gaps)


def _unique(names: Sequence[str]) -> Iterator[str]:
    taken, repeats = set(names), Counter[str]()
    for name in names:
        repeats[name] += 1
        while repeats[name] > 1 and f"{name}-{repeats[name]}" in taken:
            repeats[name] += 1
        yield name if repeats[name] == 1 else f"{name}-{repeats[name]}"


def _row(id: str, input: Json, expected: Json, items: Sequence[Item]) -> dict[str, Json]:
    row = {"id": id, "input": input}
    if checks := [item for item in items if CHECK in item]:
        row["expected"] = {"imported_checks": checks} | ({} if expected is None else {"output": expected})
        row["reference"] = None if expected is None else {"answer": expected}
    elif expected is not None:
        row["expected"] = expected
    assertions = [item for item in items if CHECK not in item]
    return row | {"assert": assertions} if assertions else row


def _verifier(imported: Imported, shared: Sequence[Item]) -> str:
    text = "".join((_TEMPLATES / f"{name}.py.tmpl").read_text("utf-8") for name in (imported.tool, "verifier"))
    text = text.replace("{{imports}}", "".join(f"import {module}\n" for module in imported.modules))
    return text.replace("{{shared}}", pformat(list(shared), width=110, sort_dicts=False))
