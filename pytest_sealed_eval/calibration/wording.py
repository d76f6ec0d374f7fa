"""The audit's own terms, in words that need no manual."""

from ..core.text import one_line
from ..gate.criteria import terms
from .degenerates.table import what_it_does

_STANCES = {"act": "that call for action", "hold": "in which doing nothing is right"}


def cases_in(slice: str) -> str:
    """A slice as a noun in the plural, such as "high-risk cases tagged late"."""
    before, after = [], []
    for term in sorted(terms(slice), reverse=True):
        kind, _, value = term.partition(":")
        if kind == "risk":
            before.append(f"{value}-risk")
        else:
            after.append(_STANCES.get(term) or f"tagged {one_line(value, 60)}")
    return " ".join([*before, "cases", *after])


def an_agent(name: str) -> str:
    """A degenerate agent by what it does and by its name, such as "an agent that repeats the input (echo)"."""
    return f"an agent that {what_it_does(name)} ({one_line(name, 60)})"
