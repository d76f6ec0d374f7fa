"""The statements of some Python modules that build a file, such as an index that an agent makes when it is missing."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping

from .statements import PythonCode, PythonStatement, called_name

_WRITES = re.compile(
    r"""(?x) 'wb?' | (?i:\binsert\ (or\ \w+\ )?into\b) | \binsert\w*\((?!\d) | \bto_(?!dict|list)[a-z]+\((?!\)|orient=)
    | \b_*(dump|(write|save|persist|upsert)\w*|add(_all|_texts|_documents|_items?)?)\(
    | \b(from_texts|from_documents|create_table)\("""
)
"""Finds a statement that seems to write a file or fill a store."""
_ASSIGNMENT = re.compile(r"(?:export |const |let |var | {2,4}(?=\w+:))*(\w+) *[:=]")
_READING_CALL = re.compile(r"open|(read|load)\w*")
_SETTING = re.compile(r"(?m)^ *[A-Z]\w*\.(?!llm )[\w.]+ = ")
"""Such as `Settings.chunk_size = 256`, which a library may read. The model that answers builds nothing."""


def building_code(sources: Mapping[str, str], naming: re.Pattern[str], builders: Collection[str]) -> dict[str, str]:
    """Each piece of code that helps to write a file which `naming` finds, with its module in `sources`.

    The modules in `builders` are known to do so as a whole.
    """
    code = PythonCode(sources)
    found = {each for each in code.statements if each.module in builders or _writes_file(each, code, naming)}
    if not found:
        return {}
    # Of a caller, only the arguments count, unless it works them out itself, or the object whose method it calls.
    while callers := {each for each, call in _calls_to(found, code) if each.has_local_in(call)} - found:
        found |= callers
    pieces = [(argument, each.module) for each, call in _calls_to(found, code) for argument in _arguments(call)]
    pieces += [(each.node, each.module) for each in code.statements if each in found or _SETTING.search(each.text)]
    pieces += [(each.node, each.module) for each in code.needed_by(pieces, lambda _: True)]
    return {ast.unparse(node): module for node, module in pieces}


def constants_naming(sources: Mapping[str, str], naming: re.Pattern[str]) -> set[str]:
    """The names that some modules, in any language, give to a path which `naming` finds."""
    lines = (line for source in sources.values() for line in source.splitlines() if naming.search(line))
    return {assignment[1] for assignment in map(_ASSIGNMENT.match, lines) if assignment}


def _writes_file(statement: PythonStatement, code: PythonCode, naming: re.Pattern[str]) -> bool:
    """Whether it names the file and writes, or hands the file to a function that writes."""

    def names_file(node: ast.AST) -> bool:
        constants = code.needed_by([(node, statement.module)], _may_hold_path)
        return any(map(naming.search, [ast.unparse(node), *(each.text for each in constants)]))

    def is_to_writer(call: ast.Call) -> bool:
        return any(each.function == called_name(call) and _writes(each) for each in code.named(called_name(call)))

    if _writes(statement):
        return names_file(statement.node)
    return any(names_file(each) for call in filter(is_to_writer, statement.calls) for each in _arguments(call))


def _writes(statement: PythonStatement) -> bool:
    return bool(_WRITES.search(statement.text))


def _may_hold_path(statement: PythonStatement) -> bool:
    """Whether it gives a name a value, other than what it has read from a file."""
    return not statement.function and not any(_READING_CALL.fullmatch(called_name(call)) for call in statement.calls)


def _calls_to(callees: Collection[PythonStatement], code: PythonCode) -> Iterator[tuple[PythonStatement, ast.Call]]:
    """Each call to one of some functions, and the statement that it is in."""
    names = {each.function for each in callees}
    return ((each, call) for each in code.statements for call in each.calls if called_name(call) in names)


def _arguments(call: ast.Call) -> list[ast.AST]:
    return [*call.args, *call.keywords]
