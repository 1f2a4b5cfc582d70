import logging

import pytest

from streamer.settings import Settings
from tests.service.rig import Rig


@pytest.fixture(params=["kafka-python", pytest.param("confluent", marks=pytest.mark.slow)])
def client(request):
    """A quick run still tests both clients in tests/kafka, and each with one of the databases."""
    return request.param


@pytest.fixture
def rig(kafka_settings, topics, tmp_path, caplog):
    """An empty service, on whatever broker there is."""
    caplog.set_level(logging.INFO, "streamer")
    settings = Settings(
        state=tmp_path / "state",
        kafka=kafka_settings,
        topics=topics,
        model={"hash_bits": 16},
        metrics={"port": 0},
    )
    with Rig(settings) as rig:
        yield rig


@pytest.fixture
def database():
    """Tests parametrise this to run on PostgreSQL."""
    return "sqlite"


@pytest.fixture
def seeded(rig, database, request):
    """A service that has its topics and has learnt the synthetic sample."""
    if database == "postgresql":
        rig.change(store=request.getfixturevalue("postgres_url"))
    rig.seed()
    rig.create_topics()
    yield rig
    rig.stop()
