"""The placeholders and variables in the options of a command or a service."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ...core.dotted import follow
from ...core.errors import Problem, UsageError, did_you_mean
from ...core.placeholders import Placeholder, request_syntax
from ...core.secrets.names import is_credential_option
from ...core.text import some
from ...core.values import Json, as_text

NAMES = ("input", "messages", "seed", "session", "tools_url", "workdir")
"""The values that placeholders can start at."""

NamedSettings = Sequence[tuple[str, Json]]
"""Headers, query parameters or environment variables: whatever has a name that can mark it as a credential."""

_SYNTAX = request_syntax(NAMES)
_HISTORY = re.compile(r"\{\{\s*messages\s*\}\}|\{messages\}")
_SHORTEST_SECRET = 8


def fill(template: Json, values: Mapping[str, Json]) -> Json:
    """A JSON value with its placeholders and variables filled. Raises `UsageError` if `values` lack one."""
    if isinstance(template, dict):
        return {key: fill(part, values) for key, part in template.items()}
    if not isinstance(template, list):
        return _SYNTAX.fill(template, partial(_value, values))
    filled: list[Json] = []
    for part in template:
        # In a list, the earlier messages stand between the others, as chat APIs want them.
        is_history = isinstance(part, str) and _HISTORY.fullmatch(part)
        filled += fill(part, values) if is_history else [fill(part, values)]
    return filled


def fill_text(template: Json, values: Mapping[str, Json]) -> str:
    """Like `fill`, where only text can go. Null is left out."""
    return _SYNTAX.fill_text(as_text(template), partial(_value, values))


def fill_variables(template: Json) -> Json:
    """Like `fill`, for the variables alone. The other placeholders, and unset variables, stay as they are written."""

    def value(placeholder: Placeholder) -> Json:
        is_set = placeholder.is_variable and placeholder.path in os.environ
        return _value({}, placeholder) if is_set else placeholder.written

    if isinstance(template, dict):
        return {key: fill_variables(part) for key, part in template.items()}
    return list(map(fill_variables, template)) if isinstance(template, list) else _SYNTAX.fill(template, value)


def check_templates(options: Mapping[str, Json], settings: NamedSettings, file: str) -> None:
    """Raise `UsageError` for unknown placeholders, case text outside `request`, and credentials written out."""
    if problems := [*_plain_credentials(settings, file), *_misplaced_placeholders(options, file)]:
        raise UsageError(*problems)


def require_continuity(options: Mapping[str, Json]) -> None:
    """Raise `UsageError` unless some placeholder lets the agent tie a message to those before it."""
    if not any(placeholder.name in ("messages", "session") for placeholder in _SYNTAX.find(options)):
        message = "the suite has conversations, and the agent's `request` would send each message as if it were new"
        advice = 'Add "{{messages}}" for the earlier messages, or "{{session}}" if the agent remembers them itself.'
        raise UsageError(Problem(message, advice=advice))


def require_variables(template: Json) -> None:
    """Raise `UsageError` unless every variable that a JSON value names is set."""
    if unset := [name for name in _variables(template) if not os.environ.get(name)]:
        advice = "Export each one, or set it in an autouse fixture."
        raise UsageError(Problem(f"the agent needs variables that are unset or empty: {some(unset)}", advice=advice))


def secret_variables(options: Mapping[str, Json], settings: NamedSettings) -> tuple[str, ...]:
    """The variables whose values must be hidden: all that `options` name, except short ones such as a port.

    Hiding `1` or `8080` would change answers, and so verdicts. A credential is hidden however short it is.
    """
    in_credentials = _variables([value for name, value in settings if is_credential_option(name)])

    def is_secret(name: str) -> bool:
        is_short = 0 < len(os.environ.get(name, "")) < _SHORTEST_SECRET
        return not is_short or name in in_credentials or is_credential_option(name)

    return tuple(filter(is_secret, _variables(options)))


def _plain_credentials(settings: NamedSettings, file: str) -> Iterator[Problem]:
    for name, value in settings:
        is_written_out = len(as_text(value)) >= _SHORTEST_SECRET and not any(_SYNTAX.find(value))
        if is_written_out and is_credential_option(name):
            advice = 'Name a variable in an agent file, as in `headers: {Authorization: "Bearer ${AGENT_TOKEN}"}`.'
            yield Problem(f"`{name}` holds a credential as plain text", file, advice=advice)


def _misplaced_placeholders(options: Mapping[str, Json], file: str) -> Iterator[Problem]:
    for key, template in options.items():
        for placeholder in _SYNTAX.find(template):
            name = placeholder.name
            if name and name not in NAMES:
                advice = did_you_mean(name, NAMES) or f"The placeholders are {', '.join(NAMES)}."
                yield Problem(f"nothing fills {placeholder.written} in `{key}`", file, advice=advice)
            elif name in ("input", "messages") and key != "request":
                advice = "Put it in `request`, which goes to standard input or into the body of the POST."
                yield Problem(f"{placeholder.written} would splice case text into `{key}`", file, advice=advice)
    if not any(placeholder.name == "input" for placeholder in _SYNTAX.find(options["request"])):
        advice = 'Add "{{input}}" to it, with the quotes.'
        yield Problem("`request` has no {{input}}, so the agent would never see the case", file, advice=advice)


def _variables(template: Json) -> list[str]:
    return sorted({placeholder.path for placeholder in _SYNTAX.find(template) if placeholder.is_variable})


def _value(values: Mapping[str, Json], placeholder: Placeholder) -> Json:
    if placeholder.is_variable:
        return os.environ[placeholder.path].strip()
    try:
        return follow(values, placeholder.path)
    except LookupError as error:
        advice = "Give every case that field, or change the agent file."
        raise UsageError(Problem(f"nothing fills {placeholder.written}: {error}", advice=advice)) from None
