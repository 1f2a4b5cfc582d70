"""Workers that share a group and a store."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.decisions.judge import Judge
from tests.service.rig import PROBES, both_databases, replayed, scores

QUALITY = ("streamer_precision", "streamer_recall", "streamer_f1", "streamer_window")


def join(rig, name, **changes):
    """On PostgreSQL each worker has its own folder, as on its own machine."""
    if rig.settings.store:
        changes["state"] = rig.settings.state.with_name(name)
    return rig.start(**changes)


def quality(worker):
    return [sample for sample in worker.samples() if sample.name.startswith(QUALITY)]


@pytest.mark.parametrize("database", [pytest.param("sqlite", marks=pytest.mark.slow), "postgresql"])
def test_workers_join_and_leave_under_load_and_agree(real_broker, seeded):
    done = threading.Event()

    def load():
        while not done.wait(0.1):
            # On a busy machine the backlog would otherwise grow without limit.
            if seeded.uncommitted() < 300:
                seeded.send_traffic(16)

    def join_and_await_messages(name):
        worker = join(seeded, name, kafka={"batch_size": 10})
        seeded.wait(lambda: worker.metric("messages_total"))
        return worker

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load)
        try:
            first, second = join_and_await_messages("first"), join_and_await_messages("second")
            first.stop()
            third = join_and_await_messages("third")
        finally:
            done.set()
        loading.result()
    seeded.assert_consistent()

    before = [worker.metric("messages_total") for worker in (second, third)]
    expected = replayed(seeded.store, seeded.settings)
    for partition in range(seeded.kafka.partitions):
        served = seeded.ask(PROBES, partition=partition)
        assert {verdict["model_version"] for verdict in served} == {seeded.version()}
        assert scores(served) == expected
    assert second.metric("messages_total") > before[0]
    assert third.metric("messages_total") > before[1]
    assert quality(second) == quality(third)
    assert second.metric("window_labels", basis="labelled") == min(len(seeded.labelled), 1000)


@both_databases
def test_a_label_reaches_one_worker_while_another_scores_its_message(
    real_broker, seeded, monkeypatch
):
    judge, scoring, labelled = Judge.__call__, threading.Event(), threading.Event()

    def slow(self, model, version, ids, *rest):
        if "raced" in ids:
            scoring.set()
            labelled.wait(90)
        return judge(self, model, version, ids, *rest)

    monkeypatch.setattr(Judge, "__call__", slow)
    workers = [join(seeded, name) for name in ("one", "other")]
    seeded.wait(lambda: sorted(seeded.partitions_per_member()) == [2, 4])
    # Of three partitions, the first and the last have different owners.
    seeded.send([{"id": "raced", "text": "free coins"}], partition=0)
    seeded.wait(scoring.is_set)
    seeded.label([{"id": "raced", "label": "spam"}], partition=2)
    seeded.wait(lambda: any(w.metric("feedback_total", outcome="waiting") for w in workers))
    labelled.set()

    # And with nothing to order them.
    for message, label in zip(*seeded.new_messages(60), strict=True):
        seeded.label([label], partition=2)
        seeded.send([message], partition=0)
    seeded.assert_consistent()
