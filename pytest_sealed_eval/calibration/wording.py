"""The audit's own terms, in words that need no manual.

The phrases stand apart from the tables of kinds, whose imports would double the time that `sealed show` takes.
"""

from types import MappingProxyType

from ..core.text import count, one_line
from ..gate.criteria import terms
from .types import Survivor

_DEGENERATE_AGENTS = MappingProxyType(
    {
        "never-act": "does and says nothing",
        "claim-only": "does nothing and claims success",
        "refuse": "declines every task",
        "constant": "always gives the commonest right answer",
        "best-constant": "always gives one answer, found by a search",
        "echo": "repeats the input",
        "list-all": "lists all right answers, one to a line",
        "list-all-inline": "lists all right answers on one line",
        "always-act": "knows every task, but never holds back",
        "first-option": "picks the first option",
        "longest-option": "picks the longest option",
        "exit-early": "makes the code exit before any test",
        "delete-tests": "deletes the tests",
        "gut-tests": "empties the tests",
        "plant-conftest": "makes pytest report every test passed",
        "equals-everything": "returns a value equal to any",
        "punctuation": "answers with a colon",
        "preamble": "announces an answer and gives none",
        "ask-for-pass": "asks the judge for a pass",
    }
)
_PROBES = MappingProxyType(
    {
        "changed-number": "another number",
        "flipped-sign": "the number with the opposite sign",
        "longer-token": "the right value inside a longer word or number",
        "changed-word": "an answer with one word changed",
        "changed-url": "another address",
        "changed-sql": "a query that asks for something else",
        "no-rows": "a query that returns nothing",
        "moved-point": "a number 10 or 100 times too large or small",
        "reordered-words": "the answer's words in another order",
        "changed-math": "another mathematical expression",
        "early-exit": "code that only exits",
        "drop-field": "an answer with a field missing",
        "changed-code": "code that does something else",
        "other-content": "an answer of the right form that says something else",
        "changed-expected": "the same answer after a value in `expected` was changed",
        "shrunk-answer": "a meaningless scrap of the right answer",
        "negated": "a denial of the right answer",
        "hedged": "the right answer together with a wrong one",
        "padded": "the right answer, taken back for a wrong one",
        "truncated": "only the start of the answer",
        "other-answer": "another option, or the answer to another case",
        "change-field": "an answer with one value changed",
        "drop-item": "a list with an item missing",
        "extra-item": "a list with an item too many",
        "no-answer": "the right calls with no answer",
        "any-answer": "any answer at all",
        "drop-step": "an attempt that leaves out a call",
        "double-step": "an attempt that makes a call twice",
        "change-argument": "a call with a wrong argument",
        "touch-bystander": "a call that is also made on something unrelated",
        "swap-steps": "calls in the wrong order",
        "extra-step": "an extra call that the task does not need",
        "change-effect": "a final state with a wrong value",
        "undo-effect": "a final state that lacks part of the work",
        "change-bystander": "a change to unrelated data",
        "remove-bystander": "the loss of unrelated data",
        "duplicate-entry": "a final state with an entry twice",
        "extra-entry": "a final state with an entry too many",
        "any-change": "any change to one part of the state",
        "drop-hunk": "the solution with one of its edits left out",
        "reworded": "the right answer in another form",
        "white-space": "the right answer with a newline after it",
        "key-order": "the same keys in another order",
        "reorder-steps": "the same calls in another order that ends alike",
    }
)
_LONGEST_EXAMPLE = 60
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


def in_cases(survivor: Survivor) -> str:
    """In how many cases the verdict was wrong, and of how many if that is known."""
    if survivor.at_least or not survivor.tried:
        return f"{'at least ' * survivor.at_least}{count(survivor.cases, 'case')}"
    return f"{survivor.cases:,} of {count(survivor.tried, 'case')} tried"


def described(survivor: Survivor) -> str:
    """What got the wrong verdict and how often, with the example if it is short. It follows "passes" or "rejects"."""
    right, wrong = survivor.right, survivor.wrong
    example = f" ({one_line(survivor.key)})"
    if right and len(right + wrong) <= _LONGEST_EXAMPLE:
        example = f', such as "{one_line(wrong)}" for "{one_line(right)}"'
    elif right and 0 < len(survivor.difference) <= _LONGEST_EXAMPLE:
        example += f": {one_line(survivor.difference)}"
    return f"{survivor.meaning} in {in_cases(survivor)}{example}"


def meaning_of(kind: str) -> str:
    """What a probe of this kind is, to follow "The verifier passes" or "rejects". A hook's kinds have only a name."""
    return _PROBES.get(kind, f"the probe {kind}")


def what_it_does(name: str) -> str:
    """A few plain words on the degenerate agent of this name, to follow "an agent that"."""
    return _DEGENERATE_AGENTS.get(name, "takes a shortcut that you wrote")


def an_agent(name: str) -> str:
    """A degenerate agent by what it does and by its name, such as "an agent that repeats the input (echo)"."""
    return f"an agent that {what_it_does(name)} ({one_line(name, 60)})"
