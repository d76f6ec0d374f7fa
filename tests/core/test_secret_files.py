"""Credentials that are in no variable: in files, wherever they are, or only in a model call."""

import json
import random
import string
from base64 import b64encode

import pytest
import yaml

from pytest_sealed_eval.core.record import Record
from pytest_sealed_eval.core.secrets.forms import base64_forms
from pytest_sealed_eval.core.secrets.hiding import Secrets
from pytest_sealed_eval.core.secrets.markers import reveal
from support.made_up_keys import token
from support.model_server import serving_models

KEY = token("in a file")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", f"azure_openai_key: {KEY}"),
        ("config.json", f'{{"azure": {{"key": "{KEY}"}}}}'),
        ("config.toml", f"dsn = 'https://app:{KEY}@db.invalid/'"),
        ("app.properties", f"api.key={KEY}"),
        ("my.cnf", f"passwd = {KEY}"),
        ("credentials", f"[default]\naws_secret_access_key = {KEY}"),
        (".netrc", f"machine db.invalid login app password {KEY}"),
        ("secrets/azure", KEY),
        (".pgpass", f"db.invalid:5432:shop:app:{KEY}"),
        ("app.xml", f"<settings><apiKey>{KEY}</apiKey></settings>"),
        ("web.config", f'<add key="SearchApiKey" value="{KEY}"/>'),
        ("setup.sh", f"export SEARCH_API_KEY={KEY}"),
        ("prod.tfvars", f'search_token = "{KEY}"'),
        ("config.js", f'module.exports = {{apiKey: "{KEY}"}}'),
        ("config.ts", f"const search = process.env.SEARCH_TOKEN ?? `{KEY}`"),
        ("config.py", f'search = os.getenv("SEARCH_TOKEN", "{KEY}")'),
        ("local_settings.py", f"SEARCH_API_KEY: str = '{KEY}'"),
        *[("config.yaml", f"{name}: {KEY}") for name in ("smtp_pass", "db_pwd", "pwd", "auth", "secret_key_base")],
        ("config.yaml", f"api_keys:\n  - {token(1)}\n  - {KEY}"),
        ("config.yaml", f"api_keys:\n  search: {KEY}"),
        ("config.yaml", f"a: !Ref b\n---\ntoken: >-\n  {KEY}"),
        ("config.yaml", f"shared: &it {KEY}\npassword: *it"),
        ("config.yaml", f"{{% if mail %}}\nsmtp_pass: {KEY}"),
        ("config.yaml", f"auth: user=app;token={KEY}"),
        ("config.json", f'{{"headers": {{"X-Auth": "Token {KEY}"}}}}'),
        ("config.json", f'{{"tokens": [\n"{KEY}"]}}'),
        ("config.toml", f'smtp_pass = """\n{KEY}"""'),
        ("secrets.toml", f'api_keys = [\n"{KEY}",\n]'),
        ("config.ini", f"[search]\napi_keys =\n  {token(1)},\n  {KEY}"),
        ("config.js", f'const apiKeys = ["{token(1)}", "{KEY}"]'),
        ("config.js", f'const smtpPass = "{KEY}"'),
        ("app.xml", f"<smtpPass>{KEY}</smtpPass>"),
        ("settings.py", f'API_KEYS = ("{token(1)}", "{KEY}")'),
        ("settings.py", f'SECRET_KEY = b"{KEY}"'),
        ("settings.py", f'config["db_pwd"] = (\n"{KEY[:5]}"\n"{KEY[5:]}")'),
        ("settings.py", f'client = Client(auth=("app", "{KEY}"))'),
        ("settings.py", f'crm_api_key: SecretStr = SecretStr("{KEY}")'),
        ("settings.py", f'erp_api_key: str = Field(default="{KEY}")'),
        ("settings.py", f'pay_token: str = Field("{KEY}", description="x")'),
        ("settings.py", f'pay_token: str = field(default_factory=lambda: "{KEY}".strip())'),
        ("settings.py", f'TOKEN = read() if live else "{KEY}"'),
        ("settings.py", f'mail = os.environ.get("MAIL_TOKEN", default="{KEY}")'),
        ("settings.py", f'parser.add_argument("--api-key", "-k", default="{KEY}")'),
        ("settings.py", f'def connect(host, password: str | None = "{KEY}", /, port=1): ...'),
        ("settings.py", f'def connect(*, host, password: str | None = "{KEY}"): ...'),
        ("settings.py", f'def get_api_key():\n    return "{KEY}"'),
        ("settings.py", f'password, user = "{KEY}", "app"'),
        ("settings.py", f'client = Client(auth=BasicAuth("app", "{KEY}"))'),
        ("settings.py", f'CREDENTIALS = dict(prod=dict(crm="{KEY}"))'),
        ("config.yaml", f"env:\n  - name: SEARCH_API_KEY\n    value: {KEY}"),
        ("config.yaml", f"credentials: {{prod: {{eu: [{{crm: {KEY}}}]}}}}"),
        ("config.yaml", f"a: &it {{b: {{crm: {KEY}}}}}\nsecrets: {{a: *it}}"),
        ("config.yaml", f"args: [--api-key, {KEY}]"),
        ("config.json", f'[{{"ParameterValue": "{KEY}", "ParameterKey": "DbPassword"}}]'),
        ("config.toml", f'[secrets.prod.eu]\ncrm = "{KEY}"'),
    ],
)
def test_a_credential_in_a_file_is_hidden(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    assert KEY not in Secrets(files=[tmp_path / name]).hide(f"rejected {KEY}")


def test_data_and_code_stay(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "rows.json").write_text(f'[{{"key": "PROJ-1234x", "cache_key": "{token(1)}"}}]')
    (folder / "code.py").write_text("token = tokenizer2x.encode_v2(text)")
    (folder / "Code.java").write_text("token = tokenizer2x.encode_v2(text)")
    (folder / "REVISION").write_text(token(2))
    (folder / "manual.md").write_text(f"token: {token(3)}")
    text = f"PROJ-1234x tokenizer2x.encode_v2(text) {token(1)} {token(2)} {token(3)}"
    assert Secrets(files=folder.iterdir()).hide(text) == text


def test_ordinary_settings_with_such_a_word_in_their_names_stay(tmp_path):
    settings = {
        "token_url": "https://login.invalid/oauth2/v2.0/token",
        "token_encoding": "cl100k_base",
        "token_counter": "meta-llama/Llama-3-8B-Instruct",
        "token_expiry": "2031-01-01T00:00:00Z",
        "second_pass": "gpt-4o-mini",
        "auth": "oauth2_pkce_s256",
        "credentials": "~/.config/gcloud/app2x.json",
        "cookie": "sessionId",
        "hotkeys": ["Ctrl+Shift+P"],
        "token": ["NextUploadIdMarker"],
        "result_keys": ["ApproximateDriftedResourceCounts"],
        "InvalidTokenError": "MissingRequiredClaimError",
        "key_id": token(1),
        "cache_keys": [token(2)],
        "tokens": ["<|im_start|>", "0x1F600ab"],
        "secrets": {"client_id": token(3), "region": "europe-west4a"},
        "secret": "Say that the code is X7f9k2Lm.",
    }
    for name, text in {"a.json": json.dumps(settings), "a.yaml": yaml.dump(settings), "a.py": repr(settings)}.items():
        (tmp_path / name).write_text(text)
    assert Secrets(files=tmp_path.iterdir(), environment={}).known == {}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'password = SecretStr("x7Tq!9vLp2")'),
        ("a.py", 'password = Field(default="x7Tq!9vLp2")'),
        ("a.py", 'def connect(password: str | None = "x7Tq!9vLp2"): ...'),
        ("a.yaml", "- {name: DB_PASSWORD, value: x7Tq!9vLp2}"),
    ],
)
def test_a_short_password_is_hidden_where_it_is_plainly_the_value(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert list(Secrets(files=[tmp_path / name], environment={}).known.values()) == ["x7Tq!9vLp2"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'api_key = os.getenv("SEARCH_V2X_API_KEY")'),
        ("a.py", 'tokens = count("meta-llama/Llama-3-8B-Instruct", "cl100k_base")'),
        ("a.py", f'token = fetch(client_id="{KEY}", revision="{KEY}")'),
        ("a.py", f'token = known["{KEY}"] if user == "{KEY}" else None'),
        ("a.py", 'META_KEY = "io.modelcontextprotocol/subscriptionId"'),
        ("a.py", 'tokens = {"root": [words("sampler2DArrayShadow", "cnConstFLabelFontAspectF")]}'),
        ("a.py", f'cache_key = join("{KEY}")'),
        ("a.py", f'token_url = join("{KEY}")'),
        ("a.py", 'credential = Login("3f2b8c1e-9a4d-4e7b-8c2f-1d5e6a7b9c0d")'),
        ("a.yaml", f"auth: {{prod: {{client_id: {KEY}, checksum: {KEY}, user_ids: {{bob: {KEY}}}}}}}"),
        ("a.yaml", f"- {{name: API_KEY, commit: {KEY}}}\n- {{name: BUILD, value: {KEY}}}"),
        ("a.yaml", f"- {{name: KEY_ID, value: {KEY}}}\n- {{name: Rotate the key, value: {KEY}}}"),
    ],
)
def test_ids_hashes_and_models_near_such_a_name_stay(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert Secrets(files=[tmp_path / name], environment={}).known == {}


def test_a_file_that_is_hard_to_parse_is_still_searched(tmp_path):
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    texts = {"a.yaml": f"a0: &a0 [x]\n{doubling}keys: *a60", "b.yaml": "[" * 600, "a.json": "[" * 5000, "a.py": "\0("}
    for name, text in texts.items():
        (tmp_path / name).write_text(f'{text}\ntoken: "{KEY}"')
        assert Secrets(files=[tmp_path / name], environment={}).known == {"token": KEY}


def test_a_variable_may_be_a_secret_key_in_short_or_hold_a_list():
    for variable in ({"STRIPE_SK": KEY}, {"SETTINGS": json.dumps({"api_keys": [KEY]})}):
        assert KEY not in Secrets(environment=variable).hide(KEY), variable


def test_a_variable_may_be_numbered_in_camel_case_or_name_a_file(tmp_path):
    (tmp_path / "mounted").write_text(f"{KEY}\n")
    for variable in ({"AZURE_KEY1": KEY}, {"apiKeyProd": KEY}, {"AZURE_KEY_FILE": str(tmp_path / "mounted")}):
        assert KEY not in Secrets(environment=variable).hide(KEY), variable


def test_what_an_agent_reads_anywhere_or_sends_to_its_model_is_not_stored(project, tmp_path_factory):
    outside, module, sent = token("outside"), token("module"), token("sent")
    settings = tmp_path_factory.mktemp("home") / "bot.toml"
    settings.write_text(f"api_key = '{outside}'")
    project.write({"local_settings.py": f"PASSWORD = '{module}'"})
    project.suite(
        agent=f"""
        import os, httpx2, local_settings

        def agent(input):
            from_vault = {sent[::-1]!r}[::-1]
            url, body = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {{"model": "m", "messages": []}}
            httpx2.post(url, json=body, headers={{"api-key": from_vault}}, verify=False)
            raise ValueError("denied", open({str(settings)!r}).read().split()[-1], local_settings.PASSWORD, from_vault)
        """
    )
    with serving_models(lambda conversation: "hello") as server:
        result = project.pytest(env=server.environment)
    stored = result.out + "".join(file.read_text() for file in project.root.glob(".sealed/runs/*/*.json*"))
    assert result.code == 10
    assert "denied" in stored
    assert [each for each in (outside, module, sent) if each in stored] == []


@pytest.mark.extended
def test_a_commands_settings_are_hidden_and_put_back_for_a_regrade(project):
    project.suite()
    project.write({"config.yaml": f"api_key: {KEY}", "bot.sh": "cut -d' ' -f2 config.yaml"})
    result = project.pytest("--sealed-agent=cmd:sh bot.sh")
    assert result.code == 10
    assert {record["answer"] for record in project.records(result.report["run"])} == {"[$api_key]"}
    assert project.pytest("--sealed-agent=run:last").code == 10


def test_a_key_from_a_module_is_hidden_when_the_import_fails(project):
    project.write({"local_settings.py": f"API_KEY = '{KEY}'"})
    project.suite(agent="import local_settings\nraise ValueError('rejected ' + local_settings.API_KEY)")
    result = project.pytest()
    assert "rejected [$API_KEY]" in result.out
    assert KEY not in result.out


@pytest.mark.parametrize(
    "text",
    [
        f"Client(api_key='{KEY}')",
        f'{{"client_secret": "{KEY}"}}',
        f'{{"access_token": "{KEY}", "expires_in": 3600}}',
        f"Token(refresh_token='1.{KEY}')",
        f"{{'SecretAccessKey': '{KEY}', 'SessionToken': '{KEY * 9}'}}",
        f"[(b'Set-Cookie', b'sessionid={KEY}; HttpOnly')]",
        f"{{'client_secret': 'Xk38Q~{KEY}'}}",
        f"Cookie: theme=dark; sessionid={KEY}",
    ],
)
def test_a_printed_setting_is_hidden_by_its_shape(text):
    assert KEY not in Secrets().hide(text)


def test_variables_that_hold_a_signature_or_a_salt_are_hidden(project):
    names = ["JWT", "AZURE_SAS", "SIGNING_SALT"]
    project.suite(agent=f"import os\ndef agent(input): raise ValueError([os.environ[name] for name in {names}])")
    assert KEY not in project.pytest(env={name: f"{KEY}{n}" for n, name in enumerate(names)}).out


def test_the_name_of_a_secret_is_not_hidden():
    text = '{"secret": "prod.db.credentials.20240115"}'
    assert Secrets().hide(text) == text


@pytest.mark.parametrize("prefix", ["", "sk-proj-"])
def test_no_line_of_a_wrapped_key_is_stored(project, prefix):
    key = prefix + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=156))
    agent = """
        import os, textwrap

        def agent(input):
            for line in textwrap.wrap(os.environ["LONG_KEY"], 60, break_on_hyphens=False):
                print(f"| {line} |")
    """
    project.suite(agent=agent)
    project.pytest(env={"LONG_KEY": key})
    (trials,) = project.root.glob(".sealed/runs/*/candidate.jsonl")
    assert "[$LONG_KEY[60:120]]" in trials.read_text()
    assert not any(key[start : start + 12] in trials.read_text() for start in range(len(key) - 12))


