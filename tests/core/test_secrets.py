"""What counts as a secret, and what is left as it is."""

import hashlib
import json
import uuid

import pytest

from pytest_sealed_eval.core.record import Record
from pytest_sealed_eval.core.secrets.hiding import Secrets
from pytest_sealed_eval.core.secrets.markers import reveal
from support.made_up_keys import shaped, token


@pytest.mark.parametrize("write", [str, json.dumps, repr, lambda text: json.dumps(json.dumps(text))])
def test_each_shape_is_hidden_once_and_put_back_exactly(write):
    secrets = Secrets()
    for secret, text in shaped(1).items():
        record = Record("c1", answer={"said": [write(text)]})
        hidden = secrets.hide(record)
        assert secret[-12:] not in str(hidden), text
        assert secrets.hide(hidden) == hidden
        assert reveal(hidden, secrets.behind(hidden)).answer == record.answer


def test_headers_are_hidden_in_any_json_value():
    request = {"headers": {"Authorization": f"Basic {token(1)}", "x-api-key": token(2), "Idempotency-Key": token(3)}}
    hidden = json.dumps(Secrets().hide(request))
    assert [token(n) in hidden for n in (1, 2, 3)] == [False, False, True]


def test_ordinary_text_stays(tmp_path):
    settings = "MODEL=gpt-4o-mini\nDEBUG=true\nSORT_KEY=conversation_created_at\nPWD=/no/such/folder\nnot a line"
    (tmp_path / ".env").write_text(settings)
    ordinary = [
        hashlib.sha256(b"").hexdigest(),
        f"https://a.invalid/{uuid.UUID(int=3**80)}?key=user_name&page_token={token(1)}",
        "pip install sk-learn sk-learn-contrib-imbalanced-2024 hf_hub_download npm_config_registry",
        f"task-{token(2)} risk-{token(3)}",
        "gpt-4o-mini is true for this conversation in /no/such/folder",
        "Authorization: Bearer YOUR_ACCESS_TOKEN, the bearer responsible, Bearer ${TOKEN}, Authorization: required",
        "postgres://user:password@localhost postgres://app:${DB_PASSWORD}@db redis://u:{pw}@h http://localhost:80/@me",
        "http://localhost:8080?email=ann@a.invalid",
        "connect(user=name, password=settings.db_password) or password=hash_sha256(text)",
        "ssh://git@github.com/a/b ASIAN MARKETS",
    ]
    assert Secrets(files=[tmp_path / ".env"]).hide(ordinary) == ordinary


def test_a_short_password_is_hidden_unless_it_is_a_word():
    secrets = Secrets()
    secrets.learn([("MYSQL_PWD", "hunter2"), ("DB_PASSWORD", "secret")])
    assert secrets.hide("hunter2 is secret") == "[$MYSQL_PWD] is secret"


def test_the_end_of_a_private_key_is_hidden_when_its_start_was_cut_off():
    printed = f"... {token(1, 64)}\n{token(2, 64)}\nAb==\n-----END PRIVATE" + " KEY-----\n"
    assert token(2, 64) not in Secrets().hide(printed)


def test_a_record_from_before_digests_gets_its_secrets_back(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{token(1)}@db.invalid")
    monkeypatch.setenv("SIGNING_KEY", f"{token(2)}\n{token(3)}")
    record = Record("c1", answer="[$DATABASE_URL] [$SIGNING_KEY:2]", hidden=("DATABASE_URL", "SIGNING_KEY:2"))
    assert reveal(record, Secrets().behind(record)).answer == f"{token(1)} {token(3)}"


def test_credentials_in_settings_files_and_inside_lists_and_json_variables_are_hidden(tmp_path):
    keys = [token(f"inner{n}") for n in range(5)]
    (tmp_path / "config.yaml").write_text(f"model: Qwen2.5-7B\napi_key: {keys[0]}\ntoken: ${{HUB_TOKEN}}")
    (tmp_path / "credentials.json").write_text(f'{{"web": {{"client_secret": "{keys[1]}"}}}}')
    secrets = Secrets(files=tmp_path.iterdir())
    secrets.learn([("SERVICE", f'{{"password": "{keys[2]}", "id": 1}}'), ("API_KEYS", f"old,{keys[3]},{keys[4]}")])
    assert [key for key in keys if key in secrets.hide(f"rejected {key} today")] == []
    assert secrets.hide("Qwen2.5-7B ${HUB_TOKEN}") == "Qwen2.5-7B ${HUB_TOKEN}"
