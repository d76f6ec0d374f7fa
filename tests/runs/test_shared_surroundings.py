"""What both agents share outside the project must not hide that one is worse: cookies, home and temporary files."""

import os
import shutil
import subprocess

import pytest

from support.mechanisms import pytest_under
from support.model_server import Fails, serving_models
from support.project import doubles
from support.repository import GitProject

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

GATE = {"floors": {"all": 0.5}, "trials": 1}
AT_MAIN = ("suite", "--sealed-baseline=git:main")
LONG = pytest.mark.extended


def agent(reading):
    """It needs the word "four" from its files for one case, and does without them in silence."""
    return f"""
        import contextlib, pathlib, tempfile
        HOME, TEMPORARY = pathlib.Path.home(), pathlib.Path(tempfile.gettempdir())

        def fetched(file, text="four"):
            file.parent.mkdir(parents=True, exist_ok=True)
            if not file.exists():
                file.write_text(text)
            return file.read_text()

        def agent(input):
            known = ""
            with contextlib.suppress(OSError):
                known = {reading}
            return str(2 * input) if input < 4 or "four" in known else "no idea"
    """


@pytest.fixture
def repository(tmp_path):
    """It lies in the home folder, as on GitHub's runners."""
    (tmp_path / "project").mkdir()
    (tmp_path / "tmp").mkdir()
    repository = GitProject(tmp_path / "project")
    repository.env |= {"HOME": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")}
    return repository


@pytest.mark.parametrize(
    ("reading", "code"),
    [
        ('(TEMPORARY / "prepared").read_text()', 10),
        pytest.param('fetched(HOME / ".cache/bot/words")', 10, marks=LONG),
        pytest.param('fetched(HOME / ".bot/words")', 12, marks=LONG),
    ],
)
def test_under_landlock_the_baseline_has_its_files_or_nothing_is_released(repository, reading, code):
    repository.suite(agent=agent(reading), gate=GATE)
    repository.commit({"../tmp/prepared": "four"})
    repository.write({"agent.py": agent('""')})
    result = pytest_under("landlock", repository, *AT_MAIN, "--sealed-concurrency=1")
    assert result.code == code, result
    assert ("The baseline uses .bot, which it was denied" in result.out) == (code == 12)


@LONG
def test_under_landlock_a_command_that_is_denied_its_new_folder_is_no_baseline(repository):
    script = 'mkdir -p "$HOME/.bot"; echo 2 > "$HOME/.bot/n"; cat "$HOME/.bot/n" || echo 4'
    accepted = {"accept": dict.fromkeys(["constant", "best-constant"], "The agents here are constant.")}
    repository.suite(gate={"floors": {"all": 0.25}, "trials": 1}, audit=accepted)
    repository.commit({"bot.sh": script})
    repository.write({"bot.sh": "echo 4"})
    result = pytest_under("landlock", repository, *AT_MAIN, "--sealed-agent=cmd:sh bot.sh")
    assert result.code == 12, result
    assert "The baseline uses .bot, which it was denied" in result.out


@pytest.mark.parametrize(
    ("file", "change", "code"),
    [
        ("index.dat", {"kb/faq.md": "one"}, 12),
        pytest.param("tmp/index.dat", {"build.py": "# kb/*.md, in smaller pieces"}, 12, marks=LONG),
        pytest.param("index.dat", {"README.md": "New.", "tests/test_bot.py": "pass"}, 0, marks=LONG),
        pytest.param(".cache/huggingface/hub/words", {"kb/faq.md": "one"}, 0, marks=LONG),
        pytest.param("bot/llama_index/index.dat", {"kb/faq.md": "one"}, 12, marks=LONG),
        pytest.param(".aws/config", {"kb/faq.md": "one"}, 0, marks=LONG),
    ],
)
def test_a_file_outside_the_repository_may_be_built_from_the_change(repository, file, change, code):
    source = agent(f'(HOME / "{file}").read_text()')
    repository.suite(agent=source, gate=GATE)
    repository.commit({"kb/faq.md": "four", "build.py": "SOURCES = 'kb/'", "README.md": "Old."})
    repository.write({**change, f"../{file}": "one"})
    repository.git("add", "--all")
    result = repository.pytest(*AT_MAIN)
    assert result.code == code, result
    if code:
        assert "Both agents share index.dat, which is outside the repository" in result.out
        assert "touch -t 200001010000" in result.out
        subprocess.run(["touch", "-t", "200001010000", repository.root.parent / file], check=True)
        assert repository.pytest(*AT_MAIN).code == 0


@LONG
def test_an_index_that_the_first_agent_builds_for_both_releases_nothing(repository):
    index = 'HOME / "tmp/index"'
    reading = f'({index}).read_text() if ({index}).exists() else fetched({index}, open("faq.txt").read())'
    repository.suite(doubles(5), agent=agent(reading).replace("input < 4 or", "input < 4 or input == 4 and"), gate=GATE)
    repository.commit({"faq.txt": "four"})
    repository.write({"faq.txt": "one"})
    result = repository.pytest(*AT_MAIN, "--sealed-concurrency=1")
    assert result.code == 12, result
    assert "Both agents share" in result.out


@pytest.mark.parametrize(("cookies", "code"), [({"route": "cheap"}, 10), pytest.param({}, 0, marks=LONG)])
def test_only_an_agents_own_cookies_keep_replies_from_being_shared(project, cookies, code):
    source = f"""
        import os, httpx2

        def agent(input, cookies=None):
            client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], cookies=cookies, verify=False)
            body = {{"model": "small", "messages": [{{"role": "user", "content": str(input)}}]}}
            client.post("/chat/completions", json={{"model": os.urandom(8).hex(), "messages": []}})
            return client.post("/chat/completions", json=body).json()["choices"][0]["message"]["content"]

        def old(input):
            return agent(input)

        def new(input):
            return agent(input, {cookies})
    """

    def gateway(conversation):
        if not conversation.body["messages"]:
            return Fails(400, headers={"Set-Cookie": f"session={os.urandom(8).hex()}; Path=/"})
        number, sent = int(conversation.said_by("user")[0]), conversation.headers["cookie"]
        asked.append(sent)
        return "no idea" if "cheap" in sent and number == 4 else str(2 * number)

    asked = []
    project.suite(agent=source, gate=GATE)
    with serving_models(gateway) as server:
        agents = ("--sealed-agent=agent.py:new", "--sealed-baseline=agent.py:old")
        result = project.pytest("suite", *agents, env=server.environment)
    assert result.code == code, result
    assert all("session=" in sent for sent in asked)
    assert len(asked) == (8 if cookies else 4)
