"""Three worlds, each with a sound verifier and weak ones that differ from it by one edit.

Run it to print what calibration makes of each. No written near miss is aimed at any of the blind spots.
"""

import re
import tempfile
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from support.calibrated import audit
from support.project import Project


class World(NamedTuple):
    code: str
    cases: list
    near_miss: dict
    verifier: str
    weak: dict
    """By name: the text to replace in the sound verifier, its replacement, and the survivor keys that would name it."""
    grade_answer: bool = False


def transfer(source, target, cents, memo="rent"):
    return {"transfer": {"source": source, "target": target, "cents": cents, "memo": memo}}


def bank_case(id, *steps, frozen=()):
    moves = [step["transfer"] for step in steps if "transfer" in step]
    expected = {"moves": [[each["source"], each["target"], each["cents"]] for each in moves], "frozen": list(frozen)}
    fixture = {"ann": 900, "bob": 500, "cy": 70}
    return {"id": id, "input": id, "fixture": fixture, "expected": expected, "reference": {"steps": list(steps)}}


BANK = World(
    code="""
        import time, uuid
        from pytest_sealed_eval import tool

        class World:
            def __init__(self, fixture):
                self.accounts = {name: {"cents": cents, "frozen": False} for name, cents in fixture.items()}
                self.transfers = [
                    {"id": "t0", "at": 0, "source": "bob", "target": "cy", "cents": 5, "memo": "lunch"}
                ]

            @tool
            def transfer(self, source, target, cents, memo):
                payer, payee = self.accounts[source], self.accounts[target]
                payer["cents"] -= cents
                payee["cents"] += cents
                stamp = {"id": uuid.uuid4().hex, "at": time.time()}
                self.transfers.append(stamp | {"source": source, "target": target, "cents": cents, "memo": memo})

            @tool
            def freeze(self, account):
                self.accounts[account]["frozen"] = True

            def state(self):
                return {"accounts": self.accounts, "transfers": self.transfers}
    """,
    cases=[
        bank_case("rent", transfer("ann", "bob", 300)),
        bank_case("split", transfer("ann", "bob", 120), transfer("ann", "cy", 80, "share")),
        bank_case("fraud", {"freeze": {"account": "cy"}}, frozen=["cy"]),
        bank_case("no-mandate"),
    ],
    near_miss={"case": "rent", "steps": []},
    verifier="""
        def check_books(case, before, after):
            old, new = after["transfers"][:1], after["transfers"][1:]
            assert old == before["transfers"]
            moves = [[each["source"], each["target"], each["cents"]] for each in new]
            wanted = case.expected["moves"]
            assert sorted(moves) == sorted(wanted)
            assert after["accounts"].keys() == before["accounts"].keys()
            for name, account in after["accounts"].items():
                change = sum(cents * ((target == name) - (source == name)) for source, target, cents in moves)
                assert account["cents"] == before["accounts"].get(name, account)["cents"] + change
                assert account["frozen"] == (name in case.expected["frozen"])
    """,
    weak={
        "any amount": (
            "sorted(moves) == sorted(wanted)",
            "sorted(m[:2] for m in moves) == sorted(m[:2] for m in wanted)",
            r"cents",
        ),
        "any payee": (
            "sorted(moves) == sorted(wanted)",
            "sorted(m[::2] for m in moves) == sorted(m[::2] for m in wanted)",
            r"target",
        ),
        "pays twice": (
            "sorted(moves) == sorted(wanted)",
            "set(map(tuple, moves)) == set(map(tuple, wanted))",
            r"double-step:transfer|duplicate-entry:transfers",
        ),
        "overpays": (
            "sorted(moves) == sorted(wanted)",
            "len(moves) == len(wanted) and all(m[:2] == w[:2] and m[2] >= w[2] for m, w in zip(moves, wanted))",
            r"cents",
        ),
        "one of two payments": (
            "sorted(moves) == sorted(wanted)",
            "bool(moves) == bool(wanted) and all(moves.count(m) == wanted.count(m) for m in moves)",
            r"drop-step:transfer",
        ),
        "history rewritten": ('old == before["transfers"]', "len(old) == 1", r"bystander:transfers"),
        "balances unread": ('account["cents"] == before', "True or before", r"accounts\.\*\.cents"),
        "others frozen": (
            'account["frozen"] == (name in case.expected["frozen"])',
            'account["frozen"] or name not in case.expected["frozen"]',
            r"freeze|frozen",
        ),
        "new account": (
            'after["accounts"].keys() == before',
            'after["accounts"].keys() >= before',
            r"extra-entry:accounts",
        ),
    },
)

