"""The services that a worker is set beside, each run as a process of its own."""

import json
import sys


def textbook(servers, name):
    """What a user would write today. It has no store, so a label must bring its text."""
    from kafka import KafkaConsumer, KafkaProducer

    from benchmarks import corpora, peers

    model = peers.river_pipeline()
    for line in corpora.lines("sms")[:1000]:
        model.learn_one(line["text"], line["label"] == "spam")
    producer = KafkaProducer(bootstrap_servers=servers)
    topics, group = (f"{name}.messages", f"{name}.feedback"), {"group_id": name}
    records = KafkaConsumer(
        *topics, bootstrap_servers=servers, auto_offset_reset="earliest", **group
    )
    for record in records:
        event = json.loads(record.value)
        if record.topic == topics[1]:
            model.learn_one(event["text"], event["label"] == "spam")
            continue
        score = model.predict_proba_one(event["text"])[True]
        verdict = {"id": event["id"], "label": "spam" if score > 0.5 else "ham", "score": score}
        producer.send(f"{name}.verdicts", json.dumps(verdict).encode(), event["id"].encode())


def copy(servers, name, client):
    """A worker's own reading, delivery and commit, with nothing in between."""
    from streamer.kafka.inbox import GroupInbox
    from streamer.kafka.outbox import ConfirmingOutbox
    from streamer.settings import KafkaSettings

    kafka = KafkaSettings(servers=servers, client=client, group=name)
    inbox, outbox = GroupInbox(kafka, [f"{name}.messages"], False), ConfirmingOutbox(kafka)
    while True:
        if records := inbox.poll(kafka.batch_size, 0.25):
            outbox.deliver(f"{name}.verdicts", [(record.key, record.value) for record in records])
            inbox.commit(records)


if __name__ == "__main__":
    {"textbook": textbook, "copy": copy}[sys.argv[1]](*sys.argv[2:])
