from contextlib import ExitStack, closing

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from streamer.kafka import monitor
from streamer.kafka.clients import ensure_topics
from streamer.kafka.inbox import GroupInbox
from streamer.kafka.outbox import ConfirmingOutbox
from tests.support.kafka_helpers import unique, wait_until


@pytest.fixture
def quick_monitor(monkeypatch):
    monkeypatch.setattr(monitor, "INTERVAL_SECONDS", 0.05)


@pytest.fixture
def topic(kafka_settings):
    (name,) = ensure_topics(kafka_settings, [unique("topic")])
    return name


@pytest.fixture
def new_inbox():
    with ExitStack() as stack:
        yield lambda kafka, *topics, **options: stack.enter_context(
            closing(GroupInbox(kafka, topics, **options))
        )


@pytest.fixture
def new_outbox():
    with ExitStack() as stack:
        yield lambda kafka: stack.enter_context(closing(ConfirmingOutbox(kafka)))


@pytest.fixture
def admin(real_broker):
    return AdminClient({"bootstrap.servers": real_broker.servers, "log_level": 0})


@pytest.fixture
def topic_with(admin):
    def create(config):
        name = unique("topic")
        admin.create_topics([NewTopic(name, 1, config=config)])[name].result()
        wait_until(lambda: name in admin.list_topics(timeout=30).topics)
        return name

    return create