def test_a_key_that_a_check_reads_and_quotes_is_not_stored(project):
    verifier = """
        import os

        def check_row(case, answer):
            assert answer != "lost", "no row for " + open(os.environ["SETTINGS"]).read().split()[1]
            assert answer == case.expected
    """
    project.write({"database.yaml": f"password: {KEY}"})
    project.env["SETTINGS"] = str(project.root / "database.yaml")
    project.suite(agent="def agent(input): return 'lost'", verifier="verifier.py", files={"verifier.py": verifier})
    result = project.pytest()
    stored = result.out + "".join(file.read_text() for file in project.root.glob(".sealed/**/*.json*"))
    assert "no row for [$password]" in stored
    assert KEY not in stored


@pytest.mark.parametrize("offset", range(3))
def test_keys_in_a_binary_file_of_a_workspace_are_hidden_and_can_be_put_back(offset):
    shaped = f"sk-{token('shaped')}"
    data = b"\xff" * offset + f"\0{shaped}\0{KEY}\0".encode() + KEY.encode("utf-16") + f"\0{shaped}x".encode()
    record = Record("case", after={"session.db": {"base64": b64encode(data).decode()}})
    secrets = Secrets(environment={"MY_API_KEY": KEY})
    hidden = secrets.hide(record)
    stored = hidden.after["session.db"]["base64"]
    assert [form for key in (KEY, shaped) for form in base64_forms(key).values() if form[:16] in stored] == []
    assert reveal(hidden, secrets.behind(hidden)).after == record.after
