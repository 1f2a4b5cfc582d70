"""Records on either side of each limit, against a worker whose memory is capped."""

import json
import sys

import psutil
import pytest
from confluent_kafka.admin import NewTopic

from streamer.events import MAX_ID_LENGTH
from streamer.settings import InputSettings
from tests.service import processes
from tests.service.processes import WorkerProcess, environment
from tests.support.kafka_helpers import ordered_producer, produce

RECORD_BYTES = InputSettings().max_record_bytes
JSON_DEPTH, MIME_DEPTH, MIME_PARTS = 100, 30, 1000
WAITING = 2
SPARE_MEMORY = 500 * 2**20
AWKWARD = {
    "Cyrillic": "привет мир ",
    "mixed scripts": "p\u0430yp\u0430l ",
    "marks": "\u0301\u0316",
    "expanding": "\ufdfa",
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")


def record(id, **fields):
    return json.dumps({"id": id, **fields}, ensure_ascii=False).encode()


def of_size(id, size):
    return record(id, text="x" * (size - len(record(id, text=""))))


def nested_json(id, depth):
    return record(id, text="hello", extra=json.loads("[" * (depth - 1) + "]" * (depth - 1)))


def nested_mail(id, depth):
    level = "Content-Type: multipart/mixed; boundary=b{0}x\n\n--b{0}x\n"
    return record(id, email="".join(map(level.format, range(depth))) + "\nhello\n")


def mail_in_parts(id, parts):
    head = "Content-Type: multipart/mixed; boundary=b\n\n"
    return record(id, email=head + "--b\n\nhello\n" * parts + "--b--\n")


def start_capped(rig):
    """With one partition for each input, so that every record is behind the one before."""
    for topic in (rig.topics.messages, rig.topics.feedback):
        large = NewTopic(topic, 1, config={"max.message.bytes": str(2**25)})
        rig.admin.create_topics([large])[topic].result()
    rig.seed()
    rig.create_topics()
    worker = rig.start(WorkerProcess).await_ready()
    process = psutil.Process(worker.pid)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + SPARE_MEMORY,) * 2)
    return process


@pytest.mark.parametrize("client", ["confluent"])
def test_a_partition_moves_on_past_records_at_every_limit(real_broker, rig, monkeypatch):
    few_waiting = {"STREAMER_RETENTION__MAX_WAITING": str(WAITING)}
    monkeypatch.setattr(processes, "environment", lambda given: environment(given) | few_waiting)
    past = [
        ("max_record_bytes", of_size("past", RECORD_BYTES + 1)),
        ("nests", nested_json("past", JSON_DEPTH + 1)),
        ("nest", nested_mail("past", MIME_DEPTH + 1)),
        ("parts", mail_in_parts("past", MIME_PARTS + 1)),
        (str(MAX_ID_LENGTH), record("x" * (MAX_ID_LENGTH + 1), text="hello")),
    ]
    within = [
        of_size("size", RECORD_BYTES),
        nested_json("JSON depth", JSON_DEPTH),
        nested_mail("MIME depth", MIME_DEPTH - 1),
        mail_in_parts("MIME parts", MIME_PARTS - 1),
        record("x" * MAX_ID_LENGTH, text="hello"),
        *(record(id, text=unit * (10**6 // len(unit.encode()))) for id, unit in AWKWARD.items()),
    ]
    start_capped(rig)
    records = [value for _, value in past] + within
    produce(rig.kafka, rig.topics.messages, records, **{"message.max.bytes": 2**25})
    rig.label([{"id": f"absent{n}", "label": "spam"} for n in range(WAITING + 1)])
    rig.drain()

    verdicts = rig.verdicts()
    assert sorted(v["id"] for v in verdicts) == sorted(json.loads(value)["id"] for value in within)
    assert all(0 <= verdict["score"] <= 1 for verdict in verdicts)
    reasons = {(d["topic"], d["offset"]): d["reason"] for d in rig.dead_letters()}
    causes = {(rig.topics.messages, at): cause for at, (cause, _) in enumerate(past)}
    causes[rig.topics.feedback, WAITING] = "max_waiting"
    assert reasons.keys() == causes.keys()
    for place, cause in causes.items():
        assert cause in reasons[place]


def test_a_backlog_of_large_compressed_records_fits_in_memory(real_broker, rig):
    # Small ones first, as the size of the last records says nothing of the next.
    sizes = [100] * 100 + [900_000] * 1000
    start_capped(rig)
    # The worker sees nothing of a transaction until its end, and so finds a backlog.
    options = {"compression.type": "zstd", "transactional.id": rig.kafka.group}
    producer = ordered_producer(rig.kafka.servers, options)
    producer.init_transactions(60)
    producer.begin_transaction()
    for number, size in enumerate(sizes):
        producer.produce(rig.topics.messages, record(f"m{number}", text="hello").ljust(size))
        if number % 100 == 0:
            assert producer.flush(60) == 0
    producer.commit_transaction(60)
    rig.wait(lambda: len({verdict["id"] for verdict in rig.verdicts()}) == len(sizes))
