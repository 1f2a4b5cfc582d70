import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from streamer.settings import KafkaSettings, Settings
from streamer.store.store import Store
from tests.support.kafka_fixtures import missing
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


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        missing("there is no `chromium` on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        expect.set_options(timeout=60_000)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
