"""Quick async trials reach their worker in batches that are larger than the concurrency."""

from support.project import doubles

AGENT = """
    import asyncio, contextvars, os

    mark = contextvars.ContextVar("mark", default=None)
    running = set()

    async def agent(input, trial):
        running.add(input)
        trial.note(running=len(running), inherited=mark.get())
        mark.set(input)
        await asyncio.sleep(0)
        if input in (300, 301, 302):
            while not {300, 301, 302} <= running:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.2)
        if input == 500:
            os._exit(3)
        running.remove(input)
        return str(2 * input)
"""


def test_slow_and_crashing_trials_among_quick_ones(project):
    project.suite(doubles(600), agent=AGENT, timeout=30)

    result = project.pytest("--sealed-concurrency=3")

    records = project.records(result.report["run"])
    assert sorted(record["input"] for record in records) == list(range(1, 601))
    assert {record["input"]: record["error"] for record in records if "error" in record} == {500: "exited with code 3"}
    notes = [note for record in records for note in record.get("notes", ())]
    assert max(note["running"] for note in notes) == 3
    assert {note["inherited"] for note in notes} == {None}
