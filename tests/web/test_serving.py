"""The server as a cluster sees it: probes, metrics, limits, and life without a worker."""

import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamer.kafka.clients import ensure_topics
from streamer.settings import WebSettings
from streamer.store.review import search
from streamer.web.rate_limit import RateLimit
from tests.support.kafka_helpers import read_json, wait_until
from tests.web.rig import ALL_AUDITS, HAM, NO_AUDITS, SPAM


def scraped(client):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_verdicts_and_requests_are_counted_and_private_figures_take_a_token(rig):
    rig.start(broker=False, policy=NO_AUDITS | {"communities": {"named": {}}})
    for _ in range(2):
        rig.api.post("/v1/score", json={"id": "a", "text": SPAM, "community": "named"})
    rig.api.post("/v1/moderations", json={"input": [HAM, SPAM]})
    rig.client().post("/v1/score")
    public, whole = scraped(rig.client()), scraped(rig.api)
    expected = {
        ("streamer_messages_total", "review"): 2,
        ("streamer_messages_total", "allow"): 1,
        ("streamer_redelivered_total",): 1,
        ("streamer_requests_total", "score", "200"): 2,
        ("streamer_requests_total", "score", "401"): 1,
        ("streamer_request_seconds_count", "moderations"): 1,
    }
    assert expected.items() <= public.items() & whole.items()
    assert whole["streamer_community_messages_total", "review", "named"] == 1
    assert {"streamer_window_labels", "streamer_community_messages_total"} <= {
        key[0] for key in whole.keys() - public.keys()
    }
    assert rig.client(rig.token("own", communities=("a",))).get("/metrics").status_code == 403


def test_it_is_ready_with_a_model_and_a_store_and_tells_a_stranger_no_path(rig):
    stranger = rig.start(broker=False).client()
    wait_until(lambda: stranger.get("/readyz").text == "ok\n")
    shutil.rmtree(rig.settings.state)
    answers = [stranger.get(path) for path in ("/readyz", "/docs", "/openapi.json")]
    answers.append(rig.client("guess").post("/v1/moderations"))
    for answer in answers:
        assert answer.status_code == 503 and rig.settings.state.name + "/" not in answer.text
    assert scraped(stranger)


def test_a_message_needs_no_id_and_its_verdict_can_go_to_the_topic(rig):
    rig.start(web={"port": 0, "publish_verdicts": True})
    ensure_topics(rig.settings.kafka, [rig.settings.topics.verdicts])
    verdicts = rig.api.post("/v1/score", json=[{"text": SPAM}, {"id": None, "text": SPAM}]).json()
    assert len({verdict["id"] for verdict in verdicts}) == 2
    assert rig.moderator("one").open("/find", by="id", q=verdicts[0]["id"]).text().count(SPAM) == 1
    published = read_json(rig.settings.kafka, rig.settings.topics.verdicts)
    assert sorted(published, key=lambda verdict: verdict["id"]) == verdicts


def test_only_a_server_with_no_kafka_deletes_old_messages(rig, monkeypatch):
    monkeypatch.setattr("streamer.api.use_cases._EXPIRY_SECONDS", 0)
    rig.start(broker=False, retention={"days": 1e-9}).score(a=SPAM)
    rig.close()
    assert rig.store.counts()[0] == 1 and not rig.deletes_messages
    rig.start(broker=False, retention={"days": 1e-9}, web={"port": 0, "kafka": False})
    wait_until(lambda: rig.store.counts()[0] == 0)
    assert rig.deletes_messages


def test_with_no_kafka_the_pages_and_the_api_label_straight_into_the_store(rig):
    rig.start(broker=False, web={"port": 0, "kafka": False}, policy=ALL_AUDITS).score(a=SPAM)

    def logged(id):
        return [(row.status, row.answer) for row in search.history(rig.store, id=id)[0]]

    one = rig.moderator("one").submit("/label", label="spam")
    assert logged("a") == [("stands", True)] and "No worker" not in one.text("body")
    assert one.submit("/undo").text(".lead") == SPAM and logged("a")[0][0] == "retraction"
    labels = [{"id": "early", "label": "ham"}, {"id": "own", "text": HAM, "label": "ham"}]
    assert rig.api.post("/v1/feedback", json=labels).json() == {"accepted": 2}
    rig.score(early=HAM)
    assert logged("early") == logged("own") == [("stands", False)]
    assert rig.feedback() == []


def test_each_token_has_its_own_limit_which_refills():
    limit = RateLimit(WebSettings(rate_limit=2, rate_limits={"Forum": 60}))
    assert [limit.take("bot", 0) for _ in range(4)] == [0, 0, 30, 30]
    assert [limit.take("bot", now) for now in (15, 30, 30)] == pytest.approx([15, 0, 30])
    assert [limit.take("bot", 9999) for _ in range(3)] == [0, 0, 30]
    assert sum(not limit.take("forum", 0) for _ in range(100)) == 60
    assert not any(RateLimit(WebSettings()).take("bot", 0) for _ in range(1000))
