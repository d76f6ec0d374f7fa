"""Placeholders such as `{input}` and `{{input.question}}`, in prompts and in an agent file's request."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from .dotted import follow, keys
from .errors import did_you_mean
from .values import Frozen, Json, as_text


class Placeholder(Frozen):
    """One placeholder, as `written`. `path` leads into the values or, with `is_variable`, names a variable."""

    written: str
    path: str
    is_variable: bool = False

    @property
    def name(self) -> str | None:
        """The value that the path starts at. None for an environment variable."""
        return None if self.is_variable else keys(self.path)[0]


class Syntax:
    """A way to write placeholders, as a pattern in which each alternative has one named group.

    The group `variable` holds the name of an environment variable, `literal` text that stands for itself, and any
    other a dotted path.
    """

    def __init__(self, *alternatives: str) -> None:
        self._pattern = re.compile("|".join(alternatives))

    def find(self, template: Json) -> Iterator[Placeholder]:
        """The placeholders in a text, or in all the texts of a JSON value."""
        if isinstance(template, str):
            yield from filter(None, map(_placeholder, self._pattern.finditer(template)))
        elif isinstance(template, dict):
            yield from self.find(list(template.values()))
        elif isinstance(template, list | tuple):
            for part in template:
                yield from self.find(part)

    def fill_text(self, template: str, value_of: Callable[[Placeholder], Json]) -> str:
        """Replace each placeholder, in one pass, so that what they bring in is never expanded. Null is left out."""

        def replacement(found: re.Match[str]) -> str:
            placeholder = _placeholder(found)
            value = value_of(placeholder) if placeholder else found["literal"]
            return "" if value is None else as_text(value)

        return self._pattern.sub(replacement, template)

    def fill(self, template: Json, value_of: Callable[[Placeholder], Json]) -> Json:
        """Fill all the texts of a JSON value. One that is nothing but a placeholder takes the value's own type."""
        if isinstance(template, dict):
            return {key: self.fill(part, value_of) for key, part in template.items()}
        if isinstance(template, list):
            return [self.fill(part, value_of) for part in template]
        if not isinstance(template, str):
            return template
        whole = self._pattern.fullmatch(template)
        placeholder = _placeholder(whole) if whole else None
        return value_of(placeholder) if placeholder else self.fill_text(template, value_of)


def _placeholder(found: re.Match[str]) -> Placeholder | None:
    group = found.lastgroup
    assert group is not None
    return None if group == "literal" else Placeholder(found[0], found[group], group == "variable")


def request_syntax(names: Collection[str]) -> Syntax:
    """`{{path}}` and `${VARIABLE}`. Commands are full of braces, so single ones count only around one of `names`."""
    return Syntax(
        r"\$\{(?P<variable>[A-Z_][A-Z0-9_]*)\}",
        r"\{\{\s*(?P<double>[A-Za-z][^{}]*?)\s*\}\}",
        rf"(?<!\$)\{{(?P<single>(?:{'|'.join(names)})(?:[.\[][^{{}}]+)?)\}}",
    )


# Double braces and dollar signs come with prompts from other tools. Left alone, they would reach the model unfilled.
_PROMPT = Syntax(
    r"\\(?P<literal>\{)",
    r"\{\{\s*(?P<double>[^\W\d][^{}\n\"':]*?)\s*\}\}",
    r"\$?\{\s*(?P<single>[^\W\d][\w.\[\] -]*?)\s*\}",
)


def placeholders(template: str) -> Iterator[str]:
    """The dotted paths in a prompt."""
    return (placeholder.path for placeholder in _PROMPT.find(template))


def check_placeholders(template: str, known: Collection[str]) -> None:
    """Raise `ValueError` if a placeholder in a prompt starts with none of the `known` names."""
    for path in placeholders(template):
        name = keys(path)[0]
        if name not in known:
            offered = ", ".join(f"{{{each}}}" for each in known)
            advice = did_you_mean(name, known) or f"Use {offered}, a field such as {{input.name}}, or \\{{ for a brace."
            raise ValueError(f"nothing fills the placeholder {{{path}}}. {advice}")


def fill(template: str, values: Mapping[str, Json]) -> str:
    """Fill every placeholder in a prompt. Raises `ValueError` for one whose value is missing or null."""

    def value_of(placeholder: Placeholder) -> Json:
        try:
            value = follow(values, placeholder.path)
        except LookupError as error:
            raise ValueError(f"nothing in this case fills the placeholder {{{placeholder.path}}}: {error}") from None
        if value is None:
            raise ValueError(f"the placeholder {{{placeholder.path}}} is null in this case")
        return value

    return _PROMPT.fill_text(template, value_of)
