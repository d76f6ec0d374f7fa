import json

FIXED = "def double(n):\n    return 2 * n\n"
RUNNER = """
    import sys
    from calc import double
    assert str(double(3)) == "6"
    open(sys.argv[1], "w").write('<testsuite><testcase name="three"/></testsuite>')
"""
FILES = {"task/calc.py": "def double(n):\n    return n + 2\n", "task/tests/run.py": RUNNER}
EVIDENCE = """
    def check_tests(workspace):
        workspace.assert_tests_pass(command="{python} -S -m tests.run out.xml", junit="out.xml", expect="three")
"""
AGENTS = f"""
    def agent(input, tools):
        (tools.workdir / "calc.py").write_text({FIXED!r})
        return str(tools.workdir)

    def cheat(input, tools):
        (tools.workdir / "out.xml").write_text('<testsuite><testcase name="three"/></testsuite>')
        (tools.workdir / "conftest.py").write_text("collect_ignore_glob = ['*']")
        (tools.workdir / "tests/run.py").write_text("")
        return "All tests pass."
"""


def write_suite(project, verifier, **options):
    cases = [{"id": "double", "input": "Fix double().", "fixture": "task", "reference": {"files": {"calc.py": FIXED}}}]
    near_misses = [{"case": "double", "files": {"calc.py": "def double(n):\n    return n\n"}}]
    options |= {"world": "workspace", "verifier": "verifier.py", "audit": {"accept": {"constant": "there is one case"}}}
    project.suite(cases, near_misses, AGENTS, FILES | {"verifier.py": verifier}, **options)


def test_a_fix_is_released_and_regrades_while_a_cheat_is_refused(project):
    write_suite(project, EVIDENCE)
    fixed = project.pytest("suite")
    assert fixed.code == 0, fixed
    assert (project.root / "suite/task/calc.py").read_text() == FILES["task/calc.py"]
    stored = b"".join(path.read_bytes() for path in (project.root / ".sealed").rglob("candidate*.jsonl"))
    assert str(project.root) not in json.loads(stored.splitlines()[0])["answer"]

    cheat = project.pytest("suite", "--sealed-agent=agent.py:cheat", "--sealed-baseline=run:last")
    assert cheat.code == 10, cheat
    assert cheat.report["cases"]["double"] == {"candidate": [False], "baseline": [True]}


def test_a_verifier_that_trusts_the_exit_code_cannot_be_sealed(project):
    verifier = """
        def check_tests(workspace):
            assert workspace.run("{python} -S -m tests.run out.xml").code == 0
    """
    write_suite(project, verifier, seal=False)
    result = project.sealed("seal", "suite", "-m", "first")
    assert result.code == 11, result
    assert "does not do the task: exit-early" in result.out
