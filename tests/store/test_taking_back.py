import json

import hypothesis
import pytest
from hypothesis import strategies as st

from streamer.api.forgetting import forget
from streamer.errors import Unavailable
from streamer.settings import Settings
from streamer.store import erasing, roster, schema
from streamer.store.snapshots import Snapshots
from tests.store.lasting import stored
from tests.store.rig import DAY, HAM, OTHER_HAM, SAMPLE, SPAM, START, Rig

SECRET = "my door code is zebra-quartz-4471"


def teach(rig, without=None):
    """Seeds, then 70 messages and their labels. Every fifth is the troll's, and is mislabelled."""
    rig.seed(SAMPLE[:60])
    rows = [
        {**row, "author": f"u{n % 5}" if n % 5 else "troll"} for n, row in enumerate(SAMPLE[60:130])
    ]
    rig.serve(rows[:35], audit=True)
    rig.serve(rows[35:])
    records = []
    for n, row in enumerate(rows):
        wrong = "ham" if row["label"] == "spam" else "spam"
        label, name = (row["label"], "one") if n % 5 else (wrong, "rogue")
        records.append(rig.record(row["id"], label, moderator=name, audit=True))
    rig.fates(*(record for record in records if json.loads(record.value)["moderator"] != without))
    return rig


def test_undo_equals_never_having_seen_the_labels_and_restore_reverses_it(rig, open_rig):
    misled, clean = teach(rig).learnt(), teach(open_rig(other=True), without="rogue").learnt()
    assert misled != clean
    assert rig.undo(moderator="rogue") == 14
    assert rig.learnt() == clean
    assert rig.undo(False, moderator="rogue") == 14
    assert rig.learnt() == misled


def test_erasure_equals_never_having_seen_the_author(rig, open_rig):
    teach(rig).model(save=True)
    erased = forget(rig.store, rig.settings.state, None, "troll", wait_seconds=0)
    assert erased[:3] == (14, 14, 0)
    assert rig.learnt() == teach(open_rig(other=True), without="rogue").learnt()
    assert Snapshots(rig.settings.state).generations() == [erased.generation]


WORDS = st.tuples(
    st.integers(0, 2),
    st.sampled_from(["ham", "spam", None]),
    st.sampled_from(["one", "two", "rogue"]),
    st.integers(0, 4),
)


@hypothesis.settings(max_examples=20)
@hypothesis.given(st.lists(WORDS, min_size=3, max_size=12))
def test_any_history_is_undone_exactly(tmp_path_factory, history):
    def new_rig():
        rig = Rig(Settings(state=tmp_path_factory.mktemp("state")))
        rig.serve([{"id": id, "text": text} for id, text in enumerate((SPAM, HAM, OTHER_HAM))])
        return rig

    rig, clean = new_rig(), new_rig()
    with rig.store, clean.store:
        records, latest = [], {}
        for place, (id, label, name, at) in enumerate(history):
            # No two are equal: the first of two equal records would stand for both.
            stamp = START + at + place / 100
            records.append(rig.record(id, label, moderator=name, timestamp=stamp))
            if name != "rogue":
                clean.fates(records[-1])
                latest[str(id)] = max(latest.get(str(id), (0, None)), (stamp, label))
        rig.fates(*records, rig.record(0, "ham", moderator="rogue"))
        rig.undo(moderator="rogue")
        clean.store.tidy(clean.now)
        expected = {id: label for id, (_, label) in latest.items() if label}
        assert {id: label for id, _, label in rig.standing()} == expected
        assert rig.learnt() == clean.learnt()


def test_a_changed_label_is_exact_in_the_next_generation(rig, open_rig):
    clean = open_rig(other=True)
    rig.label("a", "ham", text=SPAM)
    rig.label("b", "spam", text=HAM)
    rig.label("b", None)
    for each in (rig, clean):
        each.label("a", "spam", text=SPAM)
    assert rig.learnt() != clean.learnt()
    before = rig.store.head().generation.number
    rig.store.tidy(rig.now)
    rig.store.tidy(rig.now)
    assert rig.store.head().generation.number == before + 1
    assert rig.learnt() == clean.learnt()


def test_a_redelivered_record_does_not_revive_an_undone_label(rig):
    rig.label("m", "spam", text=SPAM, moderator="one")
    record = rig.record("m", "ham", moderator="two")
    rig.fates(record)
    rig.undo(moderator="two")
    assert rig.fates(record) == ["repeated"]
    assert rig.standing() == [("m", SPAM, "spam")]
    assert rig.label("m", "ham", moderator="two") == "learnt"


def test_undo_reaches_labels_that_still_wait_for_their_messages(rig):
    rig.label("old", "ham", moderator="rogue", timestamp=START - 10)
    rig.label("other", "spam", moderator="one")
    rig.fates(*(rig.record(id, "ham", moderator="rogue") for id in "abc"))
    assert rig.undo(moderator="rogue", since=START) == 3
    assert rig.undo(False, id="b") == 1
    rig.serve([{"id": id, "text": SPAM} for id in ("old", "other", "a", "b")])
    assert [id for id, *_ in rig.standing()] == ["old", "other", "b"]
    assert rig.undo(False, moderator="rogue") == 2
    rig.send("c", SPAM)
    assert len(rig.standing()) == 5