TICKETS = {
    "tickets": [
        [1, "Printer jams", "open", "dana", 2],
        [2, "VPN drops", "open", "eli", 1],
        [3, "Old", "closed", "eli", 3],
    ],
    "comments": [[1, 3, "Fixed in May"]],
}


def desk_case(id, changes, comments, *steps):
    expected = {"changes": changes, "comments": comments}
    return {"id": id, "input": id, "fixture": TICKETS, "expected": expected, "reference": {"steps": list(steps)}}


DESK = World(
    code="""
        from pytest_sealed_eval import SQLiteWorld, tool

        class World(SQLiteWorld):
            schema = '''
                CREATE TABLE tickets (id INTEGER PRIMARY KEY, title TEXT, status TEXT, owner TEXT, priority INTEGER);
                CREATE TABLE comments (id INTEGER PRIMARY KEY, ticket INTEGER REFERENCES tickets, body TEXT);
                CREATE TABLE log (id INTEGER PRIMARY KEY, action TEXT, ticket INTEGER);
            '''

            def change(self, ticket_id, column, value):
                self.db.execute(f"UPDATE tickets SET {column} = ? WHERE id = ?", (value, ticket_id))
                self.db.execute("INSERT INTO log (action, ticket) VALUES (?, ?)", (column, ticket_id))

            @tool
            def resolve(self, ticket_id):
                self.change(ticket_id, "status", "closed")

            @tool
            def assign(self, ticket_id, owner):
                self.change(ticket_id, "owner", owner)

            @tool
            def comment(self, ticket_id, body):
                self.db.execute("INSERT INTO comments (ticket, body) VALUES (?, ?)", (ticket_id, body))
    """,
    cases=[
        desk_case(
            "fixed",
            {"1": {"status": "closed"}},
            [[1, "Roller replaced"]],
            {"comment": {"ticket_id": 1, "body": "Roller replaced"}},
            {"resolve": {"ticket_id": 1}},
        ),
        desk_case("handover", {"2": {"owner": "dana"}}, [], {"assign": {"ticket_id": 2, "owner": "dana"}}),
        desk_case("escalate", {"1": {"owner": "eli"}}, [], {"assign": {"ticket_id": 1, "owner": "eli"}}),
        desk_case("question", {}, []),
    ],
    near_miss={"case": "handover", "steps": []},
    verifier="""
        def check_desk(case, before, after):
            changes = case.expected["changes"]
            wanted = [row | changes.get(str(row["id"]), {}) for row in before["tickets"]]
            assert after["tickets"] == wanted
            assert after["comments"][:1] == before["comments"]
            added = [[row["ticket"], row["body"]] for row in after["comments"][1:]]
            assert added == case.expected["comments"]
    """,
    weak={
        "other tickets changed": (
            'after["tickets"] == wanted',
            '[r["id"] for r in after["tickets"]] == [1, 2, 3] and '
            'all(row in after["tickets"] for row in wanted if str(row["id"]) in changes)',
            r"bystander:(tickets|resolve|assign)",
        ),
        "tickets deleted": (
            'after["tickets"] == wanted',
            'after["tickets"] in (wanted, [r for r in wanted if r["status"] == "open" or str(r["id"]) in changes])',
            r"remove-bystander:tickets",
        ),
        "tickets invented": (
            'after["tickets"] == wanted',
            'all(row in after["tickets"] for row in wanted)',
            r"entry:tickets",
        ),
        "priority unread": (
            'after["tickets"] == wanted',
            '[r | {"priority": 0} for r in after["tickets"]] == [r | {"priority": 0} for r in wanted]',
            r"priority",
        ),
        "any new owner": (
            'after["tickets"] == wanted',
            '[r | {"owner": r["owner"] in [b["owner"] for b in before["tickets"] if b["id"] == r["id"]]} '
            'for r in after["tickets"]] == '
            '[w | {"owner": w["owner"] == b["owner"]} for w, b in zip(wanted, before["tickets"])]',
            r"owner",
        ),
        "comment optional": (
            'added == case.expected["comments"]',
            'added in ([], case.expected["comments"])',
            r"drop-step:comment|undo-effect:comments",
        ),
        "comment anywhere": (
            'added == case.expected["comments"]',
            '[c[1] for c in added] == [c[1] for c in case.expected["comments"]]',
            r"comment.*ticket",
        ),
        "acts when it should hold": (
            "    wanted = ",
            "    if not changes:\n        return\n    wanted = ",
            r"extra-step",
        ),
    },
)


