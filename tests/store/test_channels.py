"""A label keeps its message's channel."""

import pytest

from streamer.store import erasing
from streamer.store.labels.seed_rows import Row, seed_examples
from streamer.store.labels.seeds import add_seeds
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document
from tests.store.rig import DAY, HAM, SMALL, SPAM


def channels(rig):
    return [row.channel for row in rig.log()]


def test_it_comes_from_the_message_and_outlives_it(rig):
    rig.send("m", SPAM, channel="general")
    rig.label("m", "spam", channel="not the message's")
    rig.now += 8 * DAY
    rig.store.expire_messages(rig.now)
    rig.label("m", "ham")
    assert channels(rig) == ["general", "general"]


@pytest.mark.parametrize("label_first", [True, False])
@pytest.mark.parametrize(("of_message", "kept"), [("general", "general"), (None, "own")])
@pytest.mark.parametrize("body", [{}, {"text": SPAM}])
def test_a_label_may_bring_one_too(rig, body, label_first, of_message, kept):
    steps = [
        lambda: rig.label("m", "spam", channel="own", **body),
        lambda: rig.send("m", SPAM, channel=of_message),
    ]
    for step in steps if label_first else reversed(steps):
        step()
    assert channels(rig) == [kept]


def test_the_model_is_given_it_for_seeds_and_feedback(rig):
    row = Row(None, Document(HAM), "ham", None, "", channel="seeded")
    add_seeds(rig.store, seed_examples([row]), DEFAULT_TASK, SMALL, rig.now)
    rig.label("m", "spam", text=SPAM, channel="own")
    generation = rig.store.head().generation
    pages = [rig.store.read_log(generation, part, 0, 9)[1] for part in ("seed", "feedback")]
    assert [example.channel for page in pages for example in page.examples] == ["seeded", "own"]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_erasure_leaves_it_in_no_file(rig):
    rig.send("m", HAM, author="u1", channel="secret-room")
    rig.label("m", "spam")
    rig.send("m", SPAM, sent=rig.now - 0.5, author="u1", channel="secret-room")  # The label moves.
    erasing.erase(rig.store, None, "u1", rig.now)
    erasing.scrub(rig.store)
    files = list(rig.settings.state.glob("streamer.db*"))
    assert files and not any(b"secret-room" in file.read_bytes() for file in files)
