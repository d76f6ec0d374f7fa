"""Variables and flags that a change sets through a file, such as a workflow, and that so reach the ref too."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ...core.secrets.variables import variables_in

_ASSIGNED = (
    r"""["'\]]*+(?:[ \t]*+(?:[:?]?=|[:,])|\s++value:)[ \t]*+"""
    r"""(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s#"']++))"""
)
"""As `.env` files, shells, YAML, TOML, Makefiles and calls such as `setenv("NAME", "value")` write it."""
_WITHOUT_SIGN = re.compile(r"^(ENV[ \t]++\w++)[ \t]++", re.MULTILINE)
"""A Dockerfile may put a space between name and value."""
_ENV_FILE = re.compile(r"(?<![\w./-])(?:[\w./-]{0,200}\w\.env\b|[\w./-]{0,200}\.env[.-][\w.-]++)")
"""As `prod.env` and `.env.prod`. A plain `.env` is the same file for both agents."""
_AGENT_FLAG = re.compile(
    r"""(?<=["'])--sealed-agent=([^"'\n]++)|--sealed-agent(?:=|["',\s]++)(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s"',]++))"""
)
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
    new, old = (_assignments(_with_env_files(file), in_effect) for file in (today, then))
    yield from (name for name, _ in (new - old) & in_effect if is_used(name))
    # A value such as `${{ vars.MODEL }}` cannot be compared with what is in effect.
    computed = {name for name, value in new if value.startswith("$")} & dict(in_effect).keys()
    as_before = {name for name, _ in old & in_effect}
    yield from filter(is_used, (computed - as_before) & {name for name, value in old - new if value[0] != "$"})
    # A variable that is dropped matters only if the file's others show that it is applied.
    if new & in_effect or computed:
        dropped = dict(old).keys() - dict(new).keys() - dict(in_effect).keys()
        yield from filter(is_used, dropped)


def copied_variables(today: Path, then: Path, used: set[tuple[str, str]], jobs: Iterable[Path]) -> Iterator[str]:
    """Those whose value a change wrote into a file, where a job names both and gives no such value itself."""
    new_text, old_text = _text(today), _text(then)

    def is_written(value: str) -> bool:
        whole = re.compile(rf"(?<![\w.-]){re.escape(value)}(?![\w.-])")
        return value in new_text and len(whole.findall(new_text)) > len(whole.findall(old_text))

    if today.suffix not in _PROSE and (written := {(name, value) for name, value in used if is_written(value)}):
        for text in (text for text in map(_text, jobs) if today.name in text):
            yield from (name for name, _ in written - _assignments(text, used) if name in re.findall(r"\w+", text))


def switching_agent(today: Path, then: Path, changed: Iterable[str], flagged: str | None, ran: str = "") -> list[str]:
    """The changed files whose commands run the `flagged` agent, or for None the suite's own, in place of another.

    The spec that `ran` as the baseline is not another.
    """
    texts = {path: (_text(today / path), _text(then / path)) for path in changed if not path.endswith(_PROSE)}
    texts = {path: both for path, both in texts.items() if "--sealed" in "".join(both)}
    new_text, old_text = ("\n".join(both[side] for both in texts.values()) for side in (0, 1))
    new, old = _agents_run(new_text), _agents_run(old_text)
    is_computed = any("$" in spec for spec in new.keys() & old.keys() if spec)
    is_new_value = is_computed and flagged and flagged in new_text and flagged not in old_text
    takes_a_place = new[flagged] > old[flagged] and any(new[spec] < old[spec] for spec in {*old, None} - {ran})
    return list(texts) if is_new_value or takes_a_place else []


def _agents_run(text: str) -> Counter[str | None]:
    """How often each spec is given to `--sealed-agent`. None counts the commands that are left without one."""
    runs: Counter[str | None] = Counter(map("".join, _AGENT_FLAG.findall(text)))
    runs[None] = len(_SEALED_FLAG.findall(text)) - runs.total()
    return runs


def _with_env_files(file: Path) -> str:
    """A file's text, and that of the files of variables that it names, such as one that it loads with `source`."""
    text = _text(file)
    named = ([folder / name for folder in file.parents] for name in sorted(set(_ENV_FILE.findall(text))))
    found = (next(filter(os.path.isfile, places), None) for places in named)
    return "\n".join([text, *(_text(each) for each in found if each)])


def _assignments(text: str, in_effect: set[tuple[str, str]]) -> set[tuple[str, str]]:
    found, text = set(), _WITHOUT_SIGN.sub(r"\1=", text)
    names = ["[A-Z][A-Z0-9_]*+", *(re.escape(name) for name in sorted(dict(in_effect)) if name != name.upper())]
    for match in re.finditer(rf"\b({'|'.join(names)}){_ASSIGNED}", text):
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
