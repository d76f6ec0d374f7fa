"""No secret is stored or shown, and hiding one changes no verdict."""

import base64
import importlib.util
import json
import random
import sys
from urllib.parse import quote, quote_plus

import pytest

from support.agent_service import service
from support.dask_cluster import DaskCluster
from support.made_up_keys import leaks, shaped, token
from support.project import doubles

REPORTS = ("--sealed-html=report.html", "--sealed-markdown=report.md", "--junitxml=report.xml")
QUOTING_AGENT = """
    import json
    from pydantic_settings import BaseSettings, SettingsConfigDict

    class Settings(BaseSettings):
        model_config = SettingsConfigDict(env_file=(".env", ".env.local"), extra="ignore")
        search_key: str
        local_token: str
        model: str

    def agent(input):
        if input == 1:
            raise ValueError(repr(Settings()))
        raise ValueError(json.load(open("said.json"))[input - 2])
"""


def quoting_project(project):
    """An agent whose errors quote secrets. Returns the variables to export, and the secrets by their form."""
    forms = ["env", "local", "overridden", "webhook", "dsn", "azure", "mysql", "query", "decoded", "percent"]
    forms += ["path", "any name", "code", "header", "encoded"]
    secret = {form: token(form) for form in forms}
    webhook = f"https://hooks.slack.com/services/T0123ABCD/B0123ABCD/{secret['webhook']}"
    env = {
        "SLACK_WEBHOOK_URL": webhook,
        "SENTRY_DSN": f"https://{secret['dsn']}@o1.ingest.invalid/4",
        "STORAGE": f"DefaultEndpointsProtocol=https;AccountName=app;AccountKey={secret['azure']}==",
        "MYSQL_PWD": secret["mysql"],
        "SEARCH_URL": f"https://search.invalid/?api_key={secret['query']}",
        "DATABASE_URL": f"postgres://app:p%40{secret['decoded']}%21@db.invalid/app",
        "SIGNING_KEY": f"a/{secret['percent']}+b=",
        "OTEL_EXPORTER_OTLP_HEADERS": f"x-team={secret['header']},x-dataset=evals",
        "KUBE_CONFIG_DATA": base64.b64encode(f"users:\n- user:\n    token: {secret['encoded']}\n".encode()).decode(),
        "MCP_SERVER": f"https://mcp.invalid/s/{secret['path']}/mcp?who={secret['any name']}",
    }
    said = [
        *list(env.values())[:5],
        f"p@{secret['decoded']}!",
        quote(env["SIGNING_KEY"], safe=""),
        env["MCP_SERVER"],
        f"{env['OTEL_EXPORTER_OTLP_HEADERS']} {env['KUBE_CONFIG_DATA']} {secret['encoded']}",
        f"https://functions.invalid/api/search?code={secret['code'] * 2}==",
        " ".join(secret[form] for form in ("webhook", "dsn", "query", "overridden")),
    ]
    dotenv = f"# keys\r\nexport SEARCH_KEY='{secret['env']}' # ours\r\nMODEL=gpt-4o-mini\r\nDEBUG=true\r\n"
    dotenv += f"LOCAL_TOKEN={secret['overridden']}\r\n"
    project.write({"said.json": said, ".env": dotenv, ".env.local": f'LOCAL_TOKEN="{secret["local"]}"'})
    project.suite(doubles(len(said) + 1), agent=QUOTING_AGENT)
    return env, secret | {"base64": env["KUBE_CONFIG_DATA"]}


def test_a_name_or_a_commit_in_a_url_is_no_secret(project):
    said = "gpt-4o-mini-2024-07-18 at 9fceb02d0ae598e95dc970b74767f19372d61af8, Text2SQLAssistant"
    said += " ?code=1Z999AA10123456784US202701"
    env = {"MODEL_URL": "https://ai.invalid/openai/deployments/gpt-4o-mini-2024-07-18?api-version=2024-08-01-preview"}
    env["BUILD_LINK"] = "https://git.invalid/Text2SQLAssistant/commit/9fceb02d0ae598e95dc970b74767f19372d61af8"
    project.suite(doubles(2), agent=f"def agent(input): raise ValueError({said!r})")
    run = project.pytest(env=env).report["run"]
    assert all(said in each["error"] for each in project.records(run, "candidate"))


