"""Each kind of probe in words that need no manual."""

from types import MappingProxyType

_MEANINGS = MappingProxyType(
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


def meaning_of(kind: str) -> str:
    """What a probe of this kind is, to follow "The verifier passes" or "rejects". A hook's kinds have only a name."""
    return _MEANINGS.get(kind, f"the probe {kind}")
