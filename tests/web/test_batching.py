"""Requests that come at the same time."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

from streamer.errors import Unavailable
from streamer.service import model_manager
from streamer.store.review import search, tokens
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store
from streamer.web import batcher
from streamer.web.batcher import Batcher
from tests.web.rig import HAM, SPAM


def answers(serve, *requests):
    async def at_once():
        return await asyncio.gather(*map(Batcher(serve), requests), return_exceptions=True)

    return asyncio.run(at_once())


def test_requests_share_batches_of_a_bounded_size_and_get_their_own_results(monkeypatch):
    monkeypatch.setattr(batcher, "MOST_ITEMS", 3)
    batches = []

    def negated(items):
        batches.append(items)
        return [-item for item in items]

    assert answers(negated, [1], [2, 3], [4], [5]) == [[-1], [-2, -3], [-4], [-5]]
    assert batches == [[1, 2, 3], [4, 5]]


def test_a_request_that_fails_leaves_the_others_their_answers():
    first, bad, last = answers(lambda items: [1 / item for item in items], [1], [4, 0], [2])
    assert (first, type(bad), last) == ([1], ZeroDivisionError, [0.5])


def test_an_outage_is_not_waited_for_again_by_each_request():
    calls = []

    def down(items):
        calls.append(items)
        raise Unavailable("down")

    assert [type(each) for each in answers(down, [1], [2])] == [Unavailable] * 2
    assert calls == [[1, 2]]


def test_a_request_that_is_given_up_does_not_stop_the_others():
    async def second_answer():
        serve = Batcher(lambda items: items)
        first, second = asyncio.create_task(serve([1])), asyncio.create_task(serve([2]))
        await asyncio.sleep(0)
        first.cancel()
        return await second

    assert asyncio.run(second_answer()) == [2]


def test_each_of_many_clients_gets_its_own_verdict_once_its_message_is_stored(rig):
    rig.start(broker=False)

    def send(number):
        record = {"id": f"m{number}", "text": (HAM, SPAM, None)[number % 3]}
        answer = rig.api.post("/v1/score", json=record)
        stored = [message.verdict for message in search.by_id(rig.store, record["id"]).messages]
        assert stored == ([answer.content] if record["text"] else [])
        return answer.json().get("label", answer.status_code)

    with ThreadPoolExecutor(10) as clients:
        assert list(clients.map(send, range(60))) == ["ham", "spam", 422] * 20


def test_a_token_in_use_is_refused_as_soon_as_it_has_been_revoked(rig):
    rig.start(broker=False).score(a=HAM)
    rig.score(b=HAM)
    tokens.revoke(rig.store, "forum", time.time())
    assert rig.api.post("/v1/score", json={"text": HAM}).status_code == 401


def test_a_token_that_is_admitted_from_memory_is_not_told_where_the_store_is(rig, monkeypatch):
    rig.start(broker=False).score(a=HAM)
    outage = Unavailable(f"the store ({rig.store.db.name}) cannot serve")
    monkeypatch.setattr(Store, "remember", Mock(side_effect=outage))
    answer = rig.api.post("/v1/score", json={"text": HAM})
    assert answer.status_code == 503 and rig.store.db.name not in answer.text


def test_messages_are_scored_while_a_snapshot_is_written(rig, monkeypatch):
    rig.start(broker=False, web={"port": 0, "kafka": False}).score(a=SPAM)
    writing, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(Snapshots, "write", lambda *_: (writing.set(), may_end.wait()))
    rig.api.post("/v1/feedback", json={"id": "a", "label": "spam"}).raise_for_status()
    monkeypatch.setattr(model_manager, "SNAPSHOT_SECONDS", 0.0)
    try:
        assert writing.wait(60)
        assert rig.score(b=HAM)[0]["label"] == "ham"
    finally:
        may_end.set()
