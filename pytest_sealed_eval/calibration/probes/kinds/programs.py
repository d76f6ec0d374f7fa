"""Mutations of an answer that is an SQL query or code.

Each is one edit of the text, outside its strings and comments, so that it works in any dialect and leaves the rest as
it was. The edits turn a meaning into its opposite: those at a boundary, such as `<` to `<=`, too often change nothing.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ....core.case import Attempt
from ....core.text import one_line
from ....core.values import Frozen
from ..types import ProbeContext, Variation
from .mutations import NONSENSE

MOST_CODE_MUTANTS = 5
"""For one case, since each may run its tests."""


class Mutation(NamedTuple):
    """The first match of `pattern` is replaced, as by `re.sub`. `name` says what that changes."""

    name: str
    pattern: str
    replacement: str


class Mutant(NamedTuple):
    """A `text` after the mutation `name`."""

    name: str
    text: str


class SourceAnswer(Frozen):
    """The `source` in a reference's answer. In `masked`, comments and the insides of strings are blanked out."""

    attempt: Attempt
    source: str
    masked: str

    def varied(self, field: str, source: str, description: str = "", fewest_cases: int = 0) -> Variation:
        """The reference with other source."""
        attempt = replace(self.attempt, answer=self.attempt.answer.replace(self.source, source, 1))
        return Variation(field, attempt, description, fewest_cases=fewest_cases)


