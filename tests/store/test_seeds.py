from datetime import UTC, datetime

import pytest

from streamer.errors import UsageError
from streamer.store import erasing
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.seed_files import seed_files
from streamer.store.labels.seeds import add_seeds
from streamer.task import DEFAULT_TASK, Task
from tests.store.rig import SAMPLE, SMALL, SPAM, seeds

OTHER = Task(kind="binary", classes=("fine", "rude"), normal="fine")


def seed(rig, name, rows, task=DEFAULT_TASK):
    sources = [name] * len(rows)
    tally = add_seeds(rig.store, seeds(rows), task, SMALL, rig.now, sources=sources)
    return tally.added, tally.relabelled, tally.present


def flipped(rows):
    return [row | {"label": "ham" if row["label"] == "spam" else "spam"} for row in rows]


def standing(rig):
    return {row.text: unpack_truth(row.truth) for row in rig.log() if row.status == "stands"}


def labels_of(rows):
    return {row["text"]: row["label"] for row in rows}


def test_undoing_a_file_brings_back_the_labels_that_it_mended(rig):
    seed(rig, "a", SAMPLE[:60])
    before, later = rig.learnt(), flipped(SAMPLE[:5]) + SAMPLE[5:10] + SAMPLE[60:70]
    rig.now -= 100  # The next file is read on a machine whose clock is behind.
    assert seed(rig, "b", later) == (10, 5, 5)
    assert standing(rig) == labels_of(SAMPLE[:60] + later)
    assert rig.undo(seed="b") == 20
    assert rig.learnt() == before


def test_undoing_a_file_leaves_the_rows_that_another_holds_too(rig, open_rig):
    seed(rig, "a", SAMPLE[:60])
    seed(rig, "b", SAMPLE[30:90])
    rig.undo(seed="a")
    alone = open_rig(other=True)
    seed(alone, "b", SAMPLE[30:90])
    assert rig.learnt() == alone.learnt()


def test_the_file_that_was_read_last_has_the_last_word(rig):
    seed(rig, "a", SAMPLE[:20])
    seed(rig, "b", flipped(SAMPLE[:5]))
    assert seed(rig, "a", SAMPLE[:20]) == (0, 5, 15)
    assert (standing(rig), len(rig.log())) == (labels_of(SAMPLE[:20]), 25)
    rig.undo(seed="a")
    assert standing(rig) == labels_of(flipped(SAMPLE[:5]))


def test_a_file_that_changes_nothing_is_not_stored(rig):
    seed(rig, "a", SAMPLE[:20])
    head = rig.store.head()
    assert seed(rig, "a", SAMPLE[:20]) == seed(rig, "copy", SAMPLE[:20]) == (0, 0, 20)
    assert (rig.store.head(), len(rig.log())) == (head, 20)


@pytest.mark.parametrize("name", ["a", "renamed"])
def test_a_row_that_was_undone_on_its_own_stays_undone(rig, name):
    seed(rig, "a", SAMPLE[:20])
    rig.undo(id=SAMPLE[0]["id"])
    assert seed(rig, name, SAMPLE[:21]) == (1, 0, 20)
    assert standing(rig) == labels_of(SAMPLE[1:21])


def test_the_rows_that_a_file_added_lately_can_be_undone(rig):
    seed(rig, "a", SAMPLE[:20])
    rig.now += 100
    seed(rig, "a", SAMPLE[:30])
    assert rig.undo(seed="a", since=rig.now) == 10


def test_seeds_with_no_name_go_by_the_time_of_their_run(rig):
    rig.seed(SAMPLE[:20])
    rig.now += 60.25
    rig.seed(SAMPLE[20:30])
    rig.label("m", "spam", text=SPAM)
    with rig.store.db.read() as connection:
        files = seed_files(connection)
    assert [file.rows for file in files] == [20, 10]
    assert files[1].name == f"{datetime.fromtimestamp(rig.now - 1, UTC):%Y-%m-%dT%H:%M:%S}"
    assert rig.undo(seed=files[1].name) == 10
    assert standing(rig) == labels_of(SAMPLE[:20]) | {SPAM: "spam"}


def test_a_generation_says_when_it_changed_the_seed(rig):
    def reason():
        return rig.store.head().generation.reason

    seed(rig, "a", SAMPLE[:20])
    reasons = [reason()]
    rig.label("m", "spam", text=SPAM)
    for choice in ({"seed": "a"}, {"id": SAMPLE[0]["id"]}, {"id": "m"}):
        for undone in (True, False):
            rig.undo(undone, **choice)
            reasons.append(reason())
    assert ["seed" in reason for reason in reasons] == [True] * 5 + [False] * 2


def test_feedback_holds_the_task_until_it_is_undone_too(rig):
    others = [row | {"label": "rude" if row["label"] == "spam" else "fine"} for row in SAMPLE[:40]]
    seed(rig, "a", SAMPLE[:40])
    rig.send("m", SPAM, audit=True)
    rig.label("m", "spam", moderator="one", audit=True)
    rig.undo(seed="a")
    with pytest.raises(UsageError):
        seed(rig, "b", others, OTHER)
    rig.undo(moderator="one")
    assert seed(rig, "b", others, OTHER) == (40, 0, 0)
    assert rig.label("m", "rude", audit=True) == "learnt"
    with pytest.raises(UsageError, match="another task"):
        rig.undo(False, moderator="one")
    assert standing(rig) == labels_of(others) | {SPAM: "rude"}
    assert rig.model().ready


def test_erasing_a_seed_takes_its_text_from_every_file(rig):
    seed(rig, "a", SAMPLE[:2])
    seed(rig, "b", [SAMPLE[0] | {"id": "other"}, SAMPLE[2]])
    erasing.erase(rig.store, SAMPLE[0]["id"], None, rig.now)
    assert [row.text for row in rig.log()] == [row["text"] for row in SAMPLE[1:3]]