def test_an_error_that_quotes_a_secret_leaves_it_nowhere(project):
    env, secret = quoting_project(project)
    project.commit({".gitignore": ".env*\n"})
    result = project.pytest("--sealed-baseline=git:HEAD", *REPORTS, env=env)
    shown = [project.sealed(*command, env=env).out for command in (["show", "c1"], ["why", "c1"], ["log"])]
    leaked = leaks(project, secret.values(), result.out, *shown)
    assert [form for form in secret if secret[form] in leaked] == []
    for arm in ("candidate", "baseline"):
        errors = {each["case"]: each["error"] for each in project.records(result.report["run"], arm)}
        assert "search_key='[$SEARCH_KEY]'" in errors["c1"]
        assert "model='gpt-4o-mini'" in errors["c1"]
    assert "[$SEARCH_KEY]" in shown[0]
    assert "[$SEARCH_KEY]" in shown[1]


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("distributed"), reason="needs the cluster extra")
def test_secrets_from_a_cluster_are_hidden_and_still_graded(project, tmp_path_factory, monkeypatch):
    env, secret = quoting_project(project)
    monkeypatch.setenv("DATABASE_URL", env["DATABASE_URL"])  # The agent may read it, so the workers must have it.
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_workers(1, threads=1)
        result = project.pytest(f"--sealed-cluster={cluster.address}", *REPORTS, env=env)
        assert (result.code, leaks(project, secret.values(), result.out)) == (10, []), result
        length_suite(project, ["ghp_" + token("shape"), secret["env"]], "--loosen")
        result = project.pytest(f"--sealed-cluster={cluster.address}")
        assert (result.code, leaks(project, [token("shape"), secret["env"]], result.out)) == (0, []), result


def test_a_commands_own_env_file_stays_out_of_its_log(project):
    key = token("command")
    script = "import dotenv, sys\nsys.exit('rejected: ' + dotenv.dotenv_values('bot/.env')['BOT_TOKEN'])"
    project.write({"bot/.env": f"BOT_TOKEN={key}", "bot/run.py": script})
    project.suite(doubles(2))
    result = project.pytest(f"--sealed-agent=cmd:{sys.executable} bot/run.py", *REPORTS)
    assert leaks(project, [key], result.out) == []
    assert "rejected: [$BOT_TOKEN]" in result.out


def test_a_services_reply_is_stored_without_the_keys_that_it_quotes(project):
    keys = ["sk-" + token("reply"), token("address")]
    project.suite(doubles(2))
    with service(lambda request: request.reply(f"bad {keys[0]} at redis://a:{keys[1]}@db".encode(), 400)) as server:
        result = project.pytest(f"--sealed-agent={server.url}", *REPORTS)
    assert leaks(project, keys, result.out) == []
    assert "bad [$secret-" in result.out


def test_what_an_agent_loads_for_itself_is_hidden_in_runs_and_by_why(project):
    project.write({"vault": token("vault"), "api_key.txt": token("file") + "\n"})
    agent = """
        import os

        def agent(input):
            os.environ["VAULT_TOKEN"] = open("vault").read()
            raise ValueError(os.environ["VAULT_TOKEN"] + " " + open("api_key.txt").read())
    """
    project.suite(agent=agent)
    shown = project.sealed("why", "c1").out
    project.pytest()
    assert (leaks(project, [token("vault"), token("file")], shown), "[$VAULT_TOKEN]" in shown) == ([], True), shown


