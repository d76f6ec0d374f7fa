"""A `git:` baseline is held against the recording that was made at its commit."""

import os
import shutil
import time
from datetime import timedelta

import pytest

from pytest_sealed_eval.core.dates import utc_today
from support.loopback import LoopbackServer, QuietHandler
from support.model_server import serving_models
from support.project import doubles
from support.repository import GitProject

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

AGENT = """
    import os

    def agent(input):
        return str(2 * input) if input > int(os.environ.get("SKIPPED", 1)) else ""

    def other(input):
        return agent(input)
"""
AT_MAIN = ("suite", "--sealed-baseline=git:main")
WORSE = {"SKIPPED": "2"}
IN_CI = {"CI": "true"}
FIXED = {"floors": {"all": 0.25}, "trials": 1}


@pytest.fixture
def project(tmp_path):
    project = GitProject(tmp_path)
    project.suite(doubles(6), agent=AGENT, gate=FIXED)
    project.commit({"Dockerfile": "FROM python:3.12"})
    return project


def record(project, *arguments, **options):
    result = project.pytest("suite", "--sealed-record", *arguments, **options)
    assert result.code == 0, result
    return result.report["run"]


def test_a_recording_settles_a_doubt_either_way(project):
    run = record(project)
    project.write({"Dockerfile": "FROM python:3.13"})
    released = project.pytest(*AT_MAIN)
    assert released.code == 0, released
    assert f"also released against git:main as it was recorded ({run})" in released.out
    assert "compared with itself" not in released.out
    worse = project.pytest(*AT_MAIN, env=WORSE)
    assert worse.code == 12, worse
    assert "The candidate is worse than git:main as it was recorded" in worse.report["reasons"][0]
    assert "Dockerfile" in worse.report["reasons"][2]
    assert "sealed-unrelated" not in worse.out
    assert worse.report["next"] == "sealed show c2"


@pytest.mark.extended
@pytest.mark.parametrize("gate", [FIXED, {"floors": {"all": 0.25}}], ids=["fixed", "auto"])
def test_a_loss_that_no_file_shows_is_seen_until_the_commit_is_recorded_again(project, gate):
    project.suite(doubles(6), agent=AGENT, gate=gate, seal=False)
    project.seal("suite", "--loosen")
    project.commit()
    record(project)
    assert project.pytest(*AT_MAIN).code == 0
    for flags in ((), ["--sealed-resume=last"], ["--sealed-record"]):
        result = project.pytest(*AT_MAIN, *flags, env=WORSE)
        assert result.code == 12, result
        assert "Something that both agents share has got worse" in result.out
    assert project.pytest(*AT_MAIN, env=WORSE).code == 0


@pytest.mark.extended
def test_only_a_whole_recording_of_the_commits_own_agent_settles_anything(project):
    def assert_in_doubt(words):
        project.write({"Dockerfile": "FROM python:3.13"})
        result = project.pytest(*AT_MAIN, env=WORSE)
        assert (result.code, words in result.report["reasons"][-1]) == (12, True), result
        project.git("checkout", ".")

    project.write({"Dockerfile": "FROM python:3.13"})
    assert "since git has not committed Dockerfile" in project.pytest("suite", "--sealed-record", env=WORSE).out
    project.git("checkout", ".")
    project.pytest("suite", env=WORSE)
    project.pytest("suite", "--sealed-record", "--sealed-budget=5", env=WORSE)
    project.pytest("suite", "--sealed-record", "-k", "c1", env=WORSE)
    assert_in_doubt("To settle it")
    record(project, "--sealed-agent=agent.py:other", env=WORSE)
    assert_in_doubt("The recording of that commit is of agent.py:other")


@pytest.mark.extended
def test_a_recording_says_nothing_of_a_case_that_has_changed(project):
    record(project)
    project.write({"Dockerfile": "FROM python:3.13"})
    for new, code in (({"id": "c7", "input": 7, "expected": "14"}, 0), ({"id": "c7", "input": 0, "expected": "0"}, 12)):
        project.suite([*doubles(6), new], agent=AGENT, gate=FIXED, seal=False)
        project.seal("suite", "--loosen")
        result = project.pytest(*AT_MAIN)
        assert result.code == code, result
        assert ("cases that are new or have changed: c7" in result.out) == bool(code)


