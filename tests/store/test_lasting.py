"""Every later version must open the stores that `lasting` made."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from streamer.intake.reader import Reader
from streamer.settings import InputSettings
from streamer.store import erasing
from streamer.store.labels.submission import COMMAND, Source, Submission
from streamer.store.review import claims, decisions, outbox, queue, tokens
from streamer.store.review.current_labels import current_labels
from streamer.text.document import Document
from tests.store.lasting import contents, stored
from tests.store.rig import DAY, HAM, OTHER_SPAM, SPAM, START, VERSION_1


@pytest.fixture
def open_old(open_released):
    return partial(open_released, "streamer.db")


@pytest.fixture
def old(open_old):
    return open_old()


@pytest.fixture
def expected():
    return json.loads((VERSION_1 / "expected.json").read_text(encoding="utf-8"))


def test_the_fixture_has_rows_in_every_table(tmp_path):
    with closing(sqlite3.connect(shutil.copy(VERSION_1 / "streamer.db", tmp_path))) as database:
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


def test_its_labels_get_the_channels_of_their_stored_messages(old):
    found = [(row.message_id, row.channel) for row in old.log() if row.channel]
    assert found == [("edited", "general")] * 2


def test_its_claims_skips_labels_and_undos_hold(open_released):
    old = open_released("first_run.db")
    db, now = old.store.db, START + 60
    outbox.reconcile(db, now)
    skipped, sent, undone = batch = stored(old.store, ["skipped", "sent", "undone"])

    def offered(moderator):
        return {each.seq for each in queue.candidates(db, moderator, now, 9, 1)} & {
            message.seq for message in batch
        }

    assert list(map(offered, ["one", "two", "three"])) == [
        set(),
        {skipped.seq},
        {skipped.seq, undone.seq},
    ]
    assert claims.claimed_by(db, "three") == [undone.seq]
    labels = current_labels(db, [sent, undone]).values()
    assert [(each.truth, each.moderator) for each in labels] == [("ham", "two"), (None, "three")]
    assert decisions.next_to_undo(db, "two", now).seqs == [sent.seq]
    assert decisions.next_to_undo(db, "three", now) is None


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
    assert released in Submission(feedback, source, document).fingerprints()
