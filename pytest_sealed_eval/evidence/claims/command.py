"""The pytest command that carries out a plan."""

import re
import shlex
from collections import Counter

from ...core.case import item_name
from ...core.files import MARKER, relative, write_atomically
from ...core.values import fingerprint
from ...runs.store import AgentIdentity, Store
from ...suite.types import Suite
from .plan import Plan

_MOST_NAMES = 20
_KEYWORD = re.compile(r"(?!(and|or|not)$)\w[\w.-]*", re.ASCII)


def command(plan: Plan, suite: Suite, agent: AgentIdentity, store: Store) -> str:
    """A long list of cases that no tags stand for is written to a file in the store."""
    words = ["pytest", "--sealed", *_selection(plan, suite, store)]
    words += [] if agent.default else [f"--sealed-agent={agent.spec}"]
    words += [f"--sealed-resume={plan.resume}"] if plan.resume else []
    return shlex.join(words)


def _selection(plan: Plan, suite: Suite, store: Store) -> list[str]:
    path = relative(suite.folder)
    if len(plan.cases) == len(suite.cases):
        # Left to itself, the gate would go on to more rounds.
        return [path, f"--sealed-budget={plan.calls}"] if suite.config.gate.trials == "auto" else [path]
    nodes = [f"{path}/{MARKER}::{item_name(case)}" for case in plan.cases]
    if len(nodes) <= _MOST_NAMES:
        return nodes
    # pytest looks through all the cases for each one that is named, so tags are much quicker.
    if tags := _tags(set(plan.cases), suite):
        return [path, "-k", " or ".join(tags)]
    listing = store.prepare() / f"cases-{fingerprint(nodes)}.txt"
    write_atomically(listing, "".join(f"{node}\n" for node in nodes).encode())
    return [f"@{relative(listing)}"]


def _tags(wanted: set[str], suite: Suite) -> list[str]:
    """A few tags by which `-k` selects just these cases, or none. It also matches parts of ids, tags and folders."""
    folders = str(suite.folder.resolve() / MARKER)
    names = {case.id: " ".join((item_name(case.id), *case.tags)).lower() for case in suite.cases}
    elsewhere = " ".join([folders.lower(), *(text for case, text in names.items() if case not in wanted)])
    sizes = Counter(tag for case in suite.cases if case.id in wanted for tag in case.tags)
    chosen, rest = [], wanted
    for tag, _ in sizes.most_common(_MOST_NAMES):
        if rest and _KEYWORD.fullmatch(tag) and tag.lower() not in elsewhere:
            chosen.append(tag)
            rest = {case for case in rest if tag.lower() not in names[case]}
    return [] if rest else chosen
