"""Cases and near misses, from the rows of a suite's files."""

import re
from collections.abc import Iterator, Sequence
from unicodedata import normalize

from msgspec.structs import replace

from ...core.case import Assertion, Attempt, Case, NearMiss
from ...core.values import Json, JsonPath, as_text, fingerprint
from ...grading.assertions.kinds import KINDS, arguments
from ...grading.builtins import verifier_traits
from ...grading.verifier import VerifierTraits
from ..shapes import WrittenCase, WrittenNearMiss
from ..types import Config
from ..validation import Fault
from . import attempts
from .assertions import KEY as ASSERT
from .assertions import assertion_faults, read_assertions, tidied
from .attempts import parse_attempt, structure
from .row_files import Row, Sheet

CASE_KEYS = WrittenCase.__struct_encode_fields__
NEAR_MISS_KEYS = WrittenNearMiss.__struct_fields__

_VERDICTS = dict.fromkeys(("true", "yes", "1"), "pass") | dict.fromkeys(("false", "no", "0"), "fail")
_PLAIN_KEYS = frozenset(("id", "input", "fixture", "expected", ASSERT))
_WORD = re.compile("[a-z0-9]+")  # Not \w, which would let an id change with Python's version of Unicode.
_ACCENT = re.compile("[\u0300-\u036f]")
_SWALLOWED = re.compile(r"\n\s*expected:.*\s*\Z")


def read_cases(sheet: Sheet, config: Config, validate: bool) -> Iterator[Case]:
    """The cases in one file. Those that were given no id have the id "". Faults are reported to `sheet`."""
    verifier = verifier_traits(config.verifier)
    expected_is_reference = verifier.compares_expected or config.world is None
    without_reference: set[int] = set()

    def tidy(sheet: Sheet, index: int, row: Row) -> None:
        is_tidy = not sheet.is_table and type(row.get("id")) is str and _PLAIN_KEYS.issuperset(row)
        if not is_tidy:
            null = (None, "null") if sheet.is_table else (None,)
            may_have_none = not verifier.compares_expected or config.assertions or row.get(ASSERT)
            if may_have_none and row.get("reference", "") in null:
                without_reference.add(index)
                del row["reference"]
            _tidy_case(sheet, index, row)
        if (written := row.pop(ASSERT, None)) is not None:
            row[ASSERT] = tidied(written, lambda path: sheet.text(index, path, 0))
        if type(row.get("expected")) is float and (verifier.compares_text or _asserts_text(row, config)):
            typed = sheet.text(index, ("expected",), row["expected"])
            if typed != as_text(row["expected"]):
                row["expected"] = typed
        elif verifier.structured_expected and "expected" in row:
            row["expected"] = structure("expected", row["expected"])

    for index, line, row in sheet.read(tidy):
        expected, reference = row.get("expected"), None
        faults = list(_case_faults(row, config, verifier)) if validate else []
        if "reference" in row:
            reference = _attempt(sheet, index, ("reference",), row["reference"], config)
        assertions: tuple[Assertion, ...] = ()
        if written := [*config.assertions, *row.get(ASSERT, ())]:
            subject = Case("", row.get("input"), row.get("fixture"), expected, persona=row.get("persona"))
            if validate:
                faults += [each._replace(path=()) for each in assertion_faults(config.assertions, config, subject)]
                faults += assertion_faults(row.get(ASSERT, ()), config, subject)
            assertions = () if faults else read_assertions(written, config, subject)
        for fault in faults:
            sheet.report(index, *fault)
        if reference is None and any("steps" in arguments(each) and not each.negated for each in assertions):
            without_reference.add(index)  # An answer alone makes no call.
        if expected_is_reference and expected is not None and not faults and index not in without_reference:
            answer = verifier.right_answer(expected)
            if reference is None:
                reference = Attempt(answer)
            elif "answer" not in row["reference"]:
                reference = replace(reference, answer=answer)
        yield Case(
            row.get("id", ""),
            row.get("input"),
            row.get("fixture"),
            expected,
            reference,
            row.get("risk", "medium"),
            tuple(row.get("tags", ())),
            row.get("lineage"),
            row.get("stance"),
            sheet.name,
            line,
            tuple(row.get("turns") or ()),
            row.get("persona"),
            assertions,
        )


def name_cases(cases: list[Case]) -> None:
    """Give an id to each case that has none. It depends on the case alone, not on the order of the rows."""
    unnamed: dict[str, list[int]] = {}
    for position, case in enumerate(cases):
        if not case.id:
            unnamed.setdefault(default_id(case), []).append(position)
    for name, positions in unnamed.items():
        if len(positions) > 1:
            positions.sort(key=lambda position: fingerprint(replace(cases[position], file="", line=0)))
        for number, position in enumerate(positions, 1):
            cases[position] = replace(cases[position], id=name if number == 1 else f"{name}-{number}")


def default_id(case: Case) -> str:
    """The first words of a text input or persona, for people, and a fingerprint."""
    opening = case.persona if case.input is None else case.input
    start = opening[:32] if isinstance(opening, str) else ""
    if not start.isascii():
        start = _ACCENT.sub("", normalize("NFD", start))
    words = _WORD.findall(start.lower())[:4]
    digits = 8 if words else 12
    user = (case.turns, case.persona) if case.turns or case.persona is not None else ()
    return "-".join([*words, fingerprint((case.input, case.fixture, *user))[:digits]])