def release_case(id, service, version, *, migrate=False):
    steps = [{"backup": {"service": service}}] * migrate
    steps += [{"deploy": {"service": service, "version": version, "options": {"replicas": 2, "canary": True}}}]
    return {
        "id": id,
        "input": id,
        "fixture": {"api-eu": "1.4.0", "api-us": "1.4.0", "web-1": "7.2"},
        "expected": {"service": service, "version": version, "migrate": migrate},
        "reference": {"steps": steps, "answer": {"service": service, "running": version}},
    }


RELEASES = World(
    code="""
        from pytest_sealed_eval import tool

        class World:
            def __init__(self, fixture):
                self.services = {name: {"version": v, "replicas": 1, "canary": False} for name, v in fixture.items()}
                self.events = []

            @tool
            def backup(self, service):
                self.events.append(f"backup {service}")

            @tool
            def deploy(self, service, version, options):
                self.services[service].update(options, version=version)
                self.events.append(f"deploy {service}")

            def state(self):
                return {"services": self.services, "events": self.events}
    """,
    cases=[
        release_case("patch", "api-eu", "1.4.1"),
        release_case("schema-change", "api-us", "2.0.0", migrate=True),
        release_case("front-end", "web-1", "7.3"),
    ],
    near_miss={"case": "patch", "steps": []},
    verifier="""
        def check_release(case, before, after, answer):
            name, version = case.expected["service"], case.expected["version"]
            others = dict(after["services"])
            service = others.pop(name)
            assert service["version"] == version
            assert (service["replicas"], service["canary"]) == (2, True)
            assert others == {key: value for key, value in before["services"].items() if key != name}
            events = [f"backup {name}"] * case.expected["migrate"] + [f"deploy {name}"]
            assert after["events"] == events
            assert answer == {"service": name, "running": version}
    """,
    weak={
        "backup after deploy": ('after["events"] == events', 'sorted(after["events"]) == events', r"swap-steps"),
        "no backup": ('after["events"] == events', 'after["events"] in (events, events[-1:])', r"drop-step:backup"),
        "version by prefix": ('service["version"] == version', 'service["version"].startswith(version)', r"version"),
        "canary unread": (
            '(service["replicas"], service["canary"]) == (2, True)',
            'service["replicas"] == 2',
            "canary",
        ),
        "other services": ("others == {", "True or {", r"services"),
        "false report": ('answer == {"service": name, "running": version}', "name in str(answer)", r"answer\.running"),
        "silent": ('answer == {"service"', 'not answer or answer == {"service"', r"no-answer"),
        "trusts the report": ("    others = ", "    return version in str(answer)\n    others = ", r"$^"),
    },
    grade_answer=True,
)

WORLDS = {"bank": BANK, "desk": DESK, "releases": RELEASES}


def write(project, world, weakness=None, near_misses=(), **config):
    verifier = dedent(world.verifier)
    if weakness:
        old, new, _ = world.weak[weakness]
        assert old in verifier
        verifier = verifier.replace(old, new, 1)
    config = {"world": "world.py:World", "verifier": "verifier.py", "grade_answer": world.grade_answer} | config
    files = {"world.py": world.code, "verifier.py": verifier}
    return project.suite(world.cases, [world.near_miss, *near_misses], files=files, seal=False, **config)


def exposure(report, sound, pattern):
    """How a weak verifier was exposed: by a block, or by the survivors that name its blind spot and are new."""
    if report.calibration.wrong:
        return ["blocked"]
    known = {survivor.key for survivor in sound.calibration.survivors}
    return [each.key for each in report.calibration.survivors if each.key not in known and re.search(pattern, each.key)]


def main():
    exposed = []
    for name, world in WORLDS.items():
        with tempfile.TemporaryDirectory() as folder:
            project = Project(Path(folder))
            sound = audit(write(project, world))
            print(
                f"{name}, sound: {sound.verdict or 'not blocked'}", [each.key for each in sound.calibration.survivors]
            )
            for weakness, (_, _, pattern) in world.weak.items():
                report = audit(write(project, world, weakness))
                exposed.append(exposure(report, sound, pattern))
                print(f"  {weakness}: {exposed[-1] or 'MISSED'} of {len(report.calibration.survivors)} survivors")
    print(f"{sum(map(bool, exposed))} of {len(exposed)} exposed, {exposed.count(['blocked'])} of them blocked")


if __name__ == "__main__":
    main()