@pytest.mark.extended
def test_a_recording_stands_in_for_libraries_that_cannot_be_installed(project):
    project.commit({"poetry.lock": "[[package]]\nname = 'a'\nversion = '1'"})
    record(project, env=IN_CI)
    project.write({"poetry.lock": "[[package]]\nname = 'a'\nversion = '2'"})
    assert project.pytest(*AT_MAIN).code == 0
    worse = project.pytest(*AT_MAIN, env=WORSE)
    assert (worse.code, "poetry.lock" in worse.report["reasons"][2]) == (12, True), worse


@pytest.mark.extended
def test_the_cache_of_replies_carries_the_recording_and_hides_no_changed_gateway(project):
    source = """
        import os, httpx2

        def agent(input):
            body = {"model": "main", "messages": [{"role": "user", "content": str(input)}]}
            reply = httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
            return reply.json()["choices"][0]["message"]["content"]
    """

    def gateway(conversation):
        number = int(conversation.said_by("user")[0])
        return str(2 * number) if number > int(project.lines("gateway.yaml")[0]) else "no idea"

    project.commit({"agent.py": source, "gateway.yaml": "1"})
    store = "--sealed-replies=.sealed/replies"
    with serving_models(gateway) as server:
        record(project, store, env=server.environment | IN_CI)
        shutil.rmtree(project.root / ".sealed/runs")
        project.write({"agent.py": f"{source}\n        # Reworded."})
        assert project.pytest(*AT_MAIN, store, env=server.environment).code == 0
        assert len(server.requests) == 6
        project.write({"gateway.yaml": "2"})
        result = project.pytest(*AT_MAIN, store, env=server.environment)
    assert result.code == 12, result
    assert "The candidate is worse than git:main as it was recorded" in result.out
    assert "The stored replies of a local model server were dropped" in result.out


@pytest.mark.extended
def test_a_recording_from_a_bad_day_settles_no_doubt(project):
    def reasons():
        project.write({"Dockerfile": "FROM python:3.13"})
        result = project.pytest(*AT_MAIN, env=WORSE)
        project.git("checkout", ".")
        assert result.code == 12, result
        return " ".join(result.report["reasons"])

    assert project.pytest("suite", "--sealed-record", env={"SKIPPED": "down"}).code == 10
    assert "may have gone wrong" in reasons()
    good = record(project)
    record(project, env=WORSE)
    assert f"worse than git:main as it was recorded ({good})" in reasons()


@pytest.mark.extended
def test_a_suite_with_no_floor_can_be_recorded_alone(project):
    project.suite(doubles(6), agent=AGENT, gate={"floors": {}, "trials": 1}, seal=False)
    project.seal("suite", "--loosen")
    project.commit()
    project.pytest("suite", "--sealed-record")
    project.write({"Dockerfile": "FROM python:3.13"})
    assert project.pytest(*AT_MAIN).code == 0


@pytest.mark.extended
@pytest.mark.parametrize(
    ("file", "before", "after", "words"),
    [
        ("Dockerfile", "ENV SKIPPED=1", "ENV SKIPPED=2", "$SKIPPED"),
        ("Dockerfile", "ENV STRICT=1", "", "$STRICT"),
        (".env.example", "DEPTH=9", "DEPTH=2", "$DEPTH"),
        ("poetry.lock", *(f"[[package]]\nname = 'a'\nversion = '{n}'" for n in (1, 2)), "installed libraries"),
        ("kb/faq.md", "Old.", "Worse.", None),
    ],
)
def test_a_recording_by_hand_settles_nothing_about_what_it_shares_with_the_change(project, file, before, after, words):
    using = """
    import socket

    os.environ.get("STRICT"), open(".env").read()
    socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()
    """
    project.commit({"agent.py": AGENT + using, ".env": "DEPTH=2", file: before})
    with LoopbackServer(QuietHandler) as service:
        env = WORSE | {"PORT": str(service.server_port)}
        record(project, env=env)
        project.write({file: after})
        result = project.pytest(*AT_MAIN, env=env)
    words = f"used the very same {words}" if words else "was recorded by hand"
    assert (result.code, words in result.out) == (12, True), result


@pytest.mark.extended
@pytest.mark.parametrize(
    "using", ["socket.create_connection(('127.0.0.1', int(os.environ['PORT'])))", "os.system('true')"]
)
def test_only_ci_can_record_what_a_service_held(project, using):
    def with_new_service(*arguments, **env):
        with LoopbackServer(QuietHandler) as service:
            return project.pytest(*arguments, env=env | {"PORT": str(service.server_port)})

    source = f"import os, socket\ndef agent(input):\n    {using}\n    return str(max(4, 2 * input))"
    project.commit({"agent.py": source, "kb/faq.md": "Old."})
    for env, code in (({}, 12), (IN_CI, 0)):
        with_new_service("suite", "--sealed-record", **env)
        project.write({"kb/faq.md": "New."})
        result = with_new_service(*AT_MAIN)
        assert result.code == code, result
        project.git("checkout", ".")


def job_on_main(project, baseline, **env):
    return project.pytest("suite", f"--sealed-baseline=git:{baseline}", "--sealed-record", env=IN_CI | env)


@pytest.mark.extended
@pytest.mark.parametrize("baseline", ["HEAD", "HEAD^"], ids=["nightly", "next-push"])
@pytest.mark.parametrize("is_gated", [False, True], ids=["skipped", "refused"])
def test_a_worse_commit_on_main_is_not_released_by_a_later_job(project, baseline, is_gated):
    assert job_on_main(project, "HEAD").code == 0
    project.commit({"agent.py": AGENT.replace('", 1)', '", 2)')})
    if is_gated:
        assert job_on_main(project, "HEAD^").code == 10
    project.commit({"README.md": "New."})
    for _ in range(2):
        result = job_on_main(project, baseline)
        assert (result.code, "worse than an earlier commit" in result.out) == (12, True), result
    project.commit({"agent.py": AGENT})
    assert job_on_main(project, "HEAD^").code == 0


@pytest.mark.extended
def test_a_push_that_was_left_undecided_sets_no_standard_for_the_next_night(project):
    assert job_on_main(project, "HEAD").code == 0
    project.commit({"agent.py": "def agent(input):\n    raise ValueError"})
    project.commit({"agent.py": AGENT.replace('", 1)', '", 2)')})
    assert job_on_main(project, "HEAD^").code != 0
    result = job_on_main(project, "HEAD")
    assert (result.code, "worse than an earlier commit" in result.out) == (12, True), result


@pytest.mark.extended
def test_no_later_night_accepts_a_loss_until_it_is_waived(project):
    assert job_on_main(project, "HEAD").code == 0
    project.commit({"README.md": "New."})
    project.commit({"Dockerfile": "ENV SKIPPED=2"})
    assert job_on_main(project, "HEAD^", **WORSE).code == 12
    (folder,) = project.root.glob(".sealed/sealed-recordings-1/*/")
    bad_night = max(folder.iterdir())
    for night in range(30):
        shutil.copy(bad_night, bad_night.with_name(f"9{night}{bad_night.name}"))
    assert [job_on_main(project, "HEAD", **WORSE).code for _ in range(2)] == [12, 12]
    assert project.pytest(*AT_MAIN, env=IN_CI | WORSE).code == 0  # A pull request is not to blame.
    waiver = {"c2": {"reason": "The model changed.", "until": str(utc_today() + timedelta(days=9))}}
    project.suite(doubles(6), agent=AGENT, gate=FIXED | {"waive": waiver}, seal=False)
    project.seal("suite", "--loosen")
    project.commit()
    result = job_on_main(project, "HEAD^", **WORSE)
    assert result.code == 0, result


@pytest.mark.extended
def test_an_agent_that_has_become_flaky_since_its_recording_is_not_released(project):
    source = """
        import os, random

        def agent(input, trial):
            slips = random.Random(trial.seed).random() < float(os.environ["SLIPS"])
            return str(2 * input) if input > 1 and not slips else ""
    """
    project.suite(doubles(20), agent=source, gate={"floors": {"all": 0.25}}, seal=False)
    project.seal("suite", "--loosen")
    project.commit()
    record(project, env={"SLIPS": "0"})
    result = project.pytest(*AT_MAIN, env={"SLIPS": "0.3"})
    assert (result.code, "git:main as it was recorded" in result.out) == (12, True), result


@pytest.mark.extended
def test_a_recording_by_hand_with_the_commits_own_variable_settles_the_doubt(project):
    project.commit({"Dockerfile": "ENV SKIPPED=2"})
    record(project, env=WORSE)
    project.write({"Dockerfile": "ENV SKIPPED=1"})
    assert project.pytest(*AT_MAIN, env={"SKIPPED": "1"}).code == 0


