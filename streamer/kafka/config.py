"""The configuration that both clients share, in Kafka's own dotted names."""

from typing import Any

from streamer.errors import UsageError
from streamer.settings import KafkaSettings

REQUEST_SECONDS = 4
FETCH_WAIT_MS = 250
MAX_OUTPUT_BYTES = 50_000_000  # high, so that each topic's own limit decides

# The batch size is below a broker's default limit.
PRODUCER = {"acks": -1, "enable.idempotence": True, "batch.size": 500_000}

# Users may not set these in `kafka.options`, in either client's spelling.
_RESERVED = (
    {"bootstrap.servers", "metadata.broker.list", "test.mock.num.brokers", "group.id"}
    | {"enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"}
    | {"auto.offset.reset", "isolation.level", "enable.partition.eof"}
    | {"acks", "request.required.acks", "enable.idempotence", "transactional.id"}
    | {"partitioner", "allow.auto.create.topics", "default.topic.config"}
    | {"key.serializer", "value.serializer", "key.deserializer", "value.deserializer"}
    | {"kafka.client", "error.cb", "on.delivery", "delivery.report.only.error"}
)


def connection(kafka: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap.servers": kafka.servers,
        "client.id": "streamer",
        "security.protocol": kafka.security_protocol,
        "sasl.mechanism": kafka.sasl_mechanism if kafka.password else None,
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 1000,
    }


def consumer(kafka: KafkaSettings) -> dict[str, Any]:
    config = {
        "group.id": kafka.group,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "check.crcs": True,
    }
    # Under the newer group protocol the broker sets these, and the client refuses them.
    if kafka.options.get("group.protocol") != "consumer":
        config["session.timeout.ms"] = int(kafka.session_timeout * 1000)
        config["heartbeat.interval.ms"] = int(min(kafka.session_timeout / 3, 1) * 1000)
    return config


def refuse_reserved_options(kafka: KafkaSettings) -> None:
    for name in kafka.options:
        if name.removeprefix("topic.").replace("_", ".") in _RESERVED:
            raise UsageError(
                f"kafka.options may not set {name}: safe delivery depends on it, "
                "or it has a setting of its own"
            )