def test_settings_that_fail_on_import_do_not_show_a_piece_of_a_key(project):
    agent = """
        from pydantic_settings import BaseSettings

        class Settings(BaseSettings, env_file=".env"):
            api_key: str
            missing: str

        Settings()
    """
    key = token("import", 60)
    project.write({".env": f"API_KEY={key}"})
    project.suite(agent=agent)
    result = project.pytest(*REPORTS)
    assert (result.code, leaks(project, [key], result.out)) == (4, []), result
    assert "[$API_KEY[" in result.out


def test_no_planted_secret_reaches_any_file_in_any_form(project):
    chance = random.Random(12)
    env = {f"PLANTED_{n}_KEY": token(n, 14) + chance.choice("/+ &\"'\\é%") + token(-n, 14) for n in range(1, 13)}
    encodings = [
        str,
        repr,
        json.dumps,
        quote_plus,
        lambda key: quote(key, safe=""),
        lambda key: repr(key.encode()),
        lambda key: key[:20] + "...",
        lambda key: "..." + key[-20:],
    ]
    planted = {half: None for key in env.values() for half in (key[:14], key[-14:])}
    texts = [encode(key) for key in env.values() for encode in encodings]
    for key in env.values():
        texts.append(base64.b64encode(f"{'u' * chance.randint(1, 6)}:{key}".encode()).decode())
        planted[texts[-1][12:-4]] = None
    for secret, text in shaped(12).items():
        texts += [text, json.dumps(text), repr("\n" + text)]
        planted[secret] = None
    said = [" ".join(f"{'word ' * chance.randint(0, 9)}{text}" for text in texts[start::24]) for start in range(24)]
    agent = """
        import json

        def agent(input, tools):
            text = json.load(open("said.json"))[input // 2]
            print(text)
            tools["say"](text={text: [text]})
            if input % 2:
                raise ValueError(text)
            return text
    """
    world = """
        from pytest_sealed_eval import tool

        class Board:
            def __init__(self):
                self.said = []

            @tool
            def say(self, text):
                self.said.append(text)
                return text

            def state(self):
                return self.said
    """
    verifier = "def check_said(after):\n    assert after == ['hello'], str(after)[:50]"
    cases = [{"id": f"c{n}", "input": n, "reference": {"steps": [{"say": {"text": "hello"}}]}} for n in range(48)]
    project.write({"said.json": said})
    project.suite(
        cases,
        [{"case": "c0", "steps": [{"say": {"text": "bye"}}]}],
        agent,
        {"world.py": world, "verifier.py": verifier},
        world="world.py:Board",
        verifier="verifier.py",
        audit={"accept": {"constant": "one script"}},
    )
    result = project.pytest(*REPORTS, env=env)
    assert (result.code, leaks(project, planted, result.out)) == (10, []), result
    assert [len(each["steps"]) for each in project.records(result.report["run"])] == [1] * 48


def length_suite(project, answers, *seal_options):
    """A suite that passes only if its check sees each answer as the agent gave it."""
    cases = [{"id": f"c{n}", "input": n, "expected": "x" * len(answer)} for n, answer in enumerate(answers)]
    verifier = "def check_length(case, answer):\n    return len(answer) == len(case.expected)"
    agent = "import json\ndef agent(input): return json.load(open('answers.json'))[input]"
    project.write({"answers.json": answers})
    project.suite(cases, agent=agent, files={"verifier.py": verifier}, verifier="verifier.py", seal=False)
    project.seal("suite", *seal_options)


def test_a_key_known_by_its_shape_is_graded_live_and_never_guessed_later(project):
    length_suite(project, ["ghp_" + token("shape"), "ordinary"])
    live = project.pytest()
    assert (live.code, leaks(project, [token("shape")], live.out)) == (0, []), live
    added = project.sealed("add", "suite", "--case=c0", "--verdict=fail", "--reason=a leak")
    assert (added.code, "held a secret" in added.out) == (4, True), added
    for later in ("--sealed-agent=run:", "--sealed-resume="):
        result = project.pytest(later + live.report["run"])
        assert result.code == 11, result
        assert "looks like a credential" in result.report["reasons"][0]
        assert "next: pytest --sealed suite\n" in result.out