def reading(file):
    """It does worse without the file."""
    return f"""
        import os

        def agent(input):
            skipped = int(open("{file}").read()) if os.path.exists("{file}") else 2
            return str(2 * input) if input > skipped else ""
    """


@pytest.mark.extended
@pytest.mark.parametrize("index", ["build/index", ".index_cache/index"])
def test_a_recording_settles_nothing_about_a_built_file_that_it_used_too(project, index):
    project.commit({"agent.py": reading(index), ".gitignore": "build\n.*_cache\nreport.json", index: "1"})
    record(project)
    project.write({"kb/faq.md": "New."})
    project.git("add", "--all")
    project.write({index: "1"})
    assert project.pytest(*AT_MAIN).code == 0
    shutil.rmtree(project.root / ".sealed")

    project.commit({"kb/faq.md": "Old."})
    project.git("switch", "--create", "change")
    project.commit({"kb/faq.md": "Worse."})
    time.sleep(1)  # Git dates commits to the second.
    project.write({index: "2"})
    os.utime(project.root / index, (10**9, 10**9))  # As an archive would.
    project.git("switch", "main")
    record(project)
    project.git("switch", "change")
    result = project.pytest(*AT_MAIN)
    assert (result.code, "used the very same index" in result.out) == (12, True), result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("then", "now", "words"),
    [("build/old", "build/new", "got today's build/new"), ("index.txt", "index.txt", "may have written index.txt")],
)
def test_a_ref_that_lacks_what_its_job_would_have_built_is_in_doubt(project, then, now, words):
    job = {"ci.sh": "python make.py\npytest --sealed", "make.py": "open('index.txt', 'w')"}
    project.commit({"agent.py": reading(then), "index.txt": "2", **job})
    project.write({"agent.py": reading(now).replace("> skipped", "> skipped + 1")})
    project.write({now: "1"})
    result = project.pytest(*AT_MAIN)
    assert (result.code, words in result.out) == (12, True), result


@pytest.mark.extended
@pytest.mark.parametrize(
    ("host", "used", "changed", "is_dropped"),
    [
        ("llm.acme.test", "pass", "gateway.yaml", True),
        ("llm.acme.test", "pass", "limits.py", False),
        ("localhost", "open('gateway.yaml').read()", "gateway.yaml", True),
        ("localhost", "open('unnamed.txt').read()", "unnamed.txt", False),
        ("localhost", "import limits", "limits.py", True),
        ("localhost", "import common", "common.py", True),
        ("localhost", "open('mounted/rules.md').read()", "mounted/rules.md", True),
        ("localhost", "open('unnamed.json').read()", "unnamed.json", True),
    ],
)
def test_stored_replies_are_dropped_if_the_change_may_reach_their_server(project, host, used, changed, is_dropped):
    source = f"""
        import os, httpx2

        def agent(input):
            {used}
            client = httpx2.Client(proxy=os.environ["OPENAI_BASE_URL"].removesuffix("/v1"), verify=False)
            body = {{"model": "main", "messages": [{{"role": "user", "content": str(input)}}]}}
            reply = client.post("http://{host}/v1/chat/completions", json=body)
            return reply.json()["choices"][0]["message"]["content"]
    """
    job = {"ci.sh": "python proxy.py gateway.yaml", "proxy.py": "import limits"}
    job |= {"Dockerfile": 'CMD ["python", "-m", "relay"]', "relay/__main__.py": "import common", "common.py": "1"}
    job |= {"compose.yaml": "volumes: [./mounted:/rules]", "mounted/rules.md": "1", "unnamed.json": "1"}
    project.commit({"agent.py": source, "gateway.yaml": "1", "limits.py": "1", "unnamed.txt": "1", **job})
    store = "--sealed-replies=.sealed/replies"
    with serving_models(lambda conversation: str(2 * int(conversation.said_by("user")[0]))) as server:
        record(project, store, env=server.environment | IN_CI)
        project.write({changed: "2"})
        assert project.pytest(*AT_MAIN, store, env=server.environment).code == 0
        assert len(server.requests) == (12 if is_dropped else 6)
        project.commit()
        paid = len(server.requests)
        for _ in range(2):  # The first night finds a commit that has had no job.
            assert project.pytest(*AT_MAIN, store, "--sealed-record", env=server.environment | IN_CI).code == 0
            assert len(server.requests) == paid + 6
