"""An id's edits cost work in proportion to their number."""

import json

import pytest
from sqlalchemy import event

from streamer.settings import Settings
from streamer.text.document import Document
from tests.store.rig import Rig


@pytest.fixture
def steps(tmp_path):
    """Counts the steps of SQLite's virtual machine that an action takes."""

    def steps(action):
        count = 0

        def step():
            nonlocal count
            count += 1

        def watch(connection, *_):
            connection.set_progress_handler(step, 1)

        event.listen(rig.store.db.engine, "checkout", watch)
        action()
        event.remove(rig.store.db.engine, "checkout", watch)
        rig.store.db.engine.dispose()
        return count

    steps.rig = rig = Rig(Settings(state=tmp_path))
    with rig.store:
        yield steps


def edits(start, end):
    return [{"id": "m", "text": f"edit {n}"} for n in range(start, end)]


def test_edits_in_one_batch_are_not_compared_with_each_other(rig, monkeypatch):
    compared = []

    def counted(one, other):
        compared.append(1)
        return tuple.__eq__(one, other)

    monkeypatch.setattr(Document, "__eq__", counted)
    stored = rig.serve(edits(0, 300) * 2)
    assert [json.loads(v)["revision"] for v in stored.verdicts] == [*range(1, 301)] * 2
    assert len(compared) <= 600


ACTIONS = {
    "edit": lambda rig, n: rig.serve(edits(n, n + 1)),
    "redelivery": lambda rig, n: rig.serve(edits(5, 6)),
    "label": lambda rig, n: rig.label("m", "spam"),
    "old label": lambda rig, n: rig.label("m", "spam", timestamp=n),
    "label with a revision": lambda rig, n: rig.label("m", "spam", revision=n - 1),
    "label with a text": lambda rig, n: rig.label("m", "spam", text=f"edit {n - 1}"),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_the_work_does_not_grow_with_the_edits_and_labels_before(steps, action):
    rig, counts = steps.rig, []
    for start, end in ((0, 20), (21, 220)):
        for step in range(start, end, 10):
            rig.serve(edits(step, min(step + 10, end)))
            rig.label("m", "ham")
        counts.append(steps(lambda end=end: ACTIONS[action](rig, end)))
    assert counts[1] < 1.5 * counts[0]
