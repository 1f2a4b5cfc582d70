"""Fixtures that give tests a broker and a database."""

import os
from types import SimpleNamespace

import pytest

from streamer.kafka.embedded import embedded_broker
from streamer.settings import KafkaSettings, TopicSettings
from tests.support.kafka_helpers import unique
from tests.support.kafka_server import ApacheKafka, can_run_kafka
from tests.support.parallel import shared_broker
from tests.support.postgres import Postgres, binaries, fresh_database


def missing(reason):
    """Skip the test for want of a program, or fail it if TEST_REQUIRE_ALL is set."""
    (pytest.fail if os.environ.get("TEST_REQUIRE_ALL") else pytest.skip)(reason)


def pytest_terminal_summary(terminalreporter):
    if not (os.environ.get("TEST_KAFKA_SERVERS") or can_run_kafka()):
        terminalreporter.write_line(
            "Without Java and Maven, Kafka tests run on the embedded broker, not on Apache Kafka."
        )


@pytest.fixture(scope="session")
def apache_kafka(tmp_path_factory):
    """A broker for tests that `stop()` it. They must `start()` it again."""
    if os.environ.get("TEST_KAFKA_SERVERS"):
        pytest.skip("the broker of TEST_KAFKA_SERVERS cannot be restarted")
    if not can_run_kafka():
        missing("Apache Kafka needs Java and Maven")
    with ApacheKafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def _usual_broker(request):
    if servers := os.environ.get("TEST_KAFKA_SERVERS") or shared_broker(request.config):
        yield SimpleNamespace(servers=servers, embedded=False)
    elif can_run_kafka() or os.environ.get("TEST_REQUIRE_ALL"):
        servers = request.getfixturevalue("apache_kafka").servers
        yield SimpleNamespace(servers=servers, embedded=False)
    else:
        with embedded_broker() as kafka:
            yield SimpleNamespace(servers=kafka.servers, embedded=True)


@pytest.fixture
def broker(request):
    """Has `servers`, and `embedded` if it is not Apache Kafka."""
    if "apache_kafka" in request.fixturenames:
        servers = request.getfixturevalue("apache_kafka").servers
        return SimpleNamespace(servers=servers, embedded=False)
    return request.getfixturevalue("_usual_broker")


@pytest.fixture
def real_broker(broker):
    if broker.embedded:
        missing("the embedded broker cannot do this, and Apache Kafka needs Java and Maven")
    return broker


@pytest.fixture(params=["kafka-python", "confluent"])
def client(request):
    return request.param


@pytest.fixture
def kafka_settings(broker, client):
    return KafkaSettings(servers=broker.servers, client=client, group=unique("group"), partitions=3)


@pytest.fixture
def topics():
    """Names only: `ensure_topics` or a worker creates them."""
    return TopicSettings(**{field: unique(name) for field, name in TopicSettings()})


@pytest.fixture(scope="session")
def postgres():
    """This process's own server. Tests that `stop()` it must `start()` it again.

    It is not shared, since an erasure waits for open writes in any database of the server.
    """
    if os.environ.get("TEST_POSTGRES_URL"):
        pytest.skip("the server of TEST_POSTGRES_URL cannot be restarted")
    if not binaries():
        missing("PostgreSQL is not installed, and TEST_POSTGRES_URL is not set")
    with Postgres(durable=False) as server:
        yield server


@pytest.fixture
def postgres_url(request):
    server = os.environ.get("TEST_POSTGRES_URL") or request.getfixturevalue("postgres").url
    with fresh_database(server) as url:
        yield url
