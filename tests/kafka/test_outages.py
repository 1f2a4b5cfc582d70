import logging
import socket
import threading
from contextlib import closing, suppress
from functools import partial

import pytest

from streamer.errors import Unavailable
from streamer.kafka.clients import ensure_topics
from streamer.kafka.driver import load_driver
from streamer.settings import KafkaSettings
from tests.kafka.helpers import (
    CLIENTS,
    changed,
    committed,
    for_each_client,
    logged,
    side_by_side,
    take,
    values,
)
from tests.support.kafka_helpers import read_topic, unique, wait_until
from tests.support.kafka_proxy import Proxy


def test_a_port_that_never_answers_is_an_outage(new_outbox):
    def create(kafka):
        with pytest.raises(Unavailable, match=kafka.servers):
            ensure_topics(kafka, ["a"])

    def write(kafka):
        with pytest.raises(Unavailable, match=kafka.servers):
            new_outbox(kafka).deliver("a", [(None, b"x")], timeout=0.5)

    before = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = f"127.0.0.1:{silent.getsockname()[1]}"
        settings = [KafkaSettings(servers=servers, client=client) for client in CLIENTS]
        side_by_side(*(partial(each, kafka) for each in (create, write) for kafka in settings))
    assert set(threading.enumerate()) <= before


def test_every_question_that_goes_unanswered_is_an_outage(client):
    def ask(method, *arguments):
        with pytest.raises(Unavailable), closing(load_driver(kafka).Admin(kafka)) as admin:
            getattr(admin, method)(*arguments)

    questions = (
        ("describe", ["a"]),
        ("cluster_id",),
        ("members", "g"),
        ("offset", ("a", 0), "latest"),
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = f"127.0.0.1:{silent.getsockname()[1]}"
        kafka = KafkaSettings(servers=servers, client=client, request_timeout=1)
        side_by_side(*(partial(ask, *question) for question in questions))


def test_a_coordinator_that_is_reached_too_late_does_not_abort_the_process(real_broker):
    def members():
        with suppress(Unavailable):
            return admin.members(unique("group"))

    with Proxy() as proxy:
        proxy.target, proxy.delay = real_broker.servers, 1.2
        kafka = KafkaSettings(servers=proxy.address, client="confluent", request_timeout=1)
        with closing(load_driver(kafka).Admin(kafka)) as admin:
            assert members() is None
            proxy.delay = 0
            wait_until(lambda: members() == [])


@pytest.mark.slow
def test_everything_outlives_a_restart(apache_kafka, new_inbox, new_outbox, caplog):
    """Both clients share one restart, which is slow. Each `yield` waits for the broker's step."""
    caplog.set_level(logging.INFO)

    def scenario(client):
        kafka = KafkaSettings(
            servers=apache_kafka.servers,
            client=client,
            group=unique("group"),
            partitions=1,
            session_timeout=60,
        )
        (topic,) = ensure_topics(kafka, [unique("topic")])
        inbox, outbox = new_inbox(kafka, topic), new_outbox(kafka)
        leaver = new_inbox(changed(kafka, group=unique("leaver")), topic)
        outbox.deliver(topic, [(None, b"before")])
        held = take(inbox, 1)
        take(leaver, 1)

        yield "until the broker is down"
        late = new_inbox(changed(kafka, group=unique("late")), topic)
        with pytest.raises(Unavailable):
            outbox.deliver(topic, [(None, b"refused")], timeout=1)
        wait_until(lambda: not inbox.poll(10, 0.1) and not inbox.connected)
        inbox.commit(held)
        assert inbox.lag() == {topic: 0}
        assert late.poll(10, 0.1) == []
        assert not late.connected
        leaver.commit(held)
        leaver.close()

        yield "until the broker is back"
        wait_until(lambda: inbox.poll(10, 0.2) is not None and committed(kafka, topic) == 1)
        assert outbox.deliver(topic, [(None, b"after")], timeout=60) == {}
        wait_until(lambda: b"after" in values(inbox.poll(10, 0.2)))
        wait_until(lambda: inbox.connected)
        assert values(take(late, 2)) == values(read_topic(kafka, topic)) == [b"before", b"after"]

    scenarios = {client: scenario(client) for client in CLIENTS}

    def advance():
        for_each_client(lambda client: next(scenarios[client], None))

    advance()
    apache_kafka.stop()
    try:
        advance()
    finally:
        apache_kafka.start()
    advance()
    # Each client has two inboxes that saw the outage and its end.
    assert sum("does not answer" in line for line in logged(caplog, "WARNING")) >= 2 * len(CLIENTS)
    assert sum("answers again" in line for line in logged(caplog, "INFO")) >= 2 * len(CLIENTS)
    assert len(caplog.records) < 15 * len(CLIENTS)
