from pathlib import Path

import pytest

from streamer.cli.options import settings_with
from streamer.errors import UsageError
from streamer.settings import ModelSettings, load_settings
from streamer.store.store import Store
from tests.support.kubernetes import service_links

OAUTH = '[kafka]\nsecurity_protocol = "SASL_SSL"\nsasl_mechanism = "OAUTHBEARER"\n'
CLIENT = 'oauth = {token_url = "https://id.example", client_id = "a", client_secret = "horse"'


def refusal():
    with pytest.raises(UsageError) as raised:
        load_settings()
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_the_defaults_listen_on_loopback_only():
    settings = load_settings()
    assert settings.metrics.host == settings.web.host == "127.0.0.1"
    assert (settings.state, settings.store) == (Path("streamer-state"), None)


def test_flags_beat_variables_which_beat_the_file_key_by_key(monkeypatch):
    toml = 'state = "file"\n[kafka]\nservers = "file"\ngroup = "file"\npartitions = 2'
    Path("streamer.toml").write_text(toml, encoding="utf-8-sig")
    for name in ("STATE", "KAFKA__SERVERS", "KAFKA__GROUP"):
        monkeypatch.setenv(f"STREAMER_{name}", "variable")
    settings = settings_with(Path("flag"), kafka={"servers": "flag", "group": None})
    kafka = settings.kafka
    assert (kafka.servers, kafka.group, kafka.partitions) == ("flag", "variable", 2)
    assert (kafka.client, settings.state.name) == ("kafka-python", "flag")
    assert settings_with(None).state.name == "variable"


def test_an_empty_variable_is_unset(monkeypatch):
    for name in ("STATE", "STORE", "METRICS__PORT", "INPUT__PRESET"):
        monkeypatch.setenv(f"STREAMER_{name}", "")
    settings = load_settings()
    assert (settings.state, settings.metrics.port) == (Path("streamer-state"), 9464)


def test_the_state_folder_may_start_at_home():
    Path("streamer.toml").write_text('state = "~/moderation"')
    assert load_settings().state == Path.home() / "moderation"


def test_variables_hold_lists_maps_and_digits(monkeypatch):
    monkeypatch.setenv("STREAMER_TASK__CLASSES", '["0", "1"]')
    monkeypatch.setenv("STREAMER_TASK__NORMAL", "0")
    monkeypatch.setenv("STREAMER_MODEL__CLASS_WEIGHTS__1", "3")
    settings = load_settings()
    assert (settings.task.declared().normal, settings.model.class_weights) == ("0", {"1": 3})


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("KAFKA_SERVERS", "broker", "two underscores"),
        ("KAFKA__SERVER", "broker", "kafka.server: unknown key"),
        ("STATE__FOLDER", "here", "STREAMER_STATE__FOLDER"),
        ("KAFKA", "broker", "JSON"),
        ("WEB_PORT", "8080", "two underscores"),
        ("METRICS_PORT", "9464", "two underscores"),
        ("KAFKA_HOST", "broker", "two underscores"),
        ("KAFKA__SERVICE_HOST", "broker", "kafka.service_host: unknown key"),
        ("STOR_FILE", "url", "STREAMER_STOR_FILE is not a setting"),
        ("KAFKA_FILE", "all", "STREAMER_KAFKA_FILE is not a setting"),
        ("KAFKA__PASWORD_FILE", "secret", "kafka.pasword_file: unknown key"),
        ("KAFKA__REQUEST_TIMEOUT", "30000", "kafka.request_timeout"),
        ("METRICS__PORT", "70000", "metrics.port"),
        ("RETENTION__DAYS", "nan", "retention.days"),
        ("MODEL__ENABLED", "logistic", "STREAMER_MODEL__ENABLED: write lists"),
        ("TOPICS__VERDICTS", "messages", "must differ"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, name, value, said):
    monkeypatch.setenv(f"STREAMER_{name}", value)
    assert said in refusal()


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[polcy]\nshadow = true", "polcy: unknown key"),
        ("[policy]\nshadwo = true", "policy.shadwo: unknown key"),
        ("[policy", "streamer.toml"),
        ('[model]\nenabled = ["logistic"]\ndecider = "naive_bayes"', "not among the enabled"),
        ("[model]\nngram_min = 6", "ngram_min is above"),
        ('[model]\nstemming = "klingon"', "english"),
        ('[task]\nclasses = ["a", "b"]\nnormal = "c"', "one of: a, b"),
        ('[kafka]\nca_file = "ca.pem"', "need security_protocol"),
        ('[kafka]\nusername = "u"\npassword = "horse"', "go together"),
        ('[kafka]\npasword = "horse"', "kafka.pasword"),
        ('[kafka]\npassword = "horse"\npassword_file = "a"', "or kafka.password_file, not both"),
        ('store_file = "postgresql://u:horse@db/d"', "store_file: the file cannot be read"),
        (OAUTH, "also needs oauth.token_url or oauth.token_file"),
        (f"[kafka]\n{CLIENT}}}", "needs a SASL security_protocol, and sasl_mechanism OAUTHBEARER"),
        (f'{OAUTH}password = "horse"\n{CLIENT}}}', "takes no username or password"),
        (f'{OAUTH}{CLIENT}, token_file = "a"}}', "not both"),
        (f'{OAUTH}oauth.token_url = "https://id.example"', "needs client_id and client_secret"),
        (f'{OAUTH}oauth.token_url = "horse.example"', "kafka.oauth.token_url"),
        (f'{OAUTH}{CLIENT}, extensions.pool_id = "horse"}}', "extensions.pool_id"),
    ],
)
def test_a_bad_file_is_refused_without_quoting_its_values(toml, said):
    Path("streamer.toml").write_text(toml)
    assert said in refusal() and "horse" not in refusal()