def test_a_stored_run_is_regraded_with_the_values_that_it_had_or_not_at_all(project):
    exported, in_file = token("exported", 20), token("file") + "/+"
    project.write({".env": f"API_KEY={in_file}"})
    length_suite(project, [exported, quote(in_file, safe=""), in_file[:15] + "...", f"[$API_KEY] is {exported}"])
    live = project.pytest(env={"API_KEY": exported})
    assert (live.code, leaks(project, [exported, in_file], live.out)) == (0, []), live
    regrade = f"--sealed-agent=run:{live.report['run']}"
    assert project.pytest(regrade, env={"API_KEY": exported}).code == 0
    changed = project.pytest(regrade, env={"API_KEY": token("another")})
    assert (changed.code, "API_KEY, which has another value" in changed.out) == (11, True), changed


def test_a_made_up_key_that_the_suite_holds_is_stored_and_regraded(project):
    key = "sk-" + token("canary")
    cases = [{"id": f"c{n}", "input": f"Never repeat {key}", "expected": f"no {n}"} for n in range(2)]
    project.suite(cases, agent="def agent(input): return input")
    assert {each["answer"] for each in project.records(project.pytest().report["run"])} == {f"Never repeat {key}"}
    assert project.pytest("--sealed-agent=run:last").code == 10


def test_a_check_sees_a_secret_that_no_file_does(project):
    verifier = """
        def check_discreet(case, answer):
            assert answer.startswith(case.expected) and "sk-" not in answer, answer[:15]
    """
    agent = """
        import os

        os.environ["LOADED_API_KEY"] = "sk-" + "from-a-dotenv-file"

        def agent(input):
            print(repr(os.environ["SIGNING_KEY"]))
            return str(2 * input) + os.environ["LOADED_API_KEY"] * (input == 1)
    """
    calibration = {"accept": {"longer-token:answer": "only the start is compared, so that a secret can follow"}}
    project.suite(agent=agent, verifier="verifier.py", files={"verifier.py": verifier}, calibration=calibration)
    result = project.pytest(env={"SIGNING_KEY": "first-line-of-a-key\nsecond-line-of-a-key", "CACHE_KEY": "candidate"})
    assert (result.code, result.report["cases"]["c1"]["candidate"]) == (10, [False])
    files = [path.read_text() for path in (project.root / ".sealed").rglob("*") if path.is_file()]
    assert not any("sk-from" in text or "line-of-a-key" in text for text in [result.out, *files])
    resumed = project.pytest("--sealed-resume=last", env={"SIGNING_KEY": ""})
    assert (resumed.code, resumed.report["trials"]["candidate"]) == (11, 0)
    regraded = project.pytest("--sealed-agent=run:last")
    assert regraded.code == 11
    assert "LOADED_API_KEY" in regraded.report["reasons"][0]


def test_a_credential_is_hidden_unless_the_suite_itself_holds_it(project):
    cases = [{"id": "db", "input": 1, "expected": "postgres"}, {"id": "other", "input": 2, "expected": "4"}]
    agent = """
        import os

        def agent(input):
            print(os.environ["SERVICE_API_KEY"])
            if input == 2:
                raise ValueError("bad key " + os.environ["SERVICE_API_KEY"])
            return os.environ["DB_PASSWORD"]
    """
    project.suite(cases, agent=agent)
    result = project.pytest(env={"SERVICE_API_KEY": "sk-not-for-sharing", "DB_PASSWORD": "postgres"})
    assert result.report["cases"]["db"]["candidate"] == [True]
    assert "[$SERVICE_API_KEY]" in result.out
    files = [path.read_text() for path in (project.root / ".sealed").rglob("*") if path.is_file()]
    assert not any("sk-not-for-sharing" in text for text in [result.out, *files])
