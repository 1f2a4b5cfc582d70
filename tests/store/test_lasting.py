"""Every later version must open the stores that `lasting` made."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamer.settings import Settings
from streamer.store import tokens
from streamer.text.document import Document
from tests.store.lasting import contents
from tests.store.rig import HAM, OTHER_SPAM, SPAM, START, Rig

RELEASED_SCHEMAS = [1]


@pytest.fixture(params=RELEASED_SCHEMAS)
def copy(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(f"version_{request.param}"), tmp_path / "state")


@pytest.fixture
def old(copy):
    rig = Rig(Settings(state=copy))
    rig.now += 1000
    with rig.store:
        yield rig


@pytest.fixture
def expected(copy):
    return json.loads((copy / "expected.json").read_text(encoding="utf-8"))


def test_the_fixture_has_rows_in_every_table(copy):
    with closing(sqlite3.connect(copy / "streamer.db")) as database:
        names = [
            n for (n,) in database.execute("SELECT name FROM sqlite_master WHERE type='table'")
        ]
        empty = [name for name in names if not database.execute(f"SELECT 1 FROM {name}").fetchone()]
    assert "labels" in names and not empty


def test_it_opens_whole(old, expected):
    del expected["secrets"]
    assert contents(old.store) == expected
    statuses = {"stands", "replaced", "retraction", "undone", "no effect", "metrics only"}
    assert {row.status for row in old.log()} == statuses


def test_its_tokens_and_session_still_sign_in(old, expected):
    secrets = dict(expected["secrets"])
    assert tokens.of_secret(old.store, secrets["forum"]).role == "client"
    assert tokens.of_secret(old.store, secrets["mod-3"]) is None
    assert tokens.of_session(old.store, secrets["session"], old.now).name == "mod-1"


def test_its_model_builds(old):
    model = old.model()
    assert model.ready
    assert model.decide(model.assess([Document(SPAM), Document(HAM)])) == ["spam", "ham"]


def test_a_replayed_topic_does_not_revive_its_undone_label(old):
    (row,) = (row for row in old.log() if row.undone)
    record = old.record("undone", "spam", moderator="mod-3")
    again = record._replace(offset=row.source_offset, timestamp=row.labelled_at)
    assert old.fates(again) == ["repeated"]


def test_work_goes_on_where_it_stopped(old):
    assert old.serve([{"id": "edited", "text": SPAM}]).fresh == []
    assert old.send("edited", OTHER_SPAM)["revision"] == 3
    assert old.serve([{"id": id, "text": SPAM} for id in ("waiting", "undone-early")]).joined == 1
    assert old.label("corrected", "spam") == "learnt"
    assert [row[2] for row in old.standing() if row[0] == "corrected"] == ["spam"]
    assert old.label("erased", "ham") == "erased"
    assert old.label("other", "ham", text=HAM, author="gone", timestamp=START) == "erased"
    assert old.undo(False, moderator="mod-3") == 2
