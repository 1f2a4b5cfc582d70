"""Every later version must open the stores that `lasting` made."""

import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData

from streamer.intake.reader import Reader
from streamer.settings import InputSettings
from streamer.store import erasing
from streamer.store.database import Database
from streamer.store.labels.submission import COMMAND, Source, Submission
from streamer.store.review import tokens
from streamer.store.store import store_url
from streamer.text.document import Document
from tests.store.lasting import contents, stored
from tests.store.rig import DAY, HAM, OTHER_SPAM, SPAM, START, Rig

RELEASED_SCHEMAS = [1]


@pytest.fixture(params=RELEASED_SCHEMAS)
def copy(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(f"version_{request.param}"), tmp_path / "state")


def load_into_postgres(file, url):
    """The same rows, in the tables that the file's own schema version has there."""
    db, tables = Database(url), MetaData()
    with closing(sqlite3.connect(file)) as source, db.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "streamer.store:migrations")
        command.upgrade(config, source.execute("SELECT * FROM alembic_version").fetchone()[0])
        tables.reflect(connection, only=lambda name, _: name != "alembic_version")
        for name, table in tables.tables.items():
            rows = source.execute(f"SELECT * FROM {name}")
            values = [dict(zip(table.c.keys(), row, strict=True)) for row in rows]
            target = tables.tables["settled_keys"] if name == "new_keys" else table
            connection.execute(target.insert(), values)
    db.close()


@pytest.fixture
def open_old(copy, settings):
    """Opens the store, after statements that leave it as the release could have."""
    with ExitStack() as stack:

        def open_old(*statements):
            with closing(sqlite3.connect(copy / "streamer.db")) as database:
                database.executescript(";".join(statements))
            if settings.store:
                load_into_postgres(copy / "streamer.db", store_url(settings))
            rig = Rig(settings)
            rig.now += 1000
            stack.enter_context(rig.store)
            return rig

        yield open_old


@pytest.fixture
def old(open_old):
    return open_old()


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
    assert old.label("edited", "ham", revision=1) == "learnt"
    assert ("edited", HAM, "ham") in old.standing()


def test_its_labelled_ids_go_on_from_their_revisions_once_they_have_expired(open_old):
    old = open_old("DELETE FROM messages WHERE id = 'edited'")
    old.now += 8 * DAY
    old.store.expire_messages(old.now)
    assert old.label("edited", "ham") == "learnt"
    ids = "edited", "corrected", "own-text", "held"
    assert [old.send(id, OTHER_SPAM)["revision"] for id in ids] == [3, 2, 1, 1]
    old.label("edited", "spam")
    assert [row[1:] for row in old.standing() if row[0] == "edited"] == [
        (SPAM, "ham"),
        (OTHER_SPAM, "spam"),
    ]


def test_its_erased_text_cannot_be_sent_again(old):
    erasing.erase(old.store, "erased", None, old.now)
    old.send("erased", "Please forget this.")
    assert stored(old.store, ["erased"]) == []


def test_its_label_from_the_future_can_be_corrected(open_old):
    old = open_old("UPDATE labels SET labelled_at = 32472144000 WHERE message_id = 'mail'")
    assert old.label("mail", "ham") == "learnt"


def test_the_training_that_a_label_for_the_metrics_removed_is_back(open_old):
    old = open_old(
        "UPDATE labels SET learn = 0 WHERE message_id = 'corrected' AND moderator = 'mod-2'",
        "UPDATE counters SET stale_since = NULL",
    )
    statuses = [row.status for row in old.log() if row.message_id == "corrected"]
    assert statuses == ["stands", "metrics only"]
    assert old.store.head().stale_since is not None


@pytest.mark.parametrize(
    ("topic", "fields", "released"),
    [
        ("feedback", {}, 2568071204130492541),
        (f"{COMMAND} 1", {}, 2786860250459510425),
        ("feedback", {"automatic": True}, 2568071204130492541),
        ("feedback", {"timestamp": "2999-01-01"}, 409952767710235916),
        ("feedback", {"timestamp": "20270101"}, 970670219559644062),
        ("feedback", {"timestamp": "202701010304"}, 3090126997953162599),
        ("feedback", {"timestamp": START + 0.123}, 995711161520713246),
        (
            "feedback",
            {"text": "hi", "revision": 2, "audit": True, "learn": False, "moderator": "one"},
            3552336674921813366,
        ),
    ],
)
def test_a_record_is_known_by_the_fingerprint_that_the_release_gave_it(topic, fields, released):
    value = json.dumps({"id": "m", "label": "spam", **fields}).encode()
    feedback, document = Reader(InputSettings()).feedback(value)
    source = Source(topic, 0, 5, START, None, value)
    assert released in Submission(feedback, source, document).fingerprints