def read_near_misses(sheet: Sheet, config: Config) -> Iterator[NearMiss]:
    """The near misses in one file, each with its `case` as it was written. Faults are reported to `sheet`."""
    for index, line, row in sheet.read(_tidy_near_miss):
        verdict = row.get("verdict", "fail")
        if verdict == "pass" and "fails" in row:
            sheet.report(index, ("fails",), "`fails` names a check, but the verdict is pass", "Remove one of the two.")
        if attempt := _attempt(sheet, index, (), row, config):
            yield NearMiss(row["case"], attempt, row.get("name", ""), verdict, row.get("fails"), sheet.name, line)


def listed_near_misses(cases: Sequence[Case], verifier: VerifierTraits) -> Iterator[NearMiss]:
    """The answers that each case's `expected` lists, as attempts that differ from its reference in the answer alone."""
    for case in cases:
        for name, answer, verdict in verifier.listed_answers(case.expected):
            attempt = replace(case.reference or Attempt(), answer=answer)
            yield NearMiss(case.id, attempt, name, verdict, None, case.file, case.line)


def _tidy(sheet: Sheet, index: int, row: Row, texts: Sequence[str], words: Sequence[str]) -> None:
    """Drop these keys where they are empty, and read the rest as they were typed; `words` also in lower case."""
    for key in (*texts, *words):
        if (value := row.get(key)) is None:
            row.pop(key, None)
            continue
        value = row[key] = sheet.text(index, (key,), value)
        if key in words and isinstance(value, str):
            row[key] = value.strip().lower()


def _tidy_case(sheet: Sheet, index: int, row: Row) -> None:
    _tidy(sheet, index, row, ("id", "lineage"), ("risk", "stance"))
    if (tags := row.pop("tags", None)) is not None:
        row["tags"] = _tags(sheet, index, tags)
    if sheet.is_table and isinstance(turns := row.get("turns"), str):
        row["turns"] = structure("turns", turns) if turns.lstrip().startswith("[") else [turns]
    if (reference := row.pop("reference", None)) is not None:
        if sheet.is_table:
            reference = attempts.written_attempt(reference) or reference
        row["reference"] = reference if isinstance(reference, dict | list) else {"answer": reference}


def _asserts_text(row: Row, config: Config) -> bool:
    """Whether an assertion that is written without a value reads `expected` as text."""
    items = (*config.assertions, *row.get(ASSERT, ()))
    return any(name in items for name, kind in KINDS.items() if kind.takes_expected and kind.is_text)


def _tags(sheet: Sheet, index: int, tags: Json) -> Json:
    if sheet.is_table and isinstance(tags, str) and tags.lstrip().startswith("["):
        # A data frame writes a list with single quotes.
        tags = [tag.strip().strip("'\"") for tag in tags.strip().strip("[]").split(",")]
    if isinstance(tags, list):
        tags = [sheet.text(index, ("tags", position), tag) for position, tag in enumerate(tags) if tag is not None]
    elif not isinstance(tags, dict):
        tags = sheet.text(index, ("tags",), tags).split(",")
    if isinstance(tags, list) and all(isinstance(tag, str) for tag in tags):
        return list(dict.fromkeys(filter(None, map(str.strip, tags))))
    return tags


def _tidy_near_miss(sheet: Sheet, index: int, row: Row) -> None:
    _tidy(sheet, index, row, ("case", "name", "fails"), ("verdict",))
    if isinstance(verdict := row.get("verdict"), str):
        row["verdict"] = _VERDICTS.get(verdict, verdict)
    for key in attempts.STRUCTURED:
        if key in row:
            row[key] = structure(key, row[key])


def _attempt(sheet: Sheet, index: int, path: JsonPath, row: Row, config: Config) -> Attempt | None:
    try:
        attempt = parse_attempt(row, with_outcomes=config.world is None)
    except ValueError as error:
        sheet.report(index, path, str(error), "Correct the attempt.")
        return None
    for key in attempts.WORLD_KEYS:
        if config.world is None and row.get(key):
            advice = "Give an `answer` instead, or set `world` in sealed.yaml."
            sheet.report(index, (*path, key), f"`{key}` needs a world, and this suite has none", advice)
    return attempt


def _case_faults(row: Row, config: Config, verifier: VerifierTraits) -> Iterator[Fault]:
    if config.world is None and row.get("input") is None and row.get("persona") is None:
        yield Fault((), "the case has no `input`", "Add what the agent is to be asked, or remove the row.")
    if "expected" not in row:
        for key, value in row.items():
            if _swallows_expected(value):
                advice = f"Line it up with `{key}`. If it does belong there, give the case an `expected` of its own."
                yield Fault((key, "expected"), f"`expected` is indented under `{key}`, so nothing checks it", advice)
                return
    expected = row.get("expected")
    if expected is None and verifier.compares_expected:
        advice = f"The verifier `{config.verifier}` compares the answer with it. Add it, or remove the row."
        yield Fault(("expected",), "the case has no `expected`", advice)
    elif fault := verifier.expected_fault(expected):
        yield Fault(("expected",), *fault)


def _swallows_expected(value: Json) -> bool:
    """Whether an `expected` that was indented too far has become part of this mapping or block of text."""
    if isinstance(value, dict):
        return "expected" in value
    return isinstance(value, str) and _SWALLOWED.search(value) is not None
