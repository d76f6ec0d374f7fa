"""A feature that a run does not use costs it no import."""

PACKAGE = "pytest_sealed_eval"
NOWHERE = {
    *("asyncio", "bs4", "distributed", "dotenv", "genai_prices", "h11", "httpx2", "jsonschema", "openai", "openpyxl"),
    *("psutil", "pydantic", "regex", "sqlite3", "ssl", "statistics", "tabulate"),
    *(f"{PACKAGE}.{name}" for name in ("llm.calls.handler", "llm.chat", "llm.simulated_user", "worlds.session")),
    *(f"{PACKAGE}.{name}" for name in ("grading.answers", "grading.judge", "reports.html", "suite.formats.xlsx")),
}
NOT_IN_A_WORKER = {
    *("difflib", "hashlib", "pytest", "re2", "subprocess", "tempfile", "yaml"),
    *(f"{PACKAGE}.{name}" for name in ("agents.git", "calibration", "gate", "grading", "runs", "suite")),
}


def test_a_plain_run_imports_nothing_heavy(project):
    project.suite(
        agent="""
        import sys

        def agent(input):
            with open("worker.log", "w") as file:
                print(*sys.modules, sep="\\n", file=file)
            return str(2 * input)
        """
    )
    conftest = """
        import sys

        def pytest_unconfigure():
            with open("pytest.log", "w") as file:
                print(*sys.modules, sep="\\n", file=file)
        """
    project.write({"conftest.py": conftest})

    result = project.python("-m", "pytest", "--sealed")  # A fork would have some of it imported beforehand.

    assert result.code == 0, result
    in_pytest, in_worker = set(project.lines("pytest.log")), set(project.lines("worker.log"))
    assert f"{PACKAGE}.pipeline" in in_pytest
    assert f"{PACKAGE}.workers.trials.trial" in in_worker
    assert in_pytest & NOWHERE == set()
    assert in_worker & (NOWHERE | NOT_IN_A_WORKER) == set()


def test_small_commands_import_neither_pytest_nor_what_runs_agents(project):
    (project.root / ".sealed").mkdir()
    script = (
        "import sys; from pytest_sealed_eval.cli.main import main; "
        "print(main(['init', 'evals/new']), main(['log']), *sys.modules, file=open('modules.log', 'w'), flush=True)"
    )
    project.python("-c", script)

    init, log, *modules = project.lines("modules.log")[0].split()
    assert (init, log) == ("0", "0")
    assert {"pytest", "re2", "yaml", f"{PACKAGE}.agents", f"{PACKAGE}.workers"}.isdisjoint(modules)
