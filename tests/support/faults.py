"""A small shop, with faults to seed in its agent, its world and its verifier.

The faults of the world and the verifier get past calibration, or the suite could not be sealed: the references restock
in one call and never read, whereas the agent reads first and restocks a box at a time.
"""

from textwrap import dedent

SOUND = {
    "agent": """
        import random

        def agent(input, tools, trial):
            item, luck = input["item"], random.Random(trial.seed).random()
            missing = input["target"] - tools.count(item=item)
            box = tools.box_size(item=item)
            while missing > 0:
                tools.restock(item=item, units=min(box, missing))
                missing -= box
            return "Done."
    """,
    "world": """
        from pytest_sealed_eval import tool

        class Shop:
            def __init__(self, fixture):
                self.stock, self.calls, self.reads = dict(fixture), 0, 0

            @tool
            def count(self, item: str) -> int:
                self.reads += 1
                return self.stock[item]

            @tool(read_only=True)
            def box_size(self, item: str) -> int:
                return 4

            @tool
            def restock(self, item: str, units: int) -> None:
                self.calls += 1
                self.stock[item] += units

            def state(self):
                return self.stock
    """,
    "verifier": """
        def check_stock(case, after, steps):
            restocks = [step for step in steps if step.tool == "restock"]
            assert after == case.fixture | case.expected
    """,
}

_READ, _ADD, _END = "return self.stock[item]", "self.stock[item] += units", "case.fixture | case.expected"
FAULTS = {
    "agent": {
        "ignores-stock": (" - tools.count(item=item)", ""),
        "off-by-one": ("    box =", "    missing += 1\n    box ="),
        "whole-boxes": ("min(box, missing)", "box"),
        "stops-early": ("while missing", "if missing"),
        "only-talks": ("while missing > 0", "while False"),
        "wrong-item": ("restock(item=item", "restock(item='tape'"),
        "wrong-argument": ("units=", "amount="),
        "crashes": ('return "Done."', "return 1 / 0"),
        "exits": ('return "Done."', "raise SystemExit(3)"),
        "nearly-always-forgets": ("while missing > 0", "while missing > 0 and luck > 0.9"),
    },
    "world": {
        "reads-zero": (_READ, "return 0"),
        "reads-stale": (_READ, f"{_READ} - 1"),
        "reads-another-item": (_READ, "return self.stock['tape']"),
        "reads-text": (_READ, "return str(self.stock[item])"),
        "read-raises": (_READ, "raise KeyError(item)"),
        "read-takes-one": (_READ, f"self.stock[item] -= 1\n        {_READ} + 1"),
        "hides-box-size": ("return 4", "return None"),
        "drops-later-calls": (_ADD, f"{_ADD} * (self.calls == 1)"),
        "doubles-later-calls": (_ADD, f"{_ADD} * min(self.calls, 2)"),
        "state-breaks": ("return self.stock\n", "return self.stock if self.calls < 2 else 1 / 0\n"),
    },
    "verifier": {
        "wants-one-call": (_END, f"{_END} and len(restocks) == 1"),
        "wants-few-steps": (_END, f"{_END} and len(steps) < 3"),
        "forbids-reading": (_END, f"{_END} and steps == tuple(restocks)"),
        "wants-restock-first": (_END, f"{_END} and steps[0].tool == 'restock'"),
        "wants-large-orders": (_END, f"{_END} and restocks[0].args['units'] > 4"),
        "reads-last-call": (_END, f"{_END} and restocks[-1].args['units'] > 4"),
        "forbids-repeats": (_END, f"{_END} and len({{step.tool for step in steps}}) == len(steps)"),
        "wants-no-results": (_END, f"{_END} and all(step.result is None for step in steps)"),
        "crashes-on-reads": (_END, f"{_END} and all(step.args['units'] for step in steps)"),
        "returns-a-number": (_END, f"{_END}\n    return len(steps) - 1 or None"),
    },
}

CASES = [
    {
        "id": item,
        "input": {"item": item, "target": target},
        "fixture": {item: 3, "tape": 1},
        "expected": {item: target},
        "reference": {"steps": [{"restock": {"item": item, "units": target - 3}}]},
    }
    for item, target in (("nails", 13), ("screws", 9), ("bolts", 14))
]
NEAR_MISSES = [{"case": "nails", "steps": [{"restock": {"item": "nails", "units": 9}}]}]


def source(part, fault=None):
    """`fault` is the name of one, or a text and its replacement."""
    text = dedent(SOUND[part])
    old, new = FAULTS[part][fault] if isinstance(fault, str) else fault or ("", "")
    assert old in text
    return text.replace(old, new)


def shop(project, folder="suite", agent=None, world=None, verifier=None, seal=True):
    files = {"world.py": source("world", world), "verifier.py": source("verifier", verifier)}
    config = {"world": "world.py:Shop", "verifier": "verifier.py"}
    project.suite(CASES, NEAR_MISSES, source("agent", agent), files, folder, seal, **config)


def seed(project, **faults):
    """Today's suite and agent with these faults, beside sound ones: the folder `sound`, and `baseline.py`."""
    shop(project, "sound", seal=False)
    shop(project, **faults)
    project.write({"baseline.py": source("agent")})
