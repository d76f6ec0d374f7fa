"""Giving a function another body before its module is compiled.

Its name, signature, docstring and decorators stay, so every framework sees what it would have seen. The real body is
never compiled, so no alias or decorator can have kept it.
"""

import ast
import re

from . import forward
from .locate import Definition
from .types import OwnTool

# What frameworks fill in themselves: RunContext, RunContextWrapper, ToolContext, ToolRuntime, InjectedState and so on.
_FRAMEWORK_TYPE = re.compile(r"Context|Runtime|RunnableConfig|Injected|CallbackManager|Callbacks")


def replace_body(definition: Definition, own: OwnTool) -> None:
    """Make `definition` pass its arguments on to the world's tool."""
    arguments = definition.args
    parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    values = [f"{each.arg!r}: {each.arg}" for each in [*parameters, arguments.vararg] if each]
    values += [f"**{arguments.kwarg.arg}"] if arguments.kwarg else []
    context = [each.arg for each in parameters if _is_context(each)]
    returns = ast.unparse(definition.returns) if definition.returns else None
    call = (
        f"__import__({forward.__name__!r}, fromlist=['ForwardedCall']).ForwardedCall("
        f"{own.function!r}, {own.tool!r}, {{{', '.join(values)}}}, {context!r}, {returns!r}, (lambda: 0).__globals__)"
    )
    is_async = isinstance(definition, ast.AsyncFunctionDef)
    (statement,) = ast.parse(f"return await {call}.awaited_result()" if is_async else f"return {call}.result()").body
    for node in ast.walk(statement):
        if isinstance(node, ast.stmt | ast.expr | ast.keyword):
            node.lineno = node.end_lineno = definition.lineno
            node.col_offset = node.end_col_offset = 0
    docstring = definition.body[:1] if ast.get_docstring(definition) is not None else []
    definition.body = [*docstring, statement]


def _is_context(parameter: ast.arg) -> bool:
    annotation = ast.unparse(parameter.annotation) if parameter.annotation else ""
    return parameter.arg in ("self", "cls", "ctx") or bool(_FRAMEWORK_TYPE.search(annotation))
