"""The configuration that both clients share, in Kafka's own dotted names."""

from typing import Any

from streamer.errors import UsageError
from streamer.settings import KafkaSettings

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


def delivery_seconds(kafka: KafkaSettings) -> float:
    """Time to connect and to send, or to send again after one request is lost."""
    return 2 * kafka.request_timeout


def session_seconds(kafka: KafkaSettings) -> float:
    """Both clients give up on the group if a heartbeat's answer takes longer than the session."""
    return kafka.session_timeout or max(10, 2 * kafka.request_timeout)


def raised_limits(kafka: KafkaSettings, defaults: dict[str, int]) -> dict[str, int]:
    """A client's own limits, in milliseconds, raised so that none ends a wait too soon. They are
    never lowered: a large fetch or a rebalance may rightly take longer than a plain request."""
    return {name: max(ms, int(kafka.request_timeout * 1000)) for name, ms in defaults.items()}


def connection(kafka: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap.servers": kafka.servers,
        "client.id": "streamer",
        "security.protocol": kafka.security_protocol,
        "sasl.mechanism": kafka.sasl_mechanism if kafka.password or kafka.uses_oauth else None,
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
        config["session.timeout.ms"] = int(session_seconds(kafka) * 1000)
        config["heartbeat.interval.ms"] = int(min(session_seconds(kafka) / 3, 1) * 1000)
    return config


def refuse_reserved_options(kafka: KafkaSettings) -> None:
    for name in kafka.options:
        if name.removeprefix("topic.").replace("_", ".") in _RESERVED:
            raise UsageError(
                f"kafka.options may not set {name}: safe delivery depends on it, "
                "or it has a setting of its own"
            )
