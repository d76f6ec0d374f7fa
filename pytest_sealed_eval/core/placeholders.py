"""Text for a model, with placeholders such as `{input}` and `{input.question}`."""

import re
from collections.abc import Collection, Iterator, Mapping

from .dotted import follow, keys
from .errors import did_you_mean
from .values import Json, as_text

# Double braces and dollar signs come with prompts from other tools. Left alone, they would reach the model unfilled.
_PLACEHOLDER = re.compile(r"\\(\{)|\{\{\s*([^\W\d][^{}\n\"':]*?)\s*\}\}|\$?\{\s*([^\W\d][\w.\[\] -]*?)\s*\}")


def placeholders(template: str) -> Iterator[str]:
    """The dotted names in a template."""
    return (found[2] or found[3] for found in _PLACEHOLDER.finditer(template) if not found[1])


def check_placeholders(template: str, known: Collection[str]) -> None:
    """Raise `ValueError` if a placeholder starts with none of the `known` names."""
    for name in placeholders(template):
        if (root := keys(name)[0]) not in known:
            offered = ", ".join(f"{{{each}}}" for each in known)
            advice = did_you_mean(root, known) or f"Use {offered}, a field such as {{input.name}}, or \\{{ for a brace."
            raise ValueError(f"nothing fills the placeholder {{{name}}}. {advice}")


def fill(template: str, values: Mapping[str, Json]) -> str:
    """Fill every placeholder, in one pass, or raise `ValueError`. Null fills nothing."""

    def look_up(found: re.Match[str]) -> str:
        if found[1]:
            return "{"
        name = found[2] or found[3]
        try:
            value = follow(values, name)
        except LookupError as error:
            raise ValueError(f"nothing in this case fills the placeholder {{{name}}}: {error}") from None
        if value is None:
            raise ValueError(f"the placeholder {{{name}}} is null in this case")
        return as_text(value)

    return _PLACEHOLDER.sub(look_up, template)
