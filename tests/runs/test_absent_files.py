"""What an agent takes for a path may be any text."""

import sys

import pytest

KEY = "Zq8vN3xLp0Rt7/Ws2Yb5Kd9Hf"
AGENT = """
    import os

    def agent(input):
        for text in (os.environ["SERVICE_API_KEY"], "x" * 5000, "\\udcff", "prompts/extra.txt"):
            os.path.isfile(text)
        try:
            open(os.environ["SERVICE_API_KEY"])
        except OSError:
            return str(2 * input)
"""


@pytest.mark.extended
def test_the_name_of_an_absent_file_is_not_stored_and_its_coming_is_noticed(project):
    project.suite(agent=AGENT)
    env = {"SERVICE_API_KEY": KEY}
    first = project.pytest(env=env)
    assert first.code == 0, first
    stored = b"".join(path.read_bytes() for path in (project.root / ".sealed").rglob("*") if path.is_file())
    assert not any(part.encode() in stored for part in KEY.split("/"))

    resume = f"--sealed-resume={first.report['run']}"
    assert project.pytest(resume, env=env).code == 0
    project.write({"prompts/extra.txt": "Be brief."})
    changed = project.pytest(resume, env=env)
    assert changed.code == 4, changed
    assert "prompts/extra.txt" in changed.out


@pytest.mark.extended
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_break_nothing_and_such_a_file_is_watched(project):
    agent = """
        import contextlib, os, sqlite3

        def agent(input):
            for use in (open, os.listdir, os.mkdir, sqlite3.connect, os.getenv):
                with contextlib.suppress(OSError, sqlite3.Error):
                    use("absent/\\udcff")
            return str(input * int(open("data/" + os.listdir("data")[0]).read()))
    """
    project.suite(agent=agent)
    project.write({"data/caf\udce9.txt": "2"})
    first = project.pytest()
    assert first.code == 0, first
    assert project.pytest("--sealed-resume=last").code == 0
    project.write({"data/caf\udce9.txt": "3", "data/\udcff": ""})
    changed = project.pytest("--sealed-resume=last")
    assert (changed.code, "since: data/caf" in changed.out) == (4, True), changed
