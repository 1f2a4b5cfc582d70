"""Workers that are killed, stopped, or fail half way through the durability order."""

import random
import time

import pytest
from sqlalchemy import func, select

from streamer.decisions.judge import Judge
from streamer.errors import Unavailable
from streamer.kafka.inbox import GroupInbox
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.store.schema import messages
from streamer.store.store import Store
from streamer.training.model import Model
from tests.service.processes import WorkerProcess

KILLS = 20


def messages_stored(rig):
    with rig.store.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(messages))


def start_on_a_backlog(rig):
    """A worker that has begun to store messages. They are sent first, or it might finish unseen."""
    before = messages_stored(rig)
    while len(rig.sent) - before < 200:
        rig.send_traffic(100)
    worker = rig.start(WorkerProcess)
    rig.wait(lambda: messages_stored(rig) > before, longest_pause=0.05)
    return worker


@pytest.mark.slow
def test_twenty_kills_lose_nothing(real_broker, seeded, client):
    # A static member takes its partitions back at once, where another would wait out a session.
    option = "group.instance.id" if client == "confluent" else "group_instance_id"
    seeded.change(kafka={"batch_size": 8, "options": {option: "only"}})
    chance, kills = random.Random(0), 0
    while kills < KILLS:
        worker = start_on_a_backlog(seeded)
        time.sleep(chance.uniform(0, 0.1))
        worker.kill()
        kills += seeded.uncommitted() > 0
    seeded.start(WorkerProcess, kafka={"batch_size": 2000})
    seeded.assert_consistent()


def test_sigterm_finishes_the_batch_in_hand(seeded):
    seeded.send_traffic(300)
    worker = seeded.start(WorkerProcess, kafka={"batch_size": 5})
    seeded.wait(lambda: messages_stored(seeded), longest_pause=0.05)
    worker.stop()
    assert worker.log.endswith("stopped\n")
    assert len(seeded.verdicts()) == messages_stored(seeded)
    seeded.start()
    seeded.assert_consistent()
    assert len(seeded.verdicts()) == len(seeded.sent)


class Fault:
    """Raises once, just before or just after the first call for whose arguments `due` is true."""

    def __init__(self, patches, owner, method, moment, due, error):
        original, self.has_fired = getattr(owner, method), False

        def faulty(*arguments):
            if self.has_fired or not due(*arguments[1:]):
                return original(*arguments)
            if moment == "after":
                original(*arguments)
            self.has_fired = True
            raise error

        patches.setattr(owner, method, faulty)


def always(*_):
    return True


def steps(topics):
    """The calls that reach the store or publish, and can find either unavailable."""
    return [
        (Store, "remember", always),
        (ConfirmingOutbox, "deliver", lambda topic, _: topic == topics.verdicts),
        (ConfirmingOutbox, "deliver", lambda topic, _: topic == topics.dead_letters),
        (Store, "submit", lambda batch, _: batch),
    ]


def test_a_crash_at_each_step_loses_nothing(real_broker, seeded):
    topics = seeded.topics
    points = [
        (Judge, "__call__", "before", always),
        *((*step[:2], moment, step[2]) for step in steps(topics) for moment in ("before", "after")),
        (GroupInbox, "commit", "before", lambda records: records[0].topic == topics.messages),
        (GroupInbox, "commit", "before", lambda records: records[0].topic == topics.feedback),
        (Model, "learn", "after", bool),
    ]
    worker = seeded.start().await_ready()
    for point in points:
        bug = RuntimeError(point)
        with pytest.MonkeyPatch.context() as patches:
            Fault(patches, *point, bug)
            seeded.send_traffic(16)
            assert worker.await_crash() is bug
        worker = seeded.start()
        seeded.assert_nothing_is_lost()
    seeded.assert_consistent()
    assert len(seeded.verdicts()) > len(seeded.sent)


def test_an_outage_at_each_step_is_waited_out(real_broker, seeded):
    seeded.start()
    for owner, method, due in steps(seeded.topics):
        for moment in ("before", "after"):
            with pytest.MonkeyPatch.context() as patches:
                fault = Fault(patches, owner, method, moment, due, Unavailable("no answer"))
                seeded.send_traffic(16)
                seeded.drain()
            assert fault.has_fired
    seeded.assert_consistent()


def test_a_damaged_snapshot_is_rebuilt(real_broker, seeded, caplog):
    def flipped(data):
        middle = len(data) // 2
        return (
            data[:middle] + bytes(byte ^ 1 for byte in data[middle:][:999]) + data[middle + 999 :]
        )

    seeded.start().await_ready()
    for damage in (flipped, lambda data: data[:1000]):
        seeded.stop()
        (snapshot,) = seeded.settings.state.glob("snapshots/*.npz")
        snapshot.write_bytes(damage(snapshot.read_bytes()))
        caplog.clear()
        seeded.send_traffic()
        seeded.start()
        seeded.assert_consistent()
        assert "snapshot is damaged" in caplog.text
