"""An id's edits cost work in proportion to their number."""

import json

import pytest

from streamer.text.document import Document
from tests.store.rig import vm_steps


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
    "edit by an author": lambda rig, n: rig.send("m", f"edit {n}", author="u1"),
    "mail": lambda rig, n: rig.serve([{"id": "m", "email": f"Subject: edit {n}\n\n"}]),
    "redelivery": lambda rig, n: rig.serve(edits(5, 6)),
    "label": lambda rig, n: rig.label("m", "spam"),
    "old label": lambda rig, n: rig.label("m", "spam", timestamp=n),
    "label with a revision": lambda rig, n: rig.label("m", "spam", revision=n - 1),
    "label with a text": lambda rig, n: rig.label("m", "spam", text=f"edit {n - 1}"),
}


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize("action", ACTIONS)
def test_the_work_does_not_grow_with_the_edits_and_labels_before(rig, action):
    steps, counts = vm_steps(rig.store), []
    for start, end in ((0, 20), (21, 220)):
        for step in range(start, end, 10):
            rig.serve(edits(step, min(step + 10, end)))
            rig.label("m", "ham")
        steps.clear()
        ACTIONS[action](rig, end)
        counts.append(len(steps))
    assert 0 < counts[1] < 1.5 * counts[0]
