import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.parallel",
    "tests.support.slow",
    "tests.support.kafka_fixtures",
    "tests.support.pretrained",
]

# The tests start Python many times. With no bytecode saved, each start compiles every library.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# As in the `streamer` command: the matrices are tiny, and more threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("STREAMER_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("TEST_CORPORA"):
        pytest.skip("TEST_CORPORA does not name the folder of public corpora")
    return Path(os.environ["TEST_CORPORA"])
