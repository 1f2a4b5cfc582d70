import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.support.kafka_helpers import wait_until

CLIENTS = ("kafka-python", "confluent")


def side_by_side(*calls):
    """Runs calls that mostly wait, so that their waits overlap. Raises what any of them raised."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def for_each_client(check):
    return side_by_side(*(partial(check, client) for client in CLIENTS))


def changed(kafka, **changes):
    return kafka.model_copy(update=changes)


def spelt(client, name):
    return name if client == "confluent" else name.replace(".", "_")


def quick_to_rebalance(kafka):
    """A member learns of a rebalance at its next heartbeat."""
    heartbeat = {spelt(kafka.client, "heartbeat.interval.ms"): 100}
    return changed(kafka, options=kafka.options | heartbeat)


def take(inbox, count, limit=2000):
    records = []
    wait_until(lambda: records.extend(inbox.poll(limit, 0.2)) or len(records) >= count, 40)
    return records


def values(records):
    return [record.value for record in records]


def committed(kafka, topic):
    config = {"bootstrap.servers": kafka.servers, "group.id": kafka.group, "log_level": 0}
    # A broker that has just started is not the group's coordinator yet.
    with Consumer(config) as consumer, suppress(KafkaException):
        return consumer.committed([TopicPartition(topic, 0)], 30)[0].offset


def logged(caplog, level):
    return [r.getMessage() for r in caplog.records if r.levelname == level]


def certify(folder, name, *arguments):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run([*command.split(), *files, *arguments], cwd=folder, check=True)
