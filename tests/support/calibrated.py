"""Suites calibrated in the test's own process. Their worlds and verifiers still run in workers."""

from pytest_sealed_eval.calibration.calibrate import calibrate
from pytest_sealed_eval.calibration.types import Extensions
from pytest_sealed_eval.core.progress import Progress
from pytest_sealed_eval.pipeline import audit_suite, open_suite, seal_suite
from pytest_sealed_eval.workers.graders.grader import Grader

NOTEBOOK = """
    from pytest_sealed_eval import tool

    class World:
        def __init__(self, fixture):
            self.notes = []

        @tool
        def write(self, text):
            self.notes.append(text)

        def state(self):
            return {"notes": self.notes}
"""
NOTES_MATCH = "def check_notes(case, after):\n    assert after['notes'] == case.expected\n"


def note_case(id, *texts, **keys):
    steps = [{"write": {"text": text}} for text in texts]
    return {"id": id, "input": id, "expected": list(texts), "reference": {"steps": steps}} | keys


def answers(project, verifier, *arguments, **options):
    """An unsealed answer suite with a verifier of its own."""
    files = {"verifier.py": verifier} | options.pop("files", {})
    return project.suite(*arguments, files=files, verifier="verifier.py", seal=False, **options)


def notebook(project, verifier=NOTES_MATCH, cases=None, near_misses=None, code=NOTEBOOK, **options):
    """An unsealed suite in which agents write notes."""
    cases = cases or [note_case("a", "milk"), note_case("b", "eggs"), note_case("quiet")]
    near_misses = near_misses or [{"case": cases[0]["id"], "steps": [{"write": {"text": "wrong"}}]}]
    return answers(project, verifier, cases, near_misses, files={"world.py": code}, world="world.py:World", **options)


def audit(folder):
    """The report of `sealed audit`."""
    return audit_suite(open_suite(folder, draft=True), 1, Progress())[0]


def seal(folder):
    sealed = seal_suite(folder, "for a test", True, 1, Progress())
    assert sealed.lock, sealed.report.problems
    return sealed.lock


def live(folder, lock=None, extensions=None):
    """The calibration that a run starts with."""
    loaded = open_suite(folder)
    with Grader(loaded.suite, 1) as grader:
        return calibrate(loaded.suite, grader, lock or loaded.lock, extensions or Extensions(), Progress())


def wrong(report):
    return [(each.case, each.name, each.got) for each in report.calibration.wrong]


def survivors(report):
    return {each.key: each for each in report.calibration.survivors}


def findings(report):
    return {each.kind: each for each in report.findings}


def told(report):
    return "\n".join(map(str, report.problems))
