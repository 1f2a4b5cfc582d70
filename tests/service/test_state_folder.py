"""The state folder is deleted or swapped under a worker or a review server."""

import shutil

import httpx
import pytest

from streamer.errors import UsageError
from streamer.store.review import tokens
from streamer.web.server import serve_review
from tests.service.rig import one_client
from tests.support.kafka_helpers import wait_until


@one_client
def test_a_worker_stops_and_commits_nothing_more(seeded):
    worker, state = seeded.start(), seeded.settings.state
    seeded.send_traffic()
    seeded.settle()
    seeded.store.db.close()
    moved = state.rename(state.with_name("moved"))
    messages, labels = seeded.new_messages(10)
    seeded.send(messages)
    seeded.label(labels)
    wait_until(lambda: not (worker.running and seeded.uncommitted()))
    assert seeded.uncommitted() == 20
    error = worker.await_crash()
    assert isinstance(error, UsageError)
    assert "deleted or replaced" in str(error)
    assert not state.exists()

    moved.rename(state)
    seeded.start()
    seeded.assert_consistent()


@one_client
def test_a_review_server_refuses_requests_and_turns_unhealthy(seeded, caplog):
    token = tokens.create(seeded.store, "forum", "client", 0.0)
    headers = {"Authorization": f"Bearer {token}"}
    with (
        serve_review(seeded.changed(web={"port": 0})) as review,
        httpx.Client(base_url=review.url, headers=headers, trust_env=False, timeout=120) as http,
    ):
        assert http.post("/v1/score", json={"id": "a", "text": "hello"}).status_code == 200
        shutil.rmtree(seeded.settings.state)
        answer = http.post("/v1/score", json={"id": "b", "text": "hello"})
        assert answer.status_code == 503
        # With no store to check the token against, the caller may be a stranger.
        assert str(seeded.settings.state) not in answer.text
        wait_until(lambda: http.get("/healthz").status_code == 503)
    assert "deleted or replaced" in caplog.text
    assert not seeded.settings.state.exists()


@one_client
@pytest.mark.parametrize("database", ["postgresql"])
def test_on_postgres_a_worker_goes_on_and_makes_the_folder_again(seeded):
    seeded.start()
    seeded.label([{"id": "gone", "text": "my secret", "label": "spam"}])
    seeded.settle()
    shutil.rmtree(seeded.settings.state)
    seeded.send_traffic()
    seeded.assert_consistent()
    seeded.stop()
    assert seeded.settings.state.stat().st_mode & 0o777 == 0o700
    # It must not take the stopped worker for one with snapshots in some other folder.
    assert seeded.command("forget", "--id", "gone")["labels"] == 1
