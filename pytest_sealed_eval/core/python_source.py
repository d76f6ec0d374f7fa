"""Reading the syntax of Python code that is not about to be run."""

import ast
import warnings


def parse_python(source: str | bytes) -> ast.Module:
    """The syntax tree. Raises what `ast.parse` raises for code that is not valid.

    Python warns of some valid code, such as an unknown escape in a string. Where warnings are errors, as in many
    projects' pytest settings, it would refuse that code.
    """
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def last_name(node: ast.AST) -> str:
    """The `c` of `c` or of `a.b.c`, and "" for any other node."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
