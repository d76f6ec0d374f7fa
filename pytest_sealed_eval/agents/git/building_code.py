"""The statements of some Python modules that build a file, such as an index that an agent makes when it is missing."""

import ast
import re
from collections.abc import Collection, Mapping

from .statements import Statement, Statements, called_name

_WRITING_CALL = re.compile(
    r"_*(dump|write|save|persist|upsert)\w*|add(_texts|_documents)?|from_(texts|documents)|create_table"
    r"|to_(csv|json|parquet|pickle|sql|disk)"
)
_WRITING_TEXT = re.compile(r"'wb?'|(?i:\binsert (or \w+ )?into\b)")
_READING_CALL = re.compile(r"open|(read|load)\w*")
_SETTING = re.compile(r"(?m)^ *[A-Z]\w*\.(?!llm )[\w.]+ = ")
"""Such as `Settings.chunk_size = 256`, which a library may read. The model that answers builds nothing."""


def building_code(sources: Mapping[str, str], naming: re.Pattern[str], builders: Collection[str]) -> dict[str, str]:
    """The text of each statement that helps to write a file which `naming` finds, with its module in `sources`.

    The modules in `builders` are known to do so as a whole.
    """
    code = Statements(sources)
    found = {each for each in code.all if each.module in builders or _writes_file(each, code, naming)}
    if not found:
        return {}
    while callers := _giving_arguments_to(found, code) - found:
        found |= callers
    found.update(each for each in code.all if _SETTING.search(each.text))
    found |= code.needed_by([(each.node, each.module) for each in found], lambda _: True)
    return {each.text: each.module for each in found}


def _writes_file(statement: Statement, code: Statements, naming: re.Pattern[str]) -> bool:
    """Whether it names the file and writes, or hands the file to a function or class that writes."""

    def names_file(node: ast.AST) -> bool:
        constants = code.needed_by([(node, statement.module)], _may_hold_path)
        return any(map(naming.search, [ast.unparse(node), *(each.text for each in constants)]))

    if _writes(statement):
        return names_file(statement.node)
    to_writers = (call for call in statement.calls if any(map(_writes, code.named(called_name(call)))))
    return any(names_file(argument) for call in to_writers for argument in (*call.args, *call.keywords))


def _writes(statement: Statement) -> bool:
    names = map(called_name, statement.calls)
    return any(map(_WRITING_CALL.fullmatch, names)) or bool(_WRITING_TEXT.search(statement.text))


def _may_hold_path(statement: Statement) -> bool:
    """Whether it gives a name a value, other than what it has read from a file."""
    if statement.function:
        return statement.function == "__init__"
    return not any(_READING_CALL.fullmatch(called_name(call)) for call in statement.calls)


def _giving_arguments_to(callees: Collection[Statement], code: Statements) -> set[Statement]:
    """The statements that call one of some functions, or its class, with arguments."""
    functions = {each.function for each in callees if each.function != "__init__"}
    names = functions | {each.owner.name for each in callees if each.owner}
    return {
        each for each in code.all for call in each.calls if called_name(call) in names and (call.args or call.keywords)
    }
