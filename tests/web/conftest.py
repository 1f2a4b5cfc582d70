import pytest

from streamer.settings import KafkaSettings, Settings
from streamer.store.store import Store
from tests.support.kafka_helpers import unique
from tests.web.floor import Floor
from tests.web.rig import Rig


@pytest.fixture
def rig(tmp_path, broker, topics):
    kafka = KafkaSettings(servers=broker.servers, group=unique("group"), partitions=2)
    with Rig(tmp_path / "state", kafka, topics) as made:
        yield made


@pytest.fixture(params=["sqlite", "postgres"])
def floor(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    settings = Settings(state=tmp_path / "state", store=url)
    with Store(settings) as store:
        yield Floor(settings, store)
