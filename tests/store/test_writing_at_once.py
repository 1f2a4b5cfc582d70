"""On PostgreSQL, writers of messages go side by side. Each test stops one half way."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count

import pytest
from sqlalchemy import event, select, text

from streamer.errors import Unavailable
from streamer.store import erasing, postgres, schema, watchdog
from streamer.store.messages import raids
from streamer.store.watchdog import watching_for_frozen_peers
from tests.store.rig import DAY, HAM, OTHER_SPAM, SPAM
from tests.support.kafka_helpers import wait_until

pytestmark = pytest.mark.parametrize("settings", ["postgresql"], indirect=True)

RAID = "the quick brown fox jumps over the lazy dog while five boxing wizards watch quietly"
STOPS = {}  # by engine
WAITING = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.fixture
def other(open_rig, rig):
    def before_statement(connection, _cursor, statement, *_):
        if stop := STOPS.get(connection.engine):
            stop(statement)

    other = open_rig()
    for each in (rig, other):
        event.listen(each.store.db.engine, "before_cursor_execute", before_statement)
    return other


@pytest.fixture
def threads():
    with ThreadPoolExecutor(3) as pool:
        yield pool


@contextmanager
def stopped(rig, threads, work, before=lambda statement: statement.endswith("COMMIT")):
    """Runs `work` up to a statement, and the rest of it when the block ends."""
    reached, go_on = threading.Event(), threading.Event()

    def stop(statement):
        if not reached.is_set() and before(statement):
            reached.set()
            go_on.wait()

    STOPS[rig.store.db.engine] = stop
    running = threads.submit(work)
    try:
        wait_until(lambda: reached.is_set() or running.done(), longest_pause=0.01)
        yield running
    finally:
        go_on.set()
        running.exception()
        STOPS.pop(rig.store.db.engine)


def waiting_for_a_lock(rig, threads, work):
    running = threads.submit(work)
    wait_until(lambda: rig.store.db.values(WAITING) == [1], longest_pause=0.01)
    return running


def raiders(numbers):
    return [{"id": f"r{n}", "text": RAID, "author": f"raider{n}"} for n in numbers]


def campaigns(stored):
    return [json.loads(verdict).get("campaign") for verdict in stored.verdicts]


def test_messages_edits_and_expiry_need_no_turn_in_the_log(rig, other):
    rig.send("old", HAM)
    rig.label("old", "ham")
    rig.store.expire_messages(rig.now)
    with other.store.db.write():
        assert rig.send("old", SPAM, author="u1", community="chess")["revision"] == 2
        assert campaigns(rig.serve(raiders(range(5))))[-1]["authors"] == 5
        rig.store._summaries_due = float("inf")
        assert rig.store.expire_messages(rig.now + 30 * DAY) == 7


def test_a_batch_that_has_not_committed_holds_up_no_other(rig, other, threads):
    def send(own, id):
        return own.send(id, f"{id} {SPAM}", author="same", community="chess")

    with stopped(rig, threads, lambda: send(rig, "a")):
        send(other, "b")
        assert other.label("b", "spam") == "learnt"
    assert rig.count(schema.messages) == sum(rig.store.traffic_since(0)[:2]) == 2


@pytest.mark.parametrize(("second", "revisions"), [(SPAM, [1]), (OTHER_SPAM, [1, 2])])
def test_two_workers_with_one_id_take_turns(rig, other, threads, second, revisions):
    with stopped(rig, threads, lambda: rig.send("m", SPAM)) as first:
        later = waiting_for_a_lock(other, threads, lambda: other.send("m", second))
    assert (later.result() == first.result()) == (second == SPAM)
    stored = select(schema.messages.c.revision).order_by(schema.messages.c.seq)
    assert rig.store.db.values(stored) == revisions


@pytest.mark.parametrize("first", ["message", "label"])
def test_a_label_cannot_slip_past_its_message(rig, other, threads, first):
    message, label = lambda: rig.send("m", SPAM), lambda: other.label("m", "spam")
    (own, work), then = ((rig, message), label) if first == "message" else ((other, label), message)
    with stopped(own, threads, work):
        later = waiting_for_a_lock(rig if own is other else other, threads, then)
    later.result()
    assert (rig.standing(), rig.count(schema.waiting)) == ([("m", SPAM, "spam")], 0)


def test_an_erasure_takes_a_message_that_was_being_stored(rig, other, threads):
    with stopped(rig, threads, lambda: rig.send("m", SPAM, author="leaver")):
        erase = lambda: erasing.erase(other.store, None, "leaver", rig.now + 1)  # noqa: E731
        later = waiting_for_a_lock(other, threads, erase)
    assert (later.result().messages, rig.count(schema.messages)) == (1, 0)


def test_a_raid_is_seen_across_batches_that_overlap(rig, other, threads):
    with stopped(rig, threads, lambda: rig.serve(raiders(range(3)))):
        later = waiting_for_a_lock(other, threads, lambda: other.serve(raiders(range(3, 6))))
    assert [c and c["authors"] for c in campaigns(later.result())] == [None, 5, 6]
    queued = select(schema.messages.c.campaign).where(schema.messages.c.queued)
    assert len(found := rig.store.db.values(queued)) == 6
    assert len(set(found)) == 1


def test_an_early_copy_is_adopted_while_its_id_is_held(rig, other):
    """Its holder may be waiting for one of this batch's ids."""
    rig.serve(raiders(range(4)))
    with other.store.db.write(lock=None, ids=[other.store.keys.of_id("r0")]):
        rig.serve(raiders([4]))
    assert rig.store.db.count(select(schema.messages).where(schema.WAITS_IN_CAMPAIGN)) == 5