def test_undoing_by_time_spares_seeds_and_earlier_labels(rig):
    rig.label("old", "ham", text=HAM, timestamp=START - 10)
    rig.seed(SAMPLE[:5])
    rig.label("new", "spam", text=SPAM)
    assert rig.undo(since=START - 5) == 1
    assert rig.standing() == [("old", HAM, "ham")]
    generation = rig.store.head().generation
    assert rig.undo(since=START - 5) == 0
    assert rig.store.head().generation == generation


def test_a_replayed_topic_does_not_restore_what_was_erased(rig):
    rig.send("m", SECRET, author="u7")
    records = [rig.record("m", "ham"), rig.record("m", "spam", text=SECRET)]
    rig.fates(*records)
    rig.label("early", "ham", author="u7")
    assert erasing.erase(rig.store, None, "u7", rig.now)[:3] == (1, 2, 1)
    assert rig.fates(*records) == ["erased", "erased"]
    assert rig.send("m", SECRET)["id"] == "m"
    rig.send("expired", SECRET, author="u7", sent=START)
    assert [rig.count(t) for t in (schema.messages, schema.labels, schema.waiting)] == [0, 0, 0]
    rig.send("later", HAM, author="u7")
    assert rig.label("later", "ham") == "learnt"


@pytest.mark.parametrize("by", [("m", None), (None, "u7")])
def test_new_text_under_an_erased_id_is_stored_but_the_erased_text_never(rig, by):
    rig.send("m", HAM, author="u7")
    rig.now += 8 * DAY
    rig.store.expire_messages(rig.now)
    rig.send("m", SECRET, author="u7")
    old_label = rig.record("m", "ham")
    erasing.erase(rig.store, *by, rig.now)
    assert rig.label("m", "ham") == "waiting"
    assert rig.send("m", SPAM, author="u7")["revision"] == 2
    rig.send("m", HAM, sent=START + 1)
    rig.send("m", SECRET)
    again = rig.record("m", "ham", text=SECRET), rig.record("m", "ham", revision=1)
    assert rig.fates(old_label, *again) == ["erased"] * 3
    assert [(m.text, m.queued) for m in stored(rig.store, ["m"])] == [(SPAM, True)]
    assert rig.label("m", "spam") == "learnt"
    assert [row.text for row in rig.log()] == [SPAM]


def test_an_erased_text_that_only_a_label_or_a_seed_held_is_not_stored_again(rig):
    rig.seed([{"id": "seed", "text": SECRET, "label": "ham"}])
    rig.label("own", "ham", text=SECRET)
    for id in ("seed", "own"):
        erasing.erase(rig.store, id, None, rig.now)
        rig.serve([{"id": id, "text": text} for text in (SECRET, HAM)])
    assert [m.text for m in stored(rig.store, ["seed", "own"])] == [HAM, HAM]


def test_erasure_reaches_the_text_that_a_label_has_moved_from(rig):
    rig.send("m", SECRET, author="u7")
    rig.now += 8 * DAY
    sent = rig.now
    rig.label("m", "ham")
    rig.send("m", SPAM, author="another", sent=sent)
    rig.store.expire_messages(rig.now)
    assert rig.count(schema.former_labels) > 0
    before = rig.store.head().generation.floor
    assert erasing.erase(rig.store, None, "u7", rig.now).generation > before
    assert rig.count(schema.former_labels) == 0


@pytest.mark.parametrize("asked", ["Shop@Example.org", "shop@example.org", "SHOP@EXAMPLE.ORG"])
def test_a_mail_address_is_erased_in_any_case(rig, asked):
    sent = [
        {"id": "mail", "email": f"From: Shop@Example.org\n\n{SECRET}"},
        {"id": "post", "text": SECRET, "author": "sHOP@example.org"},
    ]
    rig.serve(sent)
    rig.label("own", "ham", text=SECRET, author="shop@EXAMPLE.org")
    rig.label("early", "ham", author="Shop@example.org")
    assert erasing.erase(rig.store, None, asked, rig.now)[:3] == (2, 1, 1)
    rig.serve([message | {"id": f"expired {message['id']}"} for message in sent], sent=START)
    assert rig.count(schema.messages) == 0


@pytest.mark.parametrize("name", ["U7a", "@Bob:example.org"])
def test_any_other_name_keeps_its_case(rig, name):
    rig.serve([{"id": author, "text": HAM, "author": author} for author in (name, name.lower())])
    erasing.erase(rig.store, None, name, rig.now)
    assert [m.author for m in stored(rig.store, [name, name.lower()])] == [name.lower()]


def test_erasing_an_author_spares_a_seed_that_only_shares_an_id(rig):
    rig.seed(
        [{"id": "7", "text": HAM, "label": "ham"}, {"id": "8", "text": SECRET, "label": "ham"}]
    )
    rig.serve([{"id": id, "text": SECRET, "author": "u7"} for id in "78"])
    erasing.erase(rig.store, None, "u7", rig.now)
    assert [row.text for row in rig.log()] == [HAM]


def test_erasure_is_not_reported_while_a_worker_may_hold_the_old_model(rig):
    rig.label("m", "ham", text=SECRET)

    def attempt(seen_at, **options):
        roster.report(rig.store, roster.Holder("w", "far-away", "its-folder", 1, seen_at))
        return forget(rig.store, rig.settings.state, "m", None, wait_seconds=0, **options)

    with pytest.raises(Unavailable, match="far-away still serve"):
        attempt(seen_at=float(2**40))
    with pytest.raises(Unavailable, match="--abandon-stopped"):
        attempt(seen_at=0.0)
    attempt(seen_at=0.0, abandon_stopped=True)
    assert (roster.holders(rig.store), rig.log()) == ([], [])