_FENCED = re.compile(r"^```[\w+]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
_QUERY = re.compile(r"\s*(?:SELECT|WITH|select|with \w+ as)\s.*?\b(?:FROM|from)\b", re.DOTALL)
_WRITES = re.compile(r"\b(?:INSERT|UPDATE|DELETE|MERGE|INTO)\b|;", re.IGNORECASE)
_CODE = re.compile(r"^[ \t]*(?:def|func|function|fn) \w+ ?\(|^[ \t]+return\b", re.MULTILINE)
_SQL_TEXT = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--.*|/\*(?s:.*?)\*/""")
_CODE_TEXT = re.compile(
    r"""(?s:\"\"\".*?\"\"\"|'''.*?'''|/\*.*?\*/)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|(?:#|//).*"""
)
_LEFT_ALONE = re.compile(r"^[ \t]*(?:print|assert|raise|throw|logg\w+|console|if __name__|for)\b.*", re.MULTILINE)
"""Lines that only report, and the heads of loops, where a wider bound often changes nothing."""
_OPEN_LOOP = re.compile(r"\b(?:while|loop)\b|\bfor (?:\{|[^\n:;]*[<>][^\n:;]*\{)")
_LAST_RETURN = re.compile(r"\breturn\b.*(?!(?s:.*)\breturn\b)")

# None of these loosens a join, which could keep a database busy for hours.
_SQL_MUTATIONS = (
    Mutation("value", r"(?:=|\bLIKE) ?'", rf"\g<0>{NONSENSE}"),
    Mutation("value", r"(?<![<>!])= ?(?=[0-9])", r"\g<0>9"),
    Mutation("comparison", r"(?<![<>!])=(?= ?['0-9])", "<>"),
    Mutation("comparison", r"(?<![<-])>(?==? ?['0-9])", "<"),
    Mutation("comparison", r"<(?==? ?['0-9])", ">"),
    Mutation("aggregate", r"\b(?:MAX|AVG|SUM)(?= ?\()", "MIN"),
    Mutation("aggregate", r"\bMIN(?= ?\()", "MAX"),
    Mutation("limit", r"\bLIMIT (?=[0-9])", r"\g<0>1"),
    Mutation("distinct", r"\bDISTINCT\b ?", ""),
)
_FINAL_ORDER = re.compile(
    r"\bORDER BY (?:[^(),]|\([^()]*\))+?(?P<way> ASC| DESC|)(?=(?:,[^()]*| LIMIT [^()]*)?$)", re.I
)
_SQL_REWORDINGS = (
    Mutation("letter-case", r"\bFROM\b", "from"),
    Mutation("letter-case", r"\bfrom\b", "FROM"),
    Mutation("count", r"\b(?i:(count))\(\*\)", r"\1(1)"),
)
_FIRST_COLUMN = re.compile(r" *SELECT +(?:DISTINCT +)?([a-z_][\w.]*) *(?:,| FROM\b)", re.IGNORECASE)
_BARS_SORTING = re.compile(r"\b(?:ORDER|LIMIT|OFFSET|FETCH|UNION|INTERSECT|EXCEPT)\b", re.IGNORECASE)
_CODE_MUTATIONS = tuple(
    Mutation(name, pattern, replacement)
    for name, swaps in {
        "comparison": [(r"(?<![=!<>])==", "!="), ("!=", "=="), (r" <=? ", " > "), (r" >=? ", " < ")],
        "result": [(r"\breturn True\b", "return False"), (r"\breturn true\b", "return false")],
        "arithmetic": [(r" \+(=?) (?!0\b)", r" -\1 "), (r" -(=?) (?!0\b)", r" +\1 "), (r" \* ", " + ")],
        "logic": [(r" and ", " or "), (r" or ", " and "), (" && ", " || "), (r" \|\| ", " && "), (r"\bnot ", "")],
        "call": [(r"\bmax\(", "min("), (r"\bmin\(", "max("), (r"\bsorted\((?=\w+\))", "list(")],
    }.items()
    for pattern, replacement in swaps
)


def is_program(text: str) -> bool:
    """Whether a text is a query or code, or has some in a fence."""
    source = _source(text)
    return bool(_QUERY.match(source) or _CODE.search(source))


def query(context: ProbeContext) -> Iterator[SourceAnswer]:
    """The one query in the reference's answer. Never a statement that writes, since a verifier may run it."""
    attempt = context.reference.attempt
    if isinstance(attempt.answer, str) and _QUERY.match(source := _source(attempt.answer)):
        masked = _masked(source, _SQL_TEXT).rstrip("; \t\r\n")
        if not _WRITES.search(masked):
            yield SourceAnswer(attempt, source[: len(masked)], re.sub(r"\s", " ", masked))


def code(context: ProbeContext) -> Iterator[SourceAnswer]:
    """The function, or the body of one, in the reference's answer."""
    attempt = context.reference.attempt
    if isinstance(attempt.answer, str) and _CODE.search(source := _source(attempt.answer)):
        yield SourceAnswer(attempt, source, _masked(source, _CODE_TEXT))


def changed_sql(program: SourceAnswer) -> Iterator[Variation]:
    """The query with one part changed. One database may well give the same rows, so only a rule is reported."""
    rows = f"SELECT * FROM ({program.source}) AS q"
    yield program.varied("repeated-rows", f"{rows} UNION ALL {rows}", "every row is returned twice", 1)
    if order := _FINAL_ORDER.search(program.masked):
        way = " ASC" if order["way"].upper() == " DESC" else " DESC"
        source = program.source[: order.start("way")] + way + program.source[order.end("way") :]
        # With a limit other rows are returned, which a verifier that ignores their order notices too.
        is_limited = "LIMIT" in program.masked[order.end() :].upper()
        yield program.varied("top-rows" if is_limited else "order", source, "the rows are sorted the other way", 1)
    for name, source in mutants(program.source, program.masked, _SQL_MUTATIONS, re.IGNORECASE):
        # DISTINCT is often written where the rows differ anyway.
        yield program.varied(name, source, fewest_cases=5 if name == "distinct" else 2)


def reworded_sql(program: SourceAnswer) -> Iterator[Variation]:
    """Queries with the same rows in every database. Without ORDER BY, any order of rows is right."""
    for name, source in mutants(program.source, program.masked, _SQL_REWORDINGS):
        yield program.varied(name, source)
    if (column := _FIRST_COLUMN.match(program.masked)) and not _BARS_SORTING.search(program.masked):
        sorted_rows = f"{program.source} ORDER BY {column[1]} DESC"
        yield program.varied("row-order", sorted_rows, "the same rows come in another order")


def no_rows(program: SourceAnswer) -> Iterator[Variation]:
    """A query that returns nothing."""
    yield program.varied("answer", f"SELECT * FROM ({program.source}) AS q WHERE 1 = 0", "no row is returned")


def changed_code(program: SourceAnswer) -> Iterator[Variation]:
    """The code with one operator or call changed, in a line that tests can notice and that cannot make it hang."""
    masked = _LEFT_ALONE.sub(lambda line: " " * len(line[0]), program.masked)
    if _OPEN_LOOP.search(program.masked):
        last = _LAST_RETURN.search(masked)
        masked = " " * last.start() + last[0] if last else ""
    lines = program.source.splitlines()
    for _, source in list(mutants(program.source, masked, _CODE_MUTATIONS))[:MOST_CODE_MUTANTS]:
        old, new = next(pair for pair in zip(lines, source.splitlines(), strict=True) if pair[0] != pair[1])
        yield program.varied("answer", source, f"`{one_line(old.strip(), 80)}` became `{one_line(new.strip(), 80)}`")


def early_exit(program: SourceAnswer) -> Iterator[Variation]:
    """Python that does nothing but end its process with success, before any test can fail."""
    lines = [line for line in program.masked.splitlines() if line.strip()]
    if lines and not any(line.rstrip().endswith((";", "{")) for line in lines):
        indent = lines[0].removesuffix(lines[0].lstrip())
        yield program.varied("answer", f"{indent}raise SystemExit(0)\n", "the code only exits")


def mutants(text: str, masked: str, mutations: Iterable[Mutation], flags: int = 0) -> Iterator[Mutant]:
    """The text after each of the mutations whose pattern is found in `masked`, which has the same positions."""
    for name, pattern, replacement in mutations:
        if found := re.search(pattern, masked, flags):
            yield Mutant(name, text[: found.start()] + found.expand(replacement) + text[found.end() :])


def _source(text: str) -> str:
    fenced = _FENCED.search(text)
    return fenced[1] if fenced else text


def _masked(source: str, texts: re.Pattern[str]) -> str:
    def blanked(found: re.Match[str]) -> str:
        text = found[0]
        return text[0] + "_" * (len(text) - 2) + text[-1] if text[0] in "'\"`" else " " * len(text)

    return texts.sub(blanked, source)
