import json
import subprocess
import sys

import pytest
from sqlalchemy import make_url

from bootstrap.sample import MESSAGES
from streamer.api.use_cases import UseCases
from streamer.service import model_summary
from streamer.service.model_manager import ModelManager, current_model
from streamer.settings import PolicySettings, Settings
from streamer.store import policies
from streamer.store.labels import outcomes
from streamer.store.store import Store
from tests.cli.conftest import lines
from tests.store.rig import SPAM


def test_status_shows_labels_moderators_and_the_missing_evidence(streamer, seeded):
    said = [("a", "spam", "one"), ("b", "spam", "one"), ("a", "ham", "[red]two\x1b[2J")]
    labels = [{"id": id, "text": SPAM, "label": to, "moderator": by} for id, to, by in said]
    streamer("feedback", stdin=lines(*labels, {"id": "early", "label": "ham"}))
    facts, shown = streamer("status", "--json").json, streamer("status").out
    assert facts["labels"] == {"seed": 100, "starter": 0, "feedback": 2, "undone": 0, "waiting": 1}
    assert [list(moderator.values()) for moderator in facts["moderators"]] == [
        ["one", 2, 0.0, 1, 1.0],
        ["[red]two\x1b[2J", 1, 1.0, 1, 1.0],
    ]
    spam = facts["quality"]["labelled"]["models"]["ensemble"]["classes"]["spam"]
    assert (spam["precision"], spam["recall"]) == (0.5, 1.0)
    assert facts["blocking"]["threshold"] is None and len(facts["blocking"]["missing"]) == 1
    assert f"at least {facts['blocking']['answers_needed']['spam']} answers" in shown
    assert all(reason in shown for reason in facts["blocking"]["missing"])
    assert "[red]two" in shown and "\x1b" not in shown
    assert SPAM not in shown + json.dumps(facts)


def test_status_shows_a_threshold_that_was_set(streamer, seeded, monkeypatch):
    monkeypatch.setenv("STREAMER_POLICY__BLOCK_THRESHOLD", "0.9")
    assert "Blocking  spam from a score of 0.900" in streamer("status").out


def test_commands_report_and_decide_by_the_workers_policy(streamer, seeded):
    with Store(Settings()) as store:
        policies.adopt(store.db, PolicySettings(block_threshold=0.6))
    assert streamer("status", "--json").json["blocking"]["threshold"] == 0.6
    assert streamer("explain", SPAM, "--json").json["action"] == "block"
    assert '"action":"block"' in streamer("score", stdin=lines({"text": SPAM})).out


def test_status_says_why_a_figure_is_absent(streamer, seeded):
    streamer("feedback", stdin=lines({"id": "a", "text": SPAM, "label": "spam"}))
    shown = streamer("status").out
    assert "On the labelled basis, 0 of 1 labels call a message normal" in shown


def test_status_shows_no_secret(streamer, postgres_url, monkeypatch):
    url = make_url(postgres_url)
    url = url.set(password=url.password or "store-horse")
    monkeypatch.setenv("STREAMER_STORE", url.render_as_string(hide_password=False))
    kafka = {"security_protocol": "SASL_SSL", "username": "worker", "password": "kafka-horse"}
    monkeypatch.setenv("STREAMER_KAFKA", json.dumps(kafka))
    streamer("feedback")
    for ran in (streamer("status"), streamer("status", "--json")):
        assert ran.code == 0 and url.database in ran.out
        assert f":{url.password}@" not in ran.out and "horse" not in ran.out + ran.err


def test_a_review_server_is_not_counted_as_a_worker(streamer, seeded):
    with Store(Settings()) as store:
        ModelManager(store, Settings().state, role="review").work(1)
        ModelManager(store, Settings().state).work(1)
    facts = streamer("status", "--json").json
    assert (len(facts["workers"]), facts["review_servers"]) == (1, 1)


def test_explain_says_when_a_person_has_approved_the_text(streamer, seeded):
    assert "A person has labelled" not in streamer("explain", SPAM).out
    streamer("feedback", stdin=lines({"id": "a", "text": SPAM, "label": "ham"}))
    assert "A person has labelled" in streamer("explain", SPAM).out


def test_a_report_goes_by_the_workers_policy(streamer, seeded, tmp_path):
    with Store(Settings()) as store:
        policies.adopt(store.db, PolicySettings(shadow=True))
    ran = streamer("bootstrap", str(MESSAGES), "--report", "r.html")
    assert "audits must earn blocking afresh" in ran.err
    assert "policy.shadow is on" in (tmp_path / "r.html").read_text()


def test_status_needs_no_model_until_the_log_changes(streamer, seeded):
    first = streamer("status", "--json").json
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(UseCases, "replayer")
        assert streamer("status", "--json").json == first
    streamer("feedback", stdin=lines({"id": "a", "text": SPAM, "label": "spam"}))
    assert streamer("status", "--json").json["model_version"] > first["model_version"]


@pytest.mark.parametrize("damage", [b"", b"[1", b"7", b"[]", b'["a", 0, null]'])
def test_status_passes_over_a_damaged_summary(streamer, seeded, damage):
    first = streamer("status", "--json").json
    (Settings().state / "model-summary.json").write_bytes(damage)
    assert streamer("status", "--json").json == first


def test_a_running_process_vouches_for_its_summary_for_a_while_and_one_generation(streamer, seeded):
    settings = Settings()
    with Store(settings) as store:
        behind = current_model(store, settings.state)
        streamer("feedback", stdin=lines({"id": "a", "text": SPAM, "label": "spam"}))
        model_summary.save(store, settings.state, behind, next_by=10)
        assert model_summary.load(store, settings.state, now=9).ready
        assert model_summary.load(store, settings.state, now=10) is None
        store.add_class("scam", 0.0)
        assert model_summary.load(store, settings.state, now=9) is None


def test_moderators_records_go_back_a_limited_way(streamer, seeded, monkeypatch):
    monkeypatch.setattr(outcomes, "RECORD_LABELS", 1)
    said = [("a", "old"), ("b", "one"), ("c", "old"), ("b", "two")]
    labels = [{"id": id, "text": SPAM, "label": "spam", "moderator": by} for id, by in said]
    streamer("feedback", stdin=lines(*labels))
    found = streamer("status", "--json").json["moderators"]
    assert [(each["name"], each["shared"]) for each in found] == [("one", 1), ("two", 1)]
    assert "of the latest 1 labels" in streamer("status").out


@pytest.mark.parametrize("command", ["status", "labels list"])
def test_a_command_that_scores_nothing_loads_no_compiler(streamer, seeded, command):
    streamer("status")
    arguments = [sys.executable, "-X", "importtime", "-m", "streamer", *command.split()]
    imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "sqlalchemy" in imported and "numba" not in imported
