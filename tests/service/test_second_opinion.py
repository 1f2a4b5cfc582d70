"""A worker with a pretrained model, with reports, and with silence taken as normal."""

from tests.service.rig import PROBES, one_client, replayed, scores

pytestmark = one_client


def test_workers_agree_on_the_second_opinion_and_give_it_figures(seeded, tiny_model):
    seeded.change(model={"pretrained": tiny_model}, policy={"pretrained_share": 1})
    worker = seeded.start()
    seeded.wait(lambda: "pretrained" in seeded.ask(PROBES[:1])[0]["models"])
    seeded.send_traffic(40)
    seeded.assert_nothing_is_lost()
    seeded.settle()
    served, expected = scores(seeded.ask(PROBES)), replayed(seeded.store, seeded.settings)
    read = [at for at, (*_, models) in enumerate(served) if "pretrained" in models]
    assert read and [served[at] for at in read] == [expected[at] for at in read]
    for figure in ("precision", "recall"):
        assert 0 < worker.metric(figure, model="pretrained", label="ham", basis="labelled") <= 1
    with_it = sum("pretrained" in verdict["models"] for verdict in seeded.verdicts())
    assert worker.metric("pretrained_messages_total", read="yes") == with_it
    assert worker.metric("pretrained_messages_total") == len(seeded.sent)


def test_a_worker_takes_reports_and_labels_what_nobody_removed(seeded):
    silence = {"silence_hours": 1e-4, "silence_share": 1, "audit_other": 0, "review_budget": 0}
    seeded.produce(seeded.topics.feedback, [{"id": "reported", "report": True}])
    worker = seeded.start(policy=silence)
    seeded.drain()
    seeded.send([{"id": id, "text": f"thanks for the help, {id}"} for id in ("reported", "left")])
    rows = seeded.wait(seeded.feedback_rows)
    assert [(row.message_id, row.moderator, row.automatic) for row in rows] == [
        ("left", "silence", True)
    ]
    seeded.produce(seeded.topics.feedback, [{"id": "left", "report": True, "reporter": "u1"}])
    seeded.wait(lambda: worker.metric("feedback_total", outcome="reported") == 1)
