import threading

import pytest

from streamer.metrics.instruments import Instruments
from streamer.service.pipeline import Pipeline
from streamer.service.retry import Retry
from streamer.settings import Settings
from streamer.store import schema
from streamer.store.messages import expiry
from tests.store.rig import DAY, Rig

STEP = expiry.EXPIRY_STEP


@pytest.fixture
def rig(tmp_path):
    rig = Rig(Settings(state=tmp_path / "state"))
    with rig.store:
        yield rig


def test_expiry_outruns_the_traffic_and_takes_a_backlog_in_steps(rig):
    def store(prefix, size):
        rig.serve([{"id": f"{prefix}{n}", "text": "hello"} for n in range(size)])

    retry = Retry(threading.Event())
    pipeline = Pipeline(rig.settings, rig.store, None, None, Instruments(lambda _: {}, ()), retry)
    store("old", 8 * STEP)
    assert not pipeline.expire(rig.now)
    rig.now += 8 * DAY
    sizes = [rig.count(schema.messages)]
    for batch, size in (("a", 2 * STEP), ("b", 0), ("c", 2 * STEP)):
        if size:
            store(batch, size)
        assert pipeline.expire(rig.now)
        sizes.append(rig.count(schema.messages))
    assert sizes == [8 * STEP, 7 * STEP, 6 * STEP, 5 * STEP]
    assert [pipeline.expire(rig.now) for _ in range(2)] == [True, False]
    assert rig.count(schema.messages) == 4 * STEP