def test_secrets_are_not_printed():
    kafka = {"security_protocol": "SASL_SSL", "username": "u", "password": "horse"}
    kafka["options"] = {"ssl.key.password": "horse"}
    settings = load_settings(store="postgresql://u:horse@db.example/d", kafka=kafka)
    assert "horse" not in f"{settings} {settings!r}"


def test_a_password_that_would_pass_for_the_host_is_not_printed():
    with pytest.raises(UsageError, match="%40") as raised:
        Store(load_settings(store="postgresql://u:my@horse@127.0.0.1:1/d"))
    assert "horse" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n", "\n\n"])
def test_secrets_come_from_files_however_they_were_saved(monkeypatch, encoding, end):
    Path("secret").write_bytes(f" hörse #1 {end}".encode(encoding))
    Path("streamer.toml").write_text('[kafka]\nsecurity_protocol = "SASL_SSL"\nca_file = "ca.pem"')
    for name in ("STORE", "KAFKA__USERNAME", "KAFKA__PASSWORD", "KAFKA__OPTIONS__SSL_PASSWORD"):
        monkeypatch.setenv(f"STREAMER_{name}_FILE", "secret")
    settings = load_settings()
    kafka = settings.kafka
    assert settings.store.get_secret_value() == kafka.password.get_secret_value() == " hörse #1 "
    assert (kafka.username, kafka.options) == (" hörse #1 ", {"ssl_password": " hörse #1 "})
    assert kafka.ca_file == Path("ca.pem")


def test_a_file_takes_its_sources_place_in_the_order(monkeypatch):
    def store(**flags):
        return load_settings(**flags).store.get_secret_value()

    Path("url").write_text("from a file")
    Path("streamer.toml").write_text('store = "toml"')
    monkeypatch.setenv("STREAMER_STORE_FILE", "url")
    assert (store(), store(store="flag")) == ("from a file", "flag")
    monkeypatch.setenv("STREAMER_STORE", "variable")
    assert "give store or store_file, not both" in refusal()
    monkeypatch.setenv("STREAMER_STORE_FILE", "")
    Path("streamer.toml").write_text('store_file = "absent, and never read"')
    assert (store(), store(store_file=Path("url"))) == ("variable", "from a file")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot be read"),
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (b"\xe4", "is not UTF-8"),
    ],
)
def test_a_bad_secret_file_is_named_with_its_setting(monkeypatch, tmp_path, content, said):
    if content is not None:
        (tmp_path / "secret").write_bytes(content)
    monkeypatch.setenv("STREAMER_KAFKA__OAUTH__CLIENT_SECRET_FILE", str(tmp_path / "secret"))
    assert f"kafka.oauth.client_secret_file: {tmp_path / 'secret'} {said}" in refusal()


def test_a_users_own_names_may_end_in_file():
    policy = {"communities": {"rank_and_file": {"shadow": True}}}
    assert list(load_settings(policy=policy).policy.communities) == ["rank_and_file"]


@pytest.mark.parametrize("service", ["", "_WEB", "_KAFKA", "_METRICS", "_STORE", "_KAFKA_0"])
def test_the_variables_of_a_kubernetes_service_are_ignored(monkeypatch, service):
    plain = load_settings()
    for name, value in service_links(f"STREAMER{service}").items():
        monkeypatch.setenv(name, value)
    assert load_settings() == plain


def test_only_model_settings_that_were_given_replace_the_stored_ones():
    stored = ModelSettings(learning_rate=0.1, ngram_max=5, hash_bits=18)
    merged = ModelSettings(hash_bits=22).over(stored)
    assert (merged.learning_rate, merged.ngram_max, merged.hash_bits) == (0.1, 5, 22)
    with pytest.raises(UsageError, match="with the stored model settings"):
        ModelSettings(enabled=("logistic",)).over(ModelSettings(decider="naive_bayes"))
