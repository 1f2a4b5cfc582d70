import json
import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from streamer.events import Feedback, Message
from streamer.intake.reader import Reader
from streamer.settings import load_settings
from streamer.verdict import Verdict
from tests.docs import settings_table
from tests.docs.pages import PAGES, blocks


def test_the_settings_reference_is_the_codes():
    written = settings_table.PAGE.read_text()
    assert written == settings_table.page(), "run: python -m tests.docs.settings_table"


@pytest.mark.parametrize("toml", [block for name in PAGES for block in blocks(name, "toml")])
def test_example_settings_load(toml, monkeypatch):
    Path("streamer.toml").write_text(toml)
    if "username" in toml:
        monkeypatch.setenv("STREAMER_KAFKA__PASSWORD", "secret")
    if "client_id" in toml:
        monkeypatch.setenv("STREAMER_KAFKA__OAUTH__CLIENT_SECRET", "secret")
    settings = load_settings()
    Reader(settings.input)
    assert settings.model_fields_set


def test_example_records_fit_their_types():
    for kind, block in zip((Message, Feedback, Verdict), blocks("records.md", "json"), strict=True):
        read = TypeAdapter(kind).validate_json(block)
        assert set(getattr(read, "model_fields_set", read)) == set(json.loads(block))


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor
