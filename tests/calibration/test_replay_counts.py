"""How often calibration builds a world, and that sharing replays hides no fault."""

from support.calibrated import audit, note_case, notebook, wrong

WORLD = """
    import os, uuid
    from pytest_sealed_eval import tool

    class World:
        def __init__(self, fixture):
            self.notes = []

        @tool
        def write(self, text):
            self.notes.append(text + (uuid.uuid4().hex if "RANDOM_NOTES" in os.environ else ""))

        def state(self):
            return {"notes": self.notes}

        def close(self):
            with open(os.environ["WORLD_LOG"], "a") as log:
                print(self.notes, file=log)
"""
VERIFIER = "def check_notes(after, reference):\n    assert after == reference\n"


def test_cases_with_one_fixture_share_replays_and_a_reference_is_never_its_own_standard(project, tmp_path, monkeypatch):
    log = tmp_path / "worlds.log"
    monkeypatch.setenv("WORLD_LOG", str(log))
    folder = notebook(project, VERIFIER, [note_case(f"c{n}", f"note {n}") for n in range(20)], code=WORLD)
    assert not wrong(audit(folder))
    assert log.read_text().splitlines().count("[]") == 1

    monkeypatch.setenv("RANDOM_NOTES", "1")
    assert {case for case, name, _ in wrong(audit(folder)) if name == "reference"} == {f"c{n}" for n in range(20)}
