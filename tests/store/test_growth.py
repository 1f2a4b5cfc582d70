"""Each step of the loop costs the same however much the store holds."""

import pytest

from streamer.store.labels import outcomes
from streamer.store.review import queue, search
from tests.store.rig import HAM, SPAM, vm_steps

MAIL = "Subject: Prize\n\nClaim it now"


def fill(rig, numbers):
    """Seeds, and for each number a message that is edited, answered, queued, unsent or awaited."""
    rig.seed([{"id": f"s{n}", "text": f"seed {n}", "label": "ham"} for n in numbers])
    rig.serve([{"id": f"e{n}", "text": f"{HAM} {end}"} for n in numbers for end in "ab"])
    rig.serve([{"id": f"q{n}", "text": SPAM} for n in numbers])
    rig.serve([{"id": f"a{n}", "text": HAM} for n in numbers], audit=True)
    rig.deliver(*(rig.record(f"a{n}", "ham", audit=True) for n in numbers))
    rig.deliver(*(rig.record(f"e{n}", "ham") for n in numbers))
    rig.deliver(*(rig.record(f"t{n}", "ham", text=f"{HAM} {n}") for n in numbers))
    rig.deliver(*(rig.record(f"w{n}", "ham") for n in numbers))


def late_edit(rig, n):
    rig.label(f"e{n}", "spam")
    rig.send(f"e{n}", SPAM, sent=rig.now - 1)


ACTIONS = {
    "message": lambda rig, n: rig.send(f"new{n}", SPAM, author="u1"),
    "mail": lambda rig, n: rig.serve([{"id": f"e{n}", "email": MAIL}]),
    "label with a mail": lambda rig, n: rig.label(f"e{n}", "spam", email=MAIL),
    "edit": lambda rig, n: rig.send(f"e{n}", SPAM),
    "late edit": late_edit,
    "message after its label": lambda rig, n: rig.send(f"w{n}", SPAM),
    "message after its text": lambda rig, n: rig.send(f"t{n}", f"{HAM} {n}"),
    "label with a text": lambda rig, n: rig.label(f"new{n}", "spam", text=SPAM),
    "early label": lambda rig, n: rig.label(f"new{n}", "spam"),
    "correction": lambda rig, n: rig.label(f"e{n}", "spam"),
    "answer": lambda rig, n: rig.label(f"a{n}", "spam", audit=True),
    "retracted answer": lambda rig, n: rig.label(f"a{n}", None),
    "undo": lambda rig, n: rig.undo(id=f"a{n}"),
    "expiry": lambda rig, n: rig.store.expire_messages(rig.now),
    "overdue labels": lambda rig, n: rig.store.overdue_labels(rig.now),
    "figures": lambda rig, n: outcomes.window(rig.store, 5),
    "next audit": lambda rig, n: queue.oldest_flagged_audit(rig.store.db, "one", rig.now),
    "history of an id": lambda rig, n: search.history(rig.store, id=f"e{n}"),
}


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize("action", ACTIONS)
def test_the_work_does_not_grow_with_the_store(rig, action):
    steps, counts = vm_steps(rig.store), []
    for numbers in (range(10), range(10, 300)):
        fill(rig, numbers)
        steps.clear()
        ACTIONS[action](rig, numbers[-1])
        counts.append(len(steps))
    assert 0 < counts[1] < 1.5 * counts[0]