def test_an_early_copy_that_is_being_labelled_does_not_wait_for_review(rig, other, threads):
    rig.serve(raiders(range(4)))
    with stopped(other, threads, lambda: other.label("r0", "ham")):
        later = waiting_for_a_lock(rig, threads, lambda: rig.serve(raiders([4])))
    later.result()
    queued = select(schema.messages.c.id).where(schema.messages.c.queued)
    assert sorted(rig.store.db.values(queued)) == ["r1", "r2", "r3", "r4"]


def test_batches_that_overlap_agree_on_a_campaign_and_its_size(rig, other, threads):
    (*_, first) = campaigns(rig.serve(raiders(range(5))))
    with stopped(rig, threads, lambda: rig.serve(raiders([5, 6]))) as slow:
        quick = other.serve(raiders([7]))
    found = [*campaigns(slow.result()), *campaigns(quick), *campaigns(rig.serve(raiders([8])))]
    assert found == [first | {"messages": n, "authors": n} for n in (6, 7, 8, 9)]


def test_a_campaign_outlives_the_batch_that_began_it(rig, other, threads):
    """The early copies are adopted by the next batch, which also counts the campaign as new."""
    rig.serve(raiders(range(4)))
    with stopped(rig, threads, lambda: rig.serve(raiders([4]))) as killed:
        later = waiting_for_a_lock(other, threads, lambda: other.serve(raiders([5])))
        other.store.db.values(
            text(
                "SELECT pg_terminate_backend(unnest(pg_blocking_pids(pid))) FROM pg_stat_activity "
                "WHERE datname = current_database()"
            )
        )
        assert later.result().campaigns == 1
    assert isinstance(killed.exception(), Unavailable)
    assert rig.store.db.count(select(schema.messages).where(schema.WAITS_IN_CAMPAIGN)) == 5


def test_a_late_starter_keeps_the_id_of_a_campaign_whose_start_is_gone(rig, open_rig, monkeypatch):
    monkeypatch.setattr(raids, "CAPACITY", 6)
    monkeypatch.setattr(raids, "_PRUNE_EVERY", 1)
    (*_, first) = campaigns(rig.serve(raiders(range(5))))
    for n in range(5, 15):
        rig.serve(raiders([n]))
    assert campaigns(open_rig().serve(raiders([15]))) == [first | {"messages": 16, "authors": 16}]


@pytest.fixture
def watched(rig, other, monkeypatch):
    monkeypatch.setattr(watchdog, "FROZEN_SECONDS", 0.05)
    monkeypatch.setattr(watchdog, "_CHECK_SECONDS", 0.02)
    with ExitStack() as stack:
        for each in (rig, other):
            stack.enter_context(watching_for_frozen_peers(each.store.db))
        yield


def test_a_worker_frozen_before_any_statement_holds_up_no_other(rig, other, threads, watched):
    """Left alone, the other would give up after ten seconds, and the test would fail."""

    def work(own, n):
        own.label(f"m{n}", "spam")
        own.send(f"m{n}", f"{n} {SPAM}", author="u1")

    ended = 0
    for n in count(0, 2):
        statements = count()
        stop = lambda _: next(statements) == n  # noqa: B023, E731
        with stopped(rig, threads, lambda: work(rig, n), stop) as frozen:  # noqa: B023
            if frozen.done():
                break
            work(other, n)
        with suppress(Unavailable):
            frozen.result()
        ended += frozen.exception() is not None
    assert ended > 5
    assert [id for id, *_ in rig.standing()] == [f"m{each}" for each in range(0, n + 1, 2)]


def test_a_worker_frozen_in_a_copy_holds_up_no_other(rig, other, watched):
    with pytest.raises(Unavailable), rig.store.db.write() as connection:
        cursor = connection.connection.driver_connection.cursor()
        with cursor.copy("COPY held_ids FROM STDIN"):
            assert other.label("m", "spam", text=SPAM) == "learnt"


def test_a_command_frozen_in_a_copy_is_ended_in_time(other, open_rig, watched, monkeypatch):
    monkeypatch.setattr(postgres, "IDLE_SECONDS", 1.0)
    with pytest.raises(Unavailable), open_rig().store.db.write() as connection:
        cursor = connection.connection.driver_connection.cursor()
        with cursor.copy("COPY held_ids FROM STDIN"):
            assert other.label("m", "spam", text=SPAM) == "learnt"


def test_a_command_is_given_longer_than_a_worker(rig, other, open_rig, threads, watched):
    with open_rig().store.db.write() as command:
        later = waiting_for_a_lock(other, threads, lambda: other.label("m", "spam", text=SPAM))
        assert not threading.Event().wait(0.3)
        assert command.scalar(text("SELECT 1"))
    assert later.result() == "learnt"
