import signal
import tempfile

import pytest

from tests.batch.conftest import streamer  # noqa: F401
from tests.demo.quick import speed_up


@pytest.fixture
def demo_in_process(streamer, monkeypatch, tmp_path):  # noqa: F811
    """Runs a quick demo, which must leave no file behind."""
    speed_up(monkeypatch.setattr)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield lambda *arguments: streamer("demo", *arguments)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    assert not list(scratch.iterdir())
