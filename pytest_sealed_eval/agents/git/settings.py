"""Variables and flags that a change sets through a file, such as a workflow, and that so reach the ref too."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ...core.secrets.variables import variables_in

_ASSIGNMENT = re.compile(
    r"""\b([A-Z][A-Z0-9_]*+)["'\]]*+(?:[ \t]*+(?:[:?]?=|[:,])|\s++value:)[ \t]*+"""
    r"""(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s#"']++))"""
)
"""As `.env` files, shells, YAML, TOML, Makefiles and calls such as `setenv("NAME", "value")` write it."""
_WITHOUT_SIGN = re.compile(r"^(ENV[ \t]++\w++)[ \t]++", re.MULTILINE)
"""A Dockerfile may put a space between name and value."""
_AGENT_FLAG = re.compile(r"""--sealed-agent(?:=|["',\s]++)(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s"',]++))""")
_SEALED_FLAG = re.compile(r"--sealed(?![\w-])")
_PROSE = (".md", ".rst")
_SHORTEST_QUOTATION = 40
_MOST_CHARACTERS = 2**20


def variables_in_effect(env_files: Iterable[Path]) -> set[tuple[str, str]]:
    """Each name and value in the environment, or in one of the files."""
    variables = [*os.environ.items(), *(variable for file in env_files for variable in variables_in(file))]
    return {(name, value.strip()) for name, value in variables if value.strip()}


def changed_variables(
    today: Path, then: Path, in_effect: set[tuple[str, str]], is_used: Callable[[str], bool]
) -> Iterator[str]:
    """The variables that an agent uses, and that are as today's version of a file has them and not as the old one."""
    new_text, old_text = _text(today), _text(then)
    for name, value in in_effect:
        is_from_file = value == new_text.strip() or (len(value) >= _SHORTEST_QUOTATION and value in new_text)
        is_as_before = value == old_text.strip() or (value != new_text.strip() and value in old_text)
        if is_from_file and not is_as_before and is_used(name):
            yield name
    if today.suffix in _PROSE:
        return
    new, old = _assignments(new_text, in_effect), _assignments(old_text, in_effect)
    yield from (name for name, _ in (new - old) & in_effect if is_used(name))
    # A value such as `${{ vars.MODEL }}` cannot be compared with what is in effect.
    computed = {name for name, value in new if value.startswith("$")} & dict(in_effect).keys()
    as_before = {name for name, _ in old & in_effect}
    yield from filter(is_used, (computed - as_before) & {name for name, value in old - new if value[0] != "$"})
    # A variable that is dropped matters only if the file's others show that it is applied.
    if new & in_effect or computed:
        dropped = dict(old).keys() - dict(new).keys() - dict(in_effect).keys()
        yield from filter(is_used, dropped)


def switches_agent(today: Path, then: Path, flagged: str | None) -> bool:
    """Whether a file's commands run the `flagged` agent, or for None the suite's own, in place of another."""
    if today.suffix in _PROSE or not (old_text := _text(then)):
        return False
    new_text = _text(today)
    new, old = _agents_run(new_text), _agents_run(old_text)
    if flagged and flagged in new_text and flagged not in old_text and any("$" in (spec or "") for spec in new):
        return True
    return new[flagged] > old[flagged] and any(new[spec] < old[spec] for spec in (*old, None))


def _agents_run(text: str) -> Counter[str | None]:
    """How often each spec is given to `--sealed-agent`. None counts the commands that are left without one."""
    runs: Counter[str | None] = Counter(map("".join, _AGENT_FLAG.findall(text)))
    runs[None] = len(_SEALED_FLAG.findall(text)) - runs.total()
    return runs


def _assignments(text: str, in_effect: set[tuple[str, str]]) -> set[tuple[str, str]]:
    found, text = set(), _WITHOUT_SIGN.sub(r"\1=", text)
    for match in _ASSIGNMENT.finditer(text):
        name, value = match[1], (match[2] or match[3] or match[4] or "").strip()
        # Only what is in effect shows whether an unquoted value goes on after a space.
        rest_of_line = text[match.start(4) : match.start(4) + 1000].partition("\n")[0].strip() if match[4] else ""
        if value:
            found.add((name, rest_of_line if (name, rest_of_line) in in_effect else value))
    return found


def _text(file: Path) -> str:
    with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_MOST_CHARACTERS)
    return ""
